"""Arguments that only a server which reads its schemas closely will refuse."""

from collections.abc import Iterator

from lockstep_checker.arguments import WORD, example
from lockstep_checker.spec.json_schema import DEFAULT_DIALECT, dialect_of, resolve
from lockstep_checker.spec.validation import violations
from lockstep_checker.wire.codec import Json, as_object, dig

_NONSENSE = {WORD: [WORD]}
ONE_OF_EACH_TYPE = (_NONSENSE, [WORD], WORD, 1.5, True, None)
_MOST_MISTAKES = 3


def _have_defaults(schema: Json, names: list[object]) -> bool:
    return all("default" in as_object(dig(schema, "properties", str(name))) for name in names)


def _mistakes(schema: Json, valid: Json) -> Iterator[tuple[str, Json]]:
    full = as_object(example(schema, is_full=True))
    for keyword in ("dependentRequired", "dependencies"):
        for name, needed in as_object(schema.get(keyword)).items():
            # A server may fill in defaults before it validates.
            if name in full and isinstance(needed, list) and not _have_defaults(schema, needed):
                given = {**valid, name: full[name]}
                yield keyword, {key: value for key, value in given.items() if key not in needed}
    for name, value in full.items():
        if dig(schema, "properties", name, "prefixItems") and isinstance(value, list):
            yield "prefixItems", {**valid, name: [_NONSENSE, *value[1:]]}


def dialect_mistakes(tool: Json, valid: Json) -> list[tuple[str, Json]]:
    """Arguments that break a keyword which only some dialects have, each with that keyword."""
    schema = as_object(tool.get("inputSchema"))
    has_tuples = any(
        dig(each, "prefixItems") for each in as_object(schema.get("properties")).values()
    )
    if not has_tuples and schema.keys().isdisjoint(("dependentRequired", "dependencies")):
        return []
    other = "draft-07" if dialect_of(schema) == DEFAULT_DIALECT else DEFAULT_DIALECT
    return [
        (keyword, bad)
        for keyword, bad in list(_mistakes(schema, valid))[:_MOST_MISTAKES]
        if violations(schema, bad) and violations(schema, bad, other) == []
    ]


def external_arguments(tool: Json) -> list[str]:
    """Those whose schema is at another address."""
    properties = as_object(dig(tool, "inputSchema", "properties"))
    return [key for key, child in properties.items() if "://" in str(dig(child, "$ref"))]


def nested_mistakes(tool: Json, valid: Json) -> Iterator[Json]:
    """Arguments with nonsense in a member of an object, where a shallow validator does not look."""
    root = as_object(tool.get("inputSchema"))
    for name, child in as_object(root.get("properties")).items():
        child = as_object(resolve(root, dig(child, "$ref")) or child)
        for key in list(as_object(child.get("properties")))[:1]:
            yield {**valid, name: {**as_object(valid.get(name)), key: _NONSENSE}}
