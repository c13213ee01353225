"""Faults in the Tasks extension: who gets a task, how its methods refuse, and the old design."""

import itertools
import secrets
from collections.abc import Callable

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.core import Server
from lockstep_servers.declaration import Seam, fault, variant
from lockstep_servers.methods import tasks
from lockstep_servers.plan import Edit, Handler, Outcome
from lockstep_servers.protocol import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    MISSING_CAPABILITY,
    TASK_METHODS,
    TASKS,
    RpcError,
)
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    drop_gate,
    handle,
    move_gates,
    on_error,
    on_refusal,
    on_result,
    on_start,
    refuse,
    refuse_with,
    together,
    wrap_gate,
    wrap_handler,
)

_OLD_CAPABILITY: Json = {"cancel": {}, "requests": {"tools": {"call": {}}}}
_TIME = "2026-07-28T00:00:00Z"


def _grant_extension(call: Call) -> None:
    call.capabilities = {**call.capabilities, "extensions": {TASKS: {}}}


def _undeclare(call: Call, result: Json) -> None:
    result["capabilities"].pop("extensions", None)


def _seed(call: Call) -> Json:
    times = {"createdAt": _TIME, "lastUpdatedAt": _TIME}
    return {"taskId": call.server.new_task_id(), "status": "working", **times}


def _prompt_as_task(call: Call, handler: Handler) -> Outcome:
    if call.declares("extensions", TASKS):
        return {"resultType": "task", **_seed(call), "ttlMs": None}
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


def _unknown_task(method_is_get: bool, instead: Callable[[Call, RpcError], Outcome]) -> Seam:
    def choose(call: Call, error: RpcError) -> Outcome:
        if (call.method == "tasks/get") != method_is_get:
            raise error
        return instead(call, error)

    return on_refusal("task-known", choose)


def _internal_error(call: Call, error: RpcError) -> None:
    raise RpcError(INTERNAL_ERROR, "No such key")


def _cancel_breaks(call: Call, handler: Handler) -> None:
    handler(call)
    raise RpcError(1, "Internal error")


def _accept_old_capability(call: Call, check: Handler) -> Outcome:
    return None if call.declares("tasks") else check(call)


def _opt_in_by_param(call: Call) -> None:
    if "task" in call.params:
        _grant_extension(call)


def _task_in_session(call: Call, handler: Handler) -> Outcome:
    if call.session and call.declares("extensions", TASKS):
        return tasks.create(call)
    return handler(call)


def _old_creation(call: Call) -> Json | None:
    if call.modern or "task" not in call.params:
        return None
    task = tasks.create(call)
    kept = {key: task[key] for key in ("taskId", "status", "createdAt", "lastUpdatedAt")}
    return {"task": {**kept, "ttl": task["ttlMs"]}}


_OLD_CREATION = together(
    on_result(lambda _, result: result["capabilities"].update(tasks=_OLD_CAPABILITY), "initialize"),
    add_gate(_old_creation, "tools/call", before="capacity"),
)

