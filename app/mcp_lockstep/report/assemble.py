"""Makes a report out of what a run saw, and decides its verdict and exit code."""

import time
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec.structs import replace

from lockstep_checker.finding import Finding, Severity
from lockstep_checker.spec.facts import MODERN_VERSION
from mcp_lockstep import __version__
from mcp_lockstep.report.hints import url_hints
from mcp_lockstep.report.model import SCHEMA_VERSION, Command, Report, Summary, Tool, Verdict

FailOn = Literal["error", "warning", "never"]

_SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
_FAILING: dict[FailOn, tuple[Severity, ...]] = {
    "error": ("error",),
    "warning": ("error", "warning"),
    "never": (),
}


@dataclass(frozen=True)
class Stopwatch:
    """Make one as a run starts."""

    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    monotonic: float = field(default_factory=time.monotonic)


def assemble(
    command: Command,
    stopwatch: Stopwatch,
    *,
    target: str,
    transport: str,
    era: Literal["modern", "dual", "legacy"] | None = None,
    revision: str | None = None,
    findings: Iterable[Finding] = (),
    problems: Sequence[str] = (),
    unreachable: bool = False,
    stderr: str | None = None,
    **sections: Any,
) -> Report:
    """Build the report of any command.

    `target` must be masked already. `problems` say why the run is incomplete, or with
    `unreachable` why it never began. `sections` are the command's own fields of `Report`.
    """
    hints = url_hints(target, problems) if unreachable else []
    draft = Report(
        schema_version=SCHEMA_VERSION,
        tool=Tool(name="mcp-lockstep", version=__version__),
        command=command,
        target=target,
        transport=transport,
        era=era,
        target_revision=revision or MODERN_VERSION,
        started_at=stopwatch.started_at.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        duration_ms=round((time.monotonic() - stopwatch.monotonic) * 1000),
        ready=False,
        verdict="incomplete",
        summary=_summarise([], checks=0),
        findings=list(findings),
        problems=[*problems, *hints] or None,
        stderr=stderr or None,
        **sections,
    )
    return conclude(draft, unreachable=unreachable)


def conclude(report: Report, *, unreachable: bool = False) -> Report:
    """Work out the order of findings, the summary and the verdict from the rest of a report."""
    findings = sorted(
        report.findings,
        key=lambda finding: (_SEVERITIES.index(finding.severity), finding.rule_id),
    )
    summary = _summarise(findings, _count_checks(report))
    verdict: Verdict = "ready"
    if unreachable:
        verdict = "unreachable"
    elif report.problems:
        verdict = "incomplete"
    elif summary.errors or _has_failed_part(report):
        verdict = "not-ready"
    return replace(
        report, findings=findings, summary=summary, verdict=verdict, ready=verdict == "ready"
    )


def narrowed(report: Report, rule_ids: Container[str]) -> Report:
    """The report as it would be had only these rules run."""

    def kept(items: Sequence[Any] | None) -> list[Any]:
        return [item for item in items or () if item.rule_id in rule_ids]

    smaller = replace(
        report,
        findings=kept(report.findings),
        flaky=kept(report.flaky) or None,
        results=kept(report.results) or None,
    )
    return conclude(smaller, unreachable=report.verdict == "unreachable")


def exit_code(report: Report, fail_on: FailOn = "error") -> int:
    """0: nothing new at or above `fail_on`. 1: findings or stale entries. 2: no verdict."""
    if report.verdict in ("unreachable", "incomplete"):
        return 2
    if fail_on == "never":
        return 0
    failing = any(fails(finding, fail_on) for finding in report.findings)
    return int(failing or bool(report.stale) or _has_failed_part(report))


def fails(finding: Finding, fail_on: FailOn) -> bool:
    return finding.baselined is None and finding.severity in _FAILING[fail_on]


def _has_failed_part(report: Report) -> bool:
    """A row of `prove` and a step of `drill` fail without a finding."""
    statuses = [row.status for row in report.matrix or ()]
    statuses += [step.status for step in report.steps or ()]
    return "fail" in statuses


def _count_checks(report: Report) -> int:
    parts = report.results or report.replayed or report.matrix or report.steps
    return len(parts) if parts else report.cases or 0


def _summarise(findings: Sequence[Finding], checks: int) -> Summary:
    severities = Counter(finding.severity for finding in findings)
    owners = Counter(finding.remediation for finding in findings if finding.severity == "error")
    return Summary(
        checks=checks,
        errors=severities["error"],
        warnings=severities["warning"],
        notes=severities["note"],
        sdk_errors=owners["sdk"],
        application_errors=owners["application"],
        auth_server_errors=owners["auth-server"],
    )
