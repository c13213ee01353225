"""Small values made from a JSON Schema: arguments for a tool, and answers to a form."""

import json
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from lockstep_checker.settings import Settings
from lockstep_checker.spec.json_schema import resolve
from lockstep_checker.spec.mirrored import ANNOTATION
from lockstep_checker.spec.validation import violations
from lockstep_checker.wire.codec import Json, as_object, objects_in

WORD = "lockstep"
BRIEF = 0.04
"""The seconds that a tool is asked to take, if it has a parameter for that."""

_MOST_NODES = 500
_DEEPEST = 12
_LONGEST = 256
_MOST_BRANCHES = 3
_DURATION = re.compile(r"(?i)duration|delay|sleep|seconds|millis|(?:^|_)(?:ms|secs?|wait)$")
_DEADLINE = re.compile(r"(?i)time_?out|ttl|expir")
_DRY_RUN = re.compile(r"(?i)dry.?run")
_MILLISECONDS = re.compile(r"(?i:millis|(?:^|_)ms$)|Ms$")
# Nothing here names a host that exists.
_FORMATS = {
    **dict.fromkeys(("uri", "url", "iri", "uri-reference"), "https://lockstep.invalid/"),
    "email": "lockstep@example.com",
    "hostname": "lockstep.invalid",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "date": "2026-07-28",
    "date-time": "2026-07-28T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "PT1S",
    "uuid": "3f2b8c1e-5d4a-4b6f-9a7c-0e1d2c3b4a59",
}


def arguments_for(tool: Json, settings: Settings, seconds: float = BRIEF) -> Json:
    """The user's arguments, or else the required ones, the mirrored ones and short durations.

    They are the best that could be made, and may still be invalid, say for a `pattern`.
    """
    given = settings.tool_arguments.get(str(tool.get("name")))
    if given is not None:
        return dict(given)
    return as_object(example(tool.get("inputSchema"), seconds=seconds))


def takes_duration(tool: Json, settings: Settings) -> bool:
    """Whether `arguments_for` can make it run for longer."""
    return arguments_for(tool, settings, 2) != arguments_for(tool, settings)


def example(schema: Any, *, seconds: float = BRIEF, is_full: bool = False) -> Any:
    """A small value that fits the schema. `is_full` fills in optional properties too."""
    try:
        text = json.dumps(as_object(schema))
    except RecursionError:
        return {}
    return json.loads(_example(text, seconds, is_full))


@lru_cache(maxsize=256)
def _example(schema: str, seconds: float, is_full: bool) -> str:
    """In and out as JSON, since the same few schemas are asked about all through a run."""
    root = json.loads(schema)
    attempts = [(branch, full) for full in (is_full, True) for branch in range(_MOST_BRANCHES)]
    made = (_Maker(root, seconds, *attempt).make(root) for attempt in attempts)
    first = next(made)
    fitting = (value for value in made if violations(root, value) == [])
    return json.dumps(next(fitting, first) if violations(root, first) else first)


def invalid_arguments(tool: Json, valid: Json) -> Iterator[Json]:
    """Arguments with one mistake each, of a kind that no coercion puts right."""
    schema = as_object(tool.get("inputSchema"))
    properties = as_object(schema.get("properties"))
    for name in [name for name in required_in(schema) if name in valid][:1]:
        yield {key: value for key, value in valid.items() if key != name}
    plain = {k: v for k, v in properties.items() if isinstance(v, dict) and ANNOTATION not in v}
    scalars = [k for k, v in plain.items() if v.get("type") in ("number", "integer", "string")]
    for name in sorted(scalars, key=lambda name: name not in valid)[:1]:
        yield {**valid, name: {WORD: [WORD]}}
    for name in [name for name, child in plain.items() if "enum" in child][:1]:
        yield {**valid, name: f"{WORD}-no-such-choice"}


def required_in(schema: Json) -> list[str]:
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


