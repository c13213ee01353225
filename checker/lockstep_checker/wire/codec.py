"""JSON and header values, read without trusting their shape."""

import base64
import json
import re
from decimal import Decimal
from typing import Any, Final

Json = dict[str, Any]

_LONGEST_INTEGER = 4000
_PLAIN_HEADER_VALUE = re.compile(r"[!-~](?:[ -~]*[!-~])?")
_SENTINEL = re.compile(r"=\?base64\?(.*)\?=", re.DOTALL)


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Final[Any] = _Absent()
"""Stands for a member that is not there, as opposed to one that is null."""


def read_integer(digits: str) -> int | float:
    # Python refuses to convert longer ones, but they are valid JSON.
    return int(digits) if len(digits) < _LONGEST_INTEGER else float(digits)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


DECODER = json.JSONDecoder(parse_int=read_integer, parse_constant=_refuse_constant)
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def dump(value: Any) -> bytes:
    return _ENCODER.encode(value).encode()


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def is_integer(value: Any) -> bool:
    """As JSON Schema counts them: 1.0 is one, and true is not."""
    return type(value) is int or (type(value) is float and value.is_integer())


def same_id(one: Any, other: Any) -> bool:
    if {type(one), type(other)} == {int, float}:
        return Decimal(repr(one)) == Decimal(repr(other))
    return type(one) is type(other) and bool(one == other)


def show(value: Any, limit: int = 80) -> str:
    """A value as it appears in a finding."""
    if value is ABSENT:
        return "absent"
    try:
        text = json.dumps(value)
    except RecursionError:
        return "a deeply nested value"
    if len(text) <= limit:
        return text
    # Cut between words: half of a secret would slip past the masking.
    start = re.sub(r"[^\s,:\"]*$", "", text[:limit])
    if len(start) > 1 or isinstance(value, list | dict):
        return start + "…"
    return f"{start}…{start} ({len(str(value))} characters)"


def to_sentinel(text: str) -> str:
    return f"=?base64?{base64.b64encode(text.encode(errors='surrogatepass')).decode()}?="


def encode_header_value(value: Any) -> str:
    if not isinstance(value, str):
        return dump(int(value) if is_integer(value) else value).decode()
    if _PLAIN_HEADER_VALUE.fullmatch(value) and not _SENTINEL.fullmatch(value):
        return value
    return to_sentinel(value)


def decode_header_value(value: str) -> str | None:
    """The text that a header carries, or None if its Base64 is beyond repair."""
    encoded = _SENTINEL.fullmatch(value)
    if encoded is None:
        return value
    digits = encoded[1].rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True).decode()
    except ValueError:
        return None
