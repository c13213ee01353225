"""The fixed cases: every mutation on every method, and every value. The most varied come first."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import count, cycle, islice, product

from lockstep_checker.judge import Judge
from lockstep_checker.request import Request
from lockstep_checker.spec.facts import MAX_SAFE_INTEGER
from lockstep_checker.surface import Surface
from lockstep_checker.wire.exchange import Sent
from lockstep_diff import mutations
from lockstep_diff.bases import Bases
from lockstep_diff.mutation import Edit, Mutation
from lockstep_diff.mutations.framing import RAW_UTF8
from lockstep_diff.recipe import Base, Move, Recipe
from lockstep_diff.values import interleaved

_LONGEST_PACKED = 3000
_FEW = 30
_LIKELIEST = 8
_IN_UTF8 = Edit(RAW_UTF8, RAW_UTF8.values[0])
_HARD_IDS = (
    *(mutations.edit("id-string", text) for text in ('a"b', "", "42", "é")),
    *(mutations.edit("id-integer", number) for number in (0, -1, MAX_SAFE_INTEGER)),
)


def mixed(*streams: Iterator[Recipe]) -> Iterator[Recipe]:
    """One of each in turn, until all have ended. Name a stream twice to double its share."""
    live = list(streams)
    while live:
        for stream in list(live):
            if (recipe := next(stream, None)) is None:
                live.remove(stream)
            else:
                yield recipe


class Sweep:
    """Edits that leave a request valid are packed many to a case, and the rest go alone."""

    def __init__(self, surface: Surface, bases: Bases, judge: Judge) -> None:
        self._surface, self._bases, self._judge = surface, bases, judge
        self._plain_reading = cache(lambda base: self._reading(self._sent(base)))
        self.bases_of = {m: self._fitting(m) for m in mutations.MUTATIONS if m.suits(surface)}
        self.mutations = [mutation for mutation, fitting in self.bases_of.items() if fitting]
        self.loners: dict[Mutation, list[Edit]] = {}
        valid: dict[str, list[list[Edit]]] = defaultdict(list)
        for mutation in self.mutations:
            edits = [Edit(mutation, value) for value in mutation.values]
            packed = [edit for edit in edits if self._is_packable(edit)]
            self.loners[mutation] = [edit for edit in edits if edit not in packed]
            if packed:
                valid[mutation.slot].append(packed)
        self.slots = {slot: interleaved(*groups) for slot, groups in valid.items()}
        """The edits that leave a request valid, by what they overwrite."""

    def _sent(self, base: Base, *edits: Edit) -> Sent:
        return Move(base, edits).step(self._surface, 1).sent

    def _reading(self, sent: Sent) -> object:
        return self._judge.read(Request(sent, self._surface))

    def _fitting(self, mutation: Mutation) -> list[Base]:
        def fits(base: Base) -> bool:
            if not mutation.fits(base.method):
                return False
            tried = (self._sent(base, Edit(mutation, value)) for value in mutation.values[:3])
            return not mutation.on or any(sent != self._sent(base) for sent in tried)

        core = list(filter(fits, self._bases.core))
        methods = {base.method for base in core}
        others = (base for base in self._bases.others if base.method not in methods)
        return core + list(islice(filter(fits, others), 2 if mutation.on else 0))

    def _is_packable(self, edit: Edit) -> bool:
        """A defect or a freedom in one edit would hide what the server makes of the others."""
        if not edit.mutation.slot:
            return False
        base = self.bases_of[edit.mutation][0]
        sent = self._sent(base, edit)
        size = len(sent.body) + sum(len(value) for _, value in sent.headers)
        return size < _LONGEST_PACKED and self._reading(sent) == self._plain_reading(base)

    def served_bases(self, mutation: Mutation) -> list[Base]:
        """Those in which the mutation would be the only defect, if there are any."""
        fitting = self.bases_of[mutation]
        clean = self._plain_reading(self._bases.core[0])
        return [base for base in fitting if self._plain_reading(base) == clean] or fitting

    def first(self) -> Iterator[Recipe]:
        """Each mutation on each method, each value once, and as many packs as that takes."""
        values, packs = self._values(is_early=True), self._packs
        early = islice(packs, sum(map(len, self.loners.values())))
        return mixed(self._plainest(), values, early, values, early, self._refusals())

    def second(self) -> Iterator[Recipe]:
        """The rest of every value on every method."""
        return mixed(self._packs, self._values(is_early=False))

    def _plainest(self) -> Iterator[Recipe]:
        for turn in range(len(self._bases.core)):
            for place, mutation in enumerate(self.mutations):
                if turn < len(fitting := self.bases_of[mutation]):
                    base = fitting[turn and 1 + (turn + place) % (len(fitting) - 1)]
                    yield Recipe.of(base, Edit(mutation, mutation.values[0]))

    def _refusals(self) -> Iterator[Recipe]:
        """Each defect with each hard id, since every error may be written by code of its own."""
        by_defects: dict[tuple[str, ...], tuple[Base, Edit]] = {}
        for mutation, loners in self.loners.items():
            if loners and mutation.slot != "id":
                base, loner = self.served_bases(mutation)[0], loners[0]
                request = Request(self._sent(base, loner), self._surface)
                if request.is_owed and (defects := self._judge.read(request)[0]):
                    by_defects.setdefault(tuple(row.what for row in defects), (base, loner))
        for hard_id, (base, loner) in product(_HARD_IDS, by_defects.values()):
            yield Recipe.of(base, hard_id, loner)

    def _values(self, *, is_early: bool) -> Iterator[Recipe]:
        """Early come each value once, and the likeliest of each method's own parameters."""
        served = {mutation: self.served_bases(mutation) for mutation in self.mutations}
        edits = interleaved(*(list(enumerate(group)) for group in self.loners.values()))
        for turn in range(len(self._bases.core)):
            for place, edit in edits:
                bases = served[edit.mutation]
                is_likely = turn == 0 or (bool(edit.mutation.on) and place < _LIKELIEST)
                if is_likely == is_early and turn < len(bases) and not edit.is_plainest:
                    base = bases[(turn + place) % len(bases)]
                    yield Recipe.of(base, edit)
                    if isinstance(edit.value, str) and not edit.value.isascii():
                        yield Recipe.of(base, edit, _IN_UTF8)

    @cached_property
    def _packs(self) -> Iterator[Recipe]:
        core = self._bases.core
        longest = max(map(len, self.slots.values()), default=0)
        streams = [self._packs_of(base, n * longest // len(core)) for n, base in enumerate(core)]
        return mixed(*(islice(stream, longest) for stream in streams))

    def _packs_of(self, base: Base, offset: int) -> Iterator[Recipe]:
        chance = random.Random(offset).random
        wheels = [
            (_wheel(edits, offset, place), 0.85 if len(edits) > _FEW else 0.4)
            for place, edits in enumerate(self.slots.values())
            if base in self.bases_of[edits[0].mutation]
        ]
        for _ in count():
            yield Recipe.of(base, *[next(wheel) for wheel, share in wheels if chance() < share])


def _wheel(edits: Sequence[Edit], offset: int, shift: int) -> Iterator[Edit]:
    """Every base gets the likeliest values first, and starts at a place of its own."""
    return cycle([*_turned(edits[:_FEW], offset + shift), *_turned(edits[_FEW:], offset + shift)])


def _turned(edits: Sequence[Edit], places: int) -> list[Edit]:
    start = places % len(edits) if edits else 0
    return [*edits[start:], *edits[:start]]
