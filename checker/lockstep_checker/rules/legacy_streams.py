"""Event streams in 2025-11-25: what they carry, and how they open and end."""

from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from lockstep_checker.rule import (
    ASIDES,
    BODILESS,
    LEGACY,
    NEEDS_TOOL,
    STREAMS,
    Stage,
    Verdict,
    Verdicts,
    breach,
    probe,
    watch,
)
from lockstep_checker.rules.asides import PROGRESS
from lockstep_checker.rules.legacy_sessions import is_unremarkable
from lockstep_checker.rules.subscriptions import CHANGE_NOTIFICATIONS
from lockstep_checker.run import Run
from lockstep_checker.scenarios.legacy import capable_calls, is_resumption, listening, requests_in
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, dump, show
from lockstep_checker.wire.exchange import Ending, Exchange

_NO_GET = "the server offers no GET stream"
_NO_STREAM = "the server answered with no event stream"


def _is_in_session(exchange: Exchange) -> bool:
    request, session = exchange.request, exchange.request.session
    if session is None or request.header(facts.SESSION_HEADER) != session.id:
        return False
    return request.header(facts.VERSION_HEADER) == session.version


def _is_plain_get(exchange: Exchange) -> bool:
    return exchange.request.sent.verb == "GET" and not is_resumption(exchange)


def _is_standing(exchange: Exchange) -> bool:
    return _is_plain_get(exchange) and exchange.is_stream


def _is_reply_stream(exchange: Exchange) -> bool:
    return exchange.status == 200 and exchange.request.is_request


async def _listen_briefly(run: Run) -> None:
    async with listening(run.client):
        await run.send(run.plain())
        await run.send(run.draft("ping"))


@watch(
    "MCP630",
    "get-neither-stream-nor-405",
    "legacy.get-stream-or-405",
    on=BODILESS,
    title="GET gets neither an event stream nor HTTP 405",
    fix="Open an event stream, or answer 405 Method Not Allowed.",
    eras=LEGACY,
    traffic=(_listen_briefly,),
)
def get_neither_stream_nor_405(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if not _is_plain_get(exchange) or not _is_in_session(exchange) or request.sent.body:
        return
    is_asked_for = facts.SSE_TYPE in (request.header("accept") or "")
    # The official SDKs keep one such stream a session, and answer 409 to a second.
    if is_asked_for and is_unremarkable(request) and exchange.status not in (None, 409):
        is_right = exchange.status == 405 or (exchange.status == 200 and exchange.is_stream)
        observed = f"It got HTTP {exchange.status}, of type {show(exchange.content_type)}."
        yield None if is_right else observed


@watch(
    "MCP631",
    "response-on-get-stream",
    "legacy.get-no-responses",
    on=STREAMS,
    title="The GET stream carries a response",
    fix="Send each response on the POST that asked, or on a GET that resumes it.",
    eras=LEGACY,
    needs=_NO_GET,
    traffic=(_listen_briefly,),
)
def response_on_get_stream(exchange: Exchange) -> Verdicts:
    if _is_standing(exchange) and exchange.status == 200:
        yield None if exchange.response is None else "A GET that resumed nothing got a response."


@watch(
    "MCP632",
    "stream-not-primed",
    "legacy.sse-priming",
    on=STREAMS,
    title="An event stream does not open with an id and empty data",
    fix="Send such an event first, so that a client can resume; SDKs do once given an event store.",
    eras=LEGACY,
    since=facts.LEGACY_VERSION,
    needs=_NO_STREAM,
)
def stream_not_primed(exchange: Exchange) -> Verdicts:
    is_current = exchange.request.header(facts.VERSION_HEADER) == facts.LEGACY_VERSION
    if is_current and _is_reply_stream(exchange) and _is_in_session(exchange) and exchange.frames:
        opening = takewhile(lambda event: not (event.data or b"").strip(), exchange.events)
        yield None if any(event.id for event in opening) else "A POST's stream had no such event."


@watch(
    "MCP633",
    "closed-without-retry",
    "legacy.sse-retry",
    on=STREAMS,
    title="An unfinished stream is closed with no retry field",
    fix="Send `retry` before you close the connection, so that the client knows when to return.",
    eras=LEGACY,
    since=facts.LEGACY_VERSION,
    needs=NEEDS_TOOL,
    stage=Stage.CALLS,
    traffic=(capable_calls,),
)
def closed_without_retry(exchange: Exchange) -> Verdicts:
    # A connection that was cut may have been cut by something in between.
    if exchange.resumptions and exchange.response is not None and exchange.ending is Ending.DONE:
        has_retry = any(event.retry and event.retry.isdigit() for event in exchange.events)
        yield None if has_retry else "The response had to be polled for, and no `retry` was sent."


@watch(
    "MCP634",
    "stream-end",
    "legacy.sse-response-then-end",
    on=STREAMS,
    title="An event stream does not end with its response",
    fix="Write the response, then end the stream.",
    eras=LEGACY,
    needs=_NO_STREAM,
    unless=("MCP112", "MCP161"),
)
def stream_end(exchange: Exchange) -> Verdicts:
    if not _is_reply_stream(exchange):
        return
    if exchange.response is not None:
        yield "A stream was still open well after its response." if exchange.outstayed else None
    elif exchange.ending is Ending.DONE and exchange.request.is_owed and not exchange.abandoned:
        yield "A stream ended with no response."


@watch(
    "MCP635",
    "message-on-wrong-stream",
    "legacy.stream-relevance",
    on=ASIDES,
    title="A message goes out on a stream that it has nothing to do with",
    fix="Send progress on the POST of its request, and news of changes on the GET stream.",
    eras=LEGACY,
    needs=NEEDS_TOOL,
    unless=("MCP636",),
    stage=Stage.CALLS,
    traffic=(capable_calls,),
)
def message_on_wrong_stream(exchange: Exchange) -> Verdicts:
    for message in exchange.others:
        method = message.get("method")
        if _is_standing(exchange):
            yield "The GET stream carried a request's progress." if method == PROGRESS else None
        elif exchange.request.method == "ping" and method in CHANGE_NOTIFICATIONS:
            yield f"The stream of a ping carried {method}."


def _identifiable(exchange: Exchange) -> Iterator[Json]:
    """Two equal log messages may be two messages. Equal ids or equal progress cannot be."""
    yield from requests_in(exchange)
    yield from (message for message in exchange.others if message.get("method") == PROGRESS)


def _broadcasts(streams: Iterable[Exchange], calls: Iterable[Exchange]) -> Verdicts:
    for stream in filter(_is_standing, streams):
        standing = set(map(dump, _identifiable(stream)))
        for call in calls:
            for message in _identifiable(call):
                observed = f"The same {show(message['method'])} came on a POST and on the GET."
                yield breach(observed, call, stream) if dump(message) in standing else None


@probe(
    "MCP636",
    "message-broadcast",
    "legacy.no-broadcast",
    title="One message goes out on several streams",
    fix="Choose one stream for each message.",
    eras=LEGACY,
    needs="needs a GET stream, and --allow-tool for a tool that reports progress or asks something",
    stage=Stage.CALLS,
)
async def message_broadcast(run: Run) -> AsyncIterator[Verdict]:
    played = await run.once(capable_calls)
    for verdict in _broadcasts(played.streams, played.calls):
        yield verdict


def _broadcast_in_case(call: Exchange) -> Verdicts:
    return _broadcasts(call.request.earlier, [call] if call.request.is_request else [])


message_broadcast = replace(message_broadcast, on=(ASIDES,), watch=_broadcast_in_case)
