"""The rows of the matrix: each fixture, and the rules that it says it trips."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from lockstep_checker.rule import Rule
from lockstep_checker.target import TargetError
from lockstep_servers.config import Config, unknown_name
from lockstep_servers.declaration import Declaration
from lockstep_servers.fixtures import BASES, MODULES, declarations
from mcp_lockstep.report.model import MatrixRow
from mcp_lockstep.targets.fixtures import load_fixture

TRANSPORTS = ("stdio", "http")


@dataclass(frozen=True)
class Subject:
    fixture: str
    kind: Literal["base", "fault", "variant"]
    transport: str
    revision: str
    baseline: str
    """The same fixture without what is being proved."""
    trips: frozenset[str] = frozenset()
    """Codes of the rules that it adds."""
    inherited: frozenset[str] = frozenset()
    """Codes of the rules that its base may trip anyway."""
    breaks: tuple[str, ...] = ()
    is_real: bool = False
    found_by: str = "check"

    def row(
        self, status: Literal["pass", "fail", "skip"], reason: str = "", fired: Iterable[str] = ()
    ) -> MatrixRow:
        return MatrixRow(
            fixture=self.fixture,
            kind=self.kind,
            transport=self.transport,
            expected=sorted(self.trips),
            fired=sorted(fired),
            status=status,
            reason=reason,
        )


class Library:
    """The built-in fixtures and rules, and the caller's own."""

    def __init__(self, rules: Sequence[Rule], own: Sequence[Declaration] = ()) -> None:
        self.rules, self.own = rules, own
        self._codes = {key.lower(): rule.code for rule in rules for key in (rule.code, rule.name)}
        everything = (*declarations().values(), *own)
        self._declared = {each.name: each for each in everything if each.kind != "hostile"}

    def config(self, fixture: str) -> Config:
        return load_fixture(fixture, self.own)

    def subjects(self, only: Iterable[str], transport: str | None) -> list[Subject]:
        """With a transport, all that shows on it runs for real. Without, each fault runs once."""
        names = [name for word in only for name in self._named_by(word)]
        subjects = []
        for place, name in enumerate(dict.fromkeys(names or [*BASES, *self._declared])):
            declared = self._declared.get(name)
            fixture = declared.fixture if declared else name
            parts = self.config(fixture).declarations
            fitting = [each for each in TRANSPORTS if all(each in p.transports for p in parts)]
            if transport is not None:
                fitting = [each for each in fitting if each == transport]
            elif declared and declared.kind == "fault" and not names:
                fitting = [fitting[place % len(fitting)]]
            subjects += [self._subject(fixture, each, transport is not None) for each in fitting]
        return subjects

    def _named_by(self, word: str) -> list[str]:
        word = word.rpartition("+")[2]
        if word in BASES or word in self._declared:
            return [word]
        if code := self._codes.get(word.lower()):
            return [name for name, d in self._declared.items() if code in self._as_codes(d.trips)]
        modules = [import_module(f"lockstep_servers.{m}") for m in MODULES if word in m.split(".")]
        if family := [d.name for m in modules for d in m.DECLARATIONS if d.name in self._declared]:
            return family
        known = [*BASES, *self._declared, *self._codes]
        raise TargetError(str(unknown_name("fixture, rule or family", word, known)))

    def _as_codes(self, rules: Iterable[str]) -> frozenset[str]:
        return frozenset(self._codes.get(rule.lower(), rule) for rule in rules)

    def _subject(self, fixture: str, transport: str, is_real: bool) -> Subject:
        base_name, _, name = fixture.partition("+")
        base, parts = BASES[base_name], self.config(fixture).declarations
        if not name:
            trips = self._as_codes(base.trips)
            return Subject(
                fixture, "base", transport, base.revision, fixture, trips, is_real=is_real
            )
        declared = self._declared[name]
        inherited = self._as_codes(base.trips)
        for part in parts:
            if part is not declared:
                inherited |= self._as_codes(part.trips)
            inherited -= self._as_codes(part.clears)
        return Subject(
            fixture,
            "fault" if declared.kind == "fault" else "variant",
            transport,
            base.revision,
            "+".join([base_name, *declared.needs]),
            self._as_codes(declared.trips),
            inherited,
            declared.breaks,
            # The caller's own declarations exist only in this process.
            (is_real or declared.real) and declared not in self.own,
            declared.found_by,
        )
