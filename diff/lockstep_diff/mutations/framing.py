"""The bytes of a message: other spellings of the same JSON, and things that are not JSON."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lockstep_checker.draft import Draft
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.mutation import choice, respelled

Spelling = Callable[[bytes], bytes]

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_LONGEST_ESCAPED = 5000  # Escapes make a text six times as long.
_ESCAPES = re.compile(rb"\\[\x22\\/bfnrt]|(?:\\u[0-9a-f]{4})+")


def _in_strings(change: Spelling, *, is_key: bool) -> Spelling:
    def each(found: re.Match[bytes]) -> bytes:
        if bool(found[2]) != is_key or len(found[1]) > _LONGEST_ESCAPED:
            return found[0]
        return b'"%b"%b' % (change(found[1][1:-1]), found[2])

    return lambda body: re.sub(b"(%b)(:?)" % _STRING, each, body)


def _escaped(letters: bytes) -> Spelling:
    def each(found: re.Match[bytes]) -> bytes:
        return found[0] if len(found[0]) > 1 else b"\\u%04X" % found[0][0]

    return lambda text: re.sub(rb"\\u.{4}|\\.|" + letters, each, text)


def _spaced(before: bytes, after: bytes) -> Spelling:
    def each(found: re.Match[bytes]) -> bytes:
        return found[0] if len(found[0]) > 1 else before + found[0] + after

    return lambda body: re.sub(_STRING + rb"|[\[\]{}:,]", each, body)


def _unescaped(body: bytes) -> bytes:
    """As JavaScript writes it, with everything in UTF-8 that can be."""

    def each(found: re.Match[bytes]) -> bytes:
        text = json.dumps(json.loads(b'"%b"' % found[0]), ensure_ascii=False)
        return text[1:-1].encode(errors="backslashreplace")

    return _ESCAPES.sub(each, body)


def _ordered(order: Callable[[list[str]], list[str]]) -> Callable[[Draft], Draft]:
    def arranged(value: Any, depth: int) -> Any:
        if not isinstance(value, dict) or not depth:
            return value
        return {key: arranged(value[key], depth - 1) for key in order(list(value))}

    return lambda draft: replace(draft, message=arranged(draft.message, 4))


def _lookalikes_first(draft: Draft) -> Draft:
    """For servers and gateways that search the text for a member, and take the first."""
    decoys = {"id": 99, "method": MADE_UP, "name": MADE_UP, "uri": MADE_UP, "jsonrpc": "1.0"}
    return _PARAMS_FIRST(draft.with_meta("com.example/lookalikes", decoys))


_PARAMS_FIRST = _ordered(lambda keys: sorted(keys, key=lambda key: key not in ("params", "_meta")))


def _swap(old: bytes, new: bytes) -> Spelling:
    return lambda body: body.replace(old, new, 1)


def _instead(text: bytes) -> Spelling:
    return lambda _: text


def _member(text: bytes) -> Spelling:
    """Adds a member to the innermost object that ends the message."""

    def add(body: bytes) -> bytes:
        head = body.rstrip(b"}")
        comma = b"" if head.endswith(b"{") else b","
        return b'%b%b"a":%b%b' % (head, comma, text, body[len(head) :])

    return add


_ESCAPINGS: dict[str, Spelling] = {
    "slashes": lambda body: body.replace(b"/", b"\\/"),
    "keys": _in_strings(_escaped(b"[a-z]"), is_key=True),
    "values": _in_strings(_escaped(b"."), is_key=False),
}
_WHITESPACE: dict[str, Spelling] = {
    "spaces": _spaced(b" ", b" "),
    "leading space": lambda body: b" " + body,
    "trailing space": lambda body: body + b" \t",
    "tabs": _spaced(b"\t", b"\t"),
    "trailing CR": lambda body: body + b"\r",
    "padded": lambda body: b" " * 5000 + body,
    "padded inside": _swap(b",", b"," + b" " * 70_000),
}
_LINES: dict[str, Spelling] = {
    "indented": _spaced(b"", b"\n  "),
    "trailing newline": lambda body: body + b"\n",
    "leading newline": lambda body: b"\r\n" + body,
    "CRLF": _spaced(b"\r\n", b""),
}
_ORDERS = {
    "reversed": _ordered(lambda keys: keys[::-1]),
    "sorted": _ordered(sorted),
    "id last": _ordered(lambda keys: sorted(keys, key=lambda key: key == "id")),
    "params first": _PARAMS_FIRST,
    "lookalikes first": _lookalikes_first,
}
_BROKEN: dict[str, Spelling] = {
    "text": _instead(b"not json"),
    "unclosed": lambda body: body[:-1],
    "cut in half": lambda body: body[: len(body) // 2],
    "trailing comma": lambda body: body[:-1] + b",}",
    "trailing text": lambda body: body + b"x",
    "extra brace": lambda body: body + b"}",
    "single quotes": lambda body: body.replace(b'"', b"'"),
    "bare key": _swap(b'"jsonrpc"', b"jsonrpc"),
    "comment": _swap(b",", b",/* a */"),
    "line comment": lambda body: body + b" // a",
    "no comma": _swap(b",", b" "),
    "trailing NUL": lambda body: body + b"\0",
    "form feed": _swap(b",", b",\x0c"),
    "no-break space": _swap(b",", b",\xc2\xa0"),
    "one brace": _instead(b"{"),
    **{
        name: _member(text)
        for name, text in {
            "leading zero": b"01",
            "hexadecimal": b"0x1",
            "plus sign": b"+1",
            "bare point": b"1.",
            "capital True": b"True",
            "undefined": b"undefined",
            "raw tab": b'"\t"',
            "raw control": b'"\x01"',
            "bad escape": b'"\\x41"',
            "short escape": b'"\\u12"',
        }.items()
    },
}
_DOUBTFUL: dict[str, Spelling] = {
    "byte-order mark": lambda body: b"\xef\xbb\xbf" + body,
    "bad UTF-8": _member(b'"\xff"'),
    "cut UTF-8": _member(b'"\xe4\xb8"'),
    "overlong UTF-8": _member(b'"\xc0\xaf"'),
    "encoded surrogate": _member(b'"\xed\xa0\x80"'),
    "NaN": _member(b"NaN"),
    "Infinity": _member(b"-Infinity"),
    "repeated key": _member(b'1,"a":2'),
    "repeated jsonrpc": _swap(b"{", b'{"jsonrpc":"2.0",'),
    "repeated params": _swap(b"{", b'{"params":{},'),
    "inner CR": _swap(b",", b",\r"),
    "blank": _instead(b" "),
    "nothing": _instead(b""),
}
_NO_OBJECTS: dict[str, Spelling] = {
    **{
        name: _instead(text)
        for name, text in {
            "number": b"5",
            "null": b"null",
            "empty array": b"[]",
            "string": b'"a"',
            "boolean": b"true",
            "array of numbers": b"[1]",
            "array of arrays": b"[[]]",
            "array of objects": b"[{}]",
        }.items()
    },
    "batch": lambda body: b"[%b]" % body,
}

RAW_UTF8 = choice("raw-utf8", {"raw": _unescaped}, respelled, slot="utf8", is_last=True)

MUTATIONS = (
    choice("member-order", _ORDERS, slot="order", like="meta-key", is_last=True),
    RAW_UTF8,
    choice("whitespace", _WHITESPACE, respelled, slot="spelling", is_last=True),
    choice("escapes", _ESCAPINGS, respelled, slot="spelling", is_last=True),
    choice("line-breaks", _LINES, respelled, slot="spelling", only=("http",), is_last=True),
    choice("broken-json", _BROKEN, respelled, is_last=True),
    choice("doubtful-json", _DOUBTFUL, respelled, is_last=True),
    choice("no-object", _NO_OBJECTS, respelled, on=("tools/list",), is_last=True),
    choice("no-members", {"none": _instead(b"{}")}, respelled, on=("tools/list",), is_last=True),
)
