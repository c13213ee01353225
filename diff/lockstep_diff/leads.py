"""Cases that the plan does not hold, and that something seen in the search calls for."""

from collections import deque

from lockstep_checker.spec import facts
from lockstep_diff.bases import Bases
from lockstep_diff.mutation import Edit
from lockstep_diff.recipe import Move, Recipe

AFTER_UPSET = "after an upset"
"""Such a flow is sent even though its first step is known to be costly."""


class Leads:
    """Each sort of edit gives a lead once, so that a common fault cannot eat the budget."""

    def __init__(self, bases: Bases) -> None:
        self._core = bases.core
        self._waiting: deque[Recipe] = deque()
        self._spread: set[str] = set()
        self._followed: set[tuple[str, ...]] = set()

    def take(self, most: int) -> list[Recipe]:
        return [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]

    def try_elsewhere(self, edit: Edit) -> None:
        """The edit leaves the packs, in which it would have met the other methods."""
        if edit.label not in self._spread:
            self._spread.add(edit.label)
            fitting = (base for base in self._core if edit.mutation.fits(base.method))
            self._waiting += [Recipe.of(base, edit) for base in fitting]

    def follow(self, move: Move) -> None:
        """The fence after this move failed. A fence is not judged, so a step takes its place."""
        names = tuple(edit.mutation.name for edit in move.edits) or (move.base.method,)
        if names not in self._followed:
            self._followed.add(names)
            fences = (base for base in self._core if base.method in (facts.DISCOVER, "ping"))
            self._waiting += [Recipe((move, Move(base)), AFTER_UPSET) for base in fences]
