"""Values that parsers, number types, encodings and object models are known to mishandle.

Each list starts with its plainest value. None names a real host, a path or a command.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, TypeVar

from lockstep_checker.spec.facts import MAX_SAFE_INTEGER

T = TypeVar("T")


@dataclass(frozen=True)
class Literal:
    """JSON that goes out exactly as it is written here."""

    text: str


def interleaved(*groups: Sequence[T]) -> list[T]:
    """One of each group in turn, so that any beginning of the list is varied."""
    rows = zip_longest(*([(item,) for item in group] for group in groups), fillvalue=())
    return [item for cell in chain.from_iterable(rows) for item in cell]


def nested(depth: int, opening: str = "[", closing: str = "]") -> Literal:
    return Literal(f"{opening * depth}0{closing * depth}")


MEMBER_NAMES = [
    *("__proto__", "constructor", "toString", "prototype", "hasOwnProperty", "length"),
    *("__class__", "self", "class", "$ref", "$type", "@type", "then", "toJSON", "model_config"),
]
_NUMERIC = ["42", "007", "-1", "1e3", "1.0", "0", "0x10", "9007199254740993", "+1", "1_0", "\u0663"]
_KEYWORDS = ["null", "true", "undefined", "NaN", "false", "None", "Infinity", "[object Object]"]
_BLANKS = ["", " a ", " ", "a b", "a\u00a0", "a  b", "a ", "\u3000a"]
_CONTROLS = ["a\nb", "a\x00b", "a\tb", "a\r\nb", "\x7f", "a\n", "\x1b[0m", "\x1f", "\b\f", "a\rb"]
_ESCAPES = ['a"b', "a\\b", "a\\", "a/b", "\\u0041", "\\n", "'", "<a>&amp;", '\\"', "`a`"]
_FORMATS = ["%s%d%n", "100%", "{0}", "$&$1", "%41", "${a}", "{{a}}", "%00", "a+b", "%zz"]
_SYNTAX = [
    *("a,b", '{"id":1}', "a:b", "}{", "a.b", "a;b=c", "(a[*", "// a", "/* a */", "data: a"),
    *("a?b#c", "=?base64?YQ==?=", "a|b", "-a", "a_b-c", "]", "a@b", '"id":', "~a"),
]
_SHAPED = [
    *("Aa", "2026-07-28T00:00:00.000+02:00", "123E4567-E89B-12D3-A456-426614174000"),
    *("2026-07-28", "/Date(0)/", "YQ==", "ABC", "1.2.3-rc.1+b"),
]
_UNICODE = [
    *("é", "😀", "世界", "\u2028", "e\u0301", "\ufeffa", "İıß", "\u0085", "\uffff", "\ufffd"),
    *("\u2029", "\u202ea", "\U0010ffff", "\ufb01\uff21", "ÿ", "Ā", "\u200b", "👩\u200d💻"),
    *("\u010a", "\ud7ff\ue000", "Ã©", "\u212a", "\ufffe"),
]
_SURROGATES = ["\ud800", "a\udc00b", "\ude00\ud83d"]
_LONG = [
    *("x" * 65, "x" * 257, "x" * 1025, "x" * 37, "é" * 130, "x" * 4097, "x" * 129, "😀" * 600),
    *("x" * 8200, "x" * 256, "x" * 33_000, "x" * 66_000, "世" * 23_000, "1" * 400),
]

TEXTS: list[Any] = [
    "a",
    *interleaved(
        *(_UNICODE[::2], _BLANKS, _NUMERIC, _CONTROLS, _LONG, _ESCAPES, MEMBER_NAMES[:6]),
        *(_UNICODE[1::2], _KEYWORDS, _FORMATS, _SYNTAX, _SHAPED, _SURROGATES),
    ),
]
FEW_TEXTS = TEXTS[:40]

_EDGES = [2**bits + step for bits in (31, 32, 15, 16, 7, 8, 24) for step in (0, -1, 1)]
INTEGERS: list[Any] = [
    7,
    *interleaved(
        [0, -1, MAX_SAFE_INTEGER, -MAX_SAFE_INTEGER, -(2**31) - 1, -(2**31), -32700, 1],
        _EDGES,
        [10**6, 1_785_196_800_000, 10**15 + 1, 10**7, 999_999_999_999_999, 10**9, 123_456_789],
        [2**53 + 1, 2**63 - 1, 2**63, 2**53, 2**64, -(2**63), 10**21, 2**64 - 1, -(2**53) - 1],
    ),
]

NUMBERS: list[Any] = [
    1.5,
    *map(Literal, ("1.0", "1e2", "-0", "1E+2", "0.1e1", "1e-7", "-0.0", "0e0", "1.50", "1e21")),
    *map(Literal, ("1e308", "1e400", "5e-324", "1e-400", "0.1234567890123456789", "9" * 400)),
    Literal("9" * 5000),
]

ILL_TYPED: list[Any] = [5, None, "a", True, [], {}, 1.5, ["a"], {"a": 1}, False, 0, "", [None]]

_CONTAINERS: list[Any] = [
    *(None, True, False, [], {}, [None], {"a": None}, [[]], {"": ""}, [1, "a", None, {}, []]),
    *({name: {"a": 1}} for name in MEMBER_NAMES),
    {"id": 99, "method": "a", "jsonrpc": "1.0"},
    {"_meta": {}, "params": None},
    {"result": {}, "error": {"code": 1, "message": "a"}},
    {"a": 1, "A": 2},
    {"1": 1, "0": 0},
    {"$ref": "#"},
    {"é😀": 1, "a.b": 1, "a\x00": 1},
    list(range(1100)),
    {f"k{number}": number for number in range(1100)},
]
_NESTS: list[Any] = [
    *(nested(depth) for depth in (8, 24, 300, 70, 140, 1100)),
    *(nested(depth, '{"a":', "}") for depth in (12, 24, 70, 600)),
]
_SIZES: list[Any] = ["x" * 120_000, "x" * 900_000, "x" * 1_200_000]

JSON_VALUES: list[Any] = [
    1,
    *interleaved(_CONTAINERS, TEXTS[::2], NUMBERS, _NESTS, INTEGERS[::2], TEXTS[1::2], _SIZES),
]
FEW_JSON_VALUES = JSON_VALUES[:36]

META_KEYS = [
    *("com.example/key", "key", "constructor", "com.example/", "", "a", "0", "toString", "id"),
    *("com.example.a-b.c1/x_y-z.w", "A.B/C", "a/b", "a.b.c", "com.example/progressToken"),
    *("com.example/protocolVersion", "protocolVersion", "com.example.mcp/key", "mcp/key"),
    *("progresstoken", "progress_token", "method", "clientInfo", "io.example/clientCapabilities"),
    *("com.example/" + "k" * 300, ".".join(["label"] * 30) + "/key", "length", "1a", "x-a"),
    *("hasOwnProperty", "prototype", "self", "modelcontextprotocol.example/key", "name"),
]
ILL_FORMED_KEYS = [
    *("not a key", "__proto__", "io.modelcontextprotocol/unknown", "dev.mcp/key", "a/b/c"),
    *("/a", "é", "-a", "1a/b", "a\x00", "$ref", "IO.MODELCONTEXTPROTOCOL/PROTOCOLVERSION"),
]


def kind_of(value: Any) -> str:
    """A coarse class of values, which are likely to be mishandled for the same reason."""
    if isinstance(value, Literal):
        return "nested" if value.text[0] in "[{" else "number"
    if isinstance(value, str):
        return _kind_of_text(value)
    if type(value) is int:
        bounds = ((0, "zero"), (2**31 - 1, "integer"), (MAX_SAFE_INTEGER, "past 32 bits"))
        size = next((name for most, name in bounds if abs(value) <= most), "past 53 bits")
        return "negative" if value < 0 and size == "integer" else size
    names = {bool: "boolean", float: "number", list: "array", dict: "object"}
    return names.get(type(value), "null" if value is None else "absent")


def _kind_of_text(text: str) -> str:
    if not text:
        return "empty"
    if len(text) > 32:
        return "long"
    if not text.isascii():
        return "non-ASCII"
    if not text.isprintable():
        return "control"
    if text in MEMBER_NAMES:
        return "member name"
    if text in _NUMERIC or text.isdigit():
        return "digits"
    return "word" if text.isalnum() else "punctuation"
