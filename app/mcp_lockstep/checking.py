"""`check`, from a target to a report."""

from collections.abc import Sequence

from lockstep_checker.rule import Rule
from lockstep_checker.runner import CheckResult, run_check
from lockstep_checker.settings import Settings
from lockstep_checker.target import Target, TargetError
from mcp_lockstep.report.assemble import Stopwatch, assemble
from mcp_lockstep.report.model import Report


async def check_report(target: Target, settings: Settings, rules: Sequence[Rule]) -> Report:
    stopwatch = Stopwatch()
    try:
        result = await run_check(target, settings, rules)
    except TargetError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        # A command that cannot start still gets a report, since a CI job may be waiting for one.
        result = CheckResult(target.label, problems=[str(error)], is_unreachable=True)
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
