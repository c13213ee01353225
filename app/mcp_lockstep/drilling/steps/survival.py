"""A workflow moves between replicas, and outlives the one that began it."""

from itertools import cycle

from mcp_lockstep.drilling.answer import NoVerdict
from mcp_lockstep.drilling.fleet import Replica
from mcp_lockstep.drilling.handles import Handle
from mcp_lockstep.drilling.stage import Request, Stage
from mcp_lockstep.drilling.step import Verdict, failed, passed, skipped

_SHARE_STATE = (
    "Keep the state in a store that every replica shares, commit it before you answer, and look "
    "it up by the handle on each call."
)
_DROP_SESSION = (
    "Stop issuing and requiring Mcp-Session-Id, which a 2026-07-28 client never sends. Keep the "
    "state in a store that every replica shares, and look it up by the handle alone."
)
_SHARE_TASKS = (
    "Keep tasks in the shared store, with a lease that the replica running each one renews. Let "
    "another replica take a task over when its lease lapses."
)


async def rehearse(stage: Stage) -> None:
    """Run the workflow on one replica, so that a mistake in the file is not blamed on a design."""
    replica, uses = stage.replicas[0], stage.workflow.use
    handle = await stage.open(replica)
    for place, call in enumerate([uses[0], *uses], -1):
        answer = await stage.call(replica, Request(call, handle))
        if not answer.is_served:
            hint = "; the first [[use]] must be a call that can be repeated" if place == 0 else ""
            raise NoVerdict(f"{replica.name} refused {call.tool} ({answer.refusal}){hint}")
        if answer.task_id and stage.task_place is None:
            stage.task_place = max(place, 0)


async def spread(stage: Stage) -> Verdict:
    first, *others = stage.replicas
    uses = stage.workflow.use
    handle = await stage.open(first)
    calls = [uses[0]] * (len(others) - len(uses)) + uses
    for call, replica in zip(calls, cycle([*others, first])):
        answer = await stage.call(replica, Request(call, handle))
        if stage.needs_session:
            reason = (
                f"{call.tool} is refused without the Mcp-Session-Id that came with the handle. "
                "State MUST be reached by an identifier in the request itself."
            )
            return failed(reason, _DROP_SESSION)
        if not answer.is_served:
            reason = (
                f"{replica.name} refused {call.tool} with a handle that {first.name} minted "
                f"({answer.refusal}), though the workflow runs on one replica. A server SHOULD "
                "NOT need related requests to reach the same process."
            )
            return failed(reason, _SHARE_STATE)
    return passed(f"{len(calls) + 1} calls on {len(stage.replicas)} replicas shared one handle.")


async def kill_replica(stage: Stage) -> Verdict:
    victim, heir, *_ = stage.replicas
    if not victim.is_ours:
        return skipped("The drill kills only what it started; give a start command, not URLs.")
    started = await stage.start_task(victim)
    handle = await stage.open(victim)
    if not await victim.kill():
        return skipped("The replica's port stayed open after its process group was killed.")
    stage.note(victim.name, "SIGKILL", "it is gone")
    if lost := await _lost(stage, heir, handle, f"After {victim.name} was killed"):
        return lost
    task = "The workflow has no task, so none was interrupted."
    if started:
        request, begun = started
        since = len(stage.timeline)
        end = await stage.follow(heir, request, str(begun.task_id))
        if end.is_running or not end.is_served:
            fate = end.refusal or f"still unfinished after {request.call.task_seconds:g} s"
            reason = f"The task that {victim.name} was running when it was killed is lost ({fate})."
            return failed(reason, _SHARE_TASKS)
        task = "The task in progress was finished by another replica."
        if len(stage.timeline) == since + 1:
            task = "Its task had ended by the next look, and the result was kept."
    await victim.bring_up()
    stage.note(victim.name, "start again", "it is up")
    if lost := await _lost(stage, victim, handle, f"After {victim.name} was started again"):
        return lost
    return passed(f"The handle outlived SIGKILL of the replica that minted it. {task}")


async def _lost(stage: Stage, replica: Replica, handle: Handle, when: str) -> Verdict | None:
    answer = await stage.use(replica, handle)
    if answer.is_served:
        return None
    reason = f"{when}, {replica.name} refused a handle from before ({answer.refusal})."
    return failed(reason, _DROP_SESSION if stage.needs_session else _SHARE_STATE)
