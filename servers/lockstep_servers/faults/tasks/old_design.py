"""What is left of the experimental tasks of 2025-11-25."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import fault
from lockstep_servers.faults.tasks.creation import grant_extension
from lockstep_servers.methods import tasks
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import INVALID_PARAMS, TASKS
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    handle,
    on_result,
    refuse,
    together,
    wrap_gate,
    wrap_handler,
)

_OLD_CAPABILITY: Json = {"cancel": {}, "requests": {"tools": {"call": {}}}}


def _accept_old_capability(call: Call, check: Handler) -> Outcome:
    return None if call.declares("tasks") else check(call)


def _opt_in_by_param(call: Call) -> None:
    if "task" in call.params:
        grant_extension(call)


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
)
