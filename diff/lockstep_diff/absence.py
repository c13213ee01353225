"""Tells a refusal for how an item was asked for from the news that the item is gone.

A tool may delete a resource, and a list may change by itself. Only the plain request, served just
before and just after, shows that the item was there.
"""

from dataclasses import replace

from lockstep_checker.spec import facts
from lockstep_diff.causes import Sighting
from lockstep_diff.recipe import Move, Recipe

_ABOUT_AN_ITEM = (*facts.ROUND_TRIP_METHODS, "completion/complete")


def says_item_is_missing(shown: Sighting) -> bool:
    return (
        shown.exchange.code in (facts.INVALID_PARAMS, facts.LEGACY_NOT_FOUND)
        and shown.is_wrong_answer
        and not shown.judgement.defects
        and shown.move.base.method in _ABOUT_AN_ITEM
    )


def is_plainly_gone(shown: Sighting) -> bool:
    """Whether the plain request is refused, with nothing before it or after a tool has run."""
    earlier = [move.base.method for move in shown.recipe.moves[: shown.place]]
    is_prompted = bool(earlier) and "tools/call" not in earlier
    return says_item_is_missing(shown) and not shown.move.edits and not is_prompted


def with_controls(shown: Sighting) -> Recipe:
    """The case, with the plain request served where the refusal's trigger is absent."""
    moves, plain = shown.recipe.moves, Move(shown.move.base)
    if not shown.move.edits:
        return replace(shown.recipe, moves=(plain, *moves))
    return replace(shown.recipe, moves=(*moves[: shown.place], plain, shown.move, plain))


def was_there(controlled: Sighting) -> bool:
    exchanges, place = controlled.trial.exchanges, controlled.place
    if not controlled.move.edits:
        return place > 0 and exchanges[0].is_served
    round_it = exchanges[place - 1 : place + 2 : 2]
    return len(round_it) == 2 and all(each.is_served for each in round_it)
