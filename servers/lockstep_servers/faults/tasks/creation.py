"""Who gets a task, and in what shape."""

import itertools
import secrets

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.core import Server
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.methods import tasks
from lockstep_servers.plan import Edit, Handler, Outcome
from lockstep_servers.protocol import INVALID_PARAMS, MISSING_CAPABILITY, TASKS
from lockstep_servers.seams import before_gate, on_error, on_result, on_start, wrap_handler

_TIME = "2026-07-28T00:00:00Z"


def grant_extension(call: Call) -> None:
    call.capabilities = {**call.capabilities, "extensions": {TASKS: {}}}


def _undeclare(call: Call, result: Json) -> None:
    result["capabilities"].pop("extensions", None)


def made_up_task(call: Call) -> Json:
    times = {"createdAt": _TIME, "lastUpdatedAt": _TIME}
    return {"taskId": call.server.new_task_id(), "status": "working", **times}


def _prompt_as_task(call: Call, handler: Handler) -> Outcome:
    if call.declares("extensions", TASKS):
        return {"resultType": "task", **made_up_task(call), "ttlMs": None}
    return handler(call)


def _on_creation(edit: Edit) -> Seam:
    return on_result(
        lambda call, result: result.get("resultType") == "task" and edit(call, result), "tools/call"
    )


def _nest(call: Call, result: Json) -> None:
    outer = ("resultType", "_meta")
    result["task"] = {key: result.pop(key) for key in list(result) if key not in outer}


def _round_in_task(call: Call, handler: Handler) -> Outcome:
    """The task's work is the first round, whose questions nobody can answer."""
    if call.params["name"] != "test_tool_with_task" or not call.declares("extensions", TASKS):
        return handler(call)
    if not call.task_id:
        return tasks.create(call)
    return {"resultType": "input_required", "requestState": secrets.token_hex(16)}


def _needs_tasks(call: Call, error: Json) -> bool:
    return call.method == "tools/call" and "extensions" in error["data"]["requiredCapabilities"]


def _refuse_plainly(call: Call, error: Json) -> None:
    if _needs_tasks(call, error):
        error.update(code=INVALID_PARAMS, message="This tool can only run as a task")


def _name_nothing(call: Call, error: Json) -> None:
    if _needs_tasks(call, error):
        error["data"]["requiredCapabilities"] = {"extensions": {}}


def _count_tasks(server: Server) -> None:
    numbers = itertools.count(1)
    server.new_task_id = lambda: f"task-{next(numbers)}"


DECLARATIONS = (
    fault(
        "tasks-undeclared",
        "Makes tasks, and leaves the extension out of server/discover.",
        on_result(_undeclare, "server/discover"),
        breaks="tasks.advertised",
        trips="MCP510",
    ),
    fault(
        "tasks-for-everyone",
        "Makes tasks whether or not the request declared the extension.",
        before_gate("tool-known", grant_extension, "tools/call"),
        breaks="tasks.only-when-declared",
        trips="MCP511",
    ),
    fault(
        "tasks-for-prompts",
        "Answers prompts/get with a task.",
        wrap_handler("prompts/get", _prompt_as_task),
        breaks="tasks.only-tools-call",
        trips="MCP512",
    ),
    fault(
        "tasks-result-type-on-ack",
        "Gives the acknowledgment of tasks/cancel the resultType `task`.",
        on_result(lambda call, result: result.update(resultType="task"), "tasks/cancel"),
        breaks="tasks.result-type-reserved",
        trips="MCP513",
    ),
    fault(
        "tasks-creation-nested",
        "Puts a new task under `task`, as 2025-11-25 did.",
        _on_creation(_nest),
        breaks="tasks.create-shape",
        trips="MCP514",
    ),
    fault(
        "tasks-creation-old-ttl",
        "Calls the ttlMs of a new task `ttl`.",
        _on_creation(lambda call, result: result.update(ttl=result.pop("ttlMs"))),
        breaks="tasks.create-shape",
        trips="MCP514",
    ),
    fault(
        "tasks-creation-odd-time",
        "Writes the createdAt of a new task as an HTTP date.",
        _on_creation(lambda call, result: result.update(createdAt="Tue, 28 Jul 2026 00:00:00 GMT")),
        breaks="tasks.create-shape",
        trips="MCP514",
    ),
    fault(
        "tasks-round-trip-inside",
        "Makes the task first, which then completes with an input_required result.",
        wrap_handler("tools/call", _round_in_task),
        breaks="tasks.input-before-task",
        trips="MCP515",
    ),
    fault(
        "tasks-required-wrong-code",
        "Refuses with -32602 a call that can only be a task.",
        on_error(_refuse_plainly, MISSING_CAPABILITY),
        breaks="tasks.required-error",
        trips="MCP516",
    ),
    fault(
        "tasks-required-unnamed",
        "Refuses a call that can only be a task without naming the extension.",
        on_error(_name_nothing, MISSING_CAPABILITY),
        breaks="tasks.required-error",
        trips="MCP516",
    ),
    fault(
        "tasks-ids-counted",
        "Numbers its tasks.",
        on_start(_count_tasks),
        breaks="tasks.id-unguessable",
        trips="MCP517",
    ),
)
