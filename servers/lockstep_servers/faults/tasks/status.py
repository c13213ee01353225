"""How a task shows its status."""

from collections.abc import Callable

from lockstep_servers.call import Call
from lockstep_servers.catalogue import tool_failure
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.methods import subscriptions
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.seams import on_notification, on_result, wrap_handler

_GET = "tasks/get"


def _when_polled(status: str, edit: Callable[[Json], object]) -> Seam:
    return on_result(lambda call, task: task.get("status") == status and edit(task), _GET)


def _fail_on_tool_error(task: Json) -> None:
    if task["result"].get("isError"):
        task.update(status="failed", statusMessage="The tool failed.")


def _complete_with_error(task: Json) -> None:
    task.update(status="completed", result=tool_failure(task.pop("error")["message"]))


def _only_status(call: Call, params: Json) -> None:
    for key in ("result", "error", "inputRequests"):
        params.pop(key, None)


def _grant_no_tasks(call: Call, params: Json) -> None:
    params["notifications"].pop("taskIds", None)


def _log_to_listener(call: Call, listen: Handler) -> Outcome:
    outcome = listen(call)
    if call.server.listeners.get(call, {}).get("taskIds"):
        subscriptions.deliver(call, "notifications/message", {"level": "info", "data": "Running."})
    return outcome


DECLARATIONS = (
    fault(
        "tasks-own-status",
        "Calls a completed task `succeeded` when it is polled.",
        _when_polled("completed", lambda task: task.update(status="succeeded")),
        breaks="tasks.get-shape",
        trips="MCP520",
    ),
    fault(
        "tasks-poll-without-times",
        "Leaves lastUpdatedAt out of tasks/get.",
        on_result(lambda call, task: task.pop("lastUpdatedAt"), _GET),
        breaks="tasks.get-shape",
        trips="MCP520",
    ),
    fault(
        "tasks-input-requests-missing",
        "Says that a task needs input, and not which.",
        _when_polled("input_required", lambda task: task.pop("inputRequests")),
        breaks="tasks.get-input-required",
        trips="MCP521",
    ),
    fault(
        "tasks-input-requests-empty",
        "Shows no open request in a task that waits for input.",
        _when_polled("input_required", lambda task: task["inputRequests"].clear()),
        breaks="tasks.get-input-required",
        trips="MCP521",
    ),
    fault(
        "tasks-result-missing",
        "Leaves the result out of a completed task, as 2025-11-25 did.",
        _when_polled("completed", lambda task: task.pop("result")),
        breaks="tasks.get-completed",
        trips="MCP522",
    ),
    fault(
        "tasks-result-unwrapped",
        "Gives a completed task only the first content block as its result.",
        _when_polled("completed", lambda task: task.update(result=task["result"]["content"][0])),
        breaks="tasks.get-completed",
        trips="MCP522",
    ),
    fault(
        "tasks-error-missing",
        "Leaves the error out of a failed task.",
        _when_polled("failed", lambda task: task.pop("error")),
        breaks="tasks.get-failed",
        trips="MCP523",
    ),
    fault(
        "tasks-error-completes",
        "Turns the JSON-RPC error of a task into a result with isError.",
        _when_polled("failed", _complete_with_error),
        breaks="tasks.get-failed",
        trips="MCP523",
    ),
    fault(
        "tasks-failure-unexplained",
        "Gives a failed task no statusMessage.",
        _when_polled("failed", lambda task: task.pop("statusMessage")),
        breaks="tasks.failed-message",
        trips="MCP524",
    ),
    fault(
        "tasks-tool-error-fails",
        "Marks a task as failed when its result has isError, as 2025-11-25 did.",
        _when_polled("completed", _fail_on_tool_error),
        breaks="tasks.tool-error-completes",
        trips="MCP525",
    ),
    fault(
        "tasks-notification-bare",
        "Announces a task's status without its result, error or requests.",
        on_notification(_only_status, "notifications/tasks"),
        breaks="tasks.notification-shape",
        trips="MCP526",
    ),
    fault(
        "tasks-notification-unacknowledged",
        "Announces tasks on a subscription whose acknowledgment granted none.",
        on_notification(_grant_no_tasks, "notifications/subscriptions/acknowledged"),
        breaks="tasks.notification-shape",
        trips="MCP526",
    ),
    fault(
        "tasks-logs-on-subscription",
        "Sends a log message on a task's subscription.",
        wrap_handler("subscriptions/listen", _log_to_listener),
        breaks="tasks.no-progress-or-logs",
        trips="MCP527",
    ),
)
