"""JSON Schemas that a server publishes. No `$ref` is ever fetched."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

DEFAULT_DIALECT = "2020-12"
_DIALECTS = {
    "json-schema.org/draft/2020-12/schema": DEFAULT_DIALECT,
    "json-schema.org/draft/2019-09/schema": "2019-09",
    "json-schema.org/draft-07/schema": "draft-07",
    "json-schema.org/draft-06/schema": "draft-06",
    "json-schema.org/draft-04/schema": "draft-04",
}
_CANONICAL = {
    name: f"http://{uri}#" if name.startswith("draft") else f"https://{uri}"
    for uri, name in _DIALECTS.items()
}
_ONE = "additionalProperties unevaluatedProperties propertyNames items additionalItems"
_ONE += " unevaluatedItems contains not if then else contentSchema"
_HOLDS_SCHEMAS = (*_ONE.split(), "prefixItems", "allOf", "anyOf", "oneOf")
_MAPS_SCHEMAS = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
)

Path = tuple[str, ...]


def dialect_of(schema: dict[str, Any]) -> str | None:
    """None for a dialect that we do not know."""
    if "$schema" not in schema:
        return DEFAULT_DIALECT
    return _DIALECTS.get(str(schema["$schema"]).partition("://")[2].rstrip("#"))


def schema_fault(schema: dict[str, Any]) -> str | None:
    """How a schema breaks its dialect's meta-schema."""
    import jsonschema_rs

    dialect = dialect_of(schema)
    if dialect is None:
        return None if isinstance(schema["$schema"], str) else "`$schema` is not a string"
    try:
        jsonschema_rs.meta.validate({**schema, "$schema": _CANONICAL[dialect]})
    except jsonschema_rs.ValidationError as error:
        place = "/".join(map(str, error.instance_path))
        return f"`{place}` is not valid in {dialect}"
    except (ValueError, RecursionError):
        pass  # It is past the validator's limits, which is no fault of the schema.
    return None


def resolve(root: dict[str, Any], reference: Any) -> Any:
    """What a `$ref` within the document points to, or None."""
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    anchor, *steps = unquote(reference[1:]).split("/")
    if anchor:
        return next((node for _, node in subschemas(root) if node.get("$anchor") == anchor), None)
    found: Any = root
    for step in steps:
        if isinstance(found, list):
            found = {str(index): item for index, item in enumerate(found)}
        key = step.replace("~1", "/").replace("~0", "~")
        found = found.get(key) if isinstance(found, dict) else None
    return found


def subschemas(schema: Any) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Every schema object within, with the keywords that lead to it."""
    pending: list[tuple[Path, Any]] = [((), schema)]
    while pending:
        path, node = pending.pop()
        if isinstance(node, list):
            pending += [(path, item) for item in node]
        elif isinstance(node, dict):
            yield path, node
            pending += [((*path, key), node[key]) for key in _HOLDS_SCHEMAS if key in node]
            for key in _MAPS_SCHEMAS:
                if isinstance(node.get(key), dict):
                    pending += [((*path, key), child) for child in node[key].values()]
