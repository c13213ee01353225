"""`diff`: replay the corpus, search until the budget is spent, and report each cause once."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from lockstep_checker.finding import Finding
from lockstep_checker.link import Link
from lockstep_checker.rule import Rule
from lockstep_checker.settings import Settings
from lockstep_checker.survey import UnreachableError
from lockstep_checker.target import Target, TargetError
from lockstep_diff.bases import find_bases
from lockstep_diff.budget import Budget
from lockstep_diff.case import Case
from lockstep_diff.causes import Cause, unexplained
from lockstep_diff.compare import Comparison
from lockstep_diff.findings import (
    Keeper,
    finding_of,
    is_worth_telling,
    needs_confirming,
    one_for_each_cause,
    our_bug,
)
from lockstep_diff.inquiry import Inquiry
from lockstep_diff.plan import Plan
from lockstep_diff.replay import Replayed, replay_all
from lockstep_diff.rig import Rig, UnusableError, fault_codes, paced, rig
from lockstep_diff.search import Search

_TIME_TO_SHRINK = 10.0


@dataclass
class Campaign:
    """Its fields say what has been found so far, so a run that is cancelled loses nothing."""

    target: Target
    settings: Settings
    rules: Sequence[Rule]
    budget: Budget
    reference: Target | None = None
    saved: Mapping[str, Case] = field(default_factory=dict)
    keep: Keeper | None = None
    progress: Callable[[int, int], None] = lambda cases, causes: None

    def __post_init__(self) -> None:
        self.link = Link(self.target, paced(self.target, self.settings))
        self.is_unreachable = False
        self._codes = fault_codes(self.rules)
        self.comparison: Comparison | None = None
        self.replayed: dict[str, Replayed] = {}
        self._search: Search | None = None
        self._inquiry: Inquiry | None = None
        self._rig: Rig | None = None
        self._findings_left = self.budget.findings or float("inf")

    async def run(self) -> None:
        try:
            async with rig(self.link, self.reference) as ready:
                await self._run(ready)
        except UnreachableError as error:
            self.link.complain(f"the server never answered: {error}")
            self.is_unreachable = True
        except UnusableError as error:
            self.link.complain(str(error))
        except asyncio.CancelledError:
            self.link.complain("the run was interrupted")
            raise
        except TargetError:
            raise
        except Exception as error:  # Hours of findings must outlive a bug of ours.
            self.link.complain_of_crash("the search", error)

    async def _run(self, ready: Rig) -> None:
        self._rig, target, codes = ready, ready.target, self._codes
        bases = await find_bases(ready.client)
        if self.saved and target.link.runs_alone:
            await ready.client.close()
        self.replayed = await replay_all(ready, self.saved, codes)
        self.comparison = Comparison(target, ready.reference, is_real=self.reference is not None)
        inquiry = self._inquiry = Inquiry(target, bases.core[0], codes, self._confirmed)
        search = self._search = Search(ready, bases, inquiry, self.comparison)
        plan = Plan(target.surface, bases, target.judge, self.budget.seed, self.budget.shard)
        examples = self.budget.examples or float("inf")
        deadline = time.monotonic() + self.budget.longest
        inquiry.hurry_at = deadline + _TIME_TO_SHRINK

        def may_go_on() -> bool:
            is_stopped = self.link.is_lost or ready.reference.link.is_lost
            has_room = search.cases < examples and self._findings_left > 0
            return has_room and time.monotonic() < deadline and not is_stopped

        try:
            await search.run(plan, may_go_on, self._tick)
        finally:
            await plan.close()
        inquiry.hurry_at = time.monotonic() + _TIME_TO_SHRINK
        await search.finish()
        for problem in ready.reference.link.problems if self.reference else ():
            self.link.complain(f"the reference: {problem}")

    def _tick(self) -> None:
        self.progress(self.cases, sum(not cause.is_dismissed for cause in self._causes()))

    async def _confirmed(self, cause: Cause) -> None:
        assert self._rig is not None
        if not self._rig.reference.link.runs_alone:
            cause.reference = await self._rig.reference.play_fresh(cause.shown.trial.case)
        if cause in self._causes():
            self._findings_left -= 1
            self._finding(cause, self.keep)  # Saved now, in case the run is killed.

    @property
    def cases(self) -> int:
        return self._search.cases if self._search else 0

    def _all_causes(self) -> list[Cause]:
        found = chain.from_iterable(self._inquiry.causes.values() if self._inquiry else ())
        return [cause for cause in found if cause.shown.rule.code in self._codes]

    def _causes(self) -> list[Cause]:
        return unexplained(self._all_causes())

    def findings(self) -> list[Finding]:
        """One that was cut short before its confirmation stands, unless it may be no fault."""
        causes = self._causes()
        found = [
            self._finding(cause, self.keep)
            for cause in causes
            if cause.is_confirmed or not (cause.is_dismissed or needs_confirming(cause.shown))
        ]
        # A case is saved at once, and a more general cause may come up later in its run.
        narrow = {c.name for c in self._all_causes()} - {c.name for c in causes}
        found += [
            f for each in self.replayed.values() for f in each.findings if f.cause not in narrow
        ]
        faults = self._search.reference_faults if self._search and not self.reference else {}
        bugs = [our_bug(self._rig.reference, each) for each in faults.values() if self._rig]
        return one_for_each_cause([*found, *bugs])

    def flaky(self) -> list[Finding]:
        names = {finding.cause for finding in self.findings()}
        signs = {cause.shown.sign for cause in self._causes() if cause.is_confirmed}
        return one_for_each_cause(
            [
                self._finding(cause, None)
                for cause in self._causes()
                if cause.is_dismissed
                and not cause.is_excused
                and not (cause.name in names or cause.shown.sign in signs)
                and is_worth_telling(cause.shown, self.settings.timeout)
            ]
        )

    def _finding(self, cause: Cause, keep: Keeper | None) -> Finding:
        assert self._rig is not None
        shown = cause.shown
        theirs = None if cause.reference is None else (self._rig.reference, cause.reference)
        ours = self._rig.target, shown.trial
        finding = finding_of(shown.rule, shown.breach, cause.name, ours, theirs, keep)
        return replace(finding, count=cause.count)
