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
from lockstep_diff.side import Side, Trial

_MOST_OUTCOMES = 200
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

    def note(
        self, recipe: Recipe, trial: Trial, judgements: Sequence[Judgement], theirs: Trial
    ) -> list[tuple[Exchange, Judgement]]:
        """Gives the reference's answers that differ from the target's and break a rule."""
        self.mutations.update({edit.mutation.name for edit in recipe.edits})
        if recipe.flow:
            self.mutations[f"sequence: {recipe.flow}"] += 1
        wrong = []
        for place, exchange in enumerate(trial.exchanges):
            if not exchange.is_judged:
                continue
            outcome = self._cover(exchange)
            other = theirs.exchanges[place] if place < len(theirs.exchanges) else None
            if other is None or not other.is_judged or exchange.abandoned != other.abandoned:
                continue
            if outcome != other.describe():
                if (verdict := self._reference.judge.judge(other)).broken:
                    wrong.append((other, verdict))
                if not judgements[place].broken and (self._is_real or not verdict.broken):
                    why = why_both_are_right(exchange, other, judgements[place])
                    self._count(*(_THEIR_FAULT if verdict.broken else why), exchange, other)
            elif self._is_real and _contents(exchange) != _contents(other):
                self._count(*_CONTENT, exchange, other)
        return wrong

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
