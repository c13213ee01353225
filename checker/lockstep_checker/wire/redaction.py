"""Keeps credentials and contents out of all that is written. Rules see the traffic unmasked."""

import base64
import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from lockstep_checker.finding import Evidence, RequestRecord, ResponseRecord
from lockstep_checker.target import Headers
from lockstep_checker.wire.codec import Json, as_object, dig, objects_in
from lockstep_checker.wire.exchange import Exchange, Frame

MASK = "<masked>"
SHORTEST_SECRET = 8
"""Shorter values are masked where they stand, but not searched for: `1` is everywhere."""

_LONGEST_BODY = 20_000
_MOST_LEARNT = 2_000
_SECRET_HEADER = re.compile(r"authorization|cookie|session-id|token|secret|api-?key", re.IGNORECASE)
_SECRET_MEMBERS = "requestState|taskId|access_token|refresh_token|id_token|client_secret"
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_SECRET_MEMBER = re.compile(rf'("(?:{_SECRET_MEMBERS})"\s*:\s*){_STRING}')
_CONTENT_MEMBER = re.compile(rf'("(?:text|blob|data)"\s*:\s*){_STRING}')
_HANDLE_KEY = re.compile(r"handle|token|secret|password", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_QUERY_VALUE = re.compile(r"(?<==)[^&#\s'\"]+")
_URL_QUERY = re.compile(r"(https?://[^\s?'\"]*\?)([^\s'\"]*)")
_WITH_CONTENTS = ("resources/read", "prompts/get", "tools/call", "tasks/get")


def mask_url(text: str) -> str:
    """Mask the user, password and query values of each URL in the text."""
    text = _URL_PASSWORD.sub(MASK, text)
    return _URL_QUERY.sub(lambda url: url[1] + _QUERY_VALUE.sub(MASK, url[2]), text)


def secrets_in_url(url: str) -> list[str]:
    parts = urlsplit(url)
    user = [unquote(part) for part in (parts.username, parts.password) if part]
    return [*user, *(value for _, value in parse_qsl(parts.query))]


def _spellings(secret: str) -> set[str]:
    raw = secret.encode(errors="replace")
    escaped = json.dumps(secret)[1:-1]
    return {
        *(secret, escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1]),
        *(quote(raw, safe=""), quote_plus(raw), base64.b64encode(raw).decode().rstrip("=")),
    }


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._given: set[str] = set()
        self._learnt: dict[str, None] = {}
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        # A server may echo the token without its scheme, or one cookie of several.
        parts = [secret, *re.split(r"[\s;,]+", secret), *re.findall(r"=([^\s;,]+)", secret)]
        for part in parts:
            if len(part) >= SHORTEST_SECRET:
                self._given |= _spellings(part)

    def absorb(self, other: "Redactor") -> None:
        """Mask what that one was given too."""
        self._given |= other._given

    def learn(self, exchange: Exchange) -> None:
        """Remember the secrets that the server hands out, to find them when they come back."""
        found = [value for name, value in exchange.headers if _SECRET_HEADER.search(name)]
        if (result := exchange.result) is not None:
            found += [result.get("requestState", ""), result.get("taskId", "")]
            structured = as_object(result.get("structuredContent"))
            found += [value for key, value in structured.items() if _HANDLE_KEY.search(key)]
        for secret in found:
            if isinstance(secret, str) and len(secret) >= SHORTEST_SECRET:
                self._learnt[secret] = None
        while len(self._learnt) > _MOST_LEARNT:
            del self._learnt[next(iter(self._learnt))]

    def text(self, text: str) -> str:
        """Mask every echo of a secret. What comes out can always be written as UTF-8."""
        present = [secret for secret in (*self._given, *self._learnt) if secret in text]
        for secret in sorted(present, key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text.encode(errors="backslashreplace").decode()

    def evidence(self, exchange: Exchange, url: str | None) -> Evidence:
        """The traffic of one exchange; `url` is the endpoint, if it went over HTTP."""
        sent = exchange.request.sent
        asked, summary = self._body(sent.body), self.text(exchange.describe())
        if not exchange.request.is_http:
            lines = "\n".join(self._frame(exchange, frame) for frame in exchange.frames[:100])
            return Evidence(
                request=RequestRecord(body=asked),
                response=ResponseRecord(summary=summary, body=_shortened(lines)),
            )
        if url and sent.query:
            url += ("&" if "?" in url else "?") + sent.query
        own = [(name, MASK) for name, _ in exchange.own_headers]
        answered = _shortened(self._reply(exchange, bytes(exchange.body), exchange.messages))
        return Evidence(
            request=RequestRecord(
                body=asked,
                method=sent.verb,
                url=url and self.text(mask_url(url)),
                headers=[*self._headers(sent.headers), *own],
            ),
            response=ResponseRecord(
                summary=summary,
                body=answered,
                status=exchange.status,
                headers=self._headers(exchange.headers),
            ),
        )

    def _headers(self, headers: Headers) -> list[tuple[str, str]]:
        return [(k, MASK if _SECRET_HEADER.search(k) else self.text(v)) for k, v in headers]

    def _body(self, raw: bytes) -> str:
        return _shortened(self._masked(raw.decode(errors="backslashreplace")))

    def _masked(self, text: str) -> str:
        return self.text(_SECRET_MEMBER.sub(rf'\1"{MASK}"', text))

    def _frame(self, exchange: Exchange, frame: Frame) -> str:
        return self._reply(exchange, frame.raw, [frame.value] if frame.is_message else [])

    def _reply(self, exchange: Exchange, raw: bytes, messages: list[Json]) -> str:
        text = raw.decode(errors="backslashreplace")
        if exchange.request.method in _WITH_CONTENTS or any(map(_has_contents, messages)):
            text = _CONTENT_MEMBER.sub(rf'\1"{MASK}"', text)
        return self._masked(text)


def _has_contents(message: Any) -> bool:
    result = dig(message, "result") or dig(message, "params", "result")
    return any(objects_in(dig(result, key)) for key in ("contents", "messages", "content"))


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_BODY:
        return text
    return f"{text[:_LONGEST_BODY]}… ({len(text) - _LONGEST_BODY} more characters)"
