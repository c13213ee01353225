"""A request that is sent twice has one effect, also when its copies race."""

import json
from functools import partial

from mcp_lockstep.drilling.answer import Answer, NoVerdict
from mcp_lockstep.drilling.fleet import Replica, on_each
from mcp_lockstep.drilling.paths import at
from mcp_lockstep.drilling.stage import Request, Stage
from mcp_lockstep.drilling.step import Verdict, failed, passed, reach, skipped
from mcp_lockstep.drilling.workflow import ToolCall

_RACES = 3
_FIX = (
    "Look up the idempotency key, act, and record the outcome under that key, all in one "
    "transaction of the shared store. Answer a repeat from the record."
)


async def duplicate(stage: Stage) -> Verdict:
    workflow = stage.workflow
    calls: list[ToolCall] = [workflow.open] if workflow.open.takes("key") else []
    calls += [
        call
        for place, call in enumerate(workflow.use)
        if call.takes("key") and (call.effect or place == stage.task_place)
    ]
    if not calls:
        return skipped('No call has "{key}" in its arguments, and a handle, task or effect.')
    homes = await stage.homes(await stage.open(stage.replicas[0]))
    copies = homes if len(homes) > 1 else homes * 2
    for call in calls:
        request = await _ready(stage, call)
        effects = [await _effect(stage, request, replica) for replica in copies]
        if verdict := _judge(call, effects, "one after another"):
            return verdict
        for _ in range(_RACES):
            request = await _ready(stage, call)
            effects = await on_each(copies, partial(_effect, stage, request))
            if verdict := _judge(call, effects, "at once"):
                return verdict
    tools = " and ".join(call.tool for call in calls)
    return passed(f"Repeated and racing copies of {tools} had one effect {reach(stage, homes)}.")


async def _ready(stage: Stage, call: ToolCall) -> Request:
    """The request, with a handle that has been through the calls before it."""
    workflow, first = stage.workflow, stage.replicas[0]
    if call is workflow.open:
        return Request(call)
    handle = await stage.open(first)
    for earlier in workflow.use[: workflow.use.index(call)]:
        await stage.call(first, Request(earlier, handle))
    return Request(call, handle)


async def _effect(stage: Stage, request: Request, replica: Replica) -> str | None:
    """What tells one effect from another. A copy may be refused, which has no effect."""
    call = request.call
    if call is stage.workflow.open:
        handle = await stage.try_open(replica, request)
        return None if isinstance(handle, Answer) else handle.name
    answer = await stage.begin(replica, request)
    if call.effect or answer.wants_input:
        answer = await stage.finish(replica, request, answer)
    if not call.effect or not answer.is_served:
        return answer.task_id
    if (effect := at(answer.result, call.effect)) is None:
        raise NoVerdict(f"the result of {call.tool} has no effect at {call.effect}")
    return json.dumps(effect, sort_keys=True)


def _judge(call: ToolCall, effects: list[str | None], how: str) -> Verdict | None:
    count = len(set(effects) - {None})
    if count == 0:
        raise NoVerdict(f"no copy of {call.tool} was served")
    if count == 1:
        return None
    reason = f"{len(effects)} copies of one {call.tool}, sent {how}, had {count} different effects."
    return failed(reason, _FIX)
