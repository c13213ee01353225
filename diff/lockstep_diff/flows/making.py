"""What every flow is written with."""

from collections.abc import Sequence
from dataclasses import replace

from lockstep_checker.scenarios.steps import UNEVEN
from lockstep_diff.case import placeholder
from lockstep_diff.recipe import Base, Move, Recipe

TAMPERINGS = ("last letter", "shorter", "middle letter", "empty", "longer", "upper case")


def flow(name: str, *moves: Move | Base, is_cold: bool = False) -> Recipe:
    made = tuple(move if isinstance(move, Move) else Move(move) for move in moves)
    return Recipe(made, name, is_cold)


def using(base: Base, **uses: str) -> Base:
    params = {**base.params, **{key: placeholder(use) for key, use in uses.items()}}
    return replace(base, params=params, uses=tuple(uses.values()))


def in_turns(control: Sequence[Move | Base], suspect: Sequence[Move | Base]) -> list[Move | Base]:
    """The trials in the uneven order that tells a cause from a server that fails by turns."""
    return [move for is_suspect in UNEVEN for move in (suspect if is_suspect else control)]
