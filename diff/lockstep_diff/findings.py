"""Turns a breach that a case showed into a finding, with both servers' answers."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from lockstep_checker.finding import Finding
from lockstep_checker.rule import Breach, Rule
from lockstep_checker.tally import finding_for, target_words
from lockstep_checker.wire.codec import dig
from lockstep_diff.case import Case
from lockstep_diff.causes import ABOUT_IDS, Sighting, cause_name
from lockstep_diff.controls import may_be_an_outage, says_item_is_missing
from lockstep_diff.history import ids_of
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


def our_bug(reference: Side, shown: Sighting) -> Finding:
    fixture = f"--fixture {reference.surface.era} --transport {reference.surface.transport}"
    name = "reference." + cause_name(shown.rule, shown.breach, shown.exchange)
    return msgspec.structs.replace(
        finding_of(shown.rule, shown.breach, name, (reference, shown.trial), None),
        severity="note",
        requirements=[],
        title="Our own reference broke this rule, which is a bug in mcp-lockstep",
        fix="Please report it to mcp-lockstep. It says nothing about your server.",
        reproduce=f"mcp-lockstep replay {fixture} --case {shown.trial.case.packed()}",
    )


def needs_confirming(shown: Sighting) -> bool:
    return shown.is_unanswered or says_item_is_missing(shown) or may_be_an_outage(shown)


def is_worth_telling(shown: Sighting, timeout: float) -> bool:
    """Not so an item that went, a wait that we cut short, or an id that we had used before."""
    exchange = shown.exchange
    if says_item_is_missing(shown) or (shown.is_unanswered and exchange.has_answer()):
        return False
    if shown.trial.has_stalled or (
        shown.is_silence and exchange.started + timeout > time.monotonic()
    ):
        return False
    request = exchange.request
    if not request.is_http and exchange.error is not None and dig(exchange.response, "id") is None:
        return False  # It may be the late answer to another message.
    is_about_ids = (
        request.session is not None or not request.is_http or shown.rule.name in ABOUT_IDS
    )
    return not (ids_of(shown.move) and is_about_ids)


def one_for_each_cause(findings: Sequence[Finding]) -> list[Finding]:
    firsts: dict[tuple[str, str | None], Finding] = {}
    for finding in findings:
        first = firsts.setdefault(key := (finding.rule_id, finding.cause), finding)
        if first is not finding:
            firsts[key] = msgspec.structs.replace(
                first, count=(first.count or 0) + (finding.count or 0)
            )
    return list(firsts.values())
