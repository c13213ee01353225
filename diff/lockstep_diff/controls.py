"""Tells a refusal for how something was asked for from the news that it is gone or out of order.

A tool may delete a resource, a list may change by itself, and a backend may fail. Only the plain
request, served just before and just after, shows that it could have been served.
"""

import asyncio
from dataclasses import replace

from lockstep_checker.client import connect
from lockstep_checker.drift import ABOUT_AN_ITEM, NOT_FOUND, changed_tools
from lockstep_checker.spec import facts
from lockstep_diff.causes import Sighting
from lockstep_diff.recipe import Move, Recipe
from lockstep_diff.shrink import Probe
from lockstep_diff.side import Side

_LOOKS = 5


def says_item_is_missing(shown: Sighting) -> bool:
    is_about_item = shown.move.base.method in (*ABOUT_AN_ITEM, "tools/call")
    return shown.exchange.code in NOT_FOUND and is_about_item and _refuses_valid(shown)


def may_be_an_outage(shown: Sighting) -> bool:
    is_failure = shown.exchange.code == facts.INTERNAL_ERROR
    return is_failure and shown.exchange.request.has_served_twin and _refuses_valid(shown)


def _refuses_valid(shown: Sighting) -> bool:
    return shown.is_wrong_answer and not shown.judgement.defects


def is_plainly_gone(shown: Sighting) -> bool:
    """Whether the plain request is refused, with nothing before it or after a tool has run."""
    earlier = [move.base.method for move in shown.recipe.moves[: shown.place]]
    is_prompted = bool(earlier) and "tools/call" not in earlier
    return says_item_is_missing(shown) and not shown.move.edits and not is_prompted


def _with_controls(shown: Sighting) -> Recipe:
    """The case, with the plain request served where the refusal's trigger is absent."""
    moves, plain = shown.recipe.moves, Move(shown.move.base)
    if not shown.move.edits:
        return replace(shown.recipe, moves=(plain, *moves))
    return replace(shown.recipe, moves=(*moves[: shown.place], plain, shown.move, plain))


def _was_there(controlled: Sighting) -> bool:
    exchanges, place = controlled.trial.exchanges, controlled.place
    if not controlled.move.edits:
        return place > 0 and exchanges[0].is_served
    round_it = exchanges[place - 1 : place + 2 : 2]
    return len(round_it) == 2 and all(each.is_served for each in round_it)


async def stands(found: Sighting, side: Side, fresh: Probe) -> bool:
    """Whether a breach that has come again cannot be put down to a change in the server."""
    request = found.exchange.request
    is_call = request.method == "tools/call" and str(request.name) in side.surface.tools
    if is_call and not side.is_stdio and await _has_changed(request.name, side):
        return False
    if is_plainly_gone(found):
        return False
    if may_be_an_outage(found) and not found.place and not found.move.edits:
        for _ in range(_LOOKS):
            await asyncio.sleep(side.link.settings.timeout / 3 / _LOOKS)
            if await fresh(found.recipe) is None:
                return False
        return True
    if says_item_is_missing(found) or may_be_an_outage(found):
        controlled = await fresh(_with_controls(found))
        return controlled is not None and _was_there(controlled)
    return True


async def _has_changed(tool: str, side: Side) -> bool:
    client = connect(side.link)
    try:
        await client.open()
        return tool in await changed_tools(client)
    finally:
        await client.close()
