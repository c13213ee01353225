"""Servers by rules: how several reports did on each rule that any of them broke."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_lockstep.report.model import Report


@dataclass(frozen=True)
class Row:
    rule_id: str
    name: str
    cells: list[str]
    """For each report a severity, a status, or "-" where it says nothing of the rule."""


def compare(reports: Sequence[Report]) -> list[Row]:
    names = {finding.rule_id: finding.name for report in reports for finding in report.findings}
    columns = [outcomes(report) for report in reports]
    return [
        Row(rule_id, names[rule_id], [column.get(rule_id, "-") for column in columns])
        for rule_id in sorted(names)
    ]


def outcomes(report: Report) -> dict[str, str]:
    """For each rule, its gravest finding's severity, or else its status."""
    by_rule: dict[str, str] = {result.rule_id: result.status for result in report.results or ()}
    return by_rule | {finding.rule_id: finding.severity for finding in reversed(report.findings)}
