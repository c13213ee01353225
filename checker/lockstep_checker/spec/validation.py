"""Validates a value against a server's schema, or declines to when that could take long.

The validator is native code that cannot be interrupted, so the work is counted beforehand.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NoReturn

from lockstep_checker.spec.json_schema import dialect_of, resolve, subschemas
from lockstep_checker.wire.codec import show

_MOST_STEPS = 50_000
_MOST_PATTERNS = 200
_MOST_REFERENCES = 200
_MOST_UNEVALUATED = 4
_LARGEST_REGEX = 2**17
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_FOR_MEMBERS = ("additionalProperties", "unevaluatedProperties")
_FOR_ITEMS = ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains")
_VALIDATORS = {
    "2020-12": "Draft202012Validator",
    "2019-09": "Draft201909Validator",
    "draft-07": "Draft7Validator",
    "draft-06": "Draft6Validator",
    "draft-04": "Draft4Validator",
}


def violations(schema: Any, value: Any, dialect: str | None = None) -> list[str] | None:
    """The first few ways in which a value breaks a schema. None if that cannot be told."""
    dialect = dialect or (dialect_of(schema) if isinstance(schema, dict) else None)
    if dialect is None:
        return None
    try:
        validator = _compiled(json.dumps(schema), dialect)
        if validator is None or not _is_cheap_to_apply(schema, value):
            return None
        errors = zip(range(3), validator.iter_errors(value), strict=False)
        return [_described(error) for _, error in errors]
    except (ValueError, RecursionError):
        return None


def _described(error: Any) -> str:
    """Says nothing of the value, which may be private."""
    place = show("/".join(map(str, error.instance_path))) if error.instance_path else "the value"
    return f"{place} breaks {show(error.schema_path[-1] if error.schema_path else False)}"


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise ValueError(f"{uri} is outside the schema")


@lru_cache(maxsize=256)
def _compiled(text: str, dialect: str) -> Any:
    import jsonschema_rs

    schema = json.loads(text)
    if not _is_cheap_to_compile(schema):
        return None
    schema.pop("$schema", None)
    try:
        return getattr(jsonschema_rs, _VALIDATORS[dialect])(
            schema,
            validate_formats=False,
            retriever=_refuse_to_fetch,
            # This engine runs in linear time, and refuses a pattern that needs backtracking.
            pattern_options=jsonschema_rs.RegexOptions(size_limit=_LARGEST_REGEX),
        )
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _is_cheap_to_compile(root: dict[str, Any]) -> bool:
    """Follows every chain of references, as a compiler that inlines them would."""
    steps = patterns = unevaluated = 0
    targets: dict[str, Any] = {}
    pending: list[tuple[Any, frozenset[str]]] = [(root, frozenset("#"))]
    while pending:
        schema, followed = pending.pop()
        for _, node in subschemas(schema):
            steps += 1 + len(followed) // 10
            patterns += ("pattern" in node) + len(_values(node.get("patternProperties")))
            unevaluated += "unevaluatedProperties" in node or "unevaluatedItems" in node
            if steps > _MOST_STEPS or _changes_scope(node, root):
                return False
            if "$ref" in node and (reference := str(node["$ref"])) not in followed:
                if reference not in targets:
                    targets[reference] = resolve(root, reference)
                if targets[reference] is None or len(targets) > _MOST_REFERENCES:
                    return False
                pending.append((targets[reference], followed | {reference}))
    return patterns <= _MOST_PATTERNS and unevaluated <= _MOST_UNEVALUATED


def _changes_scope(node: dict[str, Any], root: dict[str, Any]) -> bool:
    """References under these keywords may lead elsewhere than `resolve` says."""
    has_own_base = node is not root and ("$id" in node or "id" in node)
    return has_own_base or "$dynamicRef" in node or "$recursiveRef" in node


def _is_cheap_to_apply(root: dict[str, Any], value: Any) -> bool:
    steps = 0
    targets: dict[str, Any] = {}
    pending = [(root, value)]
    while pending:
        node, part = pending.pop()
        steps += 1
        if isinstance(node, list):
            pending += [(item, part) for item in node]
        elif isinstance(node, dict):
            if "$ref" in node:
                if (reference := str(node["$ref"])) not in targets:
                    targets[reference] = resolve(root, reference)
                pending.append((targets[reference], part))
            steps += _own_cost(node, part)
            pending += _applied(node, part)
        if steps + len(pending) > _MOST_STEPS:
            return False
    return True


def _own_cost(node: dict[str, Any], part: Any) -> int:
    """The work of the keywords that hold no subschema."""
    cost = (
        sum(len(value) for value in (*node.values(), part) if isinstance(value, list | dict)) // 20
    )
    if isinstance(part, str):
        return cost + len(part) // (1 if "pattern" in node else 10_000)
    if isinstance(part, dict):
        cost += len(_values(node.get("patternProperties"))) * sum(map(len, part))
    is_compared = not node.keys().isdisjoint(("uniqueItems", "enum", "const"))
    return cost + (len(json.dumps(part)) // 200 if is_compared else 0)


def _applied(node: dict[str, Any], part: Any) -> Iterator[tuple[Any, Any]]:
    """At least every subschema that a validator applies, with the part that it is applied to."""
    yield from ((node[key], part) for key in _IN_PLACE if key in node)
    if isinstance(part, list):
        yield from ((node[key], item) for key in _FOR_ITEMS if key in node for item in part)
    elif isinstance(part, dict):
        yield _values(node.get("dependentSchemas")) + _values(node.get("dependencies")), part
        shared = [node[key] for key in _FOR_MEMBERS if key in node]
        shared += _values(node.get("patternProperties"))
        named = node["properties"] if isinstance(node.get("properties"), dict) else {}
        for key, member in part.items():
            if key in named:
                yield named[key], member
            if shared:
                yield shared, member
        if "propertyNames" in node:
            yield from ((node["propertyNames"], key) for key in part)


def _values(members: Any) -> list[Any]:
    return list(members.values()) if isinstance(members, dict) else []
