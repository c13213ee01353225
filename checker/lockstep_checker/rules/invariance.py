"""What is listed may change with time, but not with the conversation or its history."""

import asyncio
import time
from collections.abc import AsyncIterator

from lockstep_checker.client import Client
from lockstep_checker.listing import fetch_listing
from lockstep_checker.rule import Rule, Verdict, breach, probe
from lockstep_checker.rules.statelessness import start_cold
from lockstep_checker.run import Run
from lockstep_checker.surface import Listing
from lockstep_checker.wire.codec import show
from lockstep_checker.wire.guard import MADE_UP


async def _well_used(run: Run) -> Client:
    """Over HTTP, requests made in turn by a client of their own share one connection."""
    if run.surface.transport != "http":
        await run.once(start_cold)
        return run.client
    client = run.fresh()
    for draft in run.each_plain():
        await client.send(draft)
    return client


async def _unused(run: Run) -> Client:
    """A process may list more as it ages, so a new one is given the age of the first."""
    client = run.fresh()
    if run.surface.transport != "http" and run.surface.discover is not None:
        age = time.monotonic() - run.surface.discover.started
        await client.send(client.draft(f"{MADE_UP}/method"))
        await asyncio.sleep(age)
    return client


def _are_alike(*listings: Listing) -> bool:
    return len({frozenset(each.by_name) for each in listings if each.is_whole}) < 2


async def _compare(run: Run, method: str, used: Client, earlier: Listing) -> Verdict:
    unused = await _unused(run)
    before = await fetch_listing(used, method)
    other = await fetch_listing(unused, method)
    after = await fetch_listing(used, method)
    await unused.close()
    is_steady = before.is_whole and after.is_whole and _are_alike(earlier, before, after)
    if not is_steady or _are_alike(before, other):
        return None
    differing = sorted(before.by_name.keys() ^ other.by_name.keys())
    observed = f"Only one of two conversations was shown {show(differing)}."
    return breach(observed, before.pages[0], other.pages[0])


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
        used = await _well_used(run)
        late = await fetch_listing(used, method)
        if _are_alike(run.surface.listings[method], cold.listings[method], late):
            yield None
        else:
            yield await _compare(run, method, used, late)

    return set_varies


tools_vary = _invariance("MCP206", "tools")
resources_vary = _invariance("MCP238", "resources")
prompts_vary = _invariance("MCP257", "prompts")