class _Maker:
    def __init__(self, root: Json, seconds: float, branch: int, is_full: bool) -> None:
        self._root, self._seconds, self._branch, self._is_full = root, seconds, branch, is_full
        self._nodes_left = _MOST_NODES

    def make(self, schema: Any, name: str = "", depth: int = 0) -> Any:
        if depth > _DEEPEST or self._nodes_left <= 0:
            return None
        schema = self._flattened(as_object(schema))
        kind = _type_of(schema)
        if "const" in schema:
            return schema["const"]
        if isinstance(choices := schema.get("enum"), list) and choices:
            return schema["default"] if schema.get("default", ...) in choices else choices[0]
        if kind in ("number", "integer") and _is_duration(name):
            return _number(schema, self._seconds * (1000 if _MILLISECONDS.search(name) else 1))
        if kind == "object":
            return self._object(schema, depth)
        if schema.get("default") is not None:
            return schema["default"]
        if kind == "array":
            return self._array(schema, depth)
        if kind in ("number", "integer"):
            return _number(schema, 1)
        return {"boolean": bool(_DRY_RUN.search(name)), "null": None}.get(kind, _string(schema))

    def _flattened(self, schema: Json) -> Json:
        """The schema merged with what it refers to, and with one of its alternatives."""
        self._nodes_left -= 1
        parts = [as_object(resolve(self._root, schema.get("$ref")))]
        parts += objects_in(schema.get("allOf"))
        for keyword in ("anyOf", "oneOf"):
            if options := [o for o in objects_in(schema.get(keyword)) if o.get("type") != "null"]:
                parts.append(options[self._branch % len(options)])
        for part in parts:
            if part and self._nodes_left > _MOST_NODES // 2:
                part = self._flattened(part)
            merged = {**part, **schema}
            if "properties" in part:
                both = (part["properties"], schema.get("properties"))
                merged["properties"] = {k: v for one in both for k, v in as_object(one).items()}
            schema = {**merged, "required": required_in(schema) + required_in(part)}
        return schema

    def _object(self, schema: Json, depth: int) -> Json:
        properties = as_object(schema.get("properties"))
        wanted = required_in(schema) + [
            name
            for name, child in properties.items()
            if (self._is_full and not depth) or _is_duration(name) or ANNOTATION in as_object(child)
        ]
        return {n: self.make(properties.get(n), n, depth + 1) for n in dict.fromkeys(wanted)}

    def _array(self, schema: Json, depth: int) -> list[Any]:
        leading = objects_in(schema.get("prefixItems", schema.get("items")))
        length = int(min(_bound(schema, "minItems", 1), _bound(schema, "maxItems", 8), 8))
        rest = [schema.get("items")] * (length - len(leading))
        return [self.make(item, depth=depth + 1) for item in leading + rest]


def _is_duration(name: str) -> bool:
    return bool(_DURATION.search(name) or name.endswith("Ms")) and not _DEADLINE.search(name)


def _type_of(schema: Json) -> str:
    kind = schema.get("type")
    if isinstance(kind, list):
        kind = next((name for name in kind if name != "null"), "null")
    return kind if isinstance(kind, str) else "object" if "properties" in schema else "string"


def _bound(schema: Json, keyword: str, default: float) -> float:
    value = schema.get(keyword)
    return value if isinstance(value, int | float) and abs(value) < 2**53 else default


def _number(schema: Json, wanted: float) -> float:
    is_integer = _type_of(schema) == "integer"
    step = _bound(schema, "multipleOf", 0) or (1 if is_integer else 0.01)
    above = _bound(schema, "exclusiveMinimum", -math.inf) + step
    below = _bound(schema, "exclusiveMaximum", math.inf) - step
    value = max(round(wanted) if is_integer else wanted, above, _bound(schema, "minimum", above))
    if "multipleOf" in schema and step > 1e-9:
        value = math.ceil(value / step) * step
    value = min(value, below, _bound(schema, "maximum", below))
    return int(value) if is_integer or value == int(value) else value


def _string(schema: Json) -> str:
    examples = schema.get("examples")
    if isinstance(examples, list) and examples and isinstance(examples[0], str):
        return examples[0]
    if known := _FORMATS.get(str(schema.get("format"))):
        return known
    shortest = int(min(_bound(schema, "minLength", 0), _LONGEST))
    return WORD.ljust(shortest, "x")[: int(_bound(schema, "maxLength", _LONGEST))]
