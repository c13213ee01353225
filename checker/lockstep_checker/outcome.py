"""The kinds of answer that the specification allows, each with its name in plain words."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import as_object
from lockstep_checker.wire.exchange import Ending, Exchange


@dataclass(frozen=True)
class Outcome:
    names: tuple[str, ...]
    fits: Callable[[Exchange], bool]

    def __or__(self, other: Outcome) -> Outcome:
        names = tuple(dict.fromkeys(self.names + other.names))
        return Outcome(names, lambda exchange: self.fits(exchange) or other.fits(exchange))

    def __str__(self) -> str:
        return " or ".join(self.names)


def outcome(name: str, fits: Callable[[Exchange], bool]) -> Outcome:
    return Outcome((name,), fits)


def error(*codes: int) -> Outcome:
    return Outcome(tuple(f"error {code}" for code in codes), lambda e: e.code in codes)


def status(code: int) -> Outcome:
    return outcome(f"HTTP {code}", lambda e: e.status == code)


def is_client_error(exchange: Exchange) -> bool:
    return exchange.status is not None and 400 <= exchange.status < 500


def is_throttled(exchange: Exchange) -> bool:
    """Servers must limit rates, and no code is set for it, so such an error says nothing more."""
    if exchange.error is None:
        return False
    return exchange.code == 429 or bool(_THROTTLED.search(str(exchange.error.get("message"))[:300]))


_THROTTLED = re.compile(r"(?i)rate.?limit|too many (?:requests|calls)|throttl|quota|slow down")

ENVELOPE_CODES = (
    facts.PARSE_ERROR,
    facts.INVALID_REQUEST,
    facts.HEADER_MISMATCH,
    facts.UNSUPPORTED_VERSION,
)

ANYTHING = outcome("any answer", lambda _: True)
RESULT = outcome("a result", lambda e: e.is_served)
TOOL_ERROR = outcome("a result with isError", lambda e: as_object(e.result).get("isError") is True)
ANY_ERROR = outcome("a JSON-RPC error", lambda e: e.error is not None)
HTTP_REFUSAL = outcome("an HTTP 4xx", is_client_error)
BARE_REFUSAL = outcome(
    "an HTTP 4xx with no JSON-RPC body", lambda e: e.response is None and is_client_error(e)
)
REFUSAL = ANY_ERROR | HTTP_REFUSAL
NO_RESPONSE = outcome("no response", lambda e: e.response is None and not e.ending.is_fatal)
SILENCE = outcome("silence", lambda e: e.ending is Ending.SILENT and not e.request.is_http)
HEADER_REFUSAL = (
    outcome(
        f"HTTP 400 with error {facts.HEADER_MISMATCH}",
        lambda e: e.code == facts.HEADER_MISMATCH and e.status == 400,
    )
    | BARE_REFUSAL
)
"""A gateway or an HTTP parser may refuse a header before JSON-RPC is reached."""
HANDLED = RESULT | outcome(
    "an error about what was asked for",
    lambda e: e.error is not None and e.code not in ENVELOPE_CODES,
)