DECLARATIONS = (
    fault(
        "tasks-unknown-get-internal-error",
        "Answers tasks/get for an unknown task with -32603.",
        _unknown_task(True, _internal_error),
        breaks="tasks.get-unknown",
        trips="MCP500",
    ),
    fault(
        "tasks-unknown-get-working",
        "Says that a task which it does not know is still working.",
        _unknown_task(True, lambda call, error: {**_seed(call), "ttlMs": None}),
        breaks="tasks.get-unknown",
        trips="MCP500",
    ),
    fault(
        "tasks-unknown-change-acknowledged",
        "Acknowledges tasks/update and tasks/cancel for a task that it does not know.",
        _unknown_task(False, lambda call, error: {}),
        breaks="tasks.update-cancel-unknown",
        trips="MCP501",
    ),
    fault(
        "tasks-capability-unchecked",
        "Serves the task methods to clients that lack the extension.",
        drop_gate("task-capability"),
        breaks="tasks.methods-need-capability",
        trips="MCP502",
    ),
    fault(
        "tasks-capability-wrong-code",
        "Refuses the task methods with -32602 when the client lacks the extension.",
        refuse_with("task-capability", INVALID_PARAMS),
        breaks="tasks.methods-need-capability",
        trips="MCP502",
    ),
    fault(
        "tasks-listen-capability-unchecked",
        "Lets a client that lacks the extension listen to tasks.",
        drop_gate("listen-task-capability"),
        breaks="tasks.listen-needs-capability",
        trips="MCP503",
    ),
    fault(
        "tasks-name-header-unchecked",
        "Does not compare Mcp-Name with the taskId.",
        drop_gate("name-header-match", when=lambda call: call.method in TASK_METHODS),
        breaks="tasks.name-header",
        trips="MCP504",
        transports="http",
    ),
    fault(
        "tasks-update-returns-task",
        "Answers tasks/update with the whole task.",
        on_result(lambda call, result: result.update(tasks.get(call)), "tasks/update"),
        breaks="tasks.update-ack",
        trips="MCP505",
    ),
    fault(
        "tasks-cancel-returns-task",
        "Answers tasks/cancel with the whole task, as 2025-11-25 did.",
        on_result(lambda call, result: result.update(tasks.get(call)), "tasks/cancel"),
        breaks="tasks.cancel-ack",
        trips="MCP506",
    ),
    fault(
        "tasks-internal-error-own-code",
        "Fails inside tasks/cancel, and reports that with the code 1.",
        wrap_handler("tasks/cancel", _cancel_breaks),
        breaks="tasks.internal-error",
        trips="MCP507",
    ),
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
        before_gate("tool-known", _grant_extension, "tools/call"),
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
    fault(
        "tasks-result-served",
        "Still has tasks/result.",
        handle("tasks/result", tasks.get),
        breaks="tasks.result-removed",
        trips="MCP540",
    ),
    fault(
        "tasks-list-served",
        "Still has tasks/list.",
        handle("tasks/list", lambda call: {"tasks": []}),
        breaks="tasks.list-removed",
        trips="MCP541",
    ),
    fault(
        "tasks-old-capability-advertised",
        "Advertises the old `tasks` capability in server/discover.",
        on_result(
            lambda call, result: result["capabilities"].update(tasks=_OLD_CAPABILITY),
            "server/discover",
        ),
        breaks="tasks.old-capability-not-advertised",
        trips="MCP542",
    ),
    fault(
        "tasks-old-param-opts-in",
        "Takes the old `task` parameter as a wish for a task.",
        before_gate("tool-known", _opt_in_by_param, "tools/call"),
        breaks="tasks.old-param-ignored",
        trips="MCP543",
    ),
    fault(
        "tasks-old-param-refused",
        "Refuses a call that has the old `task` parameter.",
        refuse(lambda call: "task" in call.params, INVALID_PARAMS, "Unknown parameter: task"),
        breaks="tasks.old-param-ignored",
        trips="MCP543",
    ),
    fault(
        "tasks-old-capability-accepted",
        "Serves tasks to a client that declares only the old `tasks` capability.",
        wrap_gate("task-capability", _accept_old_capability),
        wrap_gate("listen-task-capability", _accept_old_capability),
        breaks="tasks.old-capability-not-enough",
        trips="MCP544",
    ),
    fault(
        "tasks-in-legacy-session",
        "Makes tasks for a 2025-11-25 client that declares the extension.",
        wrap_handler("tools/call", _task_in_session),
        base="dual",
        breaks="tasks.not-in-legacy-era",
        trips="MCP545",
    ),
    fault(
        "tasks-old-tasks-unreachable",
        "Makes old-style tasks for legacy clients, but has tasks/get only for the extension.",
        _OLD_CREATION,
        base="dual",
        breaks="tasks.old-tasks-reachable",
        trips="MCP546",
    ),
    variant(
        "tasks-looked-up-first",
        "Looks a task up before it checks the client's capabilities.",
        move_gates("task-known", before="task-capability"),
    ),
)
