"""The Tasks extension. A task that waits for input holds no coroutine: it is run again later."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from lockstep_servers.call import Call, as_rpc_error
from lockstep_servers.codec import Json
from lockstep_servers.inputs import InputNeeded, check_answer
from lockstep_servers.methods.subscriptions import publish
from lockstep_servers.protocol import INVALID_PARAMS, TASKS, RpcError, limit_reached
from lockstep_servers.task_store import Task
from lockstep_servers.wire import Channel

if TYPE_CHECKING:
    from lockstep_servers.core import Server


def _not_found() -> RpcError:
    """The same for unknown, expired and foreign tasks, so that it gives nothing away."""
    return RpcError(INVALID_PARAMS, "Task not found: the id is unknown, or the task has expired")


def _task(call: Call) -> Task:
    task = call.server.tasks.get(str(call.params.get("taskId")))
    if task is None:
        raise _not_found()
    return task


def capability(call: Call) -> None:
    call.require(("extensions", TASKS))


def known(call: Call) -> None:
    if _task(call).expired:
        raise _not_found()


def owner(call: Call) -> None:
    if _task(call).owner != call.principal:
        raise _not_found()


def _timestamp(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
    return moment.replace("+00:00", "Z")


def describe(server: "Server", task: Task) -> Json:
    return {
        "taskId": task.id,
        "status": task.status,
        "createdAt": _timestamp(task.created),
        "lastUpdatedAt": _timestamp(task.updated),
        "ttlMs": task.ttl_ms,
        "pollIntervalMs": server.config.task_poll_ms,
        **task.detail,
    }


def create(call: Call) -> Json:
    server, now = call.server, time.time()
    if server.tasks.count() >= (limit := server.config.limits.tasks):
        raise limit_reached("tasks", limit)
    if len(server.task_runs) >= (limit := server.config.limits.running):
        raise limit_reached("working tasks", limit)
    task = Task(
        server.new_task_id(),
        call.principal,
        sorted(call.scopes),
        call.params["name"],
        call.arguments,
        call.capabilities,
        created=now,
        updated=now,
        ttl_ms=server.config.task_ttl_ms,
        answers=call.state.get("asked", {}),
    )
    server.tasks.add(task)
    start(server, task)
    return {"resultType": "task", **describe(server, task)}


def start(server: "Server", task: Task) -> None:
    """Run a `working` task from its record, whichever replica created it."""
    run = server.task_runs[task.id] = server.spawn(_run(server, task))

    def forget(_: object) -> None:
        if server.task_runs.get(task.id) is run:
            del server.task_runs[task.id]

    run.add_done_callback(forget)


async def _run(server: "Server", task: Task) -> None:
    call = Call(server, Channel())
    call.method, call.task_id = "tools/call", task.id
    call.params = {"name": task.tool, "arguments": task.arguments}
    call.entry = server.catalogue.tool_named.get(task.tool)
    call.principal, call.scopes = task.owner, frozenset(task.scopes)
    call.arguments, call.capabilities = task.arguments, task.capabilities
    call.answers.update(task.answers)
    detail: Json
    try:
        async with asyncio.timeout(task.ttl_ms / 1000):
            outcome = server.plan.methods["modern"]["tools/call"](call)
            result = outcome if outcome is None or isinstance(outcome, dict) else await outcome
        status, detail = "completed", {"result": {"resultType": "complete", **(result or {})}}
    except InputNeeded as needed:
        status, detail = "input_required", {"inputRequests": needed.requests}
    except TimeoutError:
        status, detail = "cancelled", {"statusMessage": "The task expired."}
    except Exception as error:
        failure = as_rpc_error(call, error)
        status, detail = "failed", {"error": failure.as_json(), "statusMessage": failure.message}
    _change(server, task.id, lambda now: replace(now, status=status, detail=detail))


def _change(server: "Server", task_id: str, change: Callable[[Task], Task]) -> Task | None:
    """Apply a change unless the task has finished, and return the task if that changed it."""
    changed = False

    def unless_finished(task: Task) -> Task:
        nonlocal changed
        if task.finished or (after := change(task)) is task:
            return task
        changed = True
        return replace(after, updated=time.time())

    task = server.tasks.update(task_id, unless_finished)
    if not (task and changed):
        return None
    params = describe(server, task)
    publish(server, "notifications/tasks", params, lambda got: task_id in got.get("taskIds", ()))
    return task


def get(call: Call) -> Json:
    return describe(call.server, _task(call))


def update(call: Call) -> Json:
    responses = call.params["inputResponses"]

    def answer(task: Task) -> Task:
        pending = task.detail.get("inputRequests", {})
        given = {key: responses[key] for key in pending if key in responses}
        if not given:
            return task
        for key, response in given.items():
            check_answer(key, pending[key], response)
        task = replace(task, answers=task.answers | given)
        if left := {key: request for key, request in pending.items() if key not in given}:
            return replace(task, detail={"inputRequests": left})
        return replace(task, status="working", detail={})

    task = _change(call.server, call.params["taskId"], answer)
    if task and task.status == "working":
        start(call.server, task)
    return {}


def cancel(call: Call) -> Json:
    task_id = call.params["taskId"]
    _change(call.server, task_id, lambda task: replace(task, status="cancelled", detail={}))
    if run := call.server.task_runs.get(task_id):
        run.cancel()
    return {}
