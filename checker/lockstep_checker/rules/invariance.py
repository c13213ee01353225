"""What is listed may change with time, but not with the conversation, its history or its client."""

import asyncio
import time
from collections.abc import AsyncIterator

from lockstep_checker.client import Client
from lockstep_checker.draft import CLIENT_INFO
from lockstep_checker.listing import fetch_listing
from lockstep_checker.request import Request
from lockstep_checker.rule import SEQUELS, Breach, Rule, Verdict, Verdicts, breach, probe, watch
from lockstep_checker.rules.meta import OTHER_CLIENTS
from lockstep_checker.rules.pagination import names_on
from lockstep_checker.rules.sequels import asks_the_same, contrasted
from lockstep_checker.rules.statelessness import start_cold
from lockstep_checker.run import Run
from lockstep_checker.scenarios.steps import Steps, holds_up
from lockstep_checker.spec import facts
from lockstep_checker.surface import Listing
from lockstep_checker.wire.codec import ABSENT, Json, as_object, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

_INVARIANT = {f"{f}/list": f"{f}.list-invariant" for f in ("tools", "resources", "prompts")}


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


async def _list_as(run: Run, usual: Exchange, info: object) -> None:
    steps = Steps(run.client, [usual])

    async def gets(client: object, is_usual: bool) -> bool:
        draft = run.draft(usual.request.method).with_meta(facts.CLIENT_INFO_KEY, client)
        page = await steps.send(draft)
        return page.result is not None and (names_on(page) == names_on(usual)) is is_usual

    await holds_up(lambda: gets(CLIENT_INFO, True), lambda: gets(info, False))


async def _list_as_other_clients(run: Run) -> None:
    for listing in run.surface.listings.values():
        for info in (*OTHER_CLIENTS, ABSENT) if listing.is_whole else ():
            await _list_as(run, listing.pages[0], info)


def _differ_only_in_client(one: Request, other: Request) -> bool:
    def nameless(request: Request) -> tuple[str, Json]:
        meta = {**request.meta, facts.CLIENT_INFO_KEY: None}
        return request.method, {**request.params, "_meta": meta}

    return one.meta != other.meta and nameless(one) == nameless(other)


@watch(
    "MCP148",
    "list-depends-on-client",
    "meta.client-info-inert",
    on=SEQUELS,
    title="What the server lists depends on clientInfo",
    fix="Decide by credentials or capabilities; the client may put anything in clientInfo.",
    owner="application",
    needs="the server serves no list",
    traffic=(_list_as_other_clients,),
)
def list_depends_on_client(page: Exchange) -> Verdicts:
    """A list may change with time and with capabilities, but not to and fro with a name alone."""
    request, before = page.request, page.request.earlier[-1]
    if request.method not in facts.LIST_MEMBERS or not _differ_only_in_client(
        before.request, request
    ):
        return
    usual, other = contrasted(page)
    is_led = (
        bool(usual)
        and all(each.result is not None for each in (*usual, *other))
        and all(names_on(each) == names_on(before) for each in usual)
        and all(names_on(each) != names_on(before) for each in other)
    )
    who = "of another name" if facts.CLIENT_INFO_KEY in request.meta else "with no clientInfo"
    yield breach(f"A client {who} got another {request.method}.", before, page) if is_led else None


@watch(
    "MCP801",
    "list-changed-by-request",
    *_INVARIANT.values(),
    on=SEQUELS,
    title="A request that changes nothing takes items off a list",
    fix="Keep what one request did out of what the next one is shown.",
    owner="application",
    needs="only `diff` and `replay` send the sequences that show it",
)
def list_changed_by_request(exchange: Exchange) -> Verdicts:
    """Lists may change with time, so it takes one that had not, and items that go, not come."""
    request = exchange.request
    if request.method not in _INVARIANT or exchange.result is None:
        return
    surveyed = request.surface.listings[request.method].pages[0]
    if "cursor" in request.params or "nextCursor" in as_object(surveyed.result):
        return
    has_other_between = False
    for before in reversed(request.earlier):
        if before.request.method in ("tools/call", *facts.TASK_METHODS) and before.error is None:
            return
        if not asks_the_same(before.request, request):
            has_other_between = True
        elif (
            has_other_between and before is not surveyed and names_on(before) == names_on(surveyed)
        ):
            gone = len(set(names_on(before)) - set(names_on(exchange)))
            observed = f"The same {request.method} had fewer items after another request."
            yield (
                Breach(observed, (before, exchange), (_INVARIANT[request.method],))
                if gone
                else None
            )
            return
