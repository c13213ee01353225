"""What has to hold over a task's life."""

from collections.abc import Callable

from lockstep_servers.call import Call
from lockstep_servers.catalogue import tool
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault, variant
from lockstep_servers.inputs import as_task, ask, form
from lockstep_servers.methods import cancellation, tasks
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import INVALID_PARAMS, RpcError
from lockstep_servers.seams import offer, on_result, react, wrap_handler

_GET = "tasks/get"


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

    return wrap_handler("tasks/update", check)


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
        wrap_handler("tasks/update", _decline_the_rest),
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
