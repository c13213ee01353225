"""The JSON Schemas of tools, and their `x-mcp-header` annotations."""

from collections import Counter
from collections.abc import Callable, Iterator

from lockstep_checker.rule import BOTH, Rule, Verdicts, watch
from lockstep_checker.rules.tools import NO_TOOLS, tools_in
from lockstep_checker.spec import facts
from lockstep_checker.spec.json_schema import (
    DEFAULT_DIALECT,
    Path,
    dialect_of,
    schema_fault,
    subschemas,
)
from lockstep_checker.spec.mirrored import ANNOTATION
from lockstep_checker.spec.syntax import is_token
from lockstep_checker.wire.codec import Json, show
from lockstep_checker.wire.exchange import Exchange

Annotated = list[tuple[Path, Json]]


def _schemas(exchange: Exchange) -> Iterator[tuple[str, Json]]:
    for tool in tools_in(exchange):
        for key in ("inputSchema", "outputSchema"):
            if isinstance(tool.get(key), dict):
                yield f"The {key} of {show(tool.get('name'))}", tool[key]


@watch(
    "MCP220",
    "schema-invalid",
    "jsonschema.valid",
    on="tools/list",
    title="A tool's schema is not valid JSON Schema",
    fix="Validate it against the meta-schema, or name its dialect in `$schema`.",
    owner="application",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs=NO_TOOLS,
)
def schema_invalid(exchange: Exchange) -> Verdicts:
    for whose, schema in _schemas(exchange):
        fault = schema_fault(schema)
        yield fault and f"{whose}: {fault}."


@watch(
    "MCP221",
    "schema-dialect",
    "jsonschema.prefer-2020-12",
    on="tools/list",
    title="A tool's schema is in an older dialect",
    fix="Emit JSON Schema 2020-12, the one dialect that every client supports.",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs=NO_TOOLS,
)
def schema_dialect(exchange: Exchange) -> Verdicts:
    for whose, schema in _schemas(exchange):
        is_default = dialect_of(schema) == DEFAULT_DIALECT
        yield None if is_default else f"{whose} is in {show(schema['$schema'])}."


def _annotation_rule(
    code: str, name: str, title: str, fix: str
) -> Callable[[Callable[[Annotated], Iterator[str]]], Rule]:
    def declare(faults: Callable[[Annotated], Iterator[str]]) -> Rule:
        @watch(
            code,
            f"header-annotation-{name}",
            f"header.annotation-{name}",
            on="tools/list",
            title=title,
            fix=f"{fix} HTTP clients drop such a tool.",
            owner="application",
            needs=f"no tool has an {ANNOTATION} annotation",
        )
        def annotations_are_right(exchange: Exchange) -> Verdicts:
            for tool in tools_in(exchange):
                annotated = [p for p in subschemas(tool.get("inputSchema")) if ANNOTATION in p[1]]
                if annotated:
                    yield None
                    for fault in faults(annotated):
                        yield f"In {show(tool.get('name'))}, {fault}."

        return annotations_are_right

    return declare


@_annotation_rule(
    "MCP222", "token", f"An {ANNOTATION} is no valid header name", "Use letters, digits and `-`."
)
def annotation_token(annotated: Annotated) -> Iterator[str]:
    for _, schema in annotated:
        if not is_token(schema[ANNOTATION]):
            yield f"a header is called {show(schema[ANNOTATION])}"


@_annotation_rule(
    "MCP223",
    "unique",
    f"Two {ANNOTATION} values are the same",
    "Make them differ in more than case.",
)
def annotation_unique(annotated: Annotated) -> Iterator[str]:
    counts = Counter(str(schema[ANNOTATION]).lower() for _, schema in annotated)
    return (f"{show(name)} is used {count} times" for name, count in counts.items() if count > 1)


@_annotation_rule(
    *("MCP224", "type", f"{ANNOTATION} is on a property of the wrong type"),
    "Mirror only strings, integers and booleans.",
)
def annotation_type(annotated: Annotated) -> Iterator[str]:
    for _, schema in annotated:
        declared = schema.get("type", [])
        for name in declared if isinstance(declared, list) else [declared]:
            if name not in ("string", "integer", "boolean", "null"):
                yield f"{show(schema[ANNOTATION])} mirrors a value of type {show(name)}"


@_annotation_rule(
    *("MCP225", "reachable", f"{ANNOTATION} is where clients do not look"),
    "Put it on a property that is reached through `properties` alone.",
)
def annotation_reachable(annotated: Annotated) -> Iterator[str]:
    for path, schema in annotated:
        if set(path) != {"properties"}:
            yield f"{show(schema[ANNOTATION])} is under {'/'.join(path[:8]) or 'the root'}"
