"""Looks for a fault's trigger among the cases that the server was sent before."""

from collections.abc import Iterator, Sequence

from lockstep_diff.causes import Sighting
from lockstep_diff.recipe import Base, Move, Recipe

_PASTS = (0, 8, 60, 1000)
_MOST_MOVES = 900


def with_pasts(first: Sighting, past: Sequence[Recipe], anchor: Base) -> Iterator[Recipe]:
    """The case after more and more of its past."""
    for length in dict.fromkeys(min(length, len(past)) for length in _PASTS):
        earlier = [move for recipe in past[len(past) - length :] for move in recipe.moves]
        if length or len(first.recipe.moves) > 1:
            yield Recipe((Move(anchor), *_with_own_ids(earlier, first), *first.recipe.moves))


def ids_of(move: Move) -> set[str]:
    return {repr(each.value) for each in move.edits if each.mutation.name.startswith("id-")}


def _with_own_ids(earlier: list[Move], last: Sighting) -> list[Move]:
    """A server may hold a repeated id against its client, so no proof may rest on one."""
    used, kept = ids_of(last.move), []
    for move in reversed(earlier):
        if not used.isdisjoint(ids_of(move)):
            move = move.without("id-")
        used |= ids_of(move)
        kept.append(move)
    return kept[::-1][-_MOST_MOVES:]
