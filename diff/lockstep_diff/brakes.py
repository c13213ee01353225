"""Keeps a known cause from eating the budget: cases like those that hung or killed are left out."""

from collections import Counter
from dataclasses import replace

from lockstep_diff.mutation import Edit
from lockstep_diff.recipe import Base, Move, Recipe

_STRIKES_FOR_A_KIND = 2
_STRIKES_FOR_A_MUTATION = 4
_STRIKES_FOR_A_BASE = 6
_MOST_HELD = 2000
_COMMON_KINDS = ("word", "integer", "object", "punctuation", "another", "absent")


class Brakes:
    def __init__(self) -> None:
        self._strikes: Counter[object] = Counter()
        self._unpacked: set[str] = set()
        self._suspects: set[str] = set()
        self._held: list[Recipe] = []

    def strike(self, move: Move) -> None:
        """This move stalled the server or ended it. A pack's edits are only suspects so far."""
        self._strikes.update(_charges(move))
        if len(move.edits) > 2:
            self._suspects.update(map(_key, move.edits))

    def pardon(self, move: Move) -> None:
        """It was answered at once when it was sent again, so its stall was not its own doing."""
        if len(move.edits) <= 2:
            self._strikes -= _charges(move)

    def settle(self, first: Move, shrunk: Move) -> None:
        """The inquiry has found which edits were to blame."""
        if len(first.edits) > 2:
            self._suspects -= set(map(_key, first.edits))
            self._strikes[first.base] -= 1
            to_blame = {edit.mutation for edit in shrunk.edits}
            self._unpacked.update(_key(e) for e in first.edits if e.mutation in to_blame)
            if len(shrunk.edits) <= 2:
                self.strike(shrunk)

    def released(self) -> list[Recipe]:
        """What was held back for a suspect's sake, to be offered again."""
        if self._suspects:
            return []
        held, self._held = self._held, []
        return held

    def unpack(self, edit: Edit) -> None:
        """This edit fails alone, and in a pack would hide what the server makes of the others."""
        self._unpacked.add(_key(edit))

    def applied(self, recipe: Recipe) -> Recipe | None:
        """The recipe without its costly edits, or None if nothing worth sending is left."""
        if not self._strikes and not self._unpacked:
            return recipe
        if self._suspects and not self._suspects.isdisjoint(map(_key, recipe.edits)):
            self._held += [recipe][: _MOST_HELD - len(self._held)]
            return None
        moves = []
        for move in recipe.moves:
            is_pack = len(move.edits) > 2
            kept = tuple(
                edit
                for edit in move.edits
                if not self._is_costly(edit) and not (is_pack and _key(edit) in self._unpacked)
            )
            if self._is_struck(move.base) or (len(kept) < len(move.edits) and not is_pack):
                return None
            moves.append(replace(move, edits=kept))
        return replace(recipe, moves=tuple(moves))

    def _is_struck(self, base: Base) -> bool:
        return self._strikes[base] >= _STRIKES_FOR_A_BASE

    def _is_costly(self, edit: Edit) -> bool:
        strikes = self._strikes
        return bool(strikes) and (
            strikes[edit.label] > 0
            or strikes[edit.kind] >= _STRIKES_FOR_A_KIND
            or strikes[edit.mutation] >= _STRIKES_FOR_A_MUTATION
        )


def _charges(move: Move) -> Counter[object]:
    charges = Counter[object]({move.base: 1 if move.edits else _STRIKES_FOR_A_BASE})
    for edit in move.edits[:1] if len(move.edits) <= 2 else ():
        charges.update([edit.label, edit.mutation])
        charges[edit.kind] += edit.kind not in _COMMON_KINDS
    return charges


def _key(edit: Edit) -> str:
    return f"{edit.mutation.name} {edit.value!r:.80}"
