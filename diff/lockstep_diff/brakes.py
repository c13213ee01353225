"""Keeps a known cause from eating the budget: cases like those that hung or killed are left out."""

from collections import Counter
from dataclasses import replace

from lockstep_diff.mutation import Edit
from lockstep_diff.recipe import Base, Move, Recipe

_STRIKES_FOR_A_KIND = 2
_STRIKES_FOR_A_MUTATION = 4
_STRIKES_FOR_A_BASE = 6
_COMMON_KINDS = ("word", "integer", "object", "punctuation", "another", "absent")


class Brakes:
    def __init__(self) -> None:
        self._strikes: Counter[object] = Counter()
        self._unpacked: set[str] = set()

    def strike(self, move: Move) -> None:
        """This move stalled the server, ended it or spoilt it."""
        self._strikes[move.base] += 1 if move.edits else _STRIKES_FOR_A_BASE
        if len(move.edits) <= 2:
            for edit in move.edits[:1]:
                self._strikes.update([edit.label, edit.mutation])
                self._strikes[edit.kind] += edit.kind not in _COMMON_KINDS

    def unpack(self, edit: Edit) -> None:
        """This edit fails alone, and in a pack would hide what the server makes of the others."""
        self._unpacked.add(_key(edit))

    def applied(self, recipe: Recipe) -> Recipe | None:
        """The recipe without its costly edits, or None if nothing worth sending is left."""
        if not self._strikes and not self._unpacked:
            return recipe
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


def _key(edit: Edit) -> str:
    return f"{edit.mutation.name} {edit.value!r:.80}"
