"""Keeps the target's tools from running. It reads the final bytes, as loosely as any server."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import decode_header_value

if TYPE_CHECKING:
    from lockstep_checker.request import Request

MADE_UP = "lockstep-absent"
"""A name that holds this is one of ours, and no tool's."""
CLIENT_NAME = "mcp-lockstep"

_SHORTEST_DISTINCTIVE = 8
_FEW = 64
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*:)?', re.DOTALL)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\(.)", re.DOTALL)
_NOISE = re.compile(r"[\x00-\x20\x7f\ufeff\u200b-\u200f\ufffd]")
_PROTOCOL_KEYS = frozenset(
    {
        *("jsonrpc", "id", "method", "params", "_meta", "name", "uri", "arguments", "cursor"),
        *("version", "ref", "argument", "value", "type", "context", "notifications", "level"),
        *("capabilities", "elicitation", "sampling", "roots", "extensions", "form", "url", "tools"),
        *("action", "content", "title", "description", "text", "role", "model", "task", "reason"),
    }
)


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else "" if escape[2] in "bfnrt" else escape[2]

    return _ESCAPE.sub(character, text) if "\\" in text else text


def _fold(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return _NOISE.sub("", text).casefold()


_OWN_WORDS = frozenset(
    map(
        _fold,
        (
            *(CLIENT_NAME, "2.0", facts.MODERN_VERSION, "progressToken", "tools/call"),
            *(facts.VERSION_KEY, facts.CAPABILITIES_KEY, facts.CLIENT_INFO_KEY),
            *(facts.LOG_LEVEL_KEY, facts.TASKS_EXTENSION, MADE_UP),
        ),
    )
)


class Guard:
    def __init__(self, allowed: Iterable[str], *, reads: bool = True) -> None:
        self._globs = tuple(allowed)
        self._reads = reads
        self._forbidden: set[str] = set()
        self._allowed: set[str] = set()
        self._distinctive: list[str] = []
        """Forbidden names that are long enough to be looked for inside other words."""

    def allows(self, name: str) -> bool:
        return any(name == glob or fnmatchcase(name, glob) for glob in self._globs)

    def learn(self, tool_names: Iterable[str]) -> None:
        for name in tool_names:
            (self._allowed if self.allows(name) else self._forbidden).add(_fold(name))
        self._forbidden.discard("")
        self._distinctive = [name for name in self._forbidden if len(name) >= _SHORTEST_DISTINCTIVE]

    def objection(self, request: Request) -> str | None:
        """Why this must not be sent, if it must not."""
        if not self._reads and _reads_something(request):
            return "it would read a resource or a prompt, and --no-reads is given"
        if "*" in self._globs:
            return None
        body = request.sent.body
        readings = {"utf-8", json.detect_encoding(body)} if b"\0" in body else {"utf-8"}
        texts = (body.decode(reading, errors="replace").replace("\0", "") for reading in readings)
        return next(filter(None, (self._objection_to(request, text) for text in texts)), None)

    def _objection_to(self, request: Request, text: str) -> str | None:
        carried = list(_carried_beside_body(request))
        whole = _fold(_unescape(" ".join([text, *carried])))
        may_call = "tools/call" in whole or "calltool" in whole.replace("_", "")
        if may_call and not self._names_only_harmless_tools(request, text, carried):
            return "it could run a tool that --allow-tool does not name"
        may_mention = len(self._forbidden) > _FEW or any(name in whole for name in self._forbidden)
        if may_mention and self._mentions_forbidden(request, text, carried, may_call):
            return "it names a tool that --allow-tool does not"
        return None

    def _is_harmless(self, name: str) -> bool:
        """Tools may be left out of the list, so a name must be known to be safe."""
        folded = _fold(name)
        if MADE_UP in folded or not folded:
            return True
        return self.allows(name) or (folded in self._allowed and folded not in self._forbidden)

    def _names_only_harmless_tools(self, request: Request, text: str, carried: list[str]) -> bool:
        try:
            top = json.loads(text.lstrip("\ufeff"), object_pairs_hook=tuple, parse_int=str)
        except (ValueError, RecursionError):
            return False
        names = [decode_header_value(v) or v for v in request.header_values(facts.NAME_HEADER)]
        names += _names_in(top)
        return all(map(self._is_harmless, names))

    def _mentions_forbidden(
        self, request: Request, text: str, carried: list[str], may_call: bool
    ) -> bool:
        words = {_fold(word) for word in carried}
        for literal, is_key in _STRING.findall(text):
            if not (is_key and literal in _PROTOCOL_KEYS):
                words.add(_fold(_unescape(literal)))
        if not request.is_json:
            words.update(re.findall(r"[\w.-]+", _fold(_unescape(text))))
        words -= _OWN_WORDS
        if not may_call and request.method in facts.KNOWN_METHODS:
            words.discard(_fold(request.method))
            if request.has_issued_cursor:  # Often the name of the last tool on a page.
                words.discard(_fold(request.params["cursor"]))
        words -= self._allowed - self._forbidden
        if may_call and not request.is_plain_call:
            words.update(part for word in list(words) for part in re.split(r"[^\w.-]+", word))
        if not self._forbidden.isdisjoint(words):
            return True
        joined = "\n".join(words)
        return any(name in joined for name in self._distinctive)


def _carried_beside_body(request: Request) -> Iterator[str]:
    for name, value in request.sent.headers:
        if name.lower() not in ("accept", "content-type", "mcp-protocol-version"):
            yield decode_header_value(value.strip(" \t")) or value
    yield from filter(None, re.split("[&=]", unquote(request.sent.query)))


def _names_in(value: Any, *, is_name: bool = False) -> Iterator[str]:
    """Where any server might look for the tool's name. Objects are tuples of pairs here."""
    pending = [(value, is_name)]
    while pending:
        value, is_name = pending.pop()
        if isinstance(value, list):
            pending += [(item, is_name or isinstance(item, str)) for item in value]
        elif isinstance(value, tuple):
            for key, item in value:
                key = _fold(key)
                if is_name or key in ("name", "tool", "toolname", "tool_name"):
                    pending.append((item, True))
                elif key == "params":
                    pending.append((item, isinstance(item, str)))
        elif is_name and isinstance(value, str) and not value.lstrip("-").isdigit():
            yield value


def _reads_something(request: Request) -> bool:
    if request.method not in ("resources/read", "prompts/get"):
        return False
    name = request.params.get(facts.NAMED_BY[request.method])
    return isinstance(name, str) and MADE_UP not in name
