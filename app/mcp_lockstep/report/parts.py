"""Any report as a flat list of parts that pass or fail, for the formats that machines read."""

from dataclasses import dataclass

from lockstep_checker.finding import Status
from mcp_lockstep.report import wording
from mcp_lockstep.report.model import DrillStep, Report


@dataclass(frozen=True)
class Part:
    kind: str
    name: str
    status: Status
    reason: str
    detail: str = ""


def parts(report: Report) -> list[Part]:
    """What can fail a run without a finding: rows of `prove`, `drill` steps, stale entries."""
    rows = [
        Part("fixture", f"{row.fixture} ({row.transport})", row.status, wording.row_outcome(row))
        for row in report.matrix or ()
    ]
    steps = [
        Part("step", step.name, step.status, step.reason, _timeline(step))
        for step in report.steps or ()
    ]
    stale = [
        Part("baseline", entry, "fail", "This is fixed, so remove it from the baseline.")
        for entry in report.stale or ()
    ]
    return rows + steps + stale


def _timeline(step: DrillStep) -> str:
    lines = [
        f"{entry.at_ms:>7,} ms  {entry.replica}  {entry.action} -> {entry.outcome}"
        for entry in step.evidence
    ]
    return "\n".join([*lines, f"Fix: {step.fix}"] if step.fix else lines)
