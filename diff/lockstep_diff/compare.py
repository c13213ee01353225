"""Counts what a run covered, and the ways in which two servers differed without fault."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lockstep_checker.finding import Evidence
from lockstep_checker.judge import Judgement
from lockstep_checker.latitude import why_both_are_right
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import as_object
from lockstep_checker.wire.exchange import Exchange
from lockstep_diff.recipe import Recipe
from lockstep_diff.side import Side
from lockstep_diff.trial import Trial

_MOST_OUTCOMES = 200
_MOST_KINDS = 10_000
_CONTENT = "content", "Both served the request, with results that differ"
_THEIR_FAULT = "reference-at-fault", "The target is right, and the reference breaks a rule"


@dataclass
class Difference:
    reason: str
    target: Evidence
    reference: Evidence
    count: int = 0


class Comparison:
    def __init__(self, target: Side, reference: Side, *, is_real: bool) -> None:
        """With a real reference, the contents of results are compared too."""
        self._target, self._reference, self._is_real = target, reference, is_real
        self.methods: Counter[str] = Counter()
        self.mutations: Counter[str] = Counter()
        self.outcomes: Counter[str] = Counter()
        self.differences: dict[str, Difference] = {}
        self._judged: set[tuple[object, ...]] = set()
        """The kinds of difference for which our own reference has been judged."""

    def note(
        self, recipe: Recipe, trial: Trial, judgements: Sequence[Judgement], theirs: Trial
    ) -> bool:
        """Says whether the reference differed from the target in a new way, and broke a rule."""
        self.mutations.update([edit.mutation.name for edit in recipe.edits])
        if recipe.flow:
            self.mutations[f"sequence: {recipe.flow}"] += 1
        is_wrong = False
        for place, exchange in enumerate(trial.exchanges):
            if exchange.is_judged:
                outcome = self._cover(exchange)
                other = theirs.exchanges[place] if place < len(theirs.exchanges) else None
                if other is not None and other.is_judged and exchange.abandoned == other.abandoned:
                    is_wrong |= self._compare(exchange, outcome, judgements[place], other)
        return is_wrong

    def _compare(self, ours: Exchange, outcome: str, judged: Judgement, theirs: Exchange) -> bool:
        if outcome == (other_outcome := theirs.describe()):
            if self._is_real and _contents(ours) != _contents(theirs):
                self._count(*_CONTENT, ours, theirs)
            return False
        why = None if judged.broken else why_both_are_right(ours, theirs, len(judged.defects))
        kind = (outcome, other_outcome, why, *(row.what for row in judged.defects))
        is_new = kind not in self._judged and len(self._judged) < _MOST_KINDS
        if is_new:
            self._judged.add(kind)
        is_wrong = (is_new or self._is_real) and bool(self._reference.judge.judge(theirs).broken)
        if why is not None and (self._is_real or not is_wrong):
            self._count(*(_THEIR_FAULT if is_wrong else why), ours, theirs)
        return is_wrong and is_new

    def _cover(self, exchange: Exchange) -> str:
        method, outcome = exchange.request.method, exchange.describe()
        if method not in facts.KNOWN_METHODS:
            method = "notifications" if method.startswith("notifications/") else "other"
        self.methods[method] += 1
        has_room = outcome in self.outcomes or len(self.outcomes) < _MOST_OUTCOMES
        self.outcomes[outcome if has_room else "other"] += 1
        return outcome

    def _count(self, name: str, reason: str, ours: Exchange, theirs: Exchange) -> None:
        if name not in self.differences:
            shown = self._target.link.evidence(ours), self._reference.link.evidence(theirs)
            self.differences[name] = Difference(reason, *shown)
        self.differences[name].count += 1


def _contents(exchange: Exchange) -> Any:
    """A result, less what names its server or is made anew each time."""
    unstable = ("_meta", "serverInfo", "nextCursor", "requestState", "taskId", "createdAt")
    return {key: value for key, value in as_object(exchange.result).items() if key not in unstable}
