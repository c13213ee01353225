"""Makes a failing case as small as it can be: fewer steps, fewer edits, plainer values."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Any

from lockstep_diff.causes import ANY_FIELD, Sighting
from lockstep_diff.mutation import Edit
from lockstep_diff.mutations import edit
from lockstep_diff.recipe import Base, Move, Recipe
from lockstep_diff.values import Literal, nested

Probe = Callable[[Recipe], Awaitable[Sighting | None]]
"""Plays a recipe, and gives the sighting if it still shows the same sign."""


async def shrink(
    best: Sighting, probe: Probe, anchor: Base, may_go_on: Callable[[], bool]
) -> Sighting:
    async def reduce(candidates: Callable[[tuple[Move, ...]], Iterator[tuple[Move, ...]]]) -> None:
        nonlocal best
        pending = candidates(best.recipe.moves)
        while may_go_on() and (moves := next(pending, None)):
            if found := await probe(replace(best.recipe, moves=moves)):
                best = found
                pending = candidates(moves)

    await reduce(lambda moves: _fewer_moves(moves, best.place))
    await reduce(lambda moves: _each_move(moves, _fewer_edits))
    await reduce(lambda moves: _each_move(moves, lambda move: _plainer(move, anchor)))
    await reduce(lambda moves: _each_move(moves, _smaller_values))
    return best


def _fewer_moves(moves: tuple[Move, ...], decisive: int) -> Iterator[tuple[Move, ...]]:
    if len(moves) > 1:
        yield (replace(moves[decisive], pace="wait"),)
    if decisive + 1 < len(moves):
        yield moves[: decisive + 1]
    method = moves[decisive].base.method
    alike = tuple(move for move in moves if move.base.method == method)
    if 1 < len(alike) < len(moves):
        yield alike
    size = len(moves) // 2
    while size:
        for start in range(0, len(moves), size):
            if not start <= decisive < start + size:
                yield moves[:start] + moves[start + size :]
        size //= 2


def _each_move(
    moves: tuple[Move, ...], simpler: Callable[[Move], Iterator[Move]]
) -> Iterator[tuple[Move, ...]]:
    for place in reversed(range(len(moves))):
        for move in simpler(moves[place]):
            yield (*moves[:place], move, *moves[place + 1 :])


def _fewer_edits(move: Move) -> Iterator[Move]:
    """One edit alone is tried early, since only a case that still fails can cost a restart."""
    edits = move.edits
    if edits:
        yield replace(move, edits=())
    for each in edits if len(edits) > 2 else ():
        yield replace(move, edits=(each,))
    for place in range(len(edits) if len(edits) > 1 else 0):
        yield replace(move, edits=edits[:place] + edits[place + 1 :])


def _swapped(move: Move, old: Edit, new: Edit) -> Move:
    return replace(move, edits=tuple(new if each is old else each for each in move.edits))


def _plainer(move: Move, anchor: Base) -> Iterator[Move]:
    for old in move.edits:
        mutation = old.mutation
        if mutation.like:
            yield _swapped(move, old, edit(mutation.like))
        if not old.is_plainest:
            yield _swapped(move, old, Edit(mutation, mutation.values[0]))
            if mutation.domain and mutation.name != ANY_FIELD:
                yield _swapped(move, old, edit(ANY_FIELD, old.value))
    if move.base is not anchor and all(each.mutation.fits(anchor.method) for each in move.edits):
        yield replace(move, base=anchor)


def _smaller_values(move: Move) -> Iterator[Move]:
    for old in move.edits:
        if old.mutation.domain and not old.is_plainest:
            for value in _smaller(old.value, is_free=old.mutation.domain == "json"):
                yield _swapped(move, old, Edit(old.mutation, value))


def _smaller(value: Any, *, is_free: bool) -> Iterator[Any]:
    """`is_free` says that the value may become one of another type."""
    if isinstance(value, Literal):
        depth = value.text.count("[") + value.text.count("{")
        yield from (nested(depth - cut) for cut in _halvings(depth))
    elif isinstance(value, str | list):
        for cut in _halvings(len(value)):
            yield value[:-cut]
            if len(set(map(repr, value[:50]))) > 1:
                yield value[cut:]
    elif isinstance(value, dict):
        yield from map(dict, _smaller(list(value.items()), is_free=False))
    elif type(value) is int:
        power = 1 << max(abs(value).bit_length() - 1, 0)
        sizes = (1, 2**31, 2**32, power, power + 1)
        yield from (size * (1 if value > 0 else -1) for size in sizes if size < abs(value))
    if is_free and isinstance(value, dict | list) and len(value) == 1:
        yield from value.values() if isinstance(value, dict) else value


def _halvings(size: int) -> Iterator[int]:
    """A long value is cut to within a sixteenth of the shortest that fails."""
    cut = size // 2
    while cut > size // 20:
        yield cut
        cut //= 2
