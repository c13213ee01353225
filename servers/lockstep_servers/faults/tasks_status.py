"""Faults in how a task shows its status, and in what holds over its life."""

from collections.abc import Callable

from lockstep_servers.call import Call
from lockstep_servers.catalogue import tool, tool_failure
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault, variant
from lockstep_servers.inputs import as_task, ask, form
from lockstep_servers.methods import cancellation, subscriptions, tasks
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import INVALID_PARAMS, RpcError
from lockstep_servers.seams import (
    offer,
    on_notification,
    on_result,
    react,
    wrap_handler,
)

_GET, _UPDATE = "tasks/get", "tasks/update"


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


def _seen(call: Call, name: str) -> bool:
    """Whether this has been asked about this task before."""
    seen, key = call.server.state.setdefault(name, set()), call.params["taskId"]
    was_seen = key in seen
    seen.add(key)
    return was_seen


def _miss_first_poll(call: Call, handler: Handler) -> Outcome:
    if not _seen(call, "polled"):
        raise RpcError(INVALID_PARAMS, "Task not found")
    return handler(call)


def _is_finished_again(call: Call) -> bool:
    return tasks.get(call)["status"] == "completed" and _seen(call, "finished")


def _forget_when_fetched(call: Call, handler: Handler) -> Outcome:
    if _is_finished_again(call):
        raise RpcError(INVALID_PARAMS, "Task not found")
    return handler(call)


def _restart_when_fetched(call: Call, task: Json) -> None:
    if _is_finished_again(call):
        task.pop("result")
        task["status"] = "working"


def _ask_twice(call: Call) -> str:
    as_task(call)
    ask(call, first=form("What is your name?", {"name": {"type": "string"}}))
    ask(call, second=form("Where do you live?", {"name": {"type": "string"}}))
    return "Both questions were answered."


def _show_second_as_first(call: Call, task: Json) -> None:
    if "second" in (asked := task.get("inputRequests", {})):
        asked["first"] = asked.pop("second")


def _refuse_keys(is_wrong: Callable[[set[str], set[str]], object], message: str) -> Seam:
    """`is_wrong(given, open)` says whether to refuse an update."""

    def check(call: Call, handler: Handler) -> Outcome:
        asked = tasks.get(call).get("inputRequests", {})
        if is_wrong(set(call.params["inputResponses"]), set(asked)):
            raise RpcError(INVALID_PARAMS, message)
        return handler(call)

    return wrap_handler(_UPDATE, check)


def _decline_the_rest(call: Call, handler: Handler) -> Outcome:
    given, asked = call.params["inputResponses"], tasks.get(call).get("inputRequests", {})
    if given.keys() & asked.keys():
        call.params["inputResponses"] = {key: {"action": "decline"} for key in asked} | given
    return handler(call)


def _remember_call(call: Call, result: Json) -> None:
    if "taskId" in result:
        call.server.state.setdefault("task of call", {})[call.id] = result["taskId"]


def _cancel_task_too(call: Call) -> None:
    cancellation.cancelled(call)
    named = call.params.get("requestId")
    made = call.server.state.get("task of call", {})
    if isinstance(named, str | int) and named in made:
        call.params["taskId"] = made[named]
        tasks.cancel(call)


def _lag(call: Call, task: Json) -> None:
    shown = call.server.state.setdefault("shown", {})
    earlier, shown[task["taskId"]] = shown.get(task["taskId"], task), dict(task)
    if earlier is not task:
        task.clear()
        task.update(earlier)


def _unlimited(call: Call, task: Json) -> None:
    if "taskId" in task:
        task["ttlMs"] = None
        task.pop("pollIntervalMs")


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
    fault(
        "tasks-not-durable",
        "Does not yet know a task when it is first polled.",
        wrap_handler(_GET, _miss_first_poll),
        breaks="tasks.durable-create",
        trips="MCP530",
    ),
    fault(
        "tasks-dropped-when-fetched",
        "Forgets a task once its result has been fetched.",
        wrap_handler(_GET, _forget_when_fetched),
        breaks="tasks.kept-until-ttl",
        trips="MCP531",
    ),
    fault(
        "tasks-completed-restarts",
        "Shows a completed task as working again once its result has been fetched.",
        on_result(_restart_when_fetched, _GET),
        breaks="tasks.terminal-is-final",
        trips="MCP532",
    ),
    fault(
        "tasks-input-key-reused",
        "Asks a task's second question under the key of its first.",
        offer(tool("two_questions", "A task that asks twice.", _ask_twice)),
        on_result(_show_second_as_first, _GET),
        breaks="tasks.input-keys-unique",
        trips="MCP533",
    ),
    fault(
        "tasks-stale-answer-refused",
        "Refuses an update with a key that the task is not waiting for.",
        _refuse_keys(lambda given, asked: given - asked, "No such input request"),
        breaks="tasks.update-ignores-stale",
        trips="MCP534",
    ),
    fault(
        "tasks-resumes-on-partial-input",
        "Carries a task on at its first answer, taking the others as declined.",
        wrap_handler(_UPDATE, _decline_the_rest),
        breaks="tasks.partial-update",
        trips="MCP535",
    ),
    fault(
        "tasks-cancelled-by-notification",
        "Cancels a task on notifications/cancelled for the call that made it.",
        on_result(_remember_call, "tools/call"),
        react("notifications/cancelled", _cancel_task_too),
        breaks="tasks.no-cancel-notification",
        trips="MCP536",
    ),
    variant(
        "tasks-whole-updates-only",
        "Refuses an update that leaves some requests unanswered.",
        _refuse_keys(lambda given, asked: asked - given, "Answer every request"),
    ),
    variant(
        "tasks-polls-lag",
        "Shows each task as it was at the poll before.",
        on_result(_lag, _GET),
    ),
    variant(
        "tasks-kept-for-ever",
        "Gives tasks a null ttlMs and no pollIntervalMs.",
        on_result(_unlimited, _GET, "tools/call"),
    ),
    variant(
        "tasks-cancel-ignored",
        "Acknowledges tasks/cancel, and lets the task run on.",
        wrap_handler("tasks/cancel", lambda call, handler: {}),
    ),
)
