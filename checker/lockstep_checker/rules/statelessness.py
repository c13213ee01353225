"""Each request stands alone: a new conversation is compared with one that has a history."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from lockstep_checker.client import Client
from lockstep_checker.draft import Draft
from lockstep_checker.listing import fetch_listing
from lockstep_checker.rule import Rule, Skip, Stage, Verdict, breach, probe
from lockstep_checker.rules.meta import OTHER_CLIENTS
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.surface import Listing
from lockstep_checker.wire.codec import ABSENT, objects_in, show
from lockstep_checker.wire.exchange import Exchange

ONE_PROCESS = Skip("a second copy of the server does not start beside the first")


@dataclass
class ColdStart:
    client: Client
    refusals: list[Exchange]
    """The answers to `_context_leaks`, before anything valid was sent."""
    first: Exchange
    """The first valid request, which had no discovery before it."""
    listings: dict[str, Listing]


def _context_leaks(run: Run) -> list[tuple[Draft, str]]:
    """Requests that a server can only serve by remembering an earlier one."""
    return [
        (run.plain().with_meta(facts.CAPABILITIES_KEY, ABSENT), "meta.required-fields"),
        (run.plain().with_meta(facts.VERSION_KEY, "2099-01-01"), "version.unsupported-error"),
    ]


async def start_cold(run: Run) -> ColdStart | None:
    """One more conversation, shared by every rule that needs one, since a start is slow."""
    if run.link.runs_alone:
        return None
    client = run.fresh()
    if client.is_legacy:
        await client.open()
    refusals = [] if client.is_legacy else [await client.send(d) for d, _ in _context_leaks(run)]
    first = await client.send(run.plain())
    lists = [method for method in facts.LIST_MEMBERS if run.surface.listings[method].is_whole]
    lists = lists if first.result is not None else []
    listings = {method: await fetch_listing(client, method) for method in lists}
    return ColdStart(client, refusals, first, listings)


@probe(
    "MCP137",
    "discover-required",
    "stateless.no-handshake",
    title="A request works only after server/discover",
    fix="Serve any request as the first message; discovery is optional for clients.",
)
async def discover_required(run: Run) -> AsyncIterator[Verdict]:
    cold = await run.once(start_cold)
    if cold is None:
        yield ONE_PROCESS
    elif cold.first.result is not None:
        yield None
    elif cold.first.error is not None and (await cold.client.call(facts.DISCOVER)).result:
        after = await cold.client.send(run.plain())
        if after.result is not None:
            observed = f"{run.surface.anchor} got {cold.first.describe()} until discovery was done."
            found = breach(observed, after, cold.first)
            for exchange in (cold.first, *cold.refusals):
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
    drafts = [*run.each_plain(), *run.each_plain()][:8]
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


def _invariance(code: str, feature: str) -> Rule:
    method = f"{feature}/list"

    @probe(
        code,
        f"{feature}-vary",
        f"{feature}.list-invariant",
        title=f"The set of {feature} depends on the connection",
        fix=f"Let only the credentials decide which {feature} are listed.",
        owner="application",
        needs=f"the server lists no {feature}",
    )
    async def set_varies(run: Run) -> AsyncIterator[Verdict]:
        cold = await run.once(start_cold)
        if cold is None or method not in cold.listings:
            return
        first, other = run.surface.listings[method], cold.listings[method]
        if other.is_whole and other.by_name.keys() != first.by_name.keys():
            # A list may change with time, but not be two things at once.
            first = await fetch_listing(run.client, method)
            other = await fetch_listing(cold.client, method)
            again = await fetch_listing(run.client, method)
            differing = first.by_name.keys() ^ other.by_name.keys()
            is_steady = first.by_name.keys() == again.by_name.keys()
            if differing and is_steady and first.is_whole and other.is_whole:
                observed = f"Only one of two conversations was shown {show(sorted(differing))}."
                yield breach(observed, first.pages[0], other.pages[0])
                return
        yield None

    return set_varies


tools_vary = _invariance("MCP206", "tools")
resources_vary = _invariance("MCP238", "resources")
prompts_vary = _invariance("MCP257", "prompts")


@probe(
    "MCP148",
    "list-depends-on-client",
    "meta.client-info-inert",
    title="What the server lists depends on clientInfo",
    fix="Decide by credentials or capabilities; the client may put anything in clientInfo.",
    owner="application",
    needs="the server serves no list",
)
async def list_depends_on_client(run: Run) -> AsyncIterator[Verdict]:
    method = run.surface.anchor
    if method not in facts.LIST_MEMBERS or len(run.surface.listings[method].pages) > 1:
        return

    def names(exchange: Exchange) -> set[str]:
        items = objects_in((exchange.result or {}).get(facts.LIST_MEMBERS[method]))
        return {str(item.get("name")) for item in items}

    for info in OTHER_CLIENTS:
        before = await run.send(run.plain())
        other = await run.send(run.plain().with_meta(facts.CLIENT_INFO_KEY, info))
        if other.result is not None and names(other) != names(before):
            if names(await run.send(run.plain())) == names(before):
                yield breach(f"A client of another name got another {method}.", before, other)
        else:
            yield None
