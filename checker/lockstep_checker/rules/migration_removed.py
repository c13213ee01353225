"""What 2026-07-28 took away. These rules also judge a legacy-only server."""

from collections.abc import AsyncIterator

from lockstep_checker.outcome import error
from lockstep_checker.request import Request
from lockstep_checker.rule import (
    BODILESS,
    MADE_STATELESS,
    Migration,
    Row,
    Rule,
    Scenario,
    Verdict,
    Verdicts,
    asking,
    breach,
    probe,
    table,
    watch,
)
from lockstep_checker.rules.resources import ABSENT_URI
from lockstep_checker.rules.subscriptions import listen_to_announcements
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.old_sse import announced_endpoint


def _calling(*methods: str) -> Scenario:
    async def call_removed(run: Run) -> None:
        for method in methods:
            uri = next(iter(run.surface.resources), ABSENT_URI)
            params = {"level": "emergency"} if method == "logging/setLevel" else {"uri": uri}
            await run.send(run.draft(method, {} if method == "ping" else params))

    return call_removed


def _removed(code: str, name: str, requirement: str, fix: str, *methods: str) -> Rule:
    @watch(
        code,
        name,
        requirement,
        on=asking(*methods),
        title=f"{methods[0]} is still served",
        fix=f"Answer a modern {methods[0]} with error -32601. {fix}",
        level="error",
        migration=MADE_STATELESS,
        traffic=(_calling(*methods),),
    )
    def still_served(exchange: Exchange) -> Verdicts:
        request = exchange.request
        if request.is_request and exchange.response is not None:
            yield None if exchange.result is None else f"{request.method} got a result."

    return still_served


ping_served = _removed("MCP006", "ping-served", "removed.ping", "Any request shows life.", "ping")
set_level_served = _removed(
    *("MCP007", "set-level-served", "removed.set-level"),
    "The level now comes in each request's `_meta`.",
    "logging/setLevel",
)
subscribe_served = _removed(
    *("MCP008", "subscribe-served", "removed.resource-subscribe"),
    "subscriptions/listen replaces it.",
    *("resources/subscribe", "resources/unsubscribe"),
)

removed_method_code = table(
    "MCP022",
    "removed-method-code",
    "removed.ping",
    "removed.set-level",
    "removed.resource-subscribe",
    title="A removed method is refused with the wrong error",
    fix="Treat it as any unknown method: error -32601.",
    unless=("MCP006", "MCP007", "MCP008"),
    traffic=ping_served.traffic + set_level_served.traffic + subscribe_served.traffic,
    rows=tuple(
        Row(f"A modern {method}", bool, error(facts.METHOD_NOT_FOUND), cites=(cited,), on=(method,))
        for method, cited in zip(
            facts.REMOVED_METHODS,
            ("removed.ping", "removed.set-level", *["removed.resource-subscribe"] * 2),
            strict=True,
        )
    ),
)


def _is_promised_listen(request: Request) -> bool:
    """In another spelling, it may be the parser that does not find the method."""
    is_plain = b'"method":"%b"' % facts.LISTEN.encode() in request.sent.body
    return is_plain and bool(request.surface.announcements) and not request.has_served_twin


@probe(
    "MCP009",
    "listen-missing",
    "subscribe.supported",
    title="Change notifications are declared, but subscriptions/listen is not served",
    fix="Serve subscriptions/listen, or stop declaring listChanged and subscribe.",
    needs="the server declares no listChanged or subscribe",
    migration=MADE_STATELESS,
    rows=(
        Row(
            "subscriptions/listen, on a server that declares change notifications,",
            _is_promised_listen,
            on=(facts.LISTEN,),
            blames=error(facts.METHOD_NOT_FOUND),
        ),
    ),
)
async def listen_missing(run: Run) -> AsyncIterator[Verdict]:
    wanted = run.surface.announcements
    if not wanted:
        return
    listen = await run.once(listen_to_announcements)
    if listen.is_served and (listen.is_stream or not listen.request.is_http):
        yield None
    elif listen.is_judged:
        answer = "a reply that is no stream" if listen.is_served else listen.describe()
        observed = f"The capabilities promise {', '.join(wanted)}, but listening got {answer}."
        yield breach(observed, listen)


async def open_get_stream(run: Run) -> Exchange | None:
    if run.surface.era == "dual" or run.surface.transport != "http":
        return None
    stream = await run.send(run.plain().as_bodiless("GET"))
    if stream.is_stream and stream.status == 200:
        # The old transport names its endpoint at once; the newer stream may never say anything.
        await stream.until(lambda: stream.events or stream.has_ended(), run.link.patience / 4)
    await run.client.cancel(stream)
    return stream


@watch(
    "MCP010",
    "get-stream-served",
    "http.get-405",
    on=BODILESS,
    title="The GET stream is still served",
    fix="Answer GET with 405, and send change notifications through subscriptions/listen.",
    level="error",
    needs="a dual-era server may keep it",
    migration=MADE_STATELESS,
    traffic=(open_get_stream,),
)
def get_stream_served(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.sent.verb == "GET" and request.surface.era != "dual" and exchange.status:
        is_served = exchange.status == 200 and exchange.is_stream
        is_new_kind = is_served and announced_endpoint(exchange) is None
        yield "GET on the MCP endpoint opened an event stream." if is_new_kind else None


@probe(
    "MCP016",
    "http-sse-transport",
    "deprecated.http-sse",
    title="The HTTP+SSE transport is in use",
    fix="Move to Streamable HTTP.",
    needs="a dual-era server may keep it for its legacy clients",
    migration=Migration("deprecated", 2596),
)
async def http_sse_transport(run: Run) -> AsyncIterator[Verdict]:
    stream = run.surface.old_stream or await run.once(open_get_stream)
    if stream is not None and stream.is_judged:
        is_old = announced_endpoint(stream) is not None
        yield breach("GET opened a stream with an `endpoint` event.", stream) if is_old else None
