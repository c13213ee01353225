"""JSON that survives a round trip: numbers keep their spelling, and lone surrogates their value."""

import json
import re
from array import array
from decimal import Decimal, InvalidOperation
from itertools import accumulate
from typing import Any, NoReturn, Self

import msgspec

Json = dict[str, Any]


class Number(float):
    """A number that `int` does not hold, with the text that it was read from."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def exact(text: str) -> Decimal:
    """The value of a JSON number; NaN, which equals nothing, if its exponent is absurd."""
    try:
        return Decimal(text)
    except InvalidOperation:
        return Decimal("NaN")


def is_integer(value: object) -> bool:
    """As in JSON Schema, `1.0` is an integer and `true` is not."""
    if isinstance(value, Number):
        number = exact(value.text)
        return number == number.to_integral_value()
    return type(value) is int


def _raw(value: object) -> msgspec.Raw:
    if isinstance(value, Number):
        return msgspec.Raw(value.text)
    raise TypeError(f"{type(value).__name__} is not JSON")


def _integer(text: str) -> int | Number:
    try:
        return int(text)
    except ValueError:
        return Number(text)


def _constant(text: str) -> NoReturn:
    raise ValueError(f"{text} is not JSON")


_decode = msgspec.json.Decoder(float_hook=Number).decode
_encode = msgspec.json.Encoder(enc_hook=_raw).encode


def decode(data: bytes) -> Any:
    """Raises ValueError unless the data is JSON in UTF-8."""
    try:
        return _decode(data)
    except ValueError:
        # msgspec also refuses two things that JSON allows: lone surrogates and vast integers.
        return json.loads(
            data.decode(), parse_int=_integer, parse_float=Number, parse_constant=_constant
        )


def encode(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _escaped(value)


def _escaped(value: object) -> bytes:
    if isinstance(value, dict):
        return b"{%b}" % b",".join([_escaped(k) + b":" + _escaped(v) for k, v in value.items()])
    if isinstance(value, list | tuple):
        return b"[%b]" % b",".join(map(_escaped, value))
    return json.dumps(value).encode() if isinstance(value, str) else _encode(value)


def copied(value: Any) -> Any:
    """A deep copy. Through JSON it is several times quicker than a walk in Python."""
    return decode(encode(value))


# The closing quote is optional so that an unterminated string is scanned only once.
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[]{}")


def nested_beyond(data: bytes, limit: int) -> bool:
    if len(data) <= limit or data.count(b"[") + data.count(b"{") <= limit:
        return False
    steps = re.sub(_STRING, b"", data, flags=re.DOTALL).translate(_STEPS, _NOT_BRACKETS)
    return max(accumulate(array("b", steps)), default=0) > limit


def top_level(data: bytes) -> bytes:
    """The document with each nested value emptied, so that its id can be read at any depth."""
    kept, depth, start = [], 0, 0
    for token in re.finditer(_STRING + rb"|([\[{]+)|([\]}]+)", data, flags=re.DOTALL):
        before = depth
        depth += len(token[1] or b"") - len(token[2] or b"")
        if before < 2 <= depth:
            kept += [data[start : token.end() - (depth - 1)], b"{}"]
        elif depth < 2 <= before:
            start = token.start() + (before - 1)
    return b"".join(kept) + (data[start:] if depth < 2 else b"")
