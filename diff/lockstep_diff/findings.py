"""Turns a breach that a case showed into a finding, with both servers' answers."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from lockstep_checker.finding import Finding
from lockstep_checker.rule import Breach, Rule
from lockstep_checker.tally import finding_for, target_words
from lockstep_diff.case import Case
from lockstep_diff.side import Side
from lockstep_diff.trial import Trial

Keeper = Callable[[str, Case], str | None]
"""Saves a case under its cause's name, and gives the shell word for its file if it did."""


def finding_of(
    rule: Rule,
    breach: Breach,
    cause: str,
    ours: tuple[Side, Trial],
    theirs: tuple[Side, Trial] | None,
    keep: Keeper | None = None,
) -> Finding:
    link, trial = ours[0].link, ours[1]
    found = finding_for(rule, [breach], link, "")
    tools = (e.request.name for e in trial.exchanges if e.request.method == "tools/call")
    note = {
        "ruleId": rule.code,
        "cause": cause,
        "observed": found.observed,
        "requirements": found.requirements,
        "allowTools": sorted({n for n in tools if isinstance(n, str) and n in link.surface.tools}),
    }
    case = replace(trial.case, note=note)
    brief = replace(case, note={"ruleId": rule.code, "cause": cause})
    where = (keep and keep(cause, case)) or f"--case {brief.packed()}"
    return msgspec.structs.replace(
        found,
        cause=cause,
        count=1,
        case=case.to_json(),
        evidence=[link.evidence(exchange) for exchange in trial.exchanges],
        reference=theirs and [theirs[0].link.evidence(each) for each in theirs[1].exchanges],
        reproduce=f"mcp-lockstep replay {target_words(link)} {where}",
    )
