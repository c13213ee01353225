"""`check --list-rules`."""

from collections.abc import Callable, Sequence

import msgspec

from lockstep_checker.rule import Rule
from mcp_lockstep.report import Format, Style, wording
from mcp_lockstep.report.as_markdown import table
from mcp_lockstep.report.escape import json_document
from mcp_lockstep.report.model import SCHEMA_VERSION, RuleEntry
from mcp_lockstep.report.terminal import Page


def rule_entries(rules: Sequence[Rule]) -> list[RuleEntry]:
    from lockstep_servers.fixtures import declarations

    faults = [each for each in declarations().values() if each.kind == "fault"]
    return [
        RuleEntry(
            rule_id=rule.code,
            name=rule.name,
            title=rule.title,
            severity=rule.severity,
            remediation=rule.owner,
            transports=list(rule.transports),
            requirements=list(rule.tests),
            proved_by=[
                fault.name for fault in faults if {rule.code, rule.name}.intersection(fault.trips)
            ],
        )
        for rule in rules
    ]


def _text(entries: Sequence[RuleEntry], style: Style) -> str:
    page = Page(style)
    for entry in entries:
        if not style.verbose:
            label = f"{entry.rule_id} {entry.severity}"
            page.field(label, f"{entry.name}\n{entry.title}", width=16, tone=entry.severity)
            continue
        page.heading(f"{entry.rule_id} {entry.title}", tag=entry.severity, tone=entry.severity)
        page.field("name", entry.name)
        page.field("who", wording.OWNERS[entry.remediation])
        page.field("over", ", ".join(entry.transports))
        page.field("tests", ", ".join(entry.requirements))
        page.field("proved by", ", ".join(entry.proved_by))
    page.heading(wording.counted(len(entries), "rule"))
    return str(page)


def _json(entries: Sequence[RuleEntry], style: Style) -> str:
    return json_document({"schemaVersion": SCHEMA_VERSION, "rules": msgspec.to_builtins(entries)})


def _markdown(entries: Sequence[RuleEntry], style: Style) -> str:
    rows = (
        [each.rule_id, each.name, each.severity, each.remediation, each.title] for each in entries
    )
    return table(["Rule", "Name", "Severity", "Owner", "Title"], rows) + "\n"


LIST_FORMATS: dict[Format, Callable[[Sequence[RuleEntry], Style], str]] = {
    "text": _text,
    "json": _json,
    "markdown": _markdown,
}
