"""Lists, cursors and `requestState` carry over between replicas, and results between eras."""

from itertools import product

from lockstep_checker.client import connect
from lockstep_checker.listing import fetch_listing
from lockstep_checker.spec import facts
from lockstep_checker.surface import Listing
from lockstep_checker.wire.codec import as_object, objects_in
from mcp_lockstep.drilling.answer import NoVerdict
from mcp_lockstep.drilling.fleet import Caller, Replica
from mcp_lockstep.drilling.stage import Request, Stage
from mcp_lockstep.drilling.step import Verdict, failed, passed, skipped
from mcp_lockstep.report.wording import counted

_AFFINITY = "A server SHOULD NOT need related requests to reach the same process."


def _served_lists(stage: Stage) -> dict[str, Listing]:
    listings = stage.replicas[0].link.surface.listings
    return {method: listing for method, listing in listings.items() if listing.is_whole}


async def _names(stage: Stage, replica: Replica, method: str) -> list[str]:
    listing = await fetch_listing(replica.client(stage.tenants[0]), method)
    if not listing.is_whole:
        raise NoVerdict(f"{replica.name} did not give all of {method}")
    stage.note(replica.name, method, counted(len(listing.names), "item"))
    # Only tools have a rule for their order.
    return listing.names if method == "tools/list" else sorted(listing.names)


async def lists(stage: Stage) -> Verdict:
    first, *others = stage.replicas
    compared = []
    for method in _served_lists(stage):
        ours, *theirs, again = [await _names(stage, r, method) for r in (first, *others, first)]
        if ours != again:
            continue  # It changes over time, so replicas may differ by chance.
        for other, names in zip(others, theirs, strict=True):
            if names != ours:
                odd = len(set(names) ^ set(ours))
                how = f"in {counted(odd, 'item')}" if odd else "in its order"
                fix = "Build each list from shared configuration, in a fixed order."
                return failed(f"{method} differs {how} between {first.name} and {other.name}.", fix)
        compared.append(method)
    if not compared:
        return skipped("No list stayed the same long enough to be compared.")
    return passed(f"Every replica gives the same {', '.join(compared)}.")


async def _second_page(
    stage: Stage, replica: Replica, method: str, source: Replica
) -> list[object] | None:
    """Its items, if `replica` follows a new cursor from `source`."""
    cursor = (await stage.send(source, method, {})).result.get("nextCursor")
    if not isinstance(cursor, str):
        return None
    answer = await stage.send(replica, method, {"cursor": cursor})
    stage.note(replica.name, f"{method} with a cursor from {source.name}", answer.outcome)
    key = _served_lists(stage)[method].key
    items = objects_in(answer.result.get(facts.LIST_MEMBERS[method]))
    return [item.get(key) for item in items] if answer.is_served else None


async def cursors(stage: Stage) -> Verdict:
    first, *others = stage.replicas
    paged = [method for method, listing in _served_lists(stage).items() if listing.cursors]
    followed: dict[str, None] = {}
    for method, other in product(paged, others):
        own, foreign, again = [
            await _second_page(stage, other, method, source) for source in (other, first, other)
        ]
        if own is None or own != again:
            continue
        if foreign != own:
            what = "refused" if foreign is None else "gave another page for"
            reason = f"{other.name} {what} a cursor of {method} from {first.name}. {_AFFINITY}"
            return failed(reason, "Put the position in the cursor itself, or in the shared store.")
        followed[method] = None
    if not followed:
        return skipped("No list has a steady second page.")
    return passed(f"The other replicas follow {first.name}'s cursors of {', '.join(followed)}.")


async def request_state(stage: Stage) -> Verdict:
    call, first = stage.workflow.ask, stage.replicas[0]
    if call is None:
        return skipped("The drill file has no [ask].")
    homes = await stage.homes(await stage.open(first)) if call.takes("handle") else stage.replicas
    if homes == [first]:
        return skipped(f"{call.tool} takes the handle, which only {first.name} serves.")
    for home in homes:
        # A state may be good for one retry only, so each replica gets a new one.
        request = Request(call, await stage.open(first) if call.takes("handle") else None)
        interim = await stage.begin(first, request)
        if not interim.wants_input:
            raise NoVerdict(f"{call.tool} did not ask for input ({interim.outcome})")
        answer = await stage.begin(home, request, after=interim)
        asked = [set(as_object(each.result.get("inputRequests"))) for each in (interim, answer)]
        asks_again = bool(asked[0] & asked[1])
        if answer.is_served and not asks_again:
            answer = await stage.finish(home, request, answer)
        if answer.is_served and not asks_again:
            continue
        what = "asked the same again" if asks_again else answer.refusal
        if home is first:
            raise NoVerdict(f"{first.name} did not take the answer to its own {call.tool} ({what})")
        reason = f"{home.name} did not take up a round that {first.name} began ({what})."
        fix = "Put all that the retry needs in requestState, and give every replica the same key."
        return failed(f"{reason} {_AFFINITY}", fix)
    return passed(f"A retry with {first.name}'s requestState is served by the other replicas.")


async def both_eras(stage: Stage) -> Verdict:
    first, owner, call = stage.replicas[0], stage.tenants[0], stage.workflow.use[0]
    if first.link.surface.era != "dual":
        return skipped("The server has no legacy clients.")
    if not call.expect or call.answer or stage.workflow.open.answer or stage.task_place == 0:
        return skipped("It needs a first [[use]] that has an expect, and no answer or task.")
    client = connect(first.link, legacy=True, credentials=owner.headers)
    await client.open()
    legacy = Caller("a legacy client", owner.headers)
    handle = await stage.open(first, Request(stage.workflow.open, caller=legacy, client=client))
    answer = await stage.call(first, Request(call, handle, legacy, client=client))
    if answer.is_served:
        return passed(f"Modern and legacy clients get what is expected of {call.tool}.")
    reason = f"A legacy client does not get what a modern one does ({answer.refusal})."
    return failed(reason, "Serve both eras from the same code and the same store.")
