"""A change that a tool makes is announced to those who subscribed to it."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from itertools import pairwise

from lockstep_checker.rule import Rule, Stage, Verdict, breach, probe
from lockstep_checker.rules.changes import UPDATED
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import call_again
from lockstep_checker.scenarios.vigil import FEATURES, Vigil, open_vigil
from lockstep_checker.wire.codec import show
from lockstep_checker.wire.exchange import Exchange

_PATIENCES_TO_ANNOUNCE = 3


@dataclass
class _Changes:
    announced: list[str] = field(default_factory=list)
    missed: dict[str, tuple[Exchange, ...]] = field(default_factory=dict)


def _is_announced(run: Run, vigil: Vigil, subject: str) -> bool:
    """Sent to the wrong place is a fault of its own."""
    method = f"notifications/{subject}/list_changed" if subject in FEATURES else UPDATED
    places = [vigil.listens[0], *(e for e in run.exchanges if not e.request.is_listen)]
    return any(exchange.notifications(method) for exchange in places)


async def _review_changes(run: Run) -> _Changes:
    await run.once(call_again)
    vigil, changes = await run.once(open_vigil), _Changes()
    changed = {
        subject: (before[subject].exchange, after[subject].exchange)
        for before, after in pairwise(vigil.looks)
        for subject in before.keys() & after.keys()
        if before[subject] != after[subject]
    }
    if not all(_is_announced(run, vigil, subject) for subject in changed):
        now = await vigil.look(run)
        await asyncio.sleep(_PATIENCES_TO_ANNOUNCE * run.link.patience)
        later = await vigil.look(run)
        # What differs each time that it is read, or moves with the clock, has not been changed.
        changed = {k: v for k, v in changed.items() if k in now and now[k] == later.get(k)}
    for subject, evidence in sorted(changed.items()):
        if _is_announced(run, vigil, subject):
            changes.announced.append(subject)
        else:
            changes.missed[subject] = (*evidence, vigil.listens[0])
    for listen in vigil.listens:
        await run.client.cancel(listen)
    return changes


def _announcement_rule(code: str, name: str, requirement: str, feature: str | None) -> Rule:
    """With no feature, it is about the contents of resources."""
    method = f"notifications/{feature}/list_changed" if feature else UPDATED
    what = f"the list of {feature}" if feature else "a subscribed resource"

    def is_about(subject: str) -> bool:
        return subject == feature if feature else subject not in FEATURES

    @probe(
        code,
        name,
        requirement,
        title=f"A change to {what} is not announced",
        fix=f"Send {method} on every subscription that was granted it.",
        owner="application",
        needs=f"needs --allow-tool for a tool that changes {what}",
        stage=Stage.LAST,
    )
    async def is_announced(run: Run) -> AsyncIterator[Verdict]:
        changes = await run.once(_review_changes)
        for _ in filter(is_about, changes.announced):
            yield None
        for subject in filter(is_about, changes.missed):
            changed = what if feature else show(subject)
            observed = f"Tool calls changed {changed}, and no {method} came."
            yield breach(observed, *changes.missed[subject])

    return is_announced


tools_change = _announcement_rule("MCP365", "tools-change-silent", "tools.list-changed", "tools")
prompts_change = _announcement_rule(
    "MCP366", "prompts-change-silent", "prompts.list-changed", "prompts"
)
resources_change = _announcement_rule(
    "MCP367", "resources-change-silent", "resources.list-changed", "resources"
)
resource_update = _announcement_rule("MCP368", "resource-update-silent", "resources.updated", None)
