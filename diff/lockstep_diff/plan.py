"""Which cases come next: the sweep, then the rest of it mixed with random ones, for ever."""

import random
from collections.abc import Iterator
from itertools import islice

from lockstep_checker.judge import Judge
from lockstep_checker.surface import Surface
from lockstep_diff.bases import Bases
from lockstep_diff.draws import Drawn, Draws
from lockstep_diff.flows import cold_flows, warm_flows
from lockstep_diff.mutation import Edit, Mutation
from lockstep_diff.recipe import Move, Recipe
from lockstep_diff.sweep import Sweep, mixed

_VALID_SHARE = 0.6
_DRAWN_SHARE = 0.6
_CASES_A_DRAW = 1000


class Plan:
    """Shard `index` of `count` gets its own part of the fixed cases, and its own random ones."""

    def __init__(
        self, surface: Surface, bases: Bases, judge: Judge, seed: int, shard: tuple[int, int]
    ) -> None:
        index, count = shard
        self._bases, self._sweep = bases, Sweep(surface, bases, judge)
        name = f"{seed}/{index}/{count}"
        self._random, self._draws = random.Random(name), Draws(name)
        self._drawn: Drawn = {}
        self._since_draw = _CASES_A_DRAW

        def share(recipes: Iterator[Recipe]) -> Iterator[Recipe]:
            # By chance and not by turns, since the streams are mixed by turns themselves.
            lot = random.Random(0)
            return (recipe for recipe in recipes if lot.randrange(count) == index)

        self._first = share(self._sweep.first())
        self._second = share(self._sweep.second())
        self._head_start = _CASES_A_DRAW
        self._later = mixed(self._second, self._second, iter(self._random_single, None))
        self._flows = share(iter(warm_flows(surface, bases)))
        self._cold = share(iter(cold_flows(surface, bases)))

    async def singles(self, most: int) -> list[Recipe]:
        if batch := list(islice(self._first, most)):
            return batch
        if self._head_start > 0:  # Hypothesis takes a second to start.
            await self._draws.start()
            self._head_start -= most
            if batch := list(islice(self._second, most)):
                return batch
        if self._since_draw >= _CASES_A_DRAW:
            self._drawn, self._since_draw = await self._draws.take(), 0
        return list(islice(self._later, most))

    def flows(self, most: int) -> list[Recipe]:
        return list(islice(self._flows, most)) or [self._random_flow() for _ in range(most // 3)]

    def cold_flow(self) -> Recipe:
        if recipe := next(self._cold, None):
            return recipe
        return Recipe((self._random_move(), self._random_move()), "cold start", is_cold=True)

    async def close(self) -> None:
        await self._draws.close()

    def _random_single(self) -> Recipe:
        self._since_draw += 1
        return Recipe((self._random_move(),))

    def _random_flow(self) -> Recipe:
        pick = self._random.choice
        plain = [Move(pick(self._bases.core)) for _ in range(self._random.randint(1, 3))]
        return Recipe((self._random_move(), *plain), "random sequence")

    def _random_move(self) -> Move:
        chance, sweep = self._random, self._sweep
        if chance.random() < _VALID_SHARE:
            base = chance.choice(chance.choice((self._bases.core,) * 4 + (self._bases.others,)))
            odd: list[Edit] = []
        else:
            first = chance.choice(sweep.mutations)
            base = chance.choice(sweep.bases_of[first])
            second = chance.choice(sweep.mutations)
            is_paired = chance.random() < 0.25 and base in sweep.bases_of[second]
            odd = [self._edit(m) for m in dict.fromkeys([first, second][: 1 + is_paired])]
        taken = {edit.mutation.slot for edit in odd}
        slots = chance.sample(
            list(sweep.slots), chance.randint(0, 1) if odd else chance.randint(1, 5)
        )
        valid = [chance.choice(sweep.slots[slot]) for slot in slots if slot not in taken]
        fitting = [self._redrawn(edit) for edit in valid if edit.mutation.fits(base.method)]
        return Move(base, (*fitting, *odd))

    def _edit(self, mutation: Mutation) -> Edit:
        return self._redrawn(Edit(mutation, self._random.choice(mutation.values)))

    def _redrawn(self, edit: Edit) -> Edit:
        drawn = self._drawn.get(edit.mutation.domain or "")
        if drawn and self._random.random() < _DRAWN_SHARE:
            return Edit(edit.mutation, self._random.choice(drawn))
        return edit
