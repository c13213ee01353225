"""Runs saved cases again, each in a new conversation."""

import asyncio
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from lockstep_checker.finding import Finding
from lockstep_checker.link import Link
from lockstep_checker.request import Request
from lockstep_checker.rule import Breach, Rule
from lockstep_checker.settings import Settings
from lockstep_checker.spec import facts
from lockstep_checker.surface import ServerEra
from lockstep_checker.survey import UnreachableError
from lockstep_checker.target import Target
from lockstep_checker.wire.codec import as_object
from lockstep_diff.bases import find_bases
from lockstep_diff.case import Case
from lockstep_diff.causes import cause_name
from lockstep_diff.findings import finding_of
from lockstep_diff.rig import Rig, UnusableError, fault_codes, paced, rig

_AT_ONCE = 6
_STARTING_AT_ONCE = 2


@dataclass(frozen=True)
class Replayed:
    status: Literal["pass", "fail", "skip"]
    reason: str = ""
    findings: Sequence[Finding] = ()
    cleared: str | None = None
    """The cause that the case was saved for, if it no longer shows."""


@dataclass
class ReplayResult:
    label: str = ""
    era: ServerEra | None = None
    cases: dict[str, Replayed] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    is_unreachable: bool = False
    stderr: str = ""


async def run_replay(
    target: Target, settings: Settings, rules: Sequence[Rule], cases: Mapping[str, Case]
) -> ReplayResult:
    """Each case is judged by its own revision, whatever `settings` says."""
    result = ReplayResult(Link(target, settings).label)
    for revision in (facts.MODERN_VERSION, facts.LEGACY_VERSION):
        own = {name: case for name, case in cases.items() if case.revision == revision}
        if any(case.transport == target.transport for case in own.values()):
            link = Link(target, paced(target, replace(settings, revision=revision)))
            await _replay_revision(link, own, fault_codes(rules), result)
        if result.is_unreachable:
            return result
    result.cases = {
        name: result.cases.get(name) or Replayed("skip", _unsuited(case, target.transport))
        for name, case in cases.items()
    }
    return result


async def _replay_revision(
    link: Link, cases: Mapping[str, Case], codes: Container[str], result: ReplayResult
) -> None:
    try:
        async with rig(link) as ready:
            requests = (Request(s.sent, link.surface) for c in cases.values() for s in c.steps)
            called = [request.name for request in requests if request.method == "tools/call"]
            await find_bases(ready.client, called)
            await ready.client.close()
            result.cases |= await replay_all(ready, cases, codes)
    except UnreachableError as error:
        link.complain(f"the server never answered: {error}")
        result.is_unreachable = True
    except UnusableError as error:
        if link.surface.era == "modern" and link.surface.speaks_legacy:
            link.problems.clear()
        else:
            link.complain(str(error))
    result.era = link.surface.era or result.era
    result.problems += [problem for problem in link.problems if problem not in result.problems]
    result.stderr = link.stderr if link.problems or link.fatalities else result.stderr


def _unsuited(case: Case, transport: str) -> str:
    if case.transport != transport:
        return f"it is for {case.transport}"
    return f"it is for {case.revision}, which the server does not speak"


async def replay_all(
    ready: Rig, cases: Mapping[str, Case], codes: Container[str]
) -> dict[str, Replayed]:
    """The cases that suit the target's transport and revision."""
    surface = ready.target.surface
    # Over HTTP, cases would share the server's state. On stdio each has a process.
    is_parallel = ready.target.is_stdio and not ready.target.link.runs_alone
    turn = asyncio.Semaphore(_AT_ONCE if is_parallel else 1)
    starts = asyncio.Semaphore(_STARTING_AT_ONCE)

    async def one(name: str, case: Case) -> tuple[str, Replayed]:
        async with turn:
            return name, await _replay(ready, case, codes, starts)

    suited = {
        name: case
        for name, case in cases.items()
        if (case.transport, case.revision) == (surface.transport, surface.revision)
    }
    return dict(await asyncio.gather(*(one(name, case) for name, case in suited.items())))


async def _replay(
    ready: Rig, case: Case, codes: Container[str], starts: asyncio.Semaphore
) -> Replayed:
    target = ready.target
    for step in case.steps:
        if objection := target.link.guard.objection(Request(step.sent, target.surface)):
            return Replayed("skip", objection)
    trial = await target.play_fresh(case, starts)
    note = as_object(case.note)
    saved_for = note.get("ruleId")
    cause = note["cause"] if isinstance(note.get("cause"), str) else None
    broken: dict[str, tuple[Rule, Breach, str]] = {}
    for exchange, judgement in zip(trial.exchanges, target.judged(trial), strict=True):
        for rule, breach in judgement.broken:
            name = cause if cause and rule.code == saved_for else cause_name(rule, breach, exchange)
            if rule.code in codes:
                broken[rule.code] = rule, breach, name
    if not broken:
        unjudged = next((each for each in trial.exchanges if not each.is_judged), None)
        if unjudged is not None:
            return Replayed("skip", target.link.redactor.text(unjudged.detail))
        if len(trial.exchanges) < len(case.steps) and trial.exchanges[-1:] and not trial.is_costly:
            return Replayed("skip", "no answer had what a later step uses")
    theirs = ready.reference, await ready.reference.play_fresh(case)
    findings = [finding_of(*each, (target, trial), theirs) for each in broken.values()]
    failing = [f for f in findings if f.severity == "error" or saved_for in (None, f.rule_id)]
    return Replayed(
        "fail" if failing else "pass",
        ", ".join(f"{finding.rule_id} {finding.name}" for finding in findings),
        findings,
        cause
        if isinstance(saved_for, str) and saved_for in codes and saved_for not in broken
        else None,
    )
