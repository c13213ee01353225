"""What the survey found may have changed since: an item may go, a backend fail, a schema move."""

from collections.abc import Sequence

from lockstep_checker.client import Client
from lockstep_checker.listing import fetch_listing
from lockstep_checker.spec import facts
from lockstep_checker.wire.exchange import Exchange

ABOUT_AN_ITEM = ("resources/read", "prompts/get", "completion/complete")
NOT_FOUND = (facts.INVALID_PARAMS, facts.LEGACY_NOT_FOUND)
_MOST_ASKED_AGAIN = 12


async def changed_tools(client: Client) -> set[str]:
    """The tools that are now listed with another schema than in the survey, or not at all."""
    now = await fetch_listing(client, "tools/list")
    return {
        name
        for name, old in (client.surface.tools if now.is_whole else {}).items()
        for key in ("inputSchema", "outputSchema")
        if old.get(key) != now.by_name.get(name, {}).get(key)
    }


async def excuse_drift(client: Client, exchanges: Sequence[Exchange]) -> None:
    """Keep from the judge the answers that the survey can no longer be held against."""
    calls = [each for each in exchanges if each.request.method == "tools/call"]
    has_called = any(str(each.request.name) in client.surface.tools for each in calls)
    changed = await changed_tools(client) if has_called else ()
    for call in calls:
        call.is_explained |= str(call.request.name) in changed
    refusals: dict[object, list[Exchange]] = {}
    for each in exchanges:
        request = each.request
        is_failure = each.code == facts.INTERNAL_ERROR and request.method in ABOUT_AN_ITEM
        if is_failure and request.has_served_twin:
            refusals.setdefault(request.gist, []).append(each)
    for alike in list(refusals.values())[:_MOST_ASKED_AGAIN]:
        if not await _is_due_to_request(client, alike[0]):
            for each in alike:
                each.is_explained = True


async def _is_due_to_request(client: Client, failed: Exchange) -> bool:
    """Whether it fails again, with the plain request served before and after."""
    request = failed.request
    plain = {key: value for key, value in request.params.items() if key != "_meta"}
    before = await client.send(client.draft(request.method, plain))
    again = await client.send(request.sent)
    after = await client.send(client.draft(request.method, plain))
    for each in (before, again, after):
        each.is_explained = True
    return before.is_served and again.code == failed.code and after.is_served
