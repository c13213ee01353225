"""Each request stands alone: a new conversation is compared with one that has a history."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.client import Client
from lockstep_checker.draft import Draft
from lockstep_checker.listing import fetch_listing
from lockstep_checker.rule import Skip, Stage, Verdict, breach, probe
from lockstep_checker.run import Run
from lockstep_checker.scenarios.askers import ask_with_less
from lockstep_checker.scenarios.calls import asked_in, plain_params, send
from lockstep_checker.spec import facts
from lockstep_checker.surface import Listing
from lockstep_checker.wire.codec import ABSENT
from lockstep_checker.wire.exchange import Exchange

ONE_PROCESS = Skip("a second copy of the server does not start beside the first")


@dataclass
class ColdStart:
    client: Client
    refusals: list[Exchange]
    """The answers to `_context_leaks`, before anything valid was sent."""
    unprepared: list[Exchange]
    """A read and a prompt, which had no list before them."""
    first: Exchange
    """The first plain request, which had no discovery before it."""
    listings: dict[str, Listing]


def _context_leaks(run: Run) -> list[tuple[Draft, str]]:
    """Requests that a server can only serve by remembering an earlier one."""
    version = run.surface.unserved_version
    return [
        (run.plain().with_meta(facts.CAPABILITIES_KEY, ABSENT), "meta.required-fields"),
        (run.plain().with_meta(facts.VERSION_KEY, version), "version.unsupported-error"),
    ]


async def start_cold(run: Run) -> ColdStart | None:
    """One more conversation, shared by every rule that needs one, since a start is slow."""
    if run.link.runs_alone:
        return None
    client = run.fresh()
    if client.is_legacy:
        await client.open()
    refusals = [] if client.is_legacy else [await client.send(d) for d, _ in _context_leaks(run)]
    # Some servers look at the version only until they have served a request.
    for version in [] if client.is_legacy else run.surface.versions[1:4]:
        if version > facts.LEGACY_VERSION:
            await client.send(run.plain().with_meta(facts.VERSION_KEY, version))
    unprepared = [] if client.is_legacy else [await client.send(d) for d in run.named()]
    first = await client.send(run.plain())
    lists = [method for method in facts.LIST_MEMBERS if run.surface.listings[method].is_whole]
    lists = lists if first.result is not None else []
    listings = {method: await fetch_listing(client, method) for method in lists}
    return ColdStart(client, refusals, unprepared, first, listings)


async def _served_later(run: Run, client: Client, early: Exchange) -> Verdict:
    """An internal error, or one about capacity, may only mean that the server was starting."""
    is_refused = early.code not in (None, facts.INTERNAL_ERROR) and (early.status or 0) < 500
    if not is_refused or not early.is_judged or not early.request.has_served_twin:
        return None
    later = await client.send(client.draft(early.request.method, early.request.params))
    if later.result is None:
        return None
    early.is_explained = True
    observed = f"{early.request.method} got {early.describe()} until other requests had been made."
    return breach(observed, later, early)


@probe(
    "MCP137",
    "discover-required",
    "stateless.no-handshake",
    title="A request works only after server/discover or some other request",
    fix="Serve any request as the first message; discovery is optional for clients.",
)
async def discover_required(run: Run) -> AsyncIterator[Verdict]:
    cold = await run.once(start_cold)
    if cold is None:
        yield ONE_PROCESS
    elif cold.first.result is not None:
        yield None
        for early in (*run.surface.openers[1:], *cold.unprepared):
            yield await _served_later(run, cold.client, early)
    elif cold.first.error is not None and (await cold.client.call(facts.DISCOVER)).result:
        after = await cold.client.send(run.plain())
        if after.result is not None:
            observed = f"{run.surface.anchor} got {cold.first.describe()} until discovery was done."
            found = breach(observed, after, cold.first)
            for exchange in (cold.first, *cold.refusals, *cold.unprepared):
                exchange.is_explained = True
            yield found


@probe(
    "MCP138",
    "carried-context",
    "stateless.no-carried-context",
    "version.unsupported-error",
    "meta.required-fields",
    title="The version or the capabilities are taken from an earlier request",
    fix="Validate `_meta` afresh on every request; a connection or process is not a session.",
)
async def carried_context(run: Run) -> AsyncIterator[Verdict]:
    cold = await run.once(start_cold)
    if cold is None:
        yield ONE_PROCESS
        return
    for refused, (draft, requirement) in zip(cold.refusals, _context_leaks(run), strict=True):
        served = await cold.client.send(draft)
        if refused.error is None and "version" not in requirement and run.surface.openers:
            # What the whole server remembers shows only in the first request of the run.
            opener = run.surface.openers[0]
            is_alike = opener.request.method == served.request.method
            refused = opener if is_alike and opener.code == facts.INVALID_PARAMS else refused
        if refused.error is not None and served.result is not None:
            what = "an unsupported version" if "version" in requirement else "no capabilities"
            yield breach(
                f"A request with {what} got {refused.describe()} as the first message,"
                " and a result after a valid request.",
                *(refused, cold.first, served),
                cites=(carried_context.tests[0], requirement),
            )
        elif refused.error is not None:
            yield None


def _asks_undeclared(exchange: Exchange) -> bool:
    return bool(asked_in(exchange)) and not exchange.request.capabilities


@probe(
    "MCP149",
    "capabilities-carried",
    "stateless.no-carried-context",
    "mrtr.declared-capabilities",
    title="A capability that one request declared counts for later ones",
    fix="Read clientCapabilities on each request, and keep nothing of them.",
    needs="needs --allow-tool for a tool that asks for input",
    stage=Stage.CALLS,
)
async def capabilities_carried(run: Run) -> AsyncIterator[Verdict]:
    trips = await run.once(ask_with_less)
    suspect = next((trip.first for trip in trips if _asks_undeclared(trip.first)), None)
    if suspect is None or run.link.runs_alone:
        if trips:
            yield None
        return
    client, method = run.fresh(), suspect.request.method
    before, declared, after = [
        await send(client, method, plain_params(suspect), capabilities)
        for capabilities in ({}, FULL_CAPABILITIES, {})
    ]
    is_carried = before.response is not None and not asked_in(before) and _asks_undeclared(after)
    observed = "A request with no capabilities was asked for input only after one that had them."
    cites = capabilities_carried.tests
    yield breach(observed, before, declared, after, cites=cites) if is_carried else None


@probe(
    "MCP139",
    "interleaving",
    "stateless.interleaving",
    title="Requests that overlap disturb one another",
    fix="Keep what belongs to a request with that request, not in shared state.",
    stage=Stage.CALLS,  # It discovers, which the comparisons before it must not see.
)
async def interleaving(run: Run) -> AsyncIterator[Verdict]:
    cold = await run.once(start_cold)
    if cold is None or cold.first.result is None:
        yield ONE_PROCESS
        return
    client = cold.client
    # A server that works in turn has to get through them all well within the timeout.
    room = int(run.settings.timeout / 2 / max(run.link.slowest, 0.001))
    drafts = [*run.each_plain(), *run.each_plain()][: max(2, min(8, room))]
    together = await client.send_together(drafts)
    for draft, exchange in zip(drafts, together, strict=True):
        if exchange.error is None or not exchange.is_judged:
            yield None
            continue
        alone = await client.send(draft.with_member("id", next(run.link.ids)))
        if alone.result is not None:
            exchange.is_explained = True
            observed = f"{alone.request.method} got {exchange.describe()} beside other requests"
            yield breach(f"{observed}, and a result alone.", alone, exchange)
