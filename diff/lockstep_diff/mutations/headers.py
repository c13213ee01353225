"""HTTP: the headers that mirror the body, the others, and the method."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lockstep_checker.arguments import WORD
from lockstep_checker.draft import Draft
from lockstep_checker.mirroring import typed_mirrors
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import JSON_TYPE, SSE_TYPE
from lockstep_checker.wire.codec import ABSENT, decode_header_value, dig, to_sentinel
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.mutation import Mutation, Setter, at, choice
from lockstep_diff.near_misses import NEAR_MISSES

Change = Callable[[str], Any]

_HTTP, _MODERN, _LEGACY = ("http",), ("http", "modern"), ("http", "legacy")
_CALL = ("tools/call",)


def _raw(text: str) -> str:
    """Its UTF-8 bytes, as a header carries them."""
    return text.encode(errors="surrogatepass").decode("latin-1")


def _starting(draft: Draft, prefix: str) -> list[tuple[str, str]]:
    return [pair for pair in draft.render().headers if pair[0].startswith(prefix)]


def _changing(prefix: str, place: int = 0) -> Setter:
    """Changes the value of one of the headers whose names start so."""

    def put(draft: Draft, change: Change) -> Draft:
        for name, value in _starting(draft, prefix)[place : place + 1]:
            return draft.with_header(name, change(decode_header_value(value) or ""))
        return draft

    return put


def _then(first: Change, second: Change) -> Change:
    return lambda text: second(first(text))


_WRONG: dict[str, Change] = {
    **{name: _then(miss, _raw) for name, miss in NEAR_MISSES.items() if "newline" not in name},
    "in Base64": to_sentinel,
    "high byte": lambda text: _raw(text) + "\xa0",
}
_WRONG_IN_BASE64 = {name: _then(miss, to_sentinel) for name, miss in NEAR_MISSES.items()}
_ENCODINGS: dict[str, Change] = {
    "Base64": to_sentinel,
    "raw Latin-1": lambda text: text.encode("latin-1", "replace").decode("latin-1"),
    "raw UTF-8": _raw,
    "unpadded": lambda text: to_sentinel(text)[:-2].rstrip("=") + "?=",
    "upper-case marker": lambda text: to_sentinel(text).replace("base64", "BASE64", 1),
    "no closing marker": lambda text: to_sentinel(text)[:-2],
    "no opening marker": lambda text: to_sentinel(text)[9:],
    "text before the marker": lambda text: "x" + to_sentinel(text),
    "text after the marker": lambda text: to_sentinel(text) + "x",
    "twice": _then(to_sentinel, to_sentinel),
    "bad digit": lambda text: to_sentinel(text).replace("base64?", "base64?!", 1),
    "not UTF-8": lambda _: "=?base64?/w==?=",
    "MIME word": lambda text: to_sentinel(text).replace("base64", "UTF-8?B", 1),
    "no digits": lambda _: "=?base64??=",
}
_LATIN = "\xe9"
# For the mirrored arguments after the first, which are often numbers and flags.
_SCALARS: dict[str, Change] = {
    "another": lambda text: {"true": "false", "false": "true"}.get(text, text + "1"),
    "absent": lambda _: ABSENT,
    "with a point": lambda text: text + ".0",
    "with a fraction": lambda text: text + ".5",
    "with a letter": lambda text: text + "x",
    "capitalised": str.capitalize,
    "empty": lambda _: "",
    "in Base64": to_sentinel,
}


def _each_mcp_header(change: Callable[[str, str], tuple[str, str]]) -> Callable[[Draft], Draft]:
    def put(draft: Draft) -> Draft:
        for name, value in draft.render().headers:
            if name.lower().startswith("mcp-"):
                draft = draft.with_header(*change(name, value))
        return draft

    return put


def _reversed(draft: Draft) -> Draft:
    return replace(draft, header_edits=(*draft.header_edits, *reversed(draft.render().headers)))


_CASES = {
    "lower case": _each_mcp_header(lambda name, value: (name.lower(), value)),
    "upper case": _each_mcp_header(lambda name, value: (name.upper(), value)),
    "title case": _each_mcp_header(lambda name, value: (name.title(), value)),
}
_PADDINGS = {
    "spaces": _each_mcp_header(lambda name, value: (name, f"  {value}  ")),
    "tabs": _each_mcp_header(lambda name, value: (name, f"\t{value}\t")),
}
_OTHERS = {
    "unknown": ("X-Example", "a"),
    "unknown Mcp-": ("Mcp-Example", "a"),
    "unknown Mcp-Param-": ("Mcp-Param-Example", "a"),
    "empty": ("X-Example", ""),
    "long": ("X-Example", "x" * 3000),
    "very long": ("X-Example", "x" * 20_000),
    "high bytes": ("X-Example", _LATIN),
    "member name": ("constructor", "a"),
    "prototype": ("__proto__", "a"),
    "session": (facts.SESSION_HEADER, MADE_UP),
    "empty session": (facts.SESSION_HEADER, ""),
    "last event": ("Last-Event-ID", "1"),
    "traceparent": ("traceparent", "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01"),
    "language": ("Accept-Language", "tr-TR, en;q=0.5"),
    "no agent": ("User-Agent", ""),
    "browser": ("User-Agent", "Mozilla/5.0 (X11; Linux) AppleWebKit/537.36"),
    "keep-alive": ("Connection", "keep-alive"),
    "no cache": ("Cache-Control", "no-cache"),
}
_ACCEPTS = [
    f"{SSE_TYPE}, {JSON_TYPE}",
    f"{JSON_TYPE},{SSE_TYPE}",
    f"{JSON_TYPE};q=0.9, {SSE_TYPE};q=0.8",
    f"text/html, {JSON_TYPE}, {SSE_TYPE}, */*;q=0.1",
    f"{JSON_TYPE} ,\t{SSE_TYPE}",
    *(f"{JSON_TYPE}, {SSE_TYPE}".upper(), JSON_TYPE, SSE_TYPE, "*/*", "", ABSENT),
]
_CONTENT_TYPES = [
    *(f"{JSON_TYPE}; charset=utf-8", f"{JSON_TYPE};charset=UTF-8", "Application/JSON"),
    *(f'{JSON_TYPE}; charset="utf-8"', f"{JSON_TYPE}; charset=utf-16", "text/plain", "", ABSENT),
]
_ORIGINS = [
    *("https://attacker.example", "http://localhost.attacker.example", "http://localhost"),
    *("http://127.0.0.1.attacker.example:8000", "http://localhost@attacker.example", "null"),
    *("http://attacker.example/localhost", "HTTP://ATTACKER.EXAMPLE", "http://attacker.invalid:80"),
    *("http://localhost:80@attacker.example", "http://notlocalhost.example", "http://[::1]:1"),
    *("app://attacker.example", "http://attacker.example#127.0.0.1", "", "http://[", "localhost"),
]


def _header(name: str) -> Setter:
    return lambda draft, value: draft.with_header(name, value)


def _renaming(prefix: str) -> Setter:
    def put(draft: Draft, change: Change) -> Draft:
        for name, value in _starting(draft, prefix):
            return draft.with_header(name, ABSENT).with_header(change(name), value)
        return draft

    return put


# CGI reads `_` as `-`, and a search of the head finds a name inside a longer one.
_OTHER_NAMES: dict[str, Change] = {
    "underscores": lambda name: name.replace("-", "_"),
    "prefixed": lambda name: f"X-{name}",
    "longer": lambda name: f"{name}-X",
}


def _mirror(name: str, prefix: str, on: tuple[str, ...] = ()) -> list[Mutation]:
    put = _changing(prefix)
    only = _HTTP if prefix == facts.VERSION_HEADER else _MODERN
    made = [
        choice(f"{name}-absent", {"absent": lambda _: ABSENT}, put, on=on, only=only, is_last=True),
        choice(f"{name}-wrong", _WRONG, put, on=on, only=only, is_last=True),
        choice(
            f"{name}-misnamed",
            _OTHER_NAMES,
            _renaming(prefix),
            like=f"{name}-absent",
            on=on,
            only=only,
            is_last=True,
        ),
    ]
    if on:
        made += [
            choice(f"{name}-wrong-base64", _WRONG_IN_BASE64, put, on=on, only=only, is_last=True),
            choice(f"{name}-encoding", _ENCODINGS, put, slot=name, on=on, only=only, is_last=True),
        ]
    return made


def _raw_name(draft: Draft, text: str) -> Draft:
    """A name whose header holds the same characters, with no encoding."""
    key = facts.NAMED_BY.get(str(draft.message.get("method")), "name")
    name = str(dig(draft.message, "params", key))
    if not name.isascii() or (MADE_UP not in name and WORD not in name):
        return draft
    name = name.replace(MADE_UP, MADE_UP + text) if MADE_UP in name else name.replace(WORD, text)
    return draft.with_param(key, name).with_header(facts.NAME_HEADER, name)


def _mirrored_argument(draft: Draft, value: Any, *in_header: Any) -> Draft:
    """Sets the first mirrored argument of the value's type, and its header if that is given."""
    tool = draft.surface.tools.get(str(dig(draft.message, "params", "name")), {})
    for header, path, kind in typed_mirrors(tool):
        if kind is type(value):
            changed = at("params", "arguments", *path)(draft, value)
            return changed.with_header(header, *in_header) if in_header else changed
    return draft


