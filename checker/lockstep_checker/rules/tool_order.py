"""The order of tools. It is a migration rule, so it also judges a legacy-only server."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from lockstep_checker.listing import fetch_listing
from lockstep_checker.rule import SEQUELS, Migration, Skip, Verdict, Verdicts, breach, probe
from lockstep_checker.rules.pagination import LONG_RUN, walks_to
from lockstep_checker.rules.statelessness import start_cold
from lockstep_checker.rules.tools import tool_names
from lockstep_checker.run import Run
from lockstep_checker.wire.codec import show
from lockstep_checker.wire.exchange import Exchange

_LIST = "tools/list"


def _reordering(first: Sequence[Exchange], again: Sequence[Exchange]) -> Verdicts:
    """Of two whole lists, given as their pages. Nothing, if they differ in their tools."""
    before, after = ([n for page in pages for n in tool_names(page)] for pages in (first, again))
    if before == after:
        yield None
    elif sorted(before) == sorted(after):
        old, new = next(pair for pair in zip(before, after, strict=True) if pair[0] != pair[1])
        observed = f"The same tools came again, with {show(new)} in the place of {show(old)}."
        yield breach(observed, first[0], again[0])


def _first_reordering(run: Run, first: Exchange) -> Verdict:
    """Other rules ask for the list many times, which shows an order that seldom varies."""
    for exchange in run.exchanges:
        is_alike = (exchange.request.method, exchange.request.era) == (_LIST, first.request.era)
        if is_alike and (names := tool_names(exchange)) and names != tool_names(first):
            return next(iter(_reordering([first], [exchange])), None)
    return None


@probe(
    "MCP017",
    "tool-order-varies",
    "tools.list-order",
    title="The order of tools varies",
    fix="List the tools in a fixed order, such as by name.",
    owner="application",
    migration=Migration("minor-changes"),
)
async def tool_order_varies(run: Run) -> AsyncIterator[Verdict]:
    """It looks at a second process too, which no case can."""
    first = run.surface.listings[_LIST]
    if len(first.names) < 2 or not first.is_whole:
        yield Skip("needs at least two tools")
        return
    # Two tools shuffled fall in the same order half the time.
    samples = 1 if len(first.pages) > 3 else max(2, 12 // len(first.names) + 1)
    listings = [await fetch_listing(run.client, _LIST) for _ in range(samples)]
    if not run.surface.is_migrating and (cold := await run.once(start_cold)) is not None:
        listings += [cold.listings[_LIST]] if _LIST in cold.listings else []
    for again in listings:
        for verdict in _reordering(first.pages, again.pages) if again.is_whole else ():
            yield verdict
    if len(first.pages) == 1:
        yield _first_reordering(run, first.pages[0])


def _reordered_in_case(page: Exchange) -> Verdicts:
    """It takes a long run, so that the case fails every time even if the order seldom varies."""
    walks = walks_to(page) if page.request.method == _LIST else []
    if sum(map(len, walks)) >= LONG_RUN:
        found = (verdict for walk in walks[1:] for verdict in _reordering(walks[0], walk))
        yield next(filter(None, found), None)


tool_order_varies = replace(tool_order_varies, on=(SEQUELS,), watch=_reordered_in_case)
