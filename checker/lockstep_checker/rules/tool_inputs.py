"""A tool's arguments have to be validated, by the dialect that its schema declares."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Any

from lockstep_checker.arguments import WORD, example, invalid_arguments, required_in
from lockstep_checker.outcome import ENVELOPE_CODES, TOOL_ERROR, Outcome, error
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, ERRORS, Breach, Row, Stage, Verdict, Verdicts, breach, probe
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import has_succeeded, holds_up, quick_tools, send, tool_params
from lockstep_checker.spec import facts
from lockstep_checker.spec.json_schema import DEFAULT_DIALECT, dialect_of
from lockstep_checker.spec.validation import violations
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

_MOST_TOOLS = 12
_LEAST_REPEATS = 3
_NONSENSE = {WORD: [WORD]}
_ONE_OF_EACH_TYPE = (_NONSENSE, [WORD], WORD, 1.5, True, None)
_RIGHT_CODES = (facts.INVALID_PARAMS, facts.MISSING_CAPABILITY)
# A server may ask for what is missing, find the mistake inside a task, or fail for other reasons.
_NOT_RUN = Outcome(
    (),
    lambda e: e.code not in ENVELOPE_CODES and (not has_succeeded(e) or "task" in (e.result or {})),
)


def _is_numeral(text: str) -> bool:
    try:
        float(text.strip() or 0)
    except ValueError:
        return text[:2].lower() in ("0x", "0o", "0b")
    return True


def _is_beyond_coercion(value: Any, schema: Json) -> bool:
    kind, choices = schema.get("type"), schema.get("enum")
    if "$ref" in schema or value is None:
        return False
    if kind in ("string", "number", "integer") and isinstance(value, dict) and value:
        return True
    if not isinstance(value, str) or not value.strip():
        return False
    if isinstance(choices, list) and "default" not in schema:
        return value.strip().casefold() not in [str(choice).casefold() for choice in choices]
    return kind in ("number", "integer") and value.isascii() and not _is_numeral(value)


def _is_surely_needed(schema: Json) -> bool:
    kind = schema.get("type")
    return "default" not in schema and kind in ("string", "number", "integer", "boolean", "array")


def has_invalid_arguments(request: Request) -> bool:
    """Servers may drop unknown arguments, clamp numbers and read "1" as 1: those do not count."""
    schema = as_object(dig(request.surface.tools, str(request.name), "inputSchema"))
    arguments = request.params.get("arguments", {})
    if not isinstance(arguments, dict) or request.oddities or "$ref" in schema:
        return False
    properties = {k: as_object(v) for k, v in as_object(schema.get("properties")).items()}
    if any(
        n not in arguments and _is_surely_needed(properties.get(n, {})) for n in required_in(schema)
    ):
        return True
    return any(_is_beyond_coercion(v, properties.get(k, {})) for k, v in arguments.items())


async def _call(run: Run, name: str, arguments: Json) -> Exchange:
    return await send(run.client, "tools/call", {"name": name, "arguments": arguments})


async def call_with_invalid_arguments(run: Run) -> list[Exchange]:
    attempts = [
        [(name, bad) for bad in invalid_arguments(tool, tool_params(run, name)["arguments"])]
        for name in await quick_tools(run)
        if (tool := run.surface.tools[name])
    ]
    chosen = [attempt for of_tool in [*filter(None, attempts)][:_MOST_TOOLS] for attempt in of_tool]
    return list(await asyncio.gather(*(_call(run, *attempt) for attempt in chosen)))


def _has_wrong_code(refused: Exchange) -> bool:
    has_other_code = refused.code not in (None, *_RIGHT_CODES, *ENVELOPE_CODES)
    return has_other_code and has_invalid_arguments(refused.request)


def _wrong_code(refused: Exchange) -> Breach:
    name = show(refused.request.name)
    return breach(f"Invalid arguments for {name} got {refused.describe()}.", refused)


async def _is_due_to_arguments(run: Run, refused: Exchange) -> bool:
    name = refused.request.name

    async def valid_succeed() -> bool:
        return has_succeeded(await send(run.client, "tools/call", tool_params(run, name)))

    async def invalid_fail() -> bool:
        return (await _call(run, name, refused.request.params["arguments"])).code == refused.code

    return await holds_up(valid_succeed, invalid_fail)


@probe(
    "MCP310",
    "arguments-not-validated",
    "tools.validate-input",
    title="A tool's arguments are not validated",
    fix="Check them against the inputSchema first; answer a mistake with `isError` or -32602.",
    eras=BOTH,
    needs="needs --allow-tool for a tool that takes arguments",
    stage=Stage.CALLS,
    rows=(
        Row(
            "A call whose arguments break the tool's inputSchema",
            has_invalid_arguments,
            TOOL_ERROR | error(facts.INVALID_PARAMS) | _NOT_RUN,
            on=("tools/call",),
            rank=1,
        ),
    ),
)
async def arguments_not_validated(run: Run) -> AsyncIterator[Verdict]:
    """The row lets any error pass, since a tool may be out of order whatever it is given."""
    for refused in await run.once(call_with_invalid_arguments):
        if _has_wrong_code(refused) and await _is_due_to_arguments(run, refused):
            yield _wrong_code(refused)
            return


def _only_invalid_fail(refused: Exchange) -> Verdicts:
    """The same proof from the steps of a case: this tool's other calls went by their arguments."""
    request = refused.request
    if not request.earlier or request.method != "tools/call" or not _has_wrong_code(refused):
        return
    calls = [
        e for e in request.earlier if e.request.is_plain_call and e.request.name == request.name
    ]
    alike = [e for e in calls if e.request.gist == request.gist and e.code == refused.code]
    served = [e for e in calls if has_succeeded(e)]
    is_split = len(alike) + len(served) == len(calls)
    if is_split and min(len(alike), len(served)) >= _LEAST_REPEATS and calls[-1] in served:
        yield _wrong_code(refused)


