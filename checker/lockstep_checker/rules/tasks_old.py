"""What the Tasks extension replaced: the experimental tasks of 2025-11-25.

These rules rest on SEP-2663 and not on the extension's own text, so they only warn.
"""

from collections.abc import AsyncIterator
from dataclasses import replace

from lockstep_checker.answers import FULL_WITH_TASKS
from lockstep_checker.outcome import Outcome, error
from lockstep_checker.request import Request
from lockstep_checker.rule import (
    BOTH,
    SEQUELS,
    Row,
    Rule,
    Stage,
    Verdict,
    Verdicts,
    asking,
    breach,
    probe,
    table,
    watch,
)
from lockstep_checker.rules.sequels import contrasted, is_sound
from lockstep_checker.rules.tasks_methods import (
    NO_EXTENSION,
    UNDECLARED,
    about_no_task,
    lacks_extension,
    listen_to_no_task,
    listens_to_tasks,
)
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    has_succeeded,
    plain_params,
    quick_tools,
    send,
    tool_params,
)
from lockstep_checker.scenarios.legacy import session_of_its_own
from lockstep_checker.scenarios.steps import Steps, holds_up
from lockstep_checker.scenarios.tasks import (
    NEEDS_TASK,
    OLD_OPT_IN,
    is_task,
    old_task_id,
    old_task_methods,
    task_calls,
    trespasses,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.tasks import CANCEL, GET, UPDATE, WITH_OLD_TASKS
from lockstep_checker.wire.codec import dig
from lockstep_checker.wire.exchange import Exchange


def _removed_rule(code: str, method: str, instead: str) -> Rule:
    verb = method.removeprefix("tasks/")
    return table(
        code,
        f"tasks-{verb}-served",
        f"tasks.{verb}-removed",
        title=f"{method} does not get -32601",
        fix=f"Remove the method for modern requests; {instead}.",
        level="warning",
        needs=NO_EXTENSION,
        rows=(
            Row(
                f"A modern {method}",
                lambda request: request.surface.has_tasks,
                error(facts.METHOD_NOT_FOUND)
                | Outcome((), lambda e: UNDECLARED.fits(e) and lacks_extension(e.request)),
                about_no_task(method),
                on=(method,),
            ),
        ),
    )


result_served = _removed_rule("MCP540", "tasks/result", "tasks/get carries the result")
list_served = _removed_rule("MCP541", "tasks/list", "a list could show one caller another's tasks")


@watch(
    "MCP542",
    "old-tasks-capability",
    "tasks.old-capability-not-advertised",
    on=facts.DISCOVER,
    title="server/discover advertises the old `tasks` capability",
    fix=f"Declare `{facts.TASKS_EXTENSION}` under `extensions`, and keep `tasks` for initialize.",
    level="warning",
)
def old_tasks_capability(exchange: Exchange) -> Verdicts:
    is_there = dig(exchange.result, "capabilities", "tasks") is not None
    yield "It has `capabilities.tasks`." if is_there else None


async def _tools_that_may_be_tasks(run: Run) -> list[Exchange]:
    """Calls that succeed in one round without the extension, those that make tasks first."""
    quick, as_tasks = await quick_tools(run), await run.once(task_calls)
    names = [name for name, trip in quick.items() if has_succeeded(trip.first)]
    return [quick[name].first for name in sorted(names, key=lambda name: name not in as_tasks)]


async def _opt_in(run: Run) -> None:
    if not run.surface.has_tasks or not (plain := await _tools_that_may_be_tasks(run)):
        return
    steps, params = Steps(run.client, plain[:1]), plain_params(plain[0])

    async def plain_succeeds() -> bool:
        return has_succeeded(await steps.ask("tools/call", params))

    async def opted_fails() -> bool:
        return (await steps.ask("tools/call", {**params, **OLD_OPT_IN})).error is not None

    await holds_up(plain_succeeds, opted_fails)


def _adds_old_param(plain: Exchange, opted: Exchange) -> bool:
    one, other = plain.request, opted.request
    is_same_call = (
        "task" not in one.params and plain_params(opted) == plain_params(plain) | OLD_OPT_IN
    )
    is_same_client = lacks_extension(other) and one.capabilities == other.capabilities
    return is_same_call and is_same_client and is_sound(other)


@watch(
    "MCP543",
    "old-task-param-honoured",
    "tasks.old-param-ignored",
    on=SEQUELS,
    title="The old `task` parameter of tools/call is not ignored",
    fix="Treat it as an unknown member: the server alone decides whether to make a task.",
    level="warning",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
    traffic=(_opt_in,),
)
def old_task_param_honoured(opted: Exchange) -> Verdicts:
    request = opted.request
    if "task" not in request.params or not request.is_plain_call:
        return
    controls = (e for e in reversed(request.earlier) if has_succeeded(e))
    if (plain := next((e for e in controls if _adds_old_param(e, opted)), None)) is None:
        return
    if is_task(opted) or old_task_id(opted):
        yield breach("With it, a call that ran directly got a task.", plain, opted)
        return
    without, with_it = contrasted(opted)
    is_cause = (
        plain in without and all(map(has_succeeded, without)) and all(e.error for e in with_it)
    )
    observed = f"With it, a call that succeeds got {opted.describe()}."
    yield breach(observed, plain, opted) if is_cause else None


async def _call_with_old_capability(run: Run) -> None:
    for trip in list((await run.once(task_calls)).values())[:1]:
        await send(run.client, "tools/call", plain_params(trip.first), WITH_OLD_TASKS)


def _has_only_old_capability(request: Request) -> bool:
    return lacks_extension(request) and "tasks" in request.capabilities


async def _new_task_served(run: Run) -> AsyncIterator[Verdict]:
    """tasks/get may be about an old task, so no row can judge it. Here the task is a new one."""
    for exchange in (await run.once(trespasses)).old_capability:
        observed = "With only the old capability, tasks/get gave a task of the extension."
        yield breach(observed, exchange) if exchange.is_served else None


old_capability_accepted = replace(
    table(
        "MCP544",
        "old-tasks-capability-accepted",
        "tasks.old-capability-not-enough",
        title="The old `tasks` capability passes for the extension",
        fix=f"Look only at `extensions` for `{facts.TASKS_EXTENSION}`.",
        level="warning",
        needs=NO_EXTENSION,
        stage=Stage.CALLS,
        traffic=(_call_with_old_capability,),
        yields_to=("MCP502", "MCP503", "MCP511", "MCP012"),
        rows=(
            Row(
                "subscriptions/listen with taskIds, and only the old capability,",
                lambda request: listens_to_tasks(request) and _has_only_old_capability(request),
                UNDECLARED,
                listen_to_no_task(WITH_OLD_TASKS),
                on=(facts.LISTEN,),
            ),
            Row(
                "tasks/update with only the old capability",
                _has_only_old_capability,
                UNDECLARED,
                on=(UPDATE,),
            ),
            Row(
                "A task method with only the old capability",
                _has_only_old_capability,
                UNDECLARED,
                blames=Outcome((), lambda _: False),
                on=(GET, CANCEL),
            ),
        ),
    ),
    probe=_new_task_served,
)


@probe(
    "MCP545",
    "extension-in-legacy-session",
    "tasks.not-in-legacy-era",
    title="The extension switches tasks on in a 2025-11-25 session",
    fix="Treat a legacy client that declares it as having no task capability.",
    level="warning",
    needs="needs a dual-era server, and --allow-tool for a tool that runs as a task",
    stage=Stage.CALLS,
)
async def extension_in_legacy_session(run: Run) -> AsyncIterator[Verdict]:
    if run.surface.era != "dual" or not (trips := await run.once(task_calls)):
        return
    trip = min(trips.values(), key=lambda trip: len(trip.rounds))
    async with session_of_its_own(run, FULL_WITH_TASKS) as client:
        if client is None:
            return
        call = await send(client, "tools/call", plain_params(trip.first))
    if call.response is not None:
        has_task = is_task(call) or old_task_id(call)
        yield (
            breach("A legacy call with no `task` parameter got a task.", call) if has_task else None
        )


def _barred(asked: Exchange) -> Verdicts:
    request = asked.request
    call = next((e for e in request.earlier if old_task_id(e) == request.name), None)
    is_offered = request.method in old_task_methods(request.surface)
    if call is not None and request.session is not None and is_offered and is_sound(request):
        is_barred = asked.code in (facts.MISSING_CAPABILITY, facts.METHOD_NOT_FOUND)
        observed = f"{request.method} for a task made the old way got {asked.describe()}."
        yield breach(observed, call, asked) if is_barred else None


@probe(
    "MCP546",
    "old-task-unreachable",
    "tasks.old-tasks-reachable",
    title="A task of 2025-11-25 cannot be fetched or cancelled without the extension",
    fix="Demand the extension only for tasks that were made under it.",
    needs="needs a server with both designs of tasks, and --allow-tool for a tool of the old one",
    eras=BOTH,
    stage=Stage.CALLS,
)
async def old_task_unreachable(run: Run) -> AsyncIterator[Verdict]:
    """A check of the modern revision judges no legacy traffic, so this asks the watch itself."""
    if not (methods := old_task_methods(run.surface)) or run.client.is_legacy:
        return
    if not (names := list(await run.once(task_calls))):
        return
    async with session_of_its_own(run, WITH_OLD_TASKS) as client:
        if client is None:
            return
        steps = Steps(client)
        call = await steps.ask("tools/call", {**tool_params(run, names[0]), **OLD_OPT_IN})
        for method in methods if old_task_id(call) is not None else ():
            for verdict in _barred(await steps.ask(method, {"taskId": old_task_id(call)})):
                yield verdict


old_task_unreachable = replace(old_task_unreachable, on=asking(GET, CANCEL), watch=_barred)
