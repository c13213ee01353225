"""The Tasks extension: who may be given a task, and what a new task looks like."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import replace

from lockstep_checker.outcome import ANY_ERROR, Outcome
from lockstep_checker.rule import (
    RESULTS,
    SEQUELS,
    Breach,
    Row,
    Skip,
    Stage,
    Verdict,
    Verdicts,
    asking,
    breach,
    probe,
    watch,
)
from lockstep_checker.rules.input_required import ROUND_TRIPS
from lockstep_checker.rules.sequels import ENOUGH_IDS, is_sound, steps_to
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import call_each_tool, follow, is_refusal, plain_params
from lockstep_checker.scenarios.tasks import (
    NEEDS_TASK,
    is_task,
    status_of,
    task_calls,
    task_id_of,
    task_lives,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.entropy import predictability
from lockstep_checker.spec.tasks import GET, WITH_EXTENSION, has_extension, task_misfit
from lockstep_checker.wire.codec import as_object, dig, dump
from lockstep_checker.wire.exchange import Exchange


def _is_creation(exchange: Exchange) -> bool:
    """Whether it is meant as a CreateTaskResult, however badly."""
    result = as_object(exchange.result)
    if not exchange.request.is_request or exchange.request.method.startswith("tasks/"):
        return False
    if is_task(exchange):
        return "taskId" in result or "task" in result or "status" in result
    return "taskId" in result and "status" in result and "content" not in result


@watch(
    "MCP510",
    "tasks-undeclared",
    "tasks.advertised",
    on=RESULTS,
    title="The server returns tasks without declaring the extension",
    fix=f"Put `{facts.TASKS_EXTENSION}` in `capabilities.extensions` of server/discover.",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
    traffic=(task_lives,),
    rows=(
        Row(
            "A task method, on a server that does not declare the extension,",
            lambda request: not request.surface.has_tasks,
            ANY_ERROR,
            blames=Outcome((), lambda _: False),
            on=(*facts.TASK_METHODS, "tasks/list", "tasks/result"),
        ),
    ),
)
def tasks_undeclared(exchange: Exchange) -> Verdicts:
    surface = exchange.request.surface
    if is_task(exchange) and _is_creation(exchange) and surface.capabilities is not None:
        yield None if surface.has_tasks else f"{exchange.request.method} got a task."


@watch(
    "MCP511",
    "task-unasked",
    "tasks.only-when-declared",
    "tasks.old-capability-not-enough",
    on=ROUND_TRIPS,
    title="A task goes to a client that did not declare the extension",
    fix="Look at the capabilities of this very request; finish the call, or answer -32021.",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
    traffic=(task_lives,),
    unless=("MCP543",),
)
def task_unasked(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if not _is_creation(exchange) or request.oddities:
        return
    if has_extension(request.capabilities):
        yield None
    else:
        cites = task_unasked.tests[: 1 + ("tasks" in request.capabilities)]
        yield Breach(f"{request.method} without the extension got a task.", cites=cites)


async def _other_methods(run: Run) -> None:
    if run.surface.has_tasks:
        for draft in run.each_plain():
            await run.send(draft.with_meta(facts.CAPABILITIES_KEY, WITH_EXTENSION))


@watch(
    "MCP512",
    "task-on-other-method",
    "tasks.only-tools-call",
    on=RESULTS,
    title="A method other than tools/call is answered with a task",
    fix="Give every other method its usual result.",
    needs="the server does not declare the Tasks extension",
    traffic=(_other_methods,),
)
def task_on_other_method(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.method == "tools/call":
        return
    if is_task(exchange) and _is_creation(exchange):
        yield f"{request.method} got a task."
    elif request.surface.has_tasks:
        yield None


@watch(
    "MCP513",
    "task-result-type-misused",
    "tasks.result-type-reserved",
    on=RESULTS,
    title="A result that creates no task has resultType `task`",
    fix="Keep `task` for CreateTaskResult; other results are `complete`.",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
    traffic=(task_lives,),
)
def task_result_type_misused(exchange: Exchange) -> Verdicts:
    method = exchange.request.method
    # The extension's own examples answer tasks/get that way.
    if is_task(exchange) and method != GET:
        yield None if _is_creation(exchange) else f"An ordinary result of {method} has it."


@watch(
    "MCP514",
    "task-creation-shape",
    "tasks.create-shape",
    on=asking("tools/call"),
    title="A CreateTaskResult is malformed",
    fix="Put the task's fields at the top of the result, beside `resultType: task`.",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
    traffic=(task_lives,),
    unless=("MCP004",),
)
def task_creation_shape(exchange: Exchange) -> Verdicts:
    if _is_creation(exchange):
        problem = task_misfit(exchange.result) if is_task(exchange) else "resultType is not `task`"
        yield problem and f"{problem}."


@watch(
    "MCP515",
    "task-before-input",
    "tasks.input-before-task",
    on=RESULTS,
    title="A task is made while the call's round trip is unfinished",
    fix="Finish all input_required rounds first; a running task asks through `inputRequests`.",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
    traffic=(task_lives,),
)
def task_before_input(exchange: Exchange) -> Verdicts:
    result = as_object(exchange.result)
    if _is_creation(exchange):
        is_pending = isinstance(result.get("requestState"), str) and result.get("inputRequests")
        yield "A new task carries the requests and state of a round trip." if is_pending else None
    elif exchange.request.method == GET and dig(result, "result", "resultType") == "input_required":
        yield "A task completed with an input_required result."


async def _call_without_extension(run: Run) -> None:
    trips = await run.once(call_each_tool)
    for name, life in (await run.once(task_lives)).items():
        if name in trips and trips[name].is_quick(run) and is_refusal(direct := trips[name].last):
            again = (await follow(run.client, "tools/call", plain_params(direct))).last
            again.request.earlier = (life.creation, *life.polls, direct)


def _differs_by_extension(direct: Exchange, creation: Exchange) -> bool:
    without, with_it = direct.request, creation.request
    is_same_call = plain_params(direct) == plain_params(creation) and (
        without.params.get("inputResponses") == with_it.params.get("inputResponses")
    )
    is_added = {**without.capabilities, **WITH_EXTENSION} == with_it.capabilities
    return (
        is_same_call and is_added and "extensions" not in without.capabilities and is_sound(without)
    )


def _is_refused_for_lack_of_tasks(direct: Exchange, creation: Exchange) -> bool:
    """It takes a task that completed, and two refusals, since a tool may fail by chance."""
    earlier = direct.request.earlier
    polls = (e for e in earlier if e.request.name == task_id_of(creation))
    ending = next((poll for poll in polls if status_of(poll) == "completed"), None)
    is_repeated = _differs_by_extension(earlier[-1], creation)
    if ending is None or not is_repeated or earlier[-1].describe() != direct.describe():
        return False
    outcome = dig(ending.result, "result")
    has_run_well = isinstance(outcome, dict) and not outcome.get("isError")
    blames_tasks = b"task" in dump(direct.error or dig(direct.result, "content")).lower()
    return has_run_well and blames_tasks if direct.error is None else has_run_well or blames_tasks


@watch(
    "MCP516",
    "task-required-error",
    "tasks.required-error",
    on=SEQUELS,
    title="A call that can only be a task is refused without naming the extension",
    fix="Answer -32021, with the extension under `data.requiredCapabilities.extensions`.",
    needs="needs --allow-tool for a tool that can only run as a task",
    stage=Stage.CALLS,
    traffic=(_call_without_extension,),
    unless=("MCP012",),
    yields_to=("MCP012", "MCP421", "MCP422"),
)
def task_required_error(direct: Exchange) -> Verdicts:
    if not direct.request.is_plain_call or not is_refusal(direct):
        return
    creations = (e for e in direct.request.earlier if task_id_of(e))
    if (creation := next((e for e in creations if _differs_by_extension(direct, e)), None)) is None:
        return
    if direct.code == facts.MISSING_CAPABILITY:
        is_named = has_extension(dig(direct.error, "data", "requiredCapabilities"))
        observed = "The error -32021 does not name the extension that was missing."
        yield None if is_named else breach(observed, creation, direct)
    elif _is_refused_for_lack_of_tasks(direct, creation):
        observed = f"A call that completes as a task gets {direct.describe()} otherwise."
        yield breach(observed, creation, direct)


def _by_task_id(exchanges: Iterable[Exchange]) -> dict[str, Exchange]:
    return {task_id: each for each in exchanges if (task_id := task_id_of(each)) is not None}


def _guessable(by_id: dict[str, Exchange]) -> Verdict:
    weakness = predictability(by_id)
    return weakness and breach(f"The ids of several tasks {weakness}.", *list(by_id.values())[:2])


@probe(
    "MCP517",
    "task-id-guessable",
    "tasks.id-unguessable",
    title="Task ids can be guessed",
    fix="Draw each id from a secure random source, such as a version 4 UUID.",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
)
async def task_id_guessable(run: Run) -> AsyncIterator[Verdict]:
    creations = [trip.last for trip in (await run.once(task_calls)).values()]
    creations += [life.creation for life in (await run.once(task_lives)).values()]
    if len(by_id := _by_task_id(creations)) > 1:
        yield _guessable(by_id)
    elif by_id:
        yield Skip("the server made only one task")


def _guessable_in_case(creation: Exchange) -> Verdicts:
    if is_task(creation) and len(by_id := _by_task_id(steps_to(creation))) >= ENOUGH_IDS:
        yield _guessable(by_id)


task_id_guessable = replace(task_id_guessable, on=(SEQUELS,), watch=_guessable_in_case)
