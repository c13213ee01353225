"""`check`, from a target to a report."""

from collections.abc import Sequence

from lockstep_checker.rule import Rule
from lockstep_checker.runner import CheckResult, run_check
from lockstep_checker.settings import Settings
from lockstep_checker.target import Target, TargetError
from mcp_lockstep.report.assemble import Stopwatch, assemble
from mcp_lockstep.report.model import Report
from mcp_lockstep.targets.command import why_unstarted


async def check_report(target: Target, settings: Settings, rules: Sequence[Rule]) -> Report:
    stopwatch = Stopwatch()
    try:
        result = await run_check(target, settings, rules)
    except TargetError as error:
        result = CheckResult(target.label, problems=[why_unstarted(error)], is_unreachable=True)
    return assemble(
        "check",
        stopwatch,
        target=result.label,
        transport=target.transport,
        era=result.era,
        revision=settings.revision,
        findings=result.findings,
        problems=result.problems,
        unreachable=result.is_unreachable,
        stderr=result.stderr,
        results=result.results,
    )
