"""Streamable HTTP: statuses, content types, streams, and what older clients may still send."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from urllib.parse import urlsplit

from lockstep_checker.draft import Draft
from lockstep_checker.latitude import may_be_refused_unread
from lockstep_checker.outcome import outcome, status
from lockstep_checker.request import Kind, Request
from lockstep_checker.rule import (
    ALWAYS,
    ANY_ROW,
    ASIDES,
    BOTH,
    ERRORS,
    EXCHANGES,
    STREAMS,
    Breach,
    Row,
    Rule,
    Verdicts,
    table,
    watch,
)
from lockstep_checker.rules.messages import notifications
from lockstep_checker.rules.meta import lacks_required_meta
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import Era
from lockstep_checker.wire.codec import same_id, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

FOREIGN_ORIGIN = "https://attacker.example"
_RESPONSES = ({"jsonrpc", "id", "result"}, {"jsonrpc", "id", "error"})
_MODERN_ONLY = "binds only a server that has no legacy side"
_NO_STREAM = "the server answered with no event stream"


def _is_foreign_origin(request: Request) -> bool:
    """Only a name that nobody can own is sure not to be on the server's list."""
    origins = request.header_values("origin")
    if len(origins) != 1 or not request.surface.is_local:
        return False
    try:
        host = urlsplit(origins[0]).hostname or ""
    except ValueError:
        return False
    return host.endswith((".example", ".invalid"))


def _foreign_origins(run: Run) -> Iterator[Draft]:
    for draft in run.each_method():
        yield draft.with_header("Origin", FOREIGN_ORIGIN)
    for notification in islice(notifications(run), 2):
        yield notification.with_header("Origin", FOREIGN_ORIGIN)
    for host in ("localhost.attacker.example", "127.0.0.1.attacker.example"):
        yield run.plain().with_header("Origin", f"http://{host}")


