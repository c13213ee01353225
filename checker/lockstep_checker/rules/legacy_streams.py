"""Event streams in 2025-11-25: the GET stream, event ids, and taking a stream up again."""

import re
from collections.abc import AsyncIterator, Iterator
from itertools import takewhile

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.client import Client
from lockstep_checker.rule import (
    EXCHANGES,
    LEGACY,
    NEEDS_TOOL,
    Skip,
    Stage,
    Verdict,
    Verdicts,
    breach,
    probe,
    watch,
)
from lockstep_checker.rules.legacy_sessions import is_unremarkable
from lockstep_checker.rules.subscriptions import CHANGE_NOTIFICATIONS
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import has_succeeded, plain_params
from lockstep_checker.scenarios.legacy import (
    capable_calls,
    is_resumption,
    listening,
    requests_in,
    resume,
    session_of_its_own,
    sessions_in,
)
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, dump, same_id, show
from lockstep_checker.wire.exchange import Ending, Exchange

_PROGRESS = "notifications/progress"
_NO_GET = "the server offers no GET stream"
_NO_STREAM = "the server answered with no event stream"
_NO_IDS = "the server sent no event id"
_LONG_ENOUGH_TO_DROP = 0.03
_CALLED_OFF = re.compile(r"(?i)cancel|abort|disconnect")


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
    return exchange.is_stream and exchange.status == 200 and exchange.request.is_request


def _event_ids(exchange: Exchange) -> list[bytes]:
    return [event.id for event in exchange.events if event.id]


async def _listen_briefly(run: Run) -> None:
    async with listening(run.client):
        await run.send(run.plain())
        await run.send(run.draft("ping"))


@watch(
    "MCP630",
    "get-neither-stream-nor-405",
    "legacy.get-stream-or-405",
    on=EXCHANGES,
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
    on=EXCHANGES,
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
    on=EXCHANGES,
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
    on=EXCHANGES,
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
    on=EXCHANGES,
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
    on=EXCHANGES,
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
            yield "The GET stream carried a request's progress." if method == _PROGRESS else None
        elif exchange.request.method == "ping" and method in CHANGE_NOTIFICATIONS:
            yield f"The stream of a ping carried {method}."


def _identifiable(exchange: Exchange) -> Iterator[Json]:
    """Two equal log messages may be two messages. Equal ids or equal progress cannot be."""
    yield from requests_in(exchange)
    yield from (message for message in exchange.others if message.get("method") == _PROGRESS)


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
    for stream in filter(_is_standing, played.streams):
        standing = set(map(dump, _identifiable(stream)))
        for call in played.calls:
            for message in _identifiable(call):
                observed = f"The same {show(message['method'])} came on a POST and on the GET."
                yield breach(observed, call, stream) if dump(message) in standing else None


@probe(
    "MCP637",
    "event-id-repeated",
    "legacy.event-ids-unique",
    title="An event id is used twice in a session",
    fix="Make each id from the stream's name and a counter.",
    eras=LEGACY,
    needs=_NO_IDS,
    stage=Stage.LAST,
)
async def event_id_repeated(run: Run) -> AsyncIterator[Verdict]:
    for _, exchanges in sessions_in(run):
        carriers: dict[bytes, Exchange] = {}
        for exchange in exchanges:
            # Within a stream, an event may restate the id that is in force anyway.
            for event_id in () if is_resumption(exchange) else dict.fromkeys(_event_ids(exchange)):
                first = carriers.setdefault(event_id, exchange)
                observed = "Two streams of one session have an event id in common."
                yield None if first is exchange else breach(observed, first, exchange)


async def _replay(client: Client, stream: Exchange) -> Exchange:
    """Ask for all that followed a stream's first event, and take what comes at once."""
    replay = await resume(client, _event_ids(stream)[0])
    await replay.until(replay.is_settled, client.link.patience)
    for _ in range(2):
        await client.call("ping")
    await client.cancel(replay)
    return replay


@probe(
    "MCP638",
    "replay-crosses-streams",
    "legacy.replay-same-stream",
    title="Resuming one stream replays messages of another",
    fix="Store events by stream, and replay only the stream that Last-Event-ID belongs to.",
    eras=LEGACY,
    needs="the server does not number and replay the events of a plain request",
    unless=("MCP637",),
)
async def replay_crosses_streams(run: Run) -> AsyncIterator[Verdict]:
    if not any(map(_event_ids, run.exchanges)):
        return
    async with session_of_its_own(run) as client:
        if client is None:
            return
        before, resumed, after = [await client.send(run.plain()) for _ in range(3)]
        if not _event_ids(resumed):
            return
        replay = await _replay(client, resumed)
    for response in replay.messages if replay.is_stream else ():
        if "method" not in response:
            owners = [e for e in (before, after) if same_id(response.get("id"), e.request.id)]
            observed = "The replay of one request's stream held the response to another."
            yield breach(observed, resumed, *owners, replay) if owners else None


def _may_be_dropped(call: Exchange) -> bool:
    is_slow = call.seconds > _LONG_ENOUGH_TO_DROP and not requests_in(call)
    return is_slow and has_succeeded(call) and len(_event_ids(call)) > 1


def _failure_text(exchange: Exchange) -> str:
    return "" if exchange.response is None or has_succeeded(exchange) else str(exchange.response)


@probe(
    "MCP639",
    "disconnect-cancels",
    "legacy.disconnect-not-cancel",
    title="A dropped connection cancels its request",
    fix="Carry on when the connection drops; only notifications/cancelled calls a request off.",
    eras=LEGACY,
    needs="needs --allow-tool for a tool that takes a moment, on a stream that can be resumed",
    stage=Stage.LAST,
)
async def disconnect_cancels(run: Run) -> AsyncIterator[Verdict]:
    if not (slow := list(filter(_may_be_dropped, (await run.once(capable_calls)).calls))):
        return
    whole = max(slow, key=lambda call: (len(call.frames), call.seconds))
    async with session_of_its_own(run, FULL_CAPABILITIES) as client:
        if client is None:
            return
        draft = client.draft("tools/call", plain_params(whole))
        dropped = await client.begin(draft.with_meta("progressToken", draft.message["id"]))
        await dropped.until(lambda: _event_ids(dropped) or dropped.is_over(), run.settings.timeout)
        await client.cancel(dropped)
        if dropped.response is not None or not _event_ids(dropped):
            return
        await client.call("ping")
        rest = await resume(client, _event_ids(dropped)[-1])
        await rest.until(rest.is_over, 2 * whole.seconds + run.link.patience)
        await client.cancel(rest)
    rest.is_explained = True
    if not rest.is_stream or rest.response is None:
        yield Skip("the server did not replay the outcome of a dropped call, as it need not")
    elif _CALLED_OFF.search(_failure_text(rest)):
        observed = f"A call that succeeds when left alone was called off, with {rest.describe()}."
        yield breach(observed, whole, dropped, rest)
    elif has_succeeded(rest):
        yield None
