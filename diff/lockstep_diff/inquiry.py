"""Takes each new breach to its cause: shrinks it at once, and confirms it on a fresh start."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Container, Coroutine, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from lockstep_checker.judge import Judgement
from lockstep_checker.rules.responses import error_id, result_id
from lockstep_diff.brakes import Brakes
from lockstep_diff.causes import Cause, Sighting, Sign, sightings_in
from lockstep_diff.controls import is_plainly_gone, stands
from lockstep_diff.history import with_pasts
from lockstep_diff.recipe import Base, Move, Recipe
from lockstep_diff.shrink import Probe, shrink
from lockstep_diff.side import Lane, Side
from lockstep_diff.trial import Trial

_MOST_CAUSES_A_SIGN = 16
_MOST_PROBES = 120
_MOST_RESTARTS = 4
_MOST_AT_WORK = 6
_BRIEF_WAIT = 0.03
_MOST_DISMISSED = 3
_WRONG_ID = (result_id, error_id)


class Inquiry:
    def __init__(
        self, side: Side, anchor: Base, codes: Container[str], confirmed: Callable[[Cause], Any]
    ) -> None:
        self._side, self._anchor, self._codes, self._confirmed = side, anchor, codes, confirmed
        self.causes: dict[Sign, list[Cause]] = defaultdict(list)
        self.inherent: dict[Base, set[Sign]] = {}
        """What each plain request broke when the run began."""
        self.brakes = Brakes()
        self.hurry_at = float("inf")
        """When shrinking has to stop."""
        self.starts = asyncio.Semaphore(1)
        """How many processes may be starting, which takes the search's share of the machine."""
        self._at_work = asyncio.Semaphore(1 if side.link.runs_alone else _MOST_AT_WORK)
        self._tasks: list[asyncio.Task[None]] = []
        self._postponed: list[Callable[[], Coroutine[Any, Any, None]]] = []

    def sightings(
        self, recipe: Recipe, trial: Trial, judgements: Sequence[Judgement] | None = None
    ) -> list[Sighting]:
        found = sightings_in(recipe, trial, judgements or self._side.judged(trial))
        # A wrong answer may shrink to a case for which another rule takes the blame.
        return [each for each in found if self._is_wanted(each) or each.is_wrong_answer]

    def _is_wanted(self, sighting: Sighting) -> bool:
        return sighting.rule.code in self._codes or (
            sighting.may_hide_a_wrong_id and any(rule.code in self._codes for rule in _WRONG_ID)
        )

    def is_inherent(self, sighting: Sighting) -> bool:
        return sighting.sign in self.inherent.get(sighting.move.base, ())

    def known(self, sighting: Sighting) -> Cause | None:
        causes = self.causes.get(sighting.sign)
        if not causes:
            return None
        features = sighting.features
        # What did not repeat gets a few more tries, since its past may be a better one now.
        is_worn_out = sum(cause.is_dismissed for cause in causes) >= _MOST_DISMISSED
        live = (cause for cause in causes if is_worn_out or not cause.is_dismissed)
        found = next((cause for cause in live if cause.explains(features)), None)
        return found or (causes[-1] if len(causes) >= _MOST_CAUSES_A_SIGN else None)

    async def take_up(self, first: Sighting, lane: Lane, past: Sequence[Recipe]) -> Cause:
        """`lane` must be ours alone meanwhile. `past` is what the server was sent before."""
        if first.trial.is_costly or (first.recipe.is_cold and self._side.is_stdio):
            return self.take_up_slowly(first, past)
        probe = self._probe(first, None if first.recipe.is_cold else lane)
        again = await probe(first.recipe)
        shown = await self._shrunk(again, probe) if again else first
        unrepeated = (c for c in self.causes[first.sign] if c.turns_on_past)
        if known := self.known(shown) if again else next(unrepeated, None):
            known.absorb(first)
            known.also += [first.features] if again else []
            return known
        cause = self._add(shown, shown.essentials(self._anchor) if again else first.features)
        cause.also.append(first.features)
        cause.needs_past = not again
        cause.is_lasting = bool(again) and self._is_lasting(shown)
        if is_plainly_gone(shown):
            cause.is_dismissed, cause.is_lasting = True, False
            self._side.surface.served.discard(shown.exchange.request.gist)
        elif self._side.is_stdio or first.is_silence:
            self.later(lambda: self._confirm(cause, first, past))
        else:
            await self._confirm(cause, first, past)
        return cause

    def take_up_slowly(self, first: Sighting, past: Sequence[Recipe]) -> Cause:
        """For a case whose every repeat takes a long wait or a new process."""
        cause = self._add(first, first.features)
        self.later(lambda: self._shrink_slowly(cause, past))
        return cause

    def _add(self, shown: Sighting, essentials: frozenset[str]) -> Cause:
        self.causes[shown.sign].append(cause := Cause(shown, essentials))
        return cause

    def _is_lasting(self, shown: Sighting) -> bool:
        moves = shown.recipe.moves
        is_plain = len(moves) == 1 and not moves[0].edits and moves[0].base in self.inherent
        return is_plain and not self.is_inherent(shown)

    def later(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Beside the search, or after it if the server does not run twice at once."""

        async def when_free() -> None:
            async with self._at_work:
                await work()

        if self._side.link.runs_alone:
            self._postponed.append(when_free)
        else:
            self._tasks.append(self._side.link.spawn(when_free()))

    async def finish(self) -> None:
        self.starts.release()
        while self._tasks or self._postponed:
            await (self._tasks.pop(0) if self._tasks else self._postponed.pop(0)())

    async def _shrink_slowly(self, cause: Cause, past: Sequence[Recipe]) -> None:
        first, lane = cause.shown, Lane(self._side)
        probe = self._probe(first, None if first.recipe.is_cold else lane)
        may_go_on, restarts = self._budget(), 0

        async def counted(recipe: Recipe) -> Sighting | None:
            nonlocal restarts
            found = await probe(recipe)
            restarts += found is not None or recipe.is_cold
            return found

        try:
            shown = await shrink(
                first, counted, self._anchor, lambda: restarts < _MOST_RESTARTS and may_go_on()
            )
        finally:
            await lane.close()
        self.brakes.settle(first.move, shown.move)
        self.causes[first.sign].remove(cause)
        if known := self.known(shown):
            known.count += cause.count
            return
        self.causes[first.sign].append(cause)
        cause.shown, cause.essentials = shown, shown.essentials(self._anchor)
        cause.also.append(first.features)
        await self._confirm(cause, first, past)

    async def _shrunk(self, first: Sighting, probe: Probe) -> Sighting:
        plain = await probe(Recipe.of(self._anchor))
        return plain or await shrink(first, probe, self._anchor, self._budget())

    def _budget(self) -> Callable[[], bool]:
        spent = itertools.count()
        link = self._side.link
        return lambda: (
            next(spent) < _MOST_PROBES and time.monotonic() < self.hurry_at and not link.is_lost
        )

    def _probe(self, first: Sighting, lane: Lane | None) -> Probe:
        """With no lane, each recipe gets a new conversation."""

        async def probe(recipe: Recipe) -> Sighting | None:
            used = lane or Lane(self._side, is_cold=True)
            try:
                trial = await used.play(recipe.case(self._side.surface, self._side.link.ids))
                await used.drain(_BRIEF_WAIT)
            finally:
                if used is not lane:
                    await used.close()
            return self._same(first, recipe, trial)

        return probe

    def _same(self, first: Sighting, recipe: Recipe, trial: Trial) -> Sighting | None:
        def is_alike(other: Sighting) -> bool:
            # A stall turns out to be silence, a hang or a death only when it is waited out.
            is_stall = first.trial.has_stalled and other.exchange.response is None
            is_revealed = first.may_hide_a_wrong_id and other.rule in _WRONG_ID
            return (
                other.sign == first.sign or is_revealed or (is_stall and other.rule is first.rule)
            )

        return next(filter(is_alike, self.sightings(recipe, trial)), None)

    async def _confirm(self, cause: Cause, first: Sighting, past: Sequence[Recipe]) -> None:
        side = self._side
        if not self._is_wanted(cause.shown) and not cause.needs_past:
            return

        async def fresh(recipe: Recipe, longest: float | None = None) -> Sighting | None:
            if cause.is_lasting and not side.is_stdio:
                await side.restart()
            ids = itertools.count(1 if len(recipe.moves) < 4 else 100_001)
            case = recipe.case(side.surface, ids)
            trial = await side.play_fresh(case, self.starts if side.is_stdio else None, longest)
            if first.trial.has_stalled and longest is None and side.took_at_once(trial):
                self.brakes.pardon(cause.shown.move)
            return self._same(first, recipe, trial)

        found = None
        for recipe in self._openings(cause.shown):
            found = found or await fresh(recipe)
        if found is None:
            briefly = partial(fresh, longest=_BRIEF_WAIT)
            found = await self._search_spares(cause, briefly)
            found = found or await self._search_past(first, past, briefly)
            found = found or await self._search_spares(cause, briefly)  # More may have come.
            found = found and await fresh(found.recipe)
            if found is not None:
                cause.also.append(cause.essentials)
                cause.essentials = found.essentials(self._anchor)
        if found is not None and not await stands(found, side, fresh):
            found, cause.is_excused = None, True
        if found is None:
            cause.is_dismissed = not side.link.is_lost
        else:
            cause.shown, cause.is_confirmed = found, True
            cause.widen(self.causes[first.sign])
            await self._confirmed(cause)
        if cause.is_lasting and not side.is_stdio:
            await side.restart()

    def _openings(self, shown: Sighting) -> Iterator[Recipe]:
        """The case alone, and then after one plain request, as it was in the search."""
        recipe, surface = shown.recipe, self._side.surface
        if recipe.is_cold or surface.speaks_legacy:
            yield recipe
            return
        is_settled = surface.era == "modern" or shown.trial.exchanges[0].request.is_marked_modern
        # A process that has said nothing yet is slow to be believed silent.
        if not self._side.is_stdio or (is_settled and not shown.is_silence):
            yield recipe
        if self._side.is_stdio or not shown.is_silence:
            yield replace(recipe, moves=(Move(self._anchor), *recipe.moves))

    async def _search_spares(self, cause: Cause, fresh: Probe) -> Sighting | None:
        for _ in range(len(cause.spares)):
            if found := await self._search_past(cause.spares.pop(0), (), fresh):
                return found
        return None

    async def _search_past(
        self, first: Sighting, past: Sequence[Recipe], fresh: Probe
    ) -> Sighting | None:
        may_go_on = self._budget()
        for recipe in with_pasts(first, past, self._anchor):
            if may_go_on() and (found := await fresh(recipe)):
                return await shrink(found, fresh, self._anchor, may_go_on)
        return None
