"""One pytest item for each rule. All of them read one run of `check`, in any number of workers."""

import contextlib
import json
import sqlite3
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pytest

from lockstep_checker.rules import RULES
from mcp_lockstep.report import render
from mcp_lockstep.report.as_text import finding_text
from mcp_lockstep.report.assemble import FailOn, fails
from mcp_lockstep.report.escape import one_line
from mcp_lockstep.report.model import Report

_WHOLE_RUN = "run"
_REPORTS = pytest.StashKey[dict[str, Report]]()
_SECONDS_TO_WAIT = 3600


class RuleWarning(UserWarning):
    """A finding that is below --mcp-fail-on."""


@cache
def rule_names() -> dict[str, str]:
    """What each item is called. The first stands for the run as a whole."""
    named = {rule.code: f"{rule.code}-{rule.name}" for rule in RULES}
    return {_WHOLE_RUN: "the-run-is-complete", **dict(sorted(named.items()))}


@dataclass(frozen=True)
class RuleOutcome:
    """How the target did on one rule."""

    rule_id: str
    report: Report
    fail_on: FailOn

    def __repr__(self) -> str:
        return f"<{self.rule_id} on {self.report.target}>"

    def verify(self) -> None:
        """Pass, fail or skip the test as the rule did. A finding in the baseline is an xfail."""
        __tracebackhide__ = True
        report = self.report
        if self.rule_id == _WHOLE_RUN:
            self._verify_run()
            return
        for finding in (each for each in report.findings if each.rule_id == self.rule_id):
            if fails(finding, self.fail_on):
                pytest.fail(finding_text(finding), pytrace=False)
            if finding.baselined is not None:
                pytest.xfail(one_line(f"in the baseline: {finding.baselined or finding.title}"))
            if finding.severity == "warning":
                message = f"{finding.rule_id} {finding.title}: {finding.observed}"
                warnings.warn(one_line(message), RuleWarning, stacklevel=2)
        result = next((each for each in report.results or () if each.rule_id == self.rule_id), None)
        if result is None:
            pytest.skip("the run was not complete" if report.problems else "not selected")
        if result.status in ("skip", "inconclusive"):
            pytest.skip(one_line(result.reason))

    def _verify_run(self) -> None:
        """Whatever fails the command and has no item: problems, stale entries, your own rules."""
        report = self.report
        own = [each for each in report.findings if each.rule_id not in rule_names()]
        if report.problems or report.stale or any(fails(each, self.fail_on) for each in own):
            pytest.fail(render(msgspec.structs.replace(report, findings=own)), pytrace=False)


def shared_report(config: pytest.Config, key: str, make: Callable[[], Report]) -> Report:
    reports = config.stash.setdefault(_REPORTS, {})
    if key not in reports:
        # pytest-xdist gives each worker a folder inside one that all of them share.
        folder = config.option.basetemp if hasattr(config, "workerinput") else None
        reports[key] = _made_once(Path(folder).parent, key, make) if folder else make()
    return reports[key]


def _made_once(folder: Path, key: str, make: Callable[[], Report]) -> Report:
    """SQLite is the lock here: it works on every system, and a dead worker lets go of it."""
    database = sqlite3.connect(folder / "mcp-lockstep.db", timeout=_SECONDS_TO_WAIT)
    with contextlib.closing(database), database:
        database.execute("BEGIN EXCLUSIVE")
        database.execute("CREATE TABLE IF NOT EXISTS reports (key, report)")
        if row := database.execute("SELECT report FROM reports WHERE key = ?", [key]).fetchone():
            return _decoded(row[0])
        report = make()
        database.execute("INSERT INTO reports VALUES (?, ?)", [key, render(report, "json")])
        return report


def _decoded(document: str) -> Report:
    return msgspec.convert(json.loads(document), Report)


class Rules(pytest.Collector):
    """The items of a target that is named on pytest's command line."""

    def __init__(self, *, arguments: list[str], **node: Any) -> None:
        super().__init__(**node)
        self._arguments = arguments

    def collect(self) -> Iterator[pytest.Item]:
        for rule_id, name in rule_names().items():
            yield _RuleItem.from_parent(self, name=name, verify=self._verifier(rule_id))

    def _verifier(self, rule_id: str) -> Callable[[], None]:
        def verify() -> None:
            report = shared_report(self.config, self.nodeid, self._check)
            RuleOutcome(rule_id, report, self.config.option.mcp_fail_on).verify()

        return verify

    def _check(self) -> Report:
        command = [sys.executable, "-P", "-m", "mcp_lockstep", "check", *self._arguments]
        done = subprocess.run(
            [*command, "--format=json", "--output=-"],
            cwd=self.config.invocation_params.dir,
            capture_output=True,
            encoding="utf-8",
        )
        if not done.stdout.startswith("{"):
            self.session.shouldfail = "the options for mcp-lockstep are wrong"
            pytest.fail(done.stderr, pytrace=False)
        return _decoded(done.stdout)


class _RuleItem(pytest.Item):
    def __init__(self, *, verify: Callable[[], None], **node: Any) -> None:
        super().__init__(**node)
        self._verify = verify

    def runtest(self) -> None:
        self._verify()

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
