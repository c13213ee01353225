"""`check`, from a target to a report."""

from collections.abc import Sequence

from lockstep_checker.rule import Rule
from lockstep_checker.runner import run_check
from lockstep_checker.settings import Settings
from lockstep_checker.target import Target
from mcp_lockstep.report.assemble import Stopwatch, assemble
from mcp_lockstep.report.model import Report


async def check_report(target: Target, settings: Settings, rules: Sequence[Rule]) -> Report:
    stopwatch = Stopwatch()
    result = await run_check(target, settings, rules)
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
