"""The Tasks extension: what a task shows in each status."""

from collections.abc import Callable, Iterator

from lockstep_checker.rule import Rule, Stage, Verdicts, asking, breach, watch
from lockstep_checker.rules.tasks_life import follows_partial_update, life_to
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import call_each_tool, plain_params
from lockstep_checker.scenarios.tasks import NEEDS_TASK, Life, status_of, task_lives
from lockstep_checker.spec.shapes import CallToolResult, misfit
from lockstep_checker.spec.tasks import GET, Error, task_misfit
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dig, objects_in, show
from lockstep_checker.wire.exchange import Exchange


def _polled(exchange: Exchange) -> Json | None:
    request = exchange.request
    is_read = request.is_request and not request.oddities
    return exchange.result if is_read and request.surface.has_tasks else None


@watch(
    "MCP520",
    "task-shape",
    "tasks.get-shape",
    on=asking(GET),
    title="The result of tasks/get is malformed",
    fix="Put the task's fields at the top of the result, with one of the five statuses.",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
    traffic=(task_lives,),
    unless=("MCP500",),
    yields_to=("MCP514",),
)
def task_shape(exchange: Exchange) -> Verdicts:
    if (task := _polled(exchange)) is not None:
        problem = task_misfit(task)
        yield problem and f"{problem}."


def _flaw_in_requests(task: Json) -> str | None:
    asked = task.get("inputRequests", ABSENT)
    if not isinstance(asked, dict):
        return f"`inputRequests` is {show(asked)}"
    is_each_request = all(isinstance(dig(request, "method"), str) for request in asked.values())
    return None if is_each_request else "`inputRequests` holds something that is no request"


def _flaw_in_result(task: Json) -> str | None:
    if not isinstance(task.get("result"), dict):
        return None if _holds_only_error(task) else "there is no `result` object"
    if task["result"].get("resultType") == "input_required":
        return None
    problem = misfit(task["result"], CallToolResult)
    return problem and f"`result` is no tool result: {problem}"


def _holds_only_error(task: Json) -> bool:
    return isinstance(task.get("error"), dict) and task.get("result") is None


def _holds_tool_error(task: Json) -> bool:
    return True in (dig(task, "result", "isError"), dig(task, "error", "isError"))


def _flaw_in_error(task: Json) -> str | None:
    is_sound = _holds_tool_error(task) or misfit(task.get("error"), Error) is None
    return None if is_sound else "`error` is no JSON-RPC error"


FLAWS = {
    "input_required": _flaw_in_requests,
    "completed": _flaw_in_result,
    "failed": _flaw_in_error,
}


async def _set_beside_direct_calls(run: Run) -> None:
    trips, lives = await run.once(call_each_tool), await run.once(task_lives)
    for name, life in lives.items():
        if name in trips and (ending := life.ending) is not None:
            ending.request.earlier = (trips[name].last, *ending.request.earlier)


def _status_rule(
    code: str,
    name: str,
    requirement: str,
    flaws: dict[str, Callable[[Json], str | None]],
    *,
    title: str,
    fix: str,
    unless: tuple[str, ...] = (),
    in_life: Callable[[Life], Verdicts] = lambda _: (),
) -> Rule:
    """`in_life` judges the latest poll by the steps before it."""

    @watch(
        code,
        name,
        requirement,
        on=asking(GET),
        title=title,
        fix=fix,
        needs=f"needs --allow-tool for a tool whose task becomes {next(iter(flaws))}",
        stage=Stage.CALLS,
        traffic=(_set_beside_direct_calls,),
        unless=unless,
    )
    def shows_status(exchange: Exchange) -> Verdicts:
        task = as_object(_polled(exchange))
        for status, flaw_in in flaws.items():
            if task.get("status") == status:
                flaw = flaw_in(task)
                yield flaw and f"In a task that is {status}, {flaw}."
        if task and (life := life_to(exchange)):
            yield from in_life(life)

    return shows_status


def _texts(result: object) -> list[object]:
    return [block.get("text") for block in objects_in(dig(result, "content"))]


def _direct_calls(life: Life) -> Iterator[Exchange]:
    """The earlier steps that made the same call as the task's."""
    asked = plain_params(life.creation)
    calls = (step for step in life.steps[-1].request.earlier if step.request.is_plain_call)
    return (call for call in calls if plain_params(call) == asked)


def _error_became_result(life: Life) -> Verdicts:
    poll = life.steps[-1]
    for direct in _direct_calls(life) if status_of(poll) == "completed" else ():
        message = dig(direct.error, "message")
        if message and message in _texts(dig(poll.result, "result")):
            yield breach("A call's JSON-RPC error completes it as a task.", direct, poll)


def _result_became_error(life: Life) -> Verdicts:
    poll = life.steps[-1]
    message = dig(poll.result, "error", "message")
    for direct in _direct_calls(life) if message and status_of(poll) == "failed" else ():
        if message in _texts(direct.result):
            yield breach("A call's result with isError makes its task fail.", direct, poll)


def _open_requests_hidden(life: Life) -> Verdicts:
    """Once all is answered, a task may show no request until its status catches up."""
    poll = life.steps[-1]
    is_empty = status_of(poll) == "input_required" and dig(poll.result, "inputRequests") == {}
    if is_empty and (life.steps == life.polls or follows_partial_update(life)):
        yield "A task that waits for input shows no request."


input_requests_missing = _status_rule(
    *("MCP521", "task-input-requests-missing", "tasks.get-input-required"),
    {"input_required": _flaw_in_requests},
    title="A task that needs input does not say which",
    fix="Show every open request in `inputRequests`, on every poll.",
    in_life=_open_requests_hidden,
)
result_missing = _status_rule(
    *("MCP522", "task-result-missing", "tasks.get-completed"),
    {"completed": _flaw_in_result},
    title="A completed task lacks the call's result",
    fix="Put what tools/call would have returned in `result`.",
)
error_missing = _status_rule(
    *("MCP523", "task-error-missing", "tasks.get-failed"),
    {
        "failed": _flaw_in_error,
        "completed": lambda task: "there is an `error`" if _holds_only_error(task) else None,
    },
    title="A JSON-RPC error does not make a failed task that holds it",
    fix="Set the status to `failed`, and put the error's code and message in `error`.",
    in_life=_error_became_result,
)
failure_unexplained = _status_rule(
    *("MCP524", "task-failure-unexplained", "tasks.failed-message"),
    {"failed": lambda task: None if task.get("statusMessage") else "there is no `statusMessage`"},
    title="A failed task does not explain itself",
    fix="Say what went wrong in `statusMessage`.",
    unless=("MCP525",),
)
tool_error_fails = _status_rule(
    *("MCP525", "tool-error-fails-task", "tasks.tool-error-completes"),
    {
        "completed": lambda task: None,
        "failed": lambda task: "the cause is `isError`" if _holds_tool_error(task) else None,
    },
    title="A tool's own error makes its task fail",
    fix="Complete the task with the isError result; `failed` is for JSON-RPC errors.",
    in_life=_result_became_error,
)
