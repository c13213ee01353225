"""`drill`, from a subject to a report."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from lockstep_checker.settings import Settings
from lockstep_checker.spec import facts
from lockstep_checker.survey import UnreachableError
from lockstep_checker.target import TargetError
from lockstep_servers.config import unknown_name
from mcp_lockstep.drilling.answer import NoVerdict
from mcp_lockstep.drilling.fleet import Replica, on_each
from mcp_lockstep.drilling.stage import Stage
from mcp_lockstep.drilling.staging import set_stage
from mcp_lockstep.drilling.step import Step, skipped
from mcp_lockstep.drilling.steps import STEPS
from mcp_lockstep.drilling.steps.survival import rehearse
from mcp_lockstep.drilling.subject import Subject
from mcp_lockstep.report.assemble import Stopwatch, assemble
from mcp_lockstep.report.model import DrillStep, Report


async def drill_report(
    subject: Subject,
    settings: Settings,
    only: Iterable[str] = (),
    skip: Iterable[str] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Report:
    """Make the subject with `subject.choose`. Of the settings, only the timeouts and rate count."""
    stopwatch, steps = Stopwatch(), _select([*only], [*skip])
    done: dict[str, DrillStep] = {}
    problems: list[str] = []
    is_unreachable, era = False, None
    with tempfile.TemporaryDirectory(prefix="mcp-lockstep-drill-") as scratch:
        stage = set_stage(subject, settings, Path(scratch))
        try:
            await on_each(stage.replicas, Replica.bring_up)
            era = stage.replicas[0].link.surface.era
            await _get_ready(stage)
            for step in sorted(steps, key=lambda step: step.ends_replicas):
                progress(step.name)
                done[step.name] = await _perform(step, stage, problems)
        except (UnreachableError, NoVerdict) as error:
            is_unreachable = isinstance(error, UnreachableError)
            problems.append(str(error))
        finally:
            await on_each(stage.replicas, Replica.stop)
    # Once a handle may have been minted that the drill does not know, output cannot be masked.
    written = (replica.stderr for replica in stage.replicas if is_unreachable)
    return assemble(
        "drill",
        stopwatch,
        target=stage.secrets.redactor.text(subject.label),
        transport="http",
        era=era,
        problems=[*map(stage.secrets.redactor.text, problems)],
        unreachable=is_unreachable,
        stderr=stage.secrets.mask(next(filter(str.strip, written), "")),
        steps=[done[step.name] for step in steps if step.name in done],
    )


def _select(only: list[str], skip: list[str]) -> list[Step]:
    names = [step.name for step in STEPS]
    for name in (*only, *skip):
        if name not in names:
            raise TargetError(str(unknown_name("step", name, names)))
    steps = [step for step in STEPS if step.name in (only or names) and step.name not in skip]
    if not steps:
        raise TargetError("--only and --skip leave no step")
    return steps


async def _get_ready(stage: Stage) -> None:
    for replica in stage.replicas:
        surface = replica.link.surface
        if surface.challenge:
            raise NoVerdict(f"{replica.name} wants other credentials than the first of [[tenants]]")
        if surface.era not in ("modern", "dual"):
            raise NoVerdict(
                f"{replica.name} does not speak {facts.MODERN_VERSION}; run check first"
            )
    try:
        await rehearse(stage)
    except NoVerdict as error:
        raise NoVerdict(f"the workflow fails even on one replica: {error}{_typos(stage)}") from None


def _typos(stage: Stage) -> str:
    """A server need not list a tool to serve it, so this is only a hint."""
    listed = stage.replicas[0].link.surface.tools
    unlisted = (call.tool for call in stage.workflow.calls if call.tool not in listed)
    return "".join(f"; {unknown_name('tool', name, listed)}" for name in dict.fromkeys(unlisted))


async def _perform(step: Step, stage: Stage, problems: list[str]) -> DrillStep:
    stage.timeline, stage.trace_ids = [], {}
    try:
        await on_each(stage.replicas, Replica.bring_up)
        verdict = await step.perform(stage)
    except (UnreachableError, NoVerdict) as error:
        problems.append(f"{step.name}: {error}")
        verdict = skipped(f"It could not be finished: {error}.")
    # Masked last, since a racing request may be told of a handle before the drill knows it.
    mask = stage.secrets.redactor.text
    return DrillStep(
        name=step.name,
        status=verdict.status,
        basis=verdict.basis or step.basis,
        reason=mask(verdict.reason),
        evidence=[
            replace(e, action=mask(e.action), outcome=mask(e.outcome)) for e in stage.timeline
        ],
        fix=verdict.fix,
    )
