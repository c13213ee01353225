"""How a rule is declared. It has rows, a watch or a probe, and often traffic to feed them.

- A *row* is a condition on a request and the answers that it allows. Its witnesses are the probe
  for `check`; the row itself is the oracle for any request, whoever made it.
- A *watch* is a pure function of an exchange and its earlier steps. It sees all traffic of its
  subjects.
- A *probe* takes a wait or a second conversation, and only `check` runs it.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from lockstep_checker.finding import Owner, Severity
from lockstep_checker.outcome import ANYTHING, Outcome
from lockstep_checker.spec.facts import Era
from lockstep_checker.spec.requirements import Requirement, requirements

if TYPE_CHECKING:
    from lockstep_checker.draft import Draft
    from lockstep_checker.request import Request
    from lockstep_checker.run import Run
    from lockstep_checker.wire.exchange import Exchange, Sent

MODERN = frozenset({Era.MODERN})
LEGACY = frozenset({Era.LEGACY})
BOTH = MODERN | LEGACY
ALWAYS = frozenset(Era)

EXCHANGES = "exchanges"
"""A watch's subject: every exchange. A method's name stands for its complete results."""
ERRORS = "errors"
RESULTS = "results"
"""Every result, complete or not. Watches on results are not run again on an equal result, so
they must look at nothing but the result, the method and the surface."""
ASIDES = "asides"
"""Exchanges that brought some message besides the response."""
STREAMS = "streams"
"""Exchanges that were answered with an event stream."""
BODILESS = "bodiless"
"""HTTP requests other than a POST."""
SEQUELS = "sequels"
"""Exchanges whose request has `earlier` steps."""


def asking(*methods: str) -> tuple[str, ...]:
    """Subjects: every exchange whose request has one of these methods, whatever the answer."""
    return tuple(f"asking {method}" for method in methods)


ANY_ROW = "any row"
"""In `unless`: the answer was the wrong one anyway."""


class Stage(IntEnum):
    """Stages run in turn, and the scenarios of one stage run together."""

    GATE = 0
    """Can the server be spoken to at all?"""
    OUTSIDE = 1
    """What can be seen without getting in, such as a challenge and its metadata."""
    PLAIN = 2
    CALLS = 3
    """Tools run, and may change what the server lists."""
    LAST = 4
    """For scenarios that other tool calls would disturb."""


@dataclass(frozen=True)
class Breach:
    observed: str
    evidence: tuple[Exchange, ...] = ()
    """The exchanges that show it, the decisive one last. A watch need not give its own."""
    cites: tuple[str, ...] = ()
    """The requirements broken; the rule's first if none is given."""
    allowed: str = ""


@dataclass(frozen=True)
class Skip:
    """Says what would let the rule run."""

    reason: str


@dataclass(frozen=True)
class Inconclusive:
    reason: str


Verdict = Breach | Skip | Inconclusive | str | None
"""None: the rule applied and was kept. A string: what was observed when it was broken."""
Verdicts = Iterable[Verdict]
Watch = Callable[["Exchange"], Verdicts]
Probe = Callable[["Run"], AsyncIterator[Verdict]]
Scenario = Callable[["Run"], Awaitable[Any]]
Witnesses = Callable[["Run"], Iterable["Draft | Sent"]]
NEEDS_READS = "needs a listed resource or prompt, and no --no-reads"
NEEDS_TOOL = "needs --allow-tool for a tool that does this"


@dataclass(frozen=True)
class Row:
    """With `allows`, a defect and its right answers. Without, a trait of a valid request."""

    what: str
    """Completes "… got HTTP 200", as in "A request with no Mcp-Method"."""
    when: Callable[[Request], object]
    allows: Outcome | None = None
    witnesses: Witnesses | None = None
    cites: tuple[str, ...] = ()
    blames: Outcome = ANYTHING
    """The wrong answers that this row takes the blame for."""
    rank: int = 0
    """Among rows that could take the blame, the lowest does."""
    on: tuple[str, ...] = ()
    """The methods that it is about, if not all."""
    requests_only: bool = True
    """False for a row about notifications, broken messages or other HTTP methods."""


@dataclass(frozen=True)
class Migration:
    """Where the change that a migration rule is about was made."""

    changelog: str
    sep: int | None = None


MADE_STATELESS = Migration("major-changes", 2575)


@dataclass(frozen=True)
class Rule:
    code: str
    name: str
    tests: tuple[str, ...]
    """Requirement ids. The first gives the severity and the link."""
    title: str
    fix: str
    owner: Owner = "sdk"
    level: Severity | None = None
    eras: frozenset[Era] = MODERN
    since: str = ""
    """The oldest legacy version that has the requirement."""
    needs: str = "the server sent nothing that this rule is about"
    """The reason given when the rule never applied."""
    unless: tuple[str, ...] = ()
    """Rules, by code or name, that explain the same exchange better."""
    yields_to: tuple[str, ...] = ()
    """Rules that, wherever they fire in a check, explain all that this one sees."""
    migration: Migration | None = None
    stage: Stage = Stage.PLAIN
    rows: tuple[Row, ...] = ()
    witnesses: Witnesses | None = None
    """Single requests that `check` sends, so that the rule has something to see."""
    traffic: tuple[Scenario, ...] = ()
    """Scenarios that `check` runs once each, to the same end."""
    on: tuple[str, ...] = ()
    watch: Watch | None = None
    probe: Probe | None = None

    @property
    def requirements(self) -> list[Requirement]:
        return [requirements()[name] for name in self.tests if name in requirements()]

    @property
    def severity(self) -> Severity:
        known = self.requirements
        return self.level or ("warning" if known and known[0].level == "SHOULD" else "error")

    @property
    def transports(self) -> tuple[str, ...]:
        named = {transport for row in self.requirements for transport in row.transports}
        return tuple(name for name in ("stdio", "http") if name in named or not named)


class _Details(TypedDict, total=False):
    owner: Owner
    level: Severity
    eras: frozenset[Era]
    since: str
    needs: str
    unless: tuple[str, ...]
    yields_to: tuple[str, ...]
    migration: Migration
    stage: Stage
    rows: tuple[Row, ...]
    witnesses: Witnesses
    traffic: tuple[Scenario, ...]


def watch(
    code: str,
    name: str,
    *tests: str,
    on: str | Iterable[str],
    title: str,
    fix: str,
    **details: Unpack[_Details],
) -> Callable[[Watch], Rule]:
    subjects = (on,) if isinstance(on, str) else tuple(on)
    return lambda check: Rule(code, name, tests, title, fix, on=subjects, watch=check, **details)


def probe(
    code: str, name: str, *tests: str, title: str, fix: str, **details: Unpack[_Details]
) -> Callable[[Probe], Rule]:
    return lambda check: Rule(code, name, tests, title, fix, probe=check, **details)


def table(
    code: str, name: str, *tests: str, title: str, fix: str, **details: Unpack[_Details]
) -> Rule:
    """A rule that is all rows."""
    return Rule(code, name, tests, title, fix, **details)


def breach(observed: str, *evidence: Exchange, cites: str | tuple[str, ...] = ()) -> Breach:
    return Breach(observed, evidence, (cites,) if isinstance(cites, str) else cites)
