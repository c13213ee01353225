"""The search: sends each case to both servers, and passes what the judge finds to the inquiry."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from lockstep_checker.wire.exchange import Ending
from lockstep_diff.bases import Bases
from lockstep_diff.causes import Sighting, Sign, sightings_in
from lockstep_diff.compare import Comparison
from lockstep_diff.inquiry import Inquiry
from lockstep_diff.leads import AFTER_UPSET, Leads
from lockstep_diff.mutation import Edit
from lockstep_diff.plan import Plan
from lockstep_diff.recipe import Base, Recipe
from lockstep_diff.rig import Rig
from lockstep_diff.side import Lane
from lockstep_diff.trial import Trial

LONGEST_REMOTE_BODY = 16_000
_CONNECTIONS = 8
_SINGLES_A_ROUND = 250
_FLOWS_A_ROUND = 27
_LEADS_A_ROUND = 60
_CASES_A_PROCESS = 900
_PAST = 400
_LAG = 4


@dataclass(slots=True)
class _Pair:
    recipe: Recipe
    trial: Trial
    theirs: Trial
    number: int


class Search:
    def __init__(self, rig: Rig, bases: Bases, inquiry: Inquiry, compare: Comparison) -> None:
        self._target, self._reference = target, reference = rig.target, rig.reference
        self._inquiry, self._comparison = inquiry, compare
        self._bases, self._leads = bases, Leads(bases)
        self.cases = 0
        self.reference_faults: dict[Sign, Sighting] = {}
        self._brakes = inquiry.brakes
        self._lane = Lane(target, rig.client)
        # One conversation, and several workers so that the server is busy while we judge.
        self._in_turn = self._at_once = [(self._lane, Lane(reference))] * 3
        if not target.is_stdio and not target.link.settings.rate:
            more = [(Lane(target), Lane(reference)) for _ in range(_CONNECTIONS - 1)]
            self._at_once = [self._in_turn[0], *more]
        self._past: deque[tuple[int, Recipe | None]] = deque(maxlen=2 * _PAST)
        """The latest cases by their numbers. None marks one that took a restart or a long wait."""
        self._past += [(0, Recipe((move,))) for move in bases.first_calls(target.surface)]
        self._fresh: deque[_Pair] = deque()
        self._silent: deque[_Pair] = deque()
        self._new: list[tuple[Sighting, int]] = []
        self._failed_packs: list[tuple[list[Sighting], int]] = []
        self._is_spoilt = False
        self._may_go_on: Callable[[], bool] = lambda: True

    async def run(
        self, plan: Plan, may_go_on: Callable[[], bool], tick: Callable[[], None]
    ) -> None:
        self._may_go_on = may_go_on
        await self._try_plain()
        cold_starts = 0
        while may_go_on():
            await self._play(self._brakes.released(), self._in_turn)
            await self._play(self._leads.take(_LEADS_A_ROUND), self._in_turn)
            await self._play(await plan.singles(_SINGLES_A_ROUND), self._at_once)
            await self._play(plan.flows(_FLOWS_A_ROUND), self._in_turn)
            if not self._target.is_stdio:
                await self._play([plan.cold_flow()], self._in_turn)
            elif self.cases > (cold_starts + 1) * _CASES_A_PROCESS and may_go_on():
                cold_starts += 1
                self._start_cold(plan.cold_flow())
            await self._follow_up()
            tick()

    async def finish(self) -> None:
        """Let the last answers come, and take up what they show."""
        if self._silent:
            await asyncio.sleep(self._ripens_at(self._silent[-1]) - time.monotonic())
        await self._follow_up()
        if self._target.link.runs_alone:
            await self._lane.close()
        await self._inquiry.finish()
        await self._follow_up()
        await self._inquiry.finish()

    async def _try_plain(self) -> None:
        pairs: dict[Base, _Pair] = {}
        for base in (*self._bases.core, *self._bases.others):
            if self._may_go_on() and (pair := await self._send(Recipe.of(base), *self._in_turn[0])):
                pairs[base] = pair
        await self._lane.drain(self._target.link.patience)  # It shows a stream that is left open.
        for base, pair in pairs.items():
            found = self._inquiry.sightings(pair.recipe, pair.trial)
            self._inquiry.inherent[base] = {sighting.sign for sighting in found}
            self._file(pair)
        await self._follow_up()

    async def _play(self, recipes: Iterable[Recipe], workers: list[tuple[Lane, Lane]]) -> None:
        waiting = iter(recipes)
        await asyncio.gather(*(self._work(waiting, *lanes) for lanes in workers))

    async def _work(self, recipes: Iterator[Recipe], lane: Lane, theirs: Lane) -> None:
        for planned in recipes:
            if not self._may_go_on():
                return
            recipe = planned if planned.flow == AFTER_UPSET else self._brakes.applied(planned)
            if recipe is None:
                continue
            if pair := await (
                self._send_cold(recipe) if recipe.is_cold else self._send(recipe, lane, theirs)
            ):
                self._file(pair)

    async def _send(self, recipe: Recipe, lane: Lane, theirs: Lane) -> _Pair | None:
        target = self._target
        case = recipe.case(target.surface, target.link.ids)
        is_oversized = any(len(step.sent.body) > LONGEST_REMOTE_BODY for step in case.steps)
        if is_oversized and not target.surface.is_local:
            return None
        self.cases += 1
        trial = await lane.play(case, is_patient=bool(target.link.settings.rate))
        if not trial.is_sent:
            self.cases -= 1
            return None
        number = next(target.link.ids)
        if not recipe.is_cold:
            self._past.append((number, None if trial.is_costly else recipe))
        if trial.is_costly:
            self._brakes.strike(recipe.moves[len(trial.exchanges) - 1])
        await asyncio.sleep(0)  # The next case goes out first.
        played = replace(case, steps=case.steps[: len(trial.exchanges)]) if recipe.flow else case
        return _Pair(recipe, trial, await theirs.play(played), number)

    async def _send_cold(self, recipe: Recipe) -> _Pair | None:
        lanes = Lane(self._target, is_cold=True), Lane(self._reference, is_cold=True)
        try:
            pair = await self._send(recipe, *lanes)
            await lanes[0].drain(self._target.link.patience)
            return pair
        finally:
            await asyncio.gather(*(lane.close() for lane in lanes))

    def _start_cold(self, recipe: Recipe) -> None:
        async def play() -> None:
            if self._may_go_on() and (pair := await self._send_cold(recipe)):
                self._examine(pair)

        self._inquiry.later(lambda: self._target.in_turn(self._inquiry.starts, play))

    def _file(self, pair: _Pair) -> None:
        """More may come for a stdio request, so it is judged only after some later ones."""
        if pair.trial.is_costly:
            self._examine(pair)
            return
        is_silent = self._target.is_stdio and any(
            exchange.ending is Ending.SILENT and "id" in exchange.request.message
            for exchange in pair.trial.exchanges
        )
        (self._silent if is_silent else self._fresh).append(pair)
        if len(self._fresh) > _LAG:
            self._examine(self._fresh.popleft())

    def _ripens_at(self, pair: _Pair) -> float:
        return pair.trial.exchanges[-1].started + min(self._target.link.patience, 1.0)

    def _examine(self, pair: _Pair) -> None:
        inquiry, judgements = self._inquiry, self._target.judged(pair.trial)
        if self._comparison.note(pair.recipe, pair.trial, judgements, pair.theirs):
            self._blame_reference(pair)
        else:
            pair.theirs.shed()
        if pair.trial.exchanges[-1].upset_fence:
            self._leads.follow(pair.recipe.moves[len(pair.trial.exchanges) - 1])
        waiting = len(self._new) + len(self._failed_packs)
        found = inquiry.sightings(pair.recipe, pair.trial, judgements)
        if pair.trial.is_costly:
            self._take_up_costly(found, pair)
            return
        if found:
            self._sort(found, pair)
        if waiting == len(self._new) + len(self._failed_packs):
            pair.trial.shed()

    def _sort(self, found: list[Sighting], pair: _Pair) -> None:
        """Count what is known, and keep the rest for the end of the round."""
        inquiry = self._inquiry
        own = [sighting for sighting in found if not inquiry.is_inherent(sighting)]
        edits = pair.recipe.edits
        if own and len(edits) > 2 and not pair.recipe.flow:
            self._failed_packs.append((own, pair.number))
            found = [sighting for sighting in found if sighting not in own]
        elif own and edits and edits[0].mutation.slot and not pair.recipe.flow:
            self._unpack(edits[0])
        self._new += [(each, pair.number) for each in found if not self._count(each)]

    def _unpack(self, edit: Edit) -> None:
        self._brakes.unpack(edit)
        self._leads.try_elsewhere(edit)

    def _take_up_costly(self, found: list[Sighting], pair: _Pair) -> None:
        last = len(pair.trial.exchanges) - 1
        if all(sighting.place != last for sighting in found):
            self._brakes.settle(pair.recipe.moves[last], pair.recipe.moves[last])
        for sighting in found:
            if cause := self._inquiry.known(sighting):
                cause.count += 1
                self._brakes.settle(sighting.move, cause.shown.move)
            else:
                self._inquiry.take_up_slowly(sighting, self._before(pair.number))

    def _before(self, number: int) -> list[Recipe]:
        earlier = (recipe for when, recipe in reversed(self._past) if when < number)
        return [recipe for recipe in takewhile(bool, earlier) if recipe][:_PAST][::-1]

    def _blame_reference(self, pair: _Pair) -> None:
        for sighting in sightings_in(pair.recipe, pair.theirs, self._reference.judged(pair.theirs)):
            # What is wrong with its results, it has copied from the target's catalogue.
            is_own = sighting.rule.rows or sighting.exchange.result is None
            if is_own and not sighting.is_silence:
                self.reference_faults.setdefault(sighting.sign, sighting)

    def _count(self, sighting: Sighting) -> bool:
        if cause := self._inquiry.known(sighting):
            cause.absorb(sighting)
            self._is_spoilt |= cause.is_lasting
        return cause is not None

    async def _follow_up(self) -> None:
        """Runs between rounds, when the server is sent nothing else."""
        while self._fresh:
            self._examine(self._fresh.popleft())
        while self._silent and self._ripens_at(self._silent[0]) <= time.monotonic() + 0.01:
            self._examine(self._silent.popleft())
        while (self._new or self._failed_packs) and not self._target.link.is_lost:
            if self._new:
                await self._take_up(*self._new.pop(0))
            else:
                await self._split(*self._failed_packs.pop(0))
        if self._is_spoilt:
            self._is_spoilt = False
            await self._lane.close()
            await self._target.restart()

    async def _take_up(self, sighting: Sighting, number: int) -> None:
        if not self._count(sighting):
            cause = await self._inquiry.take_up(sighting, self._lane, self._before(number))
            self._is_spoilt |= cause.is_lasting

    async def _split(self, found: list[Sighting], number: int) -> None:
        """Try a pack's edits one by one, since it may hide several causes, or a known one."""
        first, lane = found[0], self._lane
        if self._is_spoilt or not self._may_go_on():
            await self._take_up(first, number)
            return
        is_explained = False
        for edit in first.move.edits:
            recipe = Recipe.of(first.move.base, edit)
            trial = await lane.play(recipe.case(self._target.surface, self._target.link.ids))
            await lane.drain(0.03)
            alone = self._inquiry.sightings(recipe, trial)
            for sighting in alone:
                if not self._inquiry.is_inherent(sighting):
                    is_explained = True
                    self._unpack(edit)
                    await self._take_up(sighting, number)
        for sighting in () if is_explained else found:
            await self._take_up(sighting, number)
