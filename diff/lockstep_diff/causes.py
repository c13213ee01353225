"""Tells apart the causes of breaches, so that each gives one finding and none hides another.

A breach has a *sign*: its rule, and what was observed less the values. A request has *features*:
its mutations, the kinds of their values, and what the judge read in its bytes. A cause is a sign
with the features that its shrunk case still has, and explains any breach that has them all.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from lockstep_checker.judge import Judgement
from lockstep_checker.latitude import latitudes_of
from lockstep_checker.request import Kind
from lockstep_checker.rule import Breach, Rule
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import show
from lockstep_checker.wire.exchange import Ending, Exchange
from lockstep_diff.mutation import Edit
from lockstep_diff.mutations import BY_NAME
from lockstep_diff.recipe import Base, Move, Recipe
from lockstep_diff.trial import Trial
from lockstep_diff.values import Literal

Sign = tuple[str, str]
Features = frozenset[str]

ANY_FIELD = "meta-value"
"""The mutation that stands for every field: what goes wrong there is the fault of the value."""

ABOUT_IDS = ("one-response", "result-id", "error-id")

_ONE_RESPONSE = "rpc.one-response"
_DEFECT = "defect: "
_KINDS_OF_A_FAMILY = 3
_MOST_SPARES = 3
_AFTER_ANY = "after another"
_METHODS = "|".join(sorted(facts.KNOWN_METHODS, key=len, reverse=True))
_VALUES = re.compile(
    r'\(\d+ characters\)|"(?:[^"\\…]|\\.)*(?:…"?|")?|'
    rf"(?<!HTTP )(?<!error )(?<![\d-])-?\d[\d.e+]*|{_METHODS}| with isError|…"
)


@lru_cache(maxsize=512)
def _template(observed: str) -> str:
    return " ".join(_VALUES.sub("", observed).split()).replace("A request", "A message")


@dataclass(frozen=True)
class Sighting:
    """A breach, and the step of a trial that showed it."""

    recipe: Recipe
    trial: Trial
    place: int
    judgement: Judgement
    rule: Rule
    breach: Breach
    is_unanswered: bool
    """Whether the breach is that no answer had come when it was judged. One may have come since."""

    @property
    def exchange(self) -> Exchange:
        return self.trial.exchanges[self.place]

    @property
    def move(self) -> Move:
        return self.recipe.moves[self.place]

    @cached_property
    def sign(self) -> Sign:
        # Which rule is blamed for a wrong refusal depends on what else the request holds.
        if self.is_wrong_answer and not self.exchange.is_served:
            return "refused", self.exchange.describe()
        if self.is_unanswered:
            return self.rule.code, _symptom(self.exchange)
        return self.rule.code, _template(self.breach.observed)

    @property
    def is_wrong_answer(self) -> bool:
        """As opposed to an answer of the right kind with something wrong in it, or none."""
        return _is_wrong_answer(self.rule, self.breach)

    @property
    def is_let_through(self) -> bool:
        return self.is_wrong_answer and self.exchange.is_served

    @property
    def is_silence(self) -> bool:
        return self.exchange.ending in (Ending.SILENT, Ending.HUNG)

    @property
    def may_hide_a_wrong_id(self) -> bool:
        """On stdio, an answer whose id is mangled into an old one passes for no answer."""
        has_own_id = any(edit.mutation.slot == "id" for edit in self.move.edits)
        return self.is_unanswered and has_own_id and not self.exchange.request.is_http

    @property
    def features(self) -> Features:
        found = {self.move.base.method, *self._oddities, *self._latitudes}
        for edit in self.move.edits:
            found |= {edit.mutation.name, edit.kind}
        return frozenset(found | self._defects | self._past | self._company)

    def essentials(self, anchor: Base) -> Features:
        """Of a shrunk case, the features that any other case of the same cause would have."""
        edits = self.move.edits
        if self._company:  # Which of them suffers is a matter of chance.
            return frozenset(self._company)
        if not self._turns_on_request:
            own = set()
        elif self._oddities:
            own = self._oddities
        elif not all(edit.is_plainest for edit in edits):
            own = self._defects | {name for edit in edits for name in _essence(edit)}
        elif edits:
            own = self._defects or self._latitudes or {edit.mutation.name for edit in edits}
        else:
            own = self._defects or {self.move.base.method} - {anchor.method}
        return frozenset(own | self._past)

    @property
    def _turns_on_request(self) -> bool:
        """Not so a flaw within an answer that reads the same whatever was asked."""
        if self.is_wrong_answer or _ONE_RESPONSE in self.breach.cites:
            return True
        if self.rule.name in ABOUT_IDS and self._oddities:
            return True
        values = (e.value for e in self.move.edits if not isinstance(e.value, Literal))
        return any(show(value)[:12] in self.breach.observed for value in values)

    @property
    def _defects(self) -> set[str]:
        rows = self.judgement.defects if self.is_wrong_answer else ()
        return {_DEFECT + row.what for row in rows}

    @property
    def _oddities(self) -> set[str]:
        return {oddity.name.lower() for oddity in self.exchange.request.oddities}

    @property
    def _latitudes(self) -> set[str]:
        return {latitude.name for latitude in latitudes_of(self.exchange.request)}

    @property
    def _company(self) -> set[str]:
        """What requests that were sent together with it had in them."""
        moves = self.recipe.moves
        if all(move.pace != "overlap" for move in moves[max(self.place - 1, 0) : self.place + 1]):
            return set()
        return {"overlap", *(edit.mutation.name for edit in self.recipe.edits)}

    @property
    def _past(self) -> set[str]:
        found = {_AFTER_ANY} if self.place else set()
        for move, exchange in zip(
            self.recipe.moves[: self.place], self.trial.exchanges, strict=False
        ):
            # It does not matter how a message was broken.
            is_broken = exchange.request.kind is Kind.NOT_JSON
            is_unread = is_broken or exchange.code == facts.PARSE_ERROR
            names = ["parse error"] if is_unread else [edit.mutation.name for edit in move.edits]
            found.update(f"after {name}" for name in names)
        return found


def sightings_in(recipe: Recipe, trial: Trial, judgements: Sequence[Judgement]) -> list[Sighting]:
    return [
        Sighting(recipe, trial, place, judgement, rule, breach, _is_unanswered(breach, exchange))
        for place, (exchange, judgement) in enumerate(zip(trial.exchanges, judgements, strict=True))
        for rule, breach in judgement.broken
    ]


def _is_unanswered(breach: Breach, exchange: Exchange) -> bool:
    return _ONE_RESPONSE in breach.cites and exchange.response is None


def _essence(edit: Edit) -> set[str]:
    if edit.is_plainest:
        return {edit.mutation.name}
    return {edit.mutation.name, edit.kind} - {ANY_FIELD}


@dataclass(eq=False)
class Cause:
    shown: Sighting
    """The simplest sighting so far."""
    essentials: Features
    also: list[Features] = field(default_factory=list)
    """The features of cases that shrank to this one."""
    count: int = 1
    spares: list[Sighting] = field(default_factory=list)
    """Sequences that it took for its own while it was unconfirmed, and that may repeat better."""
    is_confirmed: bool = False
    is_dismissed: bool = False
    """Whether it did not repeat in a new conversation."""
    is_excused: bool = False
    """Whether it did repeat, and a change in the server may be why."""
    needs_past: bool = False
    """Whether its case, sent again at once, did not show it."""
    is_lasting: bool = False
    """Whether it leaves the server unable to serve what it served before."""
    reference: Trial | None = None

    @property
    def turns_on_past(self) -> bool:
        return (self.needs_past or self.is_lasting) and not self.is_dismissed

    def absorb(self, sighting: Sighting) -> None:
        self.count += 1
        if sighting.place and not self.is_confirmed and len(self.spares) < _MOST_SPARES:
            self.spares.append(sighting)

    def explains(self, features: Features) -> bool:
        if self.is_dismissed:
            return features in self.also
        return self.essentials <= features or any(each <= features for each in self.also)

    @property
    def _family(self) -> Features:
        return self.essentials - {edit.kind for edit in self.shown.move.edits}

    def widen(self, of_its_sign: Sequence["Cause"]) -> None:
        """Several kinds of value that get the same wrong answer in one place are one mistake."""
        family = self._family
        if self.shown.is_wrong_answer and not family.isdisjoint(BY_NAME):
            kin = [each for each in of_its_sign if each.is_confirmed and each._family == family]
            if len({each.essentials for each in kin}) >= _KINDS_OF_A_FAMILY:
                self.essentials, self.count = family, sum(each.count for each in kin)

    def is_more_general(self, other: "Cause") -> bool:
        ours, theirs = self.shown, other.shown
        is_everywhere = all(name.startswith(_DEFECT) for name in self.essentials)
        if is_everywhere and {ours.rule.code, ours.rule.name} & set(theirs.rule.yields_to):
            return True
        # A check that is missing lets through whatever else is wrong with the same field.
        is_alike = ours.sign == theirs.sign or (ours.is_let_through and theirs.is_let_through)
        return is_alike and self.essentials < other.essentials

    @property
    def name(self) -> str:
        return cause_name(self.shown.rule, self.shown.breach, self.shown.exchange, self.essentials)


def unexplained(causes: list[Cause]) -> list[Cause]:
    """Less those that a more general one has turned out to explain."""
    standing = [cause for cause in causes if cause.is_confirmed]
    return [each for each in causes if not any(other.is_more_general(each) for other in standing)]


def cause_name(
    rule: Rule, breach: Breach, exchange: Exchange, essentials: Features = frozenset()
) -> str:
    """It is the same from run to run, and safe as a file's name."""
    parts = [rule.name]
    if _is_wrong_answer(rule, breach) or _ONE_RESPONSE in breach.cites:
        parts.append(_symptom(exchange))
    elif breach.cites[0] != rule.tests[0]:
        parts.append(breach.cites[0])
    named = sorted(name for name in essentials if not name.startswith(_DEFECT))
    past = [name for name in named if name.startswith("after ")]
    own = [name for name in named if name not in past]
    parts += sorted(own, key=lambda name: name not in BY_NAME)[:4]
    parts += [name for name in past if name != _AFTER_ANY] if 1 < len(past) < 4 else past[:1]
    return ".".join(re.sub(r"[^a-z0-9]+", "-", part.lower()).strip("-") for part in parts)[:180]


def is_fatal(name: str) -> bool:
    """Whether the cause of this name ends the server, or hangs it."""
    return any(ending.name.lower() in name.split(".") for ending in Ending if ending.is_fatal)


def _is_wrong_answer(rule: Rule, breach: Breach) -> bool:
    return bool(breach.allowed) and bool(rule.rows)


def _symptom(exchange: Exchange) -> str:
    if exchange.ending.is_fatal:
        return exchange.ending.name
    if exchange.is_served:
        return "served"
    if exchange.error is not None:
        return f"error {exchange.code}"[:20]
    return "unanswered" if exchange.status is None else f"http {exchange.status}"
