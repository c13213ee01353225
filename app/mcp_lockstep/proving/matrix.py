"""Checks every fixture, and compares the rules that fired with those that it declares."""

import asyncio
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import cast

from lockstep_checker.rule import Rule
from lockstep_checker.rules import RULES
from lockstep_checker.runner import CheckResult, run_check
from lockstep_checker.settings import Settings
from lockstep_checker.target import AsgiTarget
from lockstep_diff.reference import memory_target
from lockstep_servers.declaration import Declaration
from mcp_lockstep.proving.subjects import Library, Subject
from mcp_lockstep.proving.workers import in_workers
from mcp_lockstep.report.assemble import Stopwatch, assemble
from mcp_lockstep.report.model import MatrixRow, Report
from mcp_lockstep.targets.credentials import credentials_for
from mcp_lockstep.targets.fixtures import Transport, fixture, settings_for

_TIMEOUT = 4.0
_AT_ONCE = 8
_WORTH_A_WORKER = 40
_MOST_RERUNS = 20

Proof = tuple[MatrixRow, list[str]]
"""A row, and the requirements that it proves."""


async def prove_report(
    only: Iterable[str] = (),
    transport: Transport | None = None,
    rules: Sequence[Rule] = (),
    faults: Sequence[Declaration] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Report:
    stopwatch = Stopwatch()
    library = Library([*RULES, *rules], faults)
    subjects = library.subjects(only, transport)
    proofs: dict[int, Proof] = {}

    def note(place: int, proof: Proof) -> None:
        proofs[place] = proof
        progress(f"Proved {len(proofs)} of {len(subjects)} fixtures")

    workers = min(os.cpu_count() or 1, len(subjects) // _WORTH_A_WORKER)
    if rules or faults or workers < 2:
        await prove_each(library, dict(enumerate(subjects)), note)
    else:
        await in_workers(subjects, workers, note)
    failed = [place for place, (row, _) in proofs.items() if row.status == "fail"]
    for place in failed[:_MOST_RERUNS]:
        proofs[place] = await _prove_alone(library, subjects[place], proofs[place][0])
    ordered = [proofs[place] for place in sorted(proofs)]
    lost = len(subjects) - len(ordered)
    return assemble(
        "prove",
        stopwatch,
        target="the fixture library",
        transport=transport or "memory",
        problems=[f"a worker ended before it had proved {lost} fixtures"] if lost else [],
        matrix=[row for row, _ in ordered],
        requirements_proved=sorted({name for _, proved in ordered for name in proved}),
    )


async def prove_each(
    library: Library, subjects: dict[int, Subject], note: Callable[[int, Proof], None]
) -> None:
    pending = iter(subjects.items())

    async def work() -> None:
        for place, subject in pending:
            note(place, await _prove(library, subject))

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))


async def _prove_alone(library: Library, subject: Subject, first: MatrixRow) -> Proof:
    """Rows share a loop, so on a busy machine a quick tool can look too slow to call again."""
    row, proved = await _prove(library, subject)
    if row.status == "pass":
        row = subject.row("pass", f"Only when run alone. Beside others: {first.reason}", row.fired)
    return row, proved


async def _prove(library: Library, subject: Subject) -> Proof:
    if subject.found_by != "check":
        return subject.row("skip", f"only `{subject.found_by}` can find it"), []
    settings = Settings(timeout=_TIMEOUT, revision=subject.revision, allow_tools=("*",))
    transport = cast(Transport, subject.transport)
    if subject.is_real:
        real = fixture(subject.fixture, transport)
        return _compare(subject, await run_check(real, settings_for(real, settings), library.rules))
    config = library.config(subject.fixture)
    with memory_target(config, transport) as target:
        if isinstance(target, AsgiTarget):
            headers, tokens = credentials_for(config, target.url)
            target, settings = replace(target, headers=headers), replace(settings, tokens=tokens)
        return _compare(subject, await run_check(target, settings, library.rules))


def _compare(subject: Subject, result: CheckResult) -> Proof:
    findings = [finding for finding in result.findings if finding.severity != "note"]
    fired = {finding.rule_id for finding in findings} - (subject.inherited - subject.trips)
    cited = {name for f in findings if f.rule_id in subject.trips for name in f.requirements}
    faults = [
        f"{f.rule_id} fired: {f.observed}" for f in findings if f.rule_id in fired - subject.trips
    ]
    if subject.kind == "fault":
        faults += [f"{code} did not fire." for code in sorted(subject.trips - fired)]
        faults += [f"No finding cites {name}." for name in subject.breaks if name not in cited]
        faults += [] if subject.trips else ["It declares no rule."]
    else:
        faults += [f"{f.rule_id} is an error." for f in findings if f.severity == "error"]
    faults += [f"The run was incomplete: {problem}." for problem in result.problems]
    if faults:
        return subject.row("fail", " ".join(faults), fired), []
    return subject.row("pass", fired=fired), list(subject.breaks)