arguments_not_validated = replace(arguments_not_validated, on=(ERRORS,), watch=_only_invalid_fail)


def _dialect_mistakes(schema: Json, valid: Json) -> Iterator[tuple[str, Json]]:
    """Arguments that break a keyword which only some dialects have."""
    full = as_object(example(schema, is_full=True))
    for keyword in ("dependentRequired", "dependencies"):
        for name, needed in as_object(schema.get(keyword)).items():
            if name in full and isinstance(needed, list):
                given = {**valid, name: full[name]}
                yield keyword, {key: value for key, value in given.items() if key not in needed}
    for name, value in full.items():
        if dig(schema, "properties", name, "prefixItems") and isinstance(value, list):
            yield "prefixItems", {**valid, name: [_NONSENSE, *value[1:]]}


@probe(
    "MCP311",
    "schema-dialect-ignored",
    "jsonschema.supports-2020-12",
    title="Arguments are validated by another dialect than the schema's",
    fix="Validate by `$schema`, and by 2020-12 where there is none; many libraries use draft-07.",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs="needs --allow-tool for a tool whose schema has dependentRequired or prefixItems",
    unless=("MCP310",),
    stage=Stage.CALLS,
)
async def schema_dialect_ignored(run: Run) -> AsyncIterator[Verdict]:
    for name in await quick_tools(run):
        schema = as_object(run.surface.tools[name].get("inputSchema"))
        if not any(word in str(schema) for word in ("dependen", "prefixItems")):
            continue
        other = "draft-07" if dialect_of(schema) == DEFAULT_DIALECT else DEFAULT_DIALECT
        for keyword, bad in list(_dialect_mistakes(schema, tool_params(run, name)["arguments"]))[
            :3
        ]:
            if violations(schema, bad) and violations(schema, bad, other) == []:
                call = await _call(run, name, bad)
                observed = f"{show(name)} ran with arguments that break `{keyword}`."
                yield breach(observed, call) if has_succeeded(call) else None


@probe(
    "MCP312",
    "unresolved-ref-allows-all",
    "jsonschema.unresolved-ref",
    title="An external $ref is read as allowing everything",
    fix="Put the definition under `$defs`, and refuse a schema whose `$ref` cannot be resolved.",
    needs="needs --allow-tool for a tool whose schema has an external $ref",
    unless=("MCP310",),
    stage=Stage.CALLS,
)
async def unresolved_ref_allows_all(run: Run) -> AsyncIterator[Verdict]:
    external = [
        (name, key)
        for name in await quick_tools(run)
        for key, child in as_object(
            dig(run.surface.tools, name, "inputSchema", "properties")
        ).items()
        if "://" in str(dig(child, "$ref"))
    ]
    for name, key in external[:3]:
        # The server may know the definition from elsewhere, and then refuses some of these.
        for value in _ONE_OF_EACH_TYPE:
            call = await _call(run, name, {**tool_params(run, name)["arguments"], key: value})
            if not has_succeeded(call):
                yield None
                break
        else:
            yield breach(f"{show(name)} took a value of every type for {show(key)}.", call)
