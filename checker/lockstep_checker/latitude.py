"""Where the specification leaves a server free. Each freedom has a name, so it can be counted."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from lockstep_checker.mirroring import Mirror, mirrors_of
from lockstep_checker.outcome import (
    ANY_ERROR,
    ANYTHING,
    HEADER_REFUSAL,
    HTTP_REFUSAL,
    REFUSAL,
    RESULT,
    SILENCE,
    Outcome,
    error,
    outcome,
    status,
)
from lockstep_checker.request import ENVELOPE_MEMBERS, Kind, Request
from lockstep_checker.spec import facts, syntax
from lockstep_checker.spec.facts import Era
from lockstep_checker.spec.params import SubscriptionFilter
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import as_object, decode_header_value, dig, to_sentinel
from lockstep_checker.wire.exchange import Ending, Exchange
from lockstep_checker.wire.oddities import Oddity

_CLOSED = outcome("a closed connection", lambda e: e.ending is Ending.CUT)
_ABOUT_SIZE = re.compile(r"(?i)too (?:large|long|big)|size|limit|exceed")
_TOO_LARGE = outcome(
    "an error about its size",
    lambda e: bool(_ABOUT_SIZE.search(str(dig(e.error, "message"))[:300])),
)
_PLAIN_URI = re.compile(r"[a-z-]+://[a-z][\w./-]{0,200}", re.ASCII)
_LONGEST_SAFE_HEADERS = 1000
_MOST_SAFE_HEADERS = 40
_LONGEST_SAFE_BODY = 16_000


@dataclass(frozen=True)
class Latitude:
    name: str
    reason: str
    when: Callable[[Request], object]
    allows: Outcome
    """Besides what the request would get without it."""
    before_reading: bool = False
    """Whether the refusal may come before the body is read, with no id or with no answer."""


def _has(*oddities: Oddity) -> Callable[[Request], bool]:
    return lambda request: bool(request.oddities) and not request.oddities.isdisjoint(oddities)


def _has_odd_content_headers(request: Request) -> bool:
    if not request.is_http or request.kind is Kind.NOT_POST:
        return False
    accept = ",".join(request.header_values("accept"))
    accepted = {part.strip().partition(";")[0] for part in accept.split(",")}
    if not accepted >= {facts.JSON_TYPE, facts.SSE_TYPE} or "q=0," in accept + ",":
        return True
    given = request.header_values("content-type")
    content_type = [value.replace(" ", "").replace("UTF", "utf") for value in given]
    return content_type not in ([facts.JSON_TYPE], [f"{facts.JSON_TYPE};charset=utf-8"])


def _strains_http(request: Request) -> bool:
    headers = request.sent.headers
    if len(headers) > _MOST_SAFE_HEADERS or request.sent.query:
        return True
    values = "".join([value for _, value in headers])
    if len(values) > _LONGEST_SAFE_HEADERS or not values.isprintable() or not values.isascii():
        return len(values) > _LONGEST_SAFE_HEADERS or not syntax.is_header_safe(values)
    # Gateways drop or refuse a name with an underscore. A tool's own header may hold one.
    return any(
        name in ("host", "authorization", "content-encoding") or name.startswith(("_", "mcp_"))
        for name in request.headers
    )


def _has_loose_base64(request: Request) -> bool:
    for name, (value, *_) in request.headers.items():
        if name.startswith("mcp-") and value.startswith("=?base64?"):
            decoded = decode_header_value(value)
            if decoded not in (None, value) and (not decoded or to_sentinel(decoded) != value):
                return True
    return False


def _has_unspecified_routing(request: Request) -> bool:
    if not request.is_http:
        return False
    has_name = "mcp-name" in request.headers
    if request.method in facts.TASK_METHODS and not has_name:
        return True
    if request.method in facts.NAMED_BY and not isinstance(request.name, str):
        return True
    if has_name and request.method not in facts.NAMED_BY:
        return True
    if request.era is Era.LEGACY:
        return has_name or "mcp-method" in request.headers
    return any(name.startswith("mcp-param-") for name in request.headers) and (
        request.method != "tools/call" or request.name not in request.surface.tools
    )


def _has_unknown_params(request: Request) -> bool:
    shape = request.params_shape
    if shape is None:
        return False
    known = shape.__struct_encode_fields__
    return any(v is None or (k not in known and k != "_meta") for k, v in request.params.items())


def _is_optional_method(request: Request) -> bool:
    surface = request.surface
    if request.method == "logging/setLevel":
        return not surface.declares("logging")
    if request.method in ("resources/subscribe", "resources/unsubscribe"):
        return "resourceSubscriptions" not in surface.announcements
    if request.method == "resources/templates/list":
        return not request.has_served_twin
    if request.method in facts.TASK_METHODS:
        return not surface.has_tasks
    return request.is_listen and not surface.announcements


def _has_odd_filter(request: Request) -> bool:
    if not request.is_listen:
        return False
    wanted = as_object(request.params.get("notifications"))
    if (
        misfit(wanted, SubscriptionFilter)
        or wanted.keys() - SubscriptionFilter.__struct_encode_fields__
    ):
        return True
    return not set(wanted.get("resourceSubscriptions", ())) <= request.surface.resources.keys()


def _is_in_other_era(request: Request) -> bool:
    if request.era is Era.LEGACY:
        is_second = request.method == "initialize" and (request.session or request.in_doubt)
        return bool(is_second) or request.method.startswith(("server/", "subscriptions/", "tasks/"))
    return request.era is Era.UNSETTLED or (
        request.method == "initialize" and request.is_marked_modern
    )


def _is_off_session(request: Request) -> bool:
    if not request.is_http or request.era is not Era.LEGACY or request.session is None:
        return False
    if any(step.request.sent.verb == "DELETE" for step in request.earlier):
        return True
    ours = request.session.id, request.session.version
    return (request.header(facts.SESSION_HEADER), request.header(facts.VERSION_HEADER)) != ours


LATITUDES = (
    Latitude(
        "era-choice",
        "A server may read a message that belongs to neither era, or to both, either way",
        _is_in_other_era,
        ANYTHING,
    ),
    Latitude(
        "client-only-rule",
        "No reaction is set for batches, responses, blank lines or ids that clients must not send",
        lambda r: (
            r.kind in (Kind.BATCH, Kind.RESPONSE, Kind.BAD_ID)
            or (r.kind is Kind.BLANK and not r.is_http)
            or (r.is_request and r.method.startswith("notifications/"))
        ),
        ANYTHING,
        before_reading=True,
    ),
    Latitude(
        "parser-choice",
        "RFC 8259 lets a parser accept or refuse a byte-order mark, bad UTF-8, NaN, repeated keys"
        " and huge input, and MCP does not say what ends a line",
        _has(
            *(Oddity.BYTE_ORDER_MARK, Oddity.NOT_UTF8, Oddity.NOT_A_NUMBER),
            *(Oddity.DUPLICATE_KEY, Oddity.HUGE, Oddity.LINE_BREAK),
        ),
        ANYTHING,
        before_reading=True,
    ),
    Latitude(
        "parser-limit",
        "RFC 8259 allows limits on size, depth and number range, and leaves lone surrogates open",
        _has(Oddity.LONG, Oddity.DEEP, Oddity.BIG_NUMBER, Oddity.LONE_SURROGATE),
        REFUSAL,
    ),
    Latitude(
        "body-limit",
        "A server sets its own limit on the size of a message",
        lambda r: len(r.sent.body) > _LONGEST_SAFE_BODY,
        status(413) | error(facts.INVALID_REQUEST) | _TOO_LARGE,
        before_reading=True,
    ),
    Latitude(
        "params-not-an-object",
        "Such params are an invalid request or invalid params, as the server sees it",
        lambda r: not isinstance(r.message.get("params", {}), dict),
        REFUSAL | outcome("silence", lambda e: e.request.has_scalar_params and SILENCE.fits(e)),
    ),
    Latitude(
        "unknown-envelope-member",
        "Nothing says whether unknown members of the envelope are tolerated",
        lambda r: not r.message.keys() <= ENVELOPE_MEMBERS,
        REFUSAL,
    ),
    Latitude(
        "ill-formed-meta",
        "Only missing `_meta` fields have a stated answer; ill-formed ones may be refused or not",
        lambda r: r.has_ill_formed_meta,
        REFUSAL,
    ),
    Latitude(
        "log-level-without-logging",
        "A server with no logging may ignore a bad log level, or refuse it",
        lambda r: (
            r.meta.get(facts.LOG_LEVEL_KEY, "info") not in facts.LOG_LEVELS
            and (r.era is Era.LEGACY or not r.surface.declares("logging"))
        ),
        error(facts.INVALID_PARAMS),
    ),
    Latitude(
        "null-or-unknown-param",
        "A null for an optional parameter, or one that the method lacks, may be ignored or refused",
        _has_unknown_params,
        ANY_ERROR,
    ),
    Latitude(
        "optional-method",
        "A server that does not offer a method may say so before it looks at the params",
        _is_optional_method,
        error(facts.METHOD_NOT_FOUND),
    ),
    Latitude(
        "uri-validation",
        "A server validates URIs by its own parser, which may refuse one that is odd or malformed",
        lambda r: (
            r.method == "resources/read"
            and not _PLAIN_URI.fullmatch(str(r.name))
            and not r.has_served_twin
        ),
        error(facts.INVALID_PARAMS),
    ),
    Latitude(
        "subscription-filter",
        "A filter that is ill-typed or names unknown things may be coerced, trimmed or refused",
        _has_odd_filter,
        ANY_ERROR,
    ),
    Latitude(
        "content-negotiation",
        "The rules for Accept and Content-Type bind only the client",
        _has_odd_content_headers,
        ANYTHING,
        before_reading=True,
    ),
    Latitude(
        "repeated-header",
        "The specification does not cover repeated headers",
        lambda r: len(r.headers) < len(r.sent.headers) and r.is_http,
        ANYTHING,
        before_reading=True,
    ),
    Latitude(
        "http-limit",
        "An HTTP server may refuse odd, long or foreign headers before MCP sees them",
        lambda r: r.is_http and _strains_http(r),
        HTTP_REFUSAL | _CLOSED,
        before_reading=True,
    ),
    Latitude(
        "origin-policy",
        "The server decides which origins it accepts",
        lambda r: "origin" in r.headers,
        status(403),
        before_reading=True,
    ),
    Latitude(
        "loose-base64",
        "Unpadded and non-canonical Base64 may be accepted or refused",
        _has_loose_base64,
        HEADER_REFUSAL,
    ),
    Latitude(
        "unspecified-routing-header",
        "A routing header with nothing to match may be ignored or refused",
        _has_unspecified_routing,
        HEADER_REFUSAL,
    ),
    Latitude(
        "unspecified-param-header",
        "An Mcp-Param header for an absent or ill-typed argument may be ignored or refused",
        lambda r: Mirror.UNSPECIFIED in mirrors_of(r),
        HEADER_REFUSAL,
    ),
    Latitude(
        "dual-era-session",
        "Only a modern-only server has to ignore session and resumption headers",
        lambda r: (
            r.surface.era == "dual"
            and r.era is Era.MODERN
            and ("mcp-session-id" in r.headers or "last-event-id" in r.headers)
        ),
        REFUSAL,
        before_reading=True,
    ),
    Latitude(
        "off-session",
        "A legacy request with another session or version than the negotiated one may be refused",
        _is_off_session,
        HTTP_REFUSAL,
        before_reading=True,
    ),
    Latitude(
        "cursor-of-another-session",
        "A legacy cursor need not outlive its session",
        lambda r: r.era is Era.LEGACY and r.has_issued_cursor,
        RESULT | error(facts.INVALID_PARAMS),
    ),
)


_BEFORE_READING = [latitude.when for latitude in LATITUDES if latitude.before_reading]


def latitudes_of(request: Request) -> list[Latitude]:
    """The freedoms that a server has in answering this request."""
    return [latitude for latitude in LATITUDES if latitude.when(request)]


@lru_cache(maxsize=2)  # Many rules ask in turn about the same request.
def may_be_refused_unread(request: Request) -> bool:
    return any(when(request) for when in _BEFORE_READING)


def why_both_are_right(one: Exchange, other: Exchange, defects: int) -> tuple[str, str]:
    """The name of the freedom behind two different answers that break no rule, and its reason."""
    if one.code is not None and one.code == other.code:
        return "error-status", "Only a few errors have a set HTTP status"
    if one.request.era is not Era.MODERN and one.request.surface.revision == facts.MODERN_VERSION:
        return LATITUDES[0].name, LATITUDES[0].reason
    for latitude in latitudes_of(one.request):
        if latitude.allows.fits(one) or latitude.allows.fits(other):
            return latitude.name, latitude.reason
    if defects > 1:
        return (
            "several-defects",
            "No order is set among checks, so the error for any defect is right",
        )
    if defects:
        return "choice-of-refusal", "The specification allows more than one answer to this request"
    if one.status == other.status and (one.status or 0) >= 400:
        return "refusal-body", "Few HTTP refusals have to carry a JSON-RPC error"
    if one.request.is_listen:
        return "subscription-choice", "A server may grant any part of a filter, or end it at once"
    return "application", "What a tool, a prompt or a resource does is the application's affair"