@watch(
    "MCP160",
    "origin-unchecked",
    "http.origin-403",
    on=EXCHANGES,
    title="A foreign Origin does not get HTTP 403",
    fix="Compare the whole Origin with a list of allowed ones, and answer 403 to any other.",
    eras=ALWAYS,
    since=facts.LEGACY_VERSION,
    needs="only a local server has to refuse an origin that we can make up",
    rows=(
        Row(
            "A request from a foreign Origin, to a local server,",
            _is_foreign_origin,
            status(403),
            _foreign_origins,
            rank=-1,
        ),
        Row("A request with an Origin", lambda r: "origin" in r.headers and r.has_served_twin),
    ),
)
def origin_unchecked(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.kind is Kind.NOTIFICATION and exchange.status == 202 and _is_foreign_origin(request):
        yield "A notification from a foreign Origin, to a local server, got HTTP 202."


@watch(
    "MCP161",
    "response-content-type",
    "http.response-content-type",
    on=EXCHANGES,
    title="A reply is neither one JSON object nor an event stream",
    fix="Send one object as application/json, or events as text/event-stream.",
    eras=BOTH,
)
def response_content_type(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if not request.is_owed or (exchange.response is None and exchange.status != 200):
        return
    fault = None
    if exchange.content_type not in (facts.JSON_TYPE, facts.SSE_TYPE):
        fault = f"A reply has the content type {show(exchange.content_type)}."
    elif exchange.response is None and not all(frame.is_message for frame in exchange.frames):
        fault = f"A reply of type {exchange.content_type} holds something other than a message."
    if (exchange.frames or exchange.body) and not (fault and may_be_refused_unread(request)):
        yield fault


@watch(
    "MCP162",
    "notification-status",
    "http.notification-status",
    "legacy.post-202",
    on=EXCHANGES,
    title="A notification gets neither an empty 202 nor an error status",
    fix="Answer an accepted notification with HTTP 202 and no body.",
    eras=BOTH,
    unless=(ANY_ROW,),
    witnesses=notifications,
)
def notification_status(exchange: Exchange) -> Verdicts:
    request, code = exchange.request, exchange.status
    is_legacy = request.era is Era.LEGACY
    kinds = (Kind.NOTIFICATION, Kind.RESPONSE) if is_legacy else (Kind.NOTIFICATION,)
    if request.kind not in kinds or (request.may_be_unread and request.kind is Kind.NOTIFICATION):
        return
    is_sound_response = request.message.keys() in _RESPONSES and type(request.id) in (str, int)
    if code is not None and (code >= 400 or (code == 202 and not exchange.body)):
        yield None
    elif not exchange.ending.is_fatal and (is_sound_response or not may_be_refused_unread(request)):
        answer = exchange.describe() if code is None else f"HTTP {code}"
        what = "response" if request.kind is Kind.RESPONSE else "notification"
        observed = f"A {what} got {answer}{' with a body' if exchange.body else ''}."
        yield Breach(observed, cites=(notification_status.tests[is_legacy],))


@watch(
    "MCP163",
    "stream-left-open",
    "http.sse-ends-after-response",
    on=STREAMS,
    title="An event stream stays open after its response",
    fix="End the stream once the response is written.",
    needs=_NO_STREAM,
)
def stream_left_open(exchange: Exchange) -> Verdicts:
    if exchange.response is not None:
        yield "A stream was still open well after its response." if exchange.outstayed else None


@watch(
    "MCP164",
    "stream-may-be-buffered",
    "http.sse-no-buffering",
    on=STREAMS,
    title="An event stream lacks X-Accel-Buffering: no",
    fix="Send that header, so that proxies pass events on at once.",
    needs=_NO_STREAM,
)
def stream_may_be_buffered(exchange: Exchange) -> Verdicts:
    # A proxy in front of a remote server takes the header off as it obeys it.
    is_direct = exchange.request.surface.is_local and "nginx" not in (
        exchange.header("server") or ""
    )
    if exchange.request.is_request and is_direct:
        is_present = (exchange.header("x-accel-buffering") or "").lower() == "no"
        yield None if is_present else "An event stream came without the header."


def _status_rule(
    code: str, name: str, cited: str, error: int, due: int, when: Callable[[Exchange], object]
) -> Rule:
    @watch(
        code,
        name,
        cited,
        on=ERRORS,
        title=f"Error {error} does not come with HTTP {due}",
        fix=f"Decide on this error before the response begins, and send it with status {due}.",
        unless=(ANY_ROW,),
        needs=f"the server never had cause to send error {error}",
    )
    def has_status(exchange: Exchange) -> Verdicts:
        # Once a stream has begun, its status cannot change.
        if exchange.code == error and not exchange.others and when(exchange):
            yield None if exchange.status == due else f"It came with HTTP {exchange.status}."

    return has_status


def _lacks_method(exchange: Exchange) -> bool:
    request = exchange.request
    capability = facts.CAPABILITY_OF.get(request.method)
    is_handler_error = capability is not None and request.surface.declares(capability)
    return request.is_request and request.method != "initialize" and not is_handler_error


unknown_method_status = _status_rule(
    *("MCP165", "unknown-method-status", "http.unknown-method-404"),
    *(facts.METHOD_NOT_FOUND, 404, _lacks_method),
)
unsupported_version_status = _status_rule(
    *("MCP166", "unsupported-version-status", "http.unsupported-version-400"),
    *(facts.UNSUPPORTED_VERSION, 400, bool),
)
missing_meta_status = _status_rule(
    *("MCP167", "missing-meta-status", "http.missing-meta-400"),
    facts.INVALID_PARAMS,
    400,
    lambda e: lacks_required_meta(e.request) and e.request.has_served_twin and _is_sound(e.request),
)
missing_capability_status = _status_rule(
    *("MCP168", "missing-capability-status", "http.missing-capability-400"),
    *(facts.MISSING_CAPABILITY, 400, lambda exchange: not exchange.is_stream),
)


def _is_sound(request: Request) -> bool:
    return (
        request.is_request
        and not request.may_be_unread
        and request.params.keys() <= {*("_meta", "name", "uri", "arguments", "notifications")}
    )


def _verb_rule(code: str, verb: str, unless: tuple[str, ...] = ()) -> Rule:
    return table(
        code,
        f"{verb.lower()}-not-405",
        f"http.{verb.lower()}-405",
        title=f"{verb} on the MCP endpoint does not get HTTP 405",
        fix=f"Answer {verb} with 405 Method Not Allowed.",
        needs=_MODERN_ONLY,
        unless=unless,
        rows=(
            Row(
                f"{verb} on the MCP endpoint",
                lambda r: r.is_http and r.sent.verb == verb and r.surface.era == "modern",
                status(405),
                _modern_only(lambda run: run.plain().as_bodiless(verb)),
                blames=outcome("a status", lambda exchange: exchange.status is not None),
                requests_only=False,
            ),
        ),
    )


def _modern_only(witness: Callable[[Run], Draft]) -> Callable[[Run], list[Draft]]:
    return lambda run: [witness(run)] if run.surface.era == "modern" else []


get_not_405 = _verb_rule("MCP169", "GET", unless=("MCP010", "MCP016"))
delete_not_405 = _verb_rule("MCP170", "DELETE")


def _ignored_header_rule(code: str, name: str, requirement: str, header: str) -> Rule:
    return table(
        code,
        name,
        requirement,
        title=f"A request with {header} is not served as if it had none",
        fix=f"Ignore {header}.",
        needs=_MODERN_ONLY,
        rows=(
            Row(
                f"A request with {header}",
                lambda r: r.header(header) is not None and r.surface.era == "modern",
                witnesses=_modern_only(lambda run: run.plain().with_header(header, MADE_UP)),
            ),
        ),
    )


session_id_not_ignored = _ignored_header_rule(
    "MCP171", "session-id-not-ignored", "http.session-id-ignored", facts.SESSION_HEADER
)


def _replays(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.header("last-event-id") is not None and request.surface.era == "modern":
        ids = [message.get("id") for message in exchange.messages if "method" not in message]
        if len(ids) > 1 and not all(same_id(each, request.id) for each in ids):
            yield "A request with Last-Event-ID also got the response to another request."


last_event_id_not_ignored = replace(
    _ignored_header_rule(
        "MCP172", "last-event-id-not-ignored", "http.last-event-id-ignored", "Last-Event-ID"
    ),
    on=(ASIDES,),
    watch=_replays,
)


@watch(
    "MCP173",
    "split-endpoint",
    "http.single-endpoint",
    on=EXCHANGES,
    title="Some messages are sent on to another URL",
    fix="Serve every method at the one MCP endpoint.",
    eras=BOTH,
)
def split_endpoint(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.is_owed and exchange.status is not None:
        is_moved = 300 <= exchange.status < 400 and not may_be_refused_unread(request)
        yield f"{show(request.method)} was redirected." if is_moved else None
