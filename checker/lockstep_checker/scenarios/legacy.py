"""Sessions of 2025-11-25 that several rules share, and ways to read their traffic."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from lockstep_checker.answers import FULL_CAPABILITIES, answer
from lockstep_checker.client import Client
from lockstep_checker.draft import Draft
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import call_tools, quick_tools, with_progress
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.exchange import Exchange

NEEDS_SECOND_SESSION = "the server does not allow a second session"
LAST_EVENT_ID = "Last-Event-ID"


async def greet(client: Client, version: str, capabilities: Json | None = None) -> Exchange:
    """The first half of a handshake, for any version."""
    draft = client.initialize_draft(version).with_param("capabilities", capabilities or {})
    handshake = await client.send(draft)
    if client.session is None:
        client.adopt(handshake)
    return handshake


@asynccontextmanager
async def session_of_its_own(
    run: Run, capabilities: Json | None = None
) -> AsyncIterator[Client | None]:
    """A second legacy session, or None if the server will not have one."""
    if run.link.runs_alone:
        yield None
        return
    client = run.fresh(legacy=True)
    client.answer = answer
    await client.open(capabilities)
    try:
        yield None if client.session is None or _shares_session(run, client) else client
    finally:
        await leave(run, client)


def _shares_session(run: Run, client: Client) -> bool:
    own, main = client.session, run.client.session
    return own is not None and main is not None and own.id is not None and own.id == main.id


async def leave(run: Run, client: Client) -> None:
    """End a second session, unless the server gave it the id of the main one."""
    if _shares_session(run, client):
        client.session = None
    await client.close()


def _get_draft(client: Client) -> Draft:
    return client.draft("ping").as_bodiless("GET").with_header("Accept", facts.SSE_TYPE)


@asynccontextmanager
async def listening(client: Client) -> AsyncIterator[list[Exchange]]:
    """Hold the GET stream open, where the transport has one."""
    if client.surface.transport != "http":
        yield []
        return
    stream = await client.begin(_get_draft(client))
    await stream.until(stream.is_settled, client.link.patience)
    try:
        yield [stream]
    finally:
        await client.cancel(stream)


async def resume(client: Client, event_id: bytes) -> Exchange:
    draft = _get_draft(client).with_header(LAST_EVENT_ID, event_id.decode("latin-1"))
    return await client.begin(draft)


@dataclass(frozen=True)
class CapableCalls:
    calls: list[Exchange] = field(default_factory=list)
    streams: list[Exchange] = field(default_factory=list)
    """The GET stream that was open meanwhile."""


async def capable_calls(run: Run) -> CapableCalls:
    """The quick tools again, for a client that listens and can answer whatever it is asked."""
    if not (names := list(await quick_tools(run))):
        return CapableCalls()
    async with session_of_its_own(run, FULL_CAPABILITIES) as client:
        if client is None:
            return CapableCalls()
        async with listening(client) as streams:
            trips = await call_tools(run, client, names, meta=with_progress(run))
            await client.call("ping")
        return CapableCalls([trip.first for trip in trips.values()], streams)


def requests_in(exchange: Exchange) -> list[Json]:
    return [
        message
        for message in exchange.others
        if "id" in message
        and isinstance(method := message.get("method"), str)
        and not method.startswith("notifications/")
    ]


def is_resumption(exchange: Exchange) -> bool:
    return exchange.request.header(LAST_EVENT_ID) is not None


def sessions_in(exchanges: Iterable[Exchange]) -> list[list[Exchange]]:
    """The exchanges, by the session to which they were addressed."""
    found: dict[int, list[Exchange]] = {}
    for exchange in exchanges:
        request, session = exchange.request, exchange.request.session
        if session is None or request.method == "initialize":
            continue
        if request.header(facts.SESSION_HEADER) == session.id:
            found.setdefault(id(session), []).append(exchange)
    return list(found.values())


def event_ids(exchange: Exchange) -> list[bytes]:
    return [event.id for event in exchange.events if event.id]
