"""Reads a request's bytes, and notes what in them a conforming parser may stumble on."""

import json
import re
from collections.abc import Set
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from lockstep_checker.spec.facts import MAX_SAFE_INTEGER
from lockstep_checker.wire.codec import ABSENT, Json, read_integer

DEEPEST_SAFE = 30
LONGEST_SAFE = 90_000
LONGEST_ANSWERABLE = 1_000_000

_LONE_SURROGATE = re.compile(
    r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)", re.ASCII
)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


class Oddity(Enum):
    BYTE_ORDER_MARK = auto()
    NOT_UTF8 = auto()
    NOT_A_NUMBER = auto()
    DUPLICATE_KEY = auto()
    LINE_BREAK = auto()
    HUGE = auto()
    LONG = auto()
    DEEP = auto()
    BIG_NUMBER = auto()
    LONE_SURROGATE = auto()


@lru_cache(maxsize=8)
def read_body(body: bytes, *, is_line: bool) -> tuple[Any, Set[Oddity]]:
    """The JSON value as a lenient parser has it, or ABSENT. `diff` reads each body twice."""
    found: set[Oddity] = set()
    try:
        text = body.decode()
    except UnicodeDecodeError:
        text = body.decode(errors="replace")
        found.add(Oddity.NOT_UTF8)
    for oddity, is_present in (
        (Oddity.BYTE_ORDER_MARK, text.startswith("\ufeff")),
        (Oddity.LINE_BREAK, is_line and ("\n" in text or "\r" in text.removesuffix("\r"))),
        (Oddity.LONG, len(body) > LONGEST_SAFE),
        (Oddity.HUGE, len(body) > LONGEST_ANSWERABLE),
        (Oddity.DEEP, _is_deep(text)),
        (Oddity.LONE_SURROGATE, "\\u" in text and any(_LONE_SURROGATE.findall(text))),
    ):
        if is_present:
            found.add(oddity)
    try:
        return _parse(text.removeprefix("\ufeff"), found), found
    except RecursionError:
        found.add(Oddity.HUGE)
    except ValueError:
        pass
    return ABSENT, found


def _parse(text: str, found: set[Oddity]) -> Any:
    def read_object(pairs: list[tuple[str, Any]]) -> Json:
        members = dict(pairs)
        if len(members) < len(pairs):
            found.add(Oddity.DUPLICATE_KEY)
        return members

    def read_number(digits: str) -> int | float:
        is_whole = digits.lstrip("-").isdigit() and digits != "-0"
        number = read_integer(digits) if is_whole else float(digits)
        is_tiny = (
            not is_whole and abs(number) < 1e-300 and digits.lower().split("e")[0].strip("-0.")
        )
        if abs(number) > MAX_SAFE_INTEGER or len(digits) > 30 or is_tiny:
            found.add(Oddity.BIG_NUMBER)
        return number

    def read_constant(name: str) -> float:
        found.add(Oddity.NOT_A_NUMBER)
        return float(name)

    return json.loads(
        text,
        object_pairs_hook=read_object,
        parse_int=read_number,
        parse_float=read_number,
        parse_constant=read_constant,
    )


def _is_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= DEEPEST_SAFE:
        return False
    depth = 0
    for bracket in re.finditer(r"[\[\]{}]", _STRING.sub("", text)):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > DEEPEST_SAFE:
            return True
    return False
