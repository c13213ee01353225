"""A task that one user started, as another user or a caller with no token can reach it."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from lockstep_checker.answers import ELICIT, FULL_WITH_TASKS, answer_all
from lockstep_checker.rule import Skip, Verdict, breach
from lockstep_checker.rules.auth_users import between_users
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    call_tools,
    quick_tools,
    send,
)
from lockstep_checker.scenarios.guests import (
    NEEDS_OTHER_USER,
    Ask,
    ask_once,
    authorization,
    is_granted,
    other_user,
)
from lockstep_checker.scenarios.protection import find_protection
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

_MOST_POLLS = 4


@dataclass
class _TaskVerdicts:
    access: list[Verdict] = field(default_factory=list)
    elicitation: list[Verdict] = field(default_factory=list)


def _about(created: Exchange, method: str, **more: Json) -> Ask:
    return Ask(method, {"taskId": dig(created.result, "taskId"), **more}, FULL_WITH_TASKS)


async def _poll(run: Run, created: Exchange, while_status: str) -> Exchange:
    """The main user's view of a task, once it has left a status or has had time to."""
    for poll in range(_MOST_POLLS):
        await asyncio.sleep(poll * run.link.patience / 30)
        seen = await send(run.client, *_about(created, "tasks/get"))
        if dig(seen.result, "status") != while_status:
            break
    return seen


async def _read_task(run: Run, created: Exchange, header: str | None) -> Verdict:
    read = await ask_once(run, header, _about(created, "tasks/get"))
    if not is_granted(read):
        return None
    if header is None:
        if (await ask_once(run, None, Ask.of(created))).status != 401:
            return Skip("the tool that makes the task needs no token")
        return breach("tasks/get with no token shows the main user's task.", created, read)
    if created.request.name in run.settings.tokens.private:
        tool = show(created.request.name)
        return breach(f"The other user can read a task of the private {tool}.", created, read)
    return Skip("a task's id may act as a bearer token; --private TOOL says that it must not")


async def _meddle(run: Run, created: Exchange, header: str, verdicts: _TaskVerdicts) -> None:
    """The other user answers the task's elicitation, then cancels it."""
    before = await _poll(run, created, "working")
    asked = as_object(dig(before.result, "inputRequests"))
    if dig(before.result, "status") != "input_required":
        return
    if any(dig(request, "method") == ELICIT for request in asked.values()):
        update = _about(created, "tasks/update", inputResponses=answer_all(asked))
        answered = await ask_once(run, header, update)
        after = await _poll(run, created, "input_required") if answered.is_served else before
        if dig(after.result, "status") in ("working", "completed"):
            observed = "The other user answered an elicitation that was meant for the main user."
            verdicts.elicitation.append(breach(observed, before, answered, after))
            return
        verdicts.elicitation.append(None)
    read = await ask_once(run, header, _about(created, "tasks/get"))
    cancel = await ask_once(run, header, _about(created, "tasks/cancel"))
    if cancel.is_served and not read.is_served:
        after = await _poll(run, created, "input_required")
        if dig(after.result, "status") == "cancelled":
            observed = "The other user cannot read the main user's task, but cancelled it."
            verdicts.access.append(breach(observed, read, cancel, after))


async def _share_tasks(run: Run) -> _TaskVerdicts:
    verdicts, header = _TaskVerdicts(), other_user(run)
    if not run.surface.has_tasks or not authorization(run) or not await run.once(find_protection):
        return verdicts
    trips = await call_tools(run, run.client, await quick_tools(run), FULL_WITH_TASKS)
    tasks = [trip.last for trip in trips.values() if type(dig(trip.last.result, "taskId")) is str]
    if header and (await ask_once(run, header, Ask(facts.DISCOVER, {}))).status == 401:
        header = None

    async def share(created: Exchange) -> None:
        for caller in dict.fromkeys((None, header)):
            verdicts.access.append(await _read_task(run, created, caller))
        if header:
            await _meddle(run, created, header, verdicts)
        await send(run.client, *_about(created, "tasks/cancel"))

    await asyncio.gather(*map(share, tasks))
    return verdicts


@between_users(
    "MCP748",
    "task-open-to-others",
    "tasks.authorized",
    title="A task is open to a caller who may not use it",
    fix="Check the token, and who owns the task, in tasks/get, tasks/update and tasks/cancel.",
    needs="needs a protected server, a token in --header, and --allow-tool for a tool with tasks",
)
async def task_open_to_others(run: Run) -> AsyncIterator[Verdict]:
    for verdict in (await run.once(_share_tasks)).access:
        yield verdict


@between_users(
    "MCP749",
    "elicitation-answered-by-others",
    "elicit.bound-to-user",
    title="One user can answer what another was asked",
    fix="Record whom an elicitation is for, and take its answer only from that user's token.",
    needs=f"{NEEDS_OTHER_USER}, and --allow-tool for a tool whose task waits for an elicitation",
)
async def elicitation_answered_by_others(run: Run) -> AsyncIterator[Verdict]:
    for verdict in (await run.once(_share_tasks)).elicitation:
        yield verdict
