"""How tasks/get, tasks/update and tasks/cancel acknowledge and refuse."""

from collections.abc import Callable

from lockstep_servers.call import Call
from lockstep_servers.declaration import Seam, fault, variant
from lockstep_servers.faults.tasks.creation import made_up_task
from lockstep_servers.methods import tasks
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_PARAMS, TASK_METHODS, RpcError
from lockstep_servers.seams import (
    drop_gate,
    move_gates,
    on_refusal,
    on_result,
    refuse_with,
    wrap_handler,
)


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
        _unknown_task(True, lambda call, error: {**made_up_task(call), "ttlMs": None}),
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
    variant(
        "tasks-looked-up-first",
        "Looks a task up before it checks the client's capabilities.",
        move_gates("task-known", before="task-capability"),
    ),
)
