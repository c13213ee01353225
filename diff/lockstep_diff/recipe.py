"""How a case is made: plain requests, and the edits to each. Shrinking works on this form."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from lockstep_checker.draft import Draft, legacy_draft, modern_draft
from lockstep_checker.spec import facts
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import ABSENT, Json
from lockstep_diff.case import Case, Pace, Step
from lockstep_diff.mutation import Edit


@dataclass(frozen=True, eq=False)
class Base:
    """A plain request."""

    method: str
    params: Json = field(default_factory=dict)
    capabilities: Json = field(default_factory=dict)
    uses: tuple[str, ...] = ()
    """As in `Step`; their placeholders stand in `params`."""
    is_legacy: bool = False
    """Whether it is written in the legacy way even in a modern run."""

    def draft(self, surface: Surface, request_id: int) -> Draft:
        if self.is_legacy or surface.speaks_legacy:
            made = legacy_draft(surface, request_id, self.method, self.params)
        else:
            made = modern_draft(surface, request_id, self.method, self.params, self.capabilities)
        return made.as_notification() if self.method.startswith("notifications/") else made


@dataclass(frozen=True, slots=True)
class Move:
    base: Base
    edits: tuple[Edit, ...] = ()
    pace: Pace = "wait"

    def without(self, prefix: str) -> "Move":
        """Less the edits whose mutation's name starts so."""
        kept = (edit for edit in self.edits if not edit.mutation.name.startswith(prefix))
        return replace(self, edits=tuple(kept))

    def step(self, surface: Surface, request_id: int) -> Step:
        draft = self.base.draft(surface, request_id)
        for edit in sorted(self.edits, key=lambda edit: edit.mutation.is_last):
            draft = edit.apply(draft)
        is_sessionless = (facts.SESSION_HEADER, ABSENT) in draft.header_edits
        return Step(draft.render(), self.base.uses, self.pace, is_sessionless)


@dataclass(frozen=True, slots=True)
class Recipe:
    moves: tuple[Move, ...]
    flow: str = ""
    """What kind of sequence it is."""
    is_cold: bool = False
    """Whether it has to be the first thing that a process or a connection hears."""

    @classmethod
    def of(cls, base: Base, *edits: Edit) -> "Recipe":
        return cls((Move(base, edits),))

    @property
    def edits(self) -> list[Edit]:
        return [edit for move in self.moves for edit in move.edits]

    def case(self, surface: Surface, ids: Iterator[int]) -> Case:
        steps = tuple([move.step(surface, next(ids)) for move in self.moves])
        return Case(surface.transport, surface.revision, steps)
