"""How each `Mcp-Param-*` header of a call stands to the argument that it mirrors."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from lockstep_checker.request import Request
from lockstep_checker.spec.facts import MAX_SAFE_INTEGER
from lockstep_checker.spec.mirrored import mirrored
from lockstep_checker.spec.syntax import is_header_safe
from lockstep_checker.wire.codec import Json, decode_header_value, dig, encode_header_value

_TYPES = {"string": str, "integer": int, "boolean": bool}
_FALSE = ("false", "0", "no", "off", "")


class Mirror(Enum):
    EQUAL = auto()
    ENCODED = auto()
    """Equal once its Base64 is decoded."""
    SAME_NUMBER = auto()
    """As 42.0 is to 42."""
    UNUSED = auto()
    """No value, and no header."""
    UNSPECIFIED = auto()
    MISSING = auto()
    INVALID = auto()
    DIFFERENT = auto()


DEFECTS = frozenset({Mirror.MISSING, Mirror.INVALID, Mirror.DIFFERENT})


def typed_mirrors(tool: Json) -> Iterator[tuple[str, tuple[str, ...], type | None]]:
    """As `mirrored`, with each argument's type: None if the annotation is not a valid one."""
    found = list(mirrored(tool))
    names = [header.lower() for header, _, _ in found]
    for header, path, schema in found:
        is_unique = names.count(header.lower()) == 1
        yield header, path, _TYPES.get(str(schema.get("type"))) if is_unique else None


@lru_cache(maxsize=1)
def mirrors_of(request: Request) -> frozenset[Mirror]:
    if not request.is_http or request.method != "tools/call" or not isinstance(request.name, str):
        return frozenset()
    return frozenset(
        _compare(request.header(header), dig(request.params.get("arguments"), *path), kind)
        for header, path, kind in typed_mirrors(request.surface.tools.get(request.name, {}))
    )


def _compare(header: str | None, value: Any, kind: type | None) -> Mirror:
    if header is None and value is None:
        return Mirror.UNUSED
    is_typed_right = type(value) is kind
    if not is_typed_right or (kind is int and abs(value) > MAX_SAFE_INTEGER):
        return Mirror.UNSPECIFIED
    if header is None:
        return Mirror.MISSING
    if not is_header_safe(header):
        return Mirror.INVALID
    text, due = decode_header_value(header), value if kind is str else encode_header_value(value)
    if not header and not due:  # Some HTTP servers drop an empty header.
        return Mirror.UNSPECIFIED
    if text == due:
        return Mirror.EQUAL if text == header else Mirror.ENCODED
    if text is None or kind is str:
        return Mirror.DIFFERENT
    if kind is int and header == f"{due}.0":
        return Mirror.SAME_NUMBER
    return Mirror.UNSPECIFIED if _may_be_read_as(text, value) else Mirror.DIFFERENT


def _may_be_read_as(text: str, value: int) -> bool:
    """As `True` may be for true, and `+42` for 42. No reading makes 42 of `42x`."""
    if type(value) is bool:
        return text.strip().lower() in (("true", "1", "yes", "on") if value else _FALSE)
    try:
        return float(text.strip() or 0) == value
    except ValueError:
        return text[:2].lower() in ("0x", "0o", "0b")