# A test for truth takes these for absent arguments.
_FALSY = {
    "false and absent": (False, ABSENT),
    "zero and absent": (0, ABSENT),
    "empty and absent": ("", ABSENT),
    "false and true": (False, "true"),
    "zero and one": (0, "1"),
}
_HARD_TO_MIRROR = [
    *("b", "=?base64?YQ==?=", "é", " a ", "a, b", "a\nb", "100%41", '"a"', "a b", "=?", "😀>>>???"),
    *(False, 0, -7, 2**31, facts.MAX_SAFE_INTEGER, 10**6),
]

MUTATIONS = (
    *_mirror("version-header", facts.VERSION_HEADER),
    Mutation(
        "version-header-other",
        _header(facts.VERSION_HEADER),
        ["2099-01-01", *facts.LEGACY_VERSIONS, "1900-01-01", "2026-07-29", facts.MODERN_VERSION],
        only=_HTTP,
    ),
    *_mirror("method-header", facts.METHOD_HEADER),
    Mutation(
        "method-header-other",
        _header(facts.METHOD_HEADER),
        [*sorted(facts.KNOWN_METHODS - {"tools/call"}), facts.CANCELLED],
        only=_MODERN,
    ),
    *_mirror("name-header", facts.NAME_HEADER, tuple(facts.NAMED_BY)),
    *_mirror("param-header", facts.PARAM_HEADER_PREFIX, _CALL),
    Mutation("param-value", _mirrored_argument, _HARD_TO_MIRROR, on=_CALL, only=_MODERN),
    Mutation(
        "param-header-raw",
        lambda draft, text: _mirrored_argument(draft, text, text),
        [_LATIN, "a\x7f", "a\x85", "a\tb"],
        on=_CALL,
        only=_MODERN,
    ),
    *(
        choice(
            f"param-header-{place + 1}",
            _SCALARS,
            _changing(facts.PARAM_HEADER_PREFIX, place),
            on=_CALL,
            only=_MODERN,
            is_last=True,
        )
        for place in (1, 2)
    ),
    choice(
        "param-header-falsy",
        _FALSY,
        lambda d, pair: _mirrored_argument(d, *pair),
        on=_CALL,
        only=_MODERN,
    ),
    Mutation(
        "name-header-raw",
        _raw_name,
        [_LATIN, "\x85", "\xa0a"],
        on=tuple(facts.NAMED_BY),
        only=_MODERN,
    ),
    choice("header-case", _CASES, slot="style", only=_HTTP, is_last=True),
    choice("header-padding", _PADDINGS, slot="style", only=_HTTP, is_last=True),
    choice("header-order", {"reversed": _reversed}, slot="style", only=_HTTP, is_last=True),
    choice("header-other", _OTHERS, lambda d, pair: d.with_header(*pair), slot="other", only=_HTTP),
    Mutation("accept", _header("Accept"), _ACCEPTS, slot="accept", only=_HTTP),
    Mutation("content-type", _header("Content-Type"), _CONTENT_TYPES, slot="type", only=_HTTP),
    Mutation("origin", _header("Origin"), _ORIGINS, only=_HTTP),
    Mutation("session-header", _header(facts.SESSION_HEADER), [MADE_UP, ""], only=_LEGACY),
    Mutation("session-absent", _header(facts.SESSION_HEADER), [ABSENT], only=_LEGACY),
    # DELETE would end a legacy session that other cases go on using.
    Mutation("verb", Draft.as_bodiless, ["GET", "PUT", "OPTIONS"], on=("tools/list",), only=_HTTP),
    Mutation("verb-delete", Draft.as_bodiless, ["DELETE"], on=("tools/list",), only=_MODERN),
)
