"""`diff` and `replay`, from a target to a report."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from lockstep_checker.rule import Rule
from lockstep_checker.settings import Settings
from lockstep_checker.target import Target, TargetError
from lockstep_diff.budget import Budget
from lockstep_diff.campaign import Campaign
from lockstep_diff.case import Case
from lockstep_diff.findings import one_for_each_cause
from lockstep_diff.replay import ReplayResult, run_replay
from mcp_lockstep.corpus import Corpus
from mcp_lockstep.report.assemble import Stopwatch, assemble
from mcp_lockstep.report.model import CaseResult, Coverage, Difference, Report
from mcp_lockstep.targets.command import why_unstarted

Progress = Callable[[int, int], None]
"""Told how many cases have been sent, and how many causes found."""


@dataclass(frozen=True)
class Job:
    target: Target
    settings: Settings
    rules: Sequence[Rule]
    budget: Budget
    reference: Target | None = None
    corpus: str | None = None


async def diff_report(job: Job, jobs: int = 1, progress: Progress = lambda *_: None) -> Report:
    """A run that is cancelled still gives its report, which is then incomplete."""
    if jobs > 1:
        from mcp_lockstep.jobs import in_processes

        return await in_processes(job, jobs, progress)
    stopwatch = Stopwatch()
    corpus = None if job.corpus is None else Corpus(job.corpus)
    index, count = job.budget.shard
    campaign = Campaign(
        *(job.target, job.settings, job.rules, job.budget, job.reference),
        saved=dict(list(corpus.cases.items())[index::count]) if corpus else {},
        keep=corpus.keep if corpus else None,
        progress=progress,
    )
    with contextlib.suppress(asyncio.CancelledError):
        try:
            await campaign.run()
        except TargetError as error:
            campaign.link.complain(why_unstarted(error))
            campaign.is_unreachable = True
    return campaign_report(campaign, stopwatch, corpus)


def campaign_report(campaign: Campaign, stopwatch: Stopwatch, corpus: Corpus | None) -> Report:
    link, seen, findings = campaign.link, campaign.comparison, campaign.findings()
    causes = {finding.cause for finding in findings}
    cleared = {each.cleared for each in campaign.replayed.values()} - causes
    differences = [
        Difference(name=name, **vars(each))
        for name, each in (seen.differences if seen else {}).items()
    ]
    return assemble(
        "diff",
        stopwatch,
        target=link.label,
        transport=campaign.target.transport,
        era=link.surface.era,
        revision=link.surface.revision,
        findings=findings,
        problems=[*link.problems, *(corpus.failures if corpus else ())],
        unreachable=campaign.is_unreachable,
        stderr=link.stderr if link.fatalities or link.problems else None,
        seed=campaign.budget.seed,
        cases=campaign.cases,
        differences=differences,
        flaky=campaign.flaky() or None,
        coverage=seen
        and Coverage(
            methods=dict(seen.methods),
            mutations=dict(seen.mutations),
            outcomes={link.redactor.text(name): n for name, n in seen.outcomes.items()},
        ),
        cleared=sorted(filter(None, cleared)) or None,
    )


async def replay_report(
    target: Target, settings: Settings, rules: Sequence[Rule], cases: Mapping[str, Case]
) -> Report:
    stopwatch = Stopwatch()
    try:
        result = await run_replay(target, settings, rules, cases)
    except TargetError as error:
        result = ReplayResult(target.label, problems=[why_unstarted(error)], is_unreachable=True)
    findings = one_for_each_cause([f for each in result.cases.values() for f in each.findings])
    cleared = {each.cleared for each in result.cases.values()} - {f.cause for f in findings}
    revisions = {case.revision for case in cases.values()}
    return assemble(
        "replay",
        stopwatch,
        target=result.label,
        transport=target.transport,
        era=result.era,
        revision=revisions.pop() if len(revisions) == 1 else settings.revision,
        findings=findings,
        problems=result.problems,
        unreachable=result.is_unreachable,
        stderr=result.stderr,
        replayed=[
            CaseResult(path=name, status=each.status, reason=each.reason)
            for name, each in result.cases.items()
        ],
        cleared=sorted(filter(None, cleared)) or None,
    )
