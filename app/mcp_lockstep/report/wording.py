"""The sentences that the text, Markdown and HTML reports share."""

import re
from collections import Counter
from collections.abc import Iterable

from lockstep_checker.finding import Finding, Owner, RequestRecord, ResponseRecord
from lockstep_checker.spec.facts import MODERN_VERSION
from mcp_lockstep.report.model import Command, MatrixRow, Report

OWNERS: dict[Owner, str] = {
    "sdk": "the SDK",
    "application": "your code",
    "auth-server": "the auth server",
}
_MIGRATION_RULES = {f"MCP{number:03}" for number in range(1, 21)}
_GOOD_AND_BAD: dict[Command, tuple[str, str]] = {
    "check": ("READY", "NOT READY"),
    "diff": ("NO ERRORS", "FAULTS FOUND"),
    "replay": ("NO ERRORS", "STILL FAILING"),
    "prove": ("PROVED", "NOT PROVED"),
    "drill": ("PASSED", "FAILED"),
}
_STATUS_WORDS = {
    "pass": "passed",
    "fail": "failed",
    "note": "noted",
    "skip": "skipped",
    "inconclusive": "inconclusive",
}
_ERAS = {
    "modern": "modern (2026-07-28 only)",
    "dual": "dual-era",
    "legacy": "legacy (2025-11-25 or older)",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def headline(report: Report) -> str:
    if report.verdict in ("unreachable", "incomplete"):
        return report.verdict.upper()
    good, bad = _GOOD_AND_BAD[report.command]
    if report.score:
        good, bad = "NO MISTAKES", "MISTAKES FOUND"
    return good if report.ready else bad


def verdict_detail(report: Report) -> str:
    """What follows the headline, such as "for 2026-07-28: 7 errors, 1 warning"."""
    if report.verdict == "unreachable":
        return "nothing was checked"
    if report.command == "drill" and not report.steps:
        return "no step was run"
    if not report.findings and (report.matrix or report.steps):
        return _parts(report).replace(":", ",")
    summary = report.summary
    counts = [counted(summary.errors, "error"), counted(summary.warnings, "warning")]
    if summary.notes:
        counts.append(counted(summary.notes, "note"))
    detail = ", ".join(counts)
    if known := sum(finding.baselined is not None for finding in report.findings):
        detail += f" ({known:,} in the baseline)"
    if report.verdict == "incomplete":
        return f"{detail} so far"
    return f"for {report.target_revision}: {detail}" if report.command == "check" else detail


def verdict_line(report: Report) -> str:
    detail = verdict_detail(report)
    return f"{headline(report)}{' ' if detail.startswith('for ') else ': '}{detail}"


def in_brief(report: Report) -> str:
    """The verdict, and whatever else decides the exit code."""
    stale = "; ".join(report.stale or ())
    stale = stale and f"Fixed, so remove from the baseline: {stale}."
    sentences = [f"{verdict_line(report)}.", nothing_new(report), stale, *(report.problems or ())]
    return " ".join(filter(None, sentences))


def setting(report: Report) -> str:
    """How the target was reached, and what it turned out to be."""
    return ", ".join(filter(None, [report.transport, _ERAS.get(report.era or "")]))


def effort(report: Report) -> str:
    """What the run covered, and how long it took."""
    seconds = f"{report.duration_ms / 1000:.1f} s"
    if report.cases is not None and not report.replayed:
        seed = "" if report.seed is None else f", seed {report.seed}"
        return f"{counted(report.cases, 'case')} in {seconds}{seed}"
    if report.results or report.replayed or (report.findings and _parts(report)):
        return f"{_parts(report)}, in {seconds}"
    return f"Took {seconds}"


def _parts(report: Report) -> str:
    if report.results:
        return f"{counted(len(report.results), 'rule')}: {tally(rule_statuses(report).values())}"
    for noun, parts in (
        ("case", report.replayed),
        ("fixture run", report.matrix),
        ("step", report.steps),
    ):
        if parts:
            return f"{counted(len(parts), noun)}: {tally(part.status for part in parts)}"
    return ""


def rule_statuses(report: Report) -> dict[str, str]:
    """Each rule's status. One that gave only a note did not fail anything."""
    noted = {finding.rule_id for finding in report.findings if finding.severity == "note"}
    return {
        result.rule_id: "note" if result.rule_id in noted else result.status
        for result in report.results or ()
    }


def tally(statuses: Iterable[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(
        f"{counts[key]:,} {word}" for key, word in _STATUS_WORDS.items() if counts[key]
    )


def advice(report: Report) -> list[tuple[str, str]]:
    """Who has something to fix, and what to do about it."""
    faults = [finding for finding in report.findings if finding.severity != "note"]
    owned = Counter(finding.remediation for finding in faults)
    upgradable = sum(_an_upgrade_fixes(report, finding) for finding in faults)
    lines = []
    if upgradable:
        spared = "" if owned["application"] else ", no change to your code"
        lines.append(
            (
                OWNERS["sdk"],
                f"{counted(upgradable, 'finding')}, one SDK upgrade{spared}. "
                f"Move to a release that supports {MODERN_VERSION}.",
            )
        )
    if others := owned["sdk"] - upgradable:
        them = "it" if others == 1 else "them"
        action = "Check again after the upgrade." if upgradable else f"Report {them} to the SDK."
        noun = "more finding" if upgradable else "finding"
        lines.append((OWNERS["sdk"], f"{counted(others, noun)} in the protocol layer. {action}"))
    places: tuple[tuple[Owner, str], ...] = (
        ("application", "in your server's own code"),
        ("auth-server", "in the authorization server or its settings"),
    )
    for owner, place in places:
        if owned[owner]:
            lines.append((OWNERS[owner], f"{counted(owned[owner], 'finding')} to fix {place}."))
    return lines


def _an_upgrade_fixes(report: Report, finding: Finding) -> bool:
    return (
        report.era == "legacy"
        and finding.remediation == "sdk"
        and finding.rule_id in _MIGRATION_RULES
    )


def nothing_new(report: Report) -> str:
    """Why a server that is not ready can still pass the build."""
    excused = [each.baselined is not None for each in report.findings if each.severity == "error"]
    return "No error is new: the baseline has them all." if excused and all(excused) else ""


def placeholders(report: Report) -> str:
    """Names the variables that stand for credentials in the reproduce commands."""
    commands = " ".join(finding.reproduce for finding in report.findings)
    names = dict.fromkeys(re.findall(r"\$\{(\w+)\}", commands))
    return f"Before you reproduce a finding, set {', '.join(names)}." if names else ""


def score_line(report: Report) -> str:
    if report.score:
        score = report.score
        return (
            f"Caught {score.caught:,} of {counted(score.caught + score.missed, 'fault')}; "
            f"{counted(score.false_alarms, 'false alarm')} on "
            f"{counted(score.false_alarms + score.quiet, 'compliant fixture')}"
        )
    if report.requirements_proved:
        return f"{counted(len(report.requirements_proved), 'requirement')} proved"
    return ""


def row_outcome(row: MatrixRow) -> str:
    """What a row of `prove` came to."""
    if row.status == "pass":
        return " ".join(filter(None, [*row.fired, row.reason])) or "quiet"
    return row.reason or (
        f"expected {' '.join(row.expected) or 'nothing'}, got {' '.join(row.fired) or 'nothing'}"
    )


def finding_title(finding: Finding) -> str:
    return f"{finding.rule_id} {finding.title}"


def labelled(finding: Finding) -> list[tuple[str, str]]:
    """The prose of a finding, in reading order."""
    lines = [
        ("found", finding.observed),
        ("allowed" if finding.reference else "expected", finding.expected),
        ("fix", finding.fix),
        ("who", OWNERS[finding.remediation] if finding.severity != "note" else ""),
        ("seen", counted(finding.count, "time") if finding.count else ""),
        ("cause", finding.cause or ""),
    ]
    return [(label, text) for label, text in lines if text]


def head_lines(message: RequestRecord | ResponseRecord) -> list[str]:
    """What comes before an HTTP body."""
    lines = [f"{name}: {value}" for name, value in message.headers or ()]
    if isinstance(message, RequestRecord) and message.method:
        return [f"{message.method} {message.url or ''}".rstrip(), *lines]
    return lines
