"""State that one user was handed, presented by another: requestState, handles and tasks."""

import asyncio
import base64
import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from lockstep_checker.answers import ELICIT, FULL_CAPABILITIES, answer_all
from lockstep_checker.rule import Skip, Verdict, breach
from lockstep_checker.rules.auth_users import between_users
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    call_tools,
    has_succeeded,
    plain_params,
    quick_tools,
    retry_params,
    send,
    tool_params,
)
from lockstep_checker.scenarios.guests import (
    NEEDS_OTHER_USER,
    Ask,
    ask_once,
    authorization,
    is_granted,
    other_user,
    subject,
)
from lockstep_checker.scenarios.protection import find_protection
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

_MOST_TRIED = 3
_MOST_POLLS = 4
_SHORTEST_SEALED = 20
_WITH_TASKS = {**FULL_CAPABILITIES, "extensions": {facts.TASKS_EXTENSION: {}}}
_NEEDS_HANDLE = "--allow-tool for a tool that gives out a `handle` and for one that takes it"


def _altered(text: str) -> str:
    at = len(text) * 3 // 4
    return text[:at] + ("1" if text[at] == "0" else "0") + text[at + 1 :]


def _is_unsealed(state: str) -> bool:
    """Such state may hold nothing worth protecting, and then needs no principal either."""
    padded = state.rstrip("=") + "=" * (-len(state.rstrip("=")) % 4)
    for read in (lambda: state, lambda: base64.b64decode(padded, b"-_", validate=True)):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(read()) is not None
    return len(state) < _SHORTEST_SEALED


@between_users(
    "MCP745",
    "state-works-for-others",
    "mrtr.state-principal",
    title="One user's requestState works for another",
    fix="Put the principal inside the protected state, and compare it on each retry.",
    needs=f"{NEEDS_OTHER_USER}, and --allow-tool for a tool that asks for input with sealed state",
)
async def state_works_for_others(run: Run) -> AsyncIterator[Verdict]:
    header = other_user(run)
    if header is None or await run.once(find_protection) is None:
        return
    trips = (await quick_tools(run)).values()
    fitting = [trip for trip in trips if len(trip.rounds) == 2 and has_succeeded(trip.last)]
    for trip in [t for t in fitting if "requestState" in t.last.request.params][:_MOST_TRIED]:
        retries = []
        # Each try has state of its own, since state may be good only once.
        for change in (str, _altered):
            interim = await send(run.client, "tools/call", plain_params(trip.first))
            params = retry_params(interim)
            if _is_unsealed(state := params.get("requestState", "")):
                break
            retry = Ask("tools/call", {**params, "requestState": change(state)})
            retries.append((interim, await ask_once(run, header, retry)))
            if not has_succeeded(retries[-1][1]):
                break
        if len(retries) == 1 and retries[0][1].status != 401:
            yield None
        elif len(retries) == 2 and not has_succeeded(retries[1][1]):
            yield breach(f"The other user finished {subject(trip.first)}.", *retries[0])


@dataclass(frozen=True)
class _Handle:
    minted: Exchange
    use: Ask
    misuse: Ask
    """The same call, with a handle that was never given out."""


async def _find_handles(run: Run) -> list[_Handle]:
    """Values that a tool calls a handle, makes anew each time, and another tool takes."""
    if authorization(run) is None or await run.once(find_protection) is None:
        return []
    found = []
    for name, trip in (await quick_tools(run)).items():
        for key, old in as_object(dig(trip.first.result, "structuredContent")).items():
            tools = run.allowed_tools if "handle" in key.lower() and type(old) is str else {}
            takers = [
                n
                for n, it in tools.items()
                if key in as_object(dig(it, "inputSchema", "properties"))
            ]
            for taker in [each for each in takers if each != name][:_MOST_TRIED]:
                minted = await send(run.client, "tools/call", plain_params(trip.first))
                new, params = dig(minted.result, "structuredContent", key), tool_params(run, taker)
                if isinstance(new, str) and new and new != old:
                    use, misuse = (
                        Ask("tools/call", {**params, "arguments": params["arguments"] | {key: it}})
                        for it in (new, _altered(new))
                    )
                    found.append(_Handle(minted, use, misuse))
        if len(found) >= _MOST_TRIED:
            break
    return found


async def _present_handles(run: Run, header: str | None, who: str) -> AsyncIterator[Verdict]:
    for handle in await run.once(_find_handles):
        used = await ask_once(run, header, handle.use)
        if not has_succeeded(used):
            if used.is_judged and (header is None or used.status != 401):
                yield None
            continue
        misused = await ask_once(run, header, handle.misuse)
        if misused.is_judged and not is_granted(misused) and (header or misused.status == 401):
            observed = f"{subject(used)} served {who}, given the main user's handle."
            yield breach(observed, handle.minted, misused, used)


@between_users(
    "MCP746",
    "handle-replaces-token",
    "handle.not-authentication",
    title="A handle is taken in place of a token",
    fix="Verify the token of every request, whatever handle it carries.",
    needs=f"needs a protected server, a token in --header, and {_NEEDS_HANDLE}",
)
async def handle_replaces_token(run: Run) -> AsyncIterator[Verdict]:
    async for verdict in _present_handles(run, None, "a caller with no token"):
        yield verdict


@between_users(
    "MCP747",
    "handle-works-for-others",
    "handle.bound-to-principal",
    title="One user's handle works for another",
    fix="Store the state under the token's user as well as the handle.",
    needs=f"{NEEDS_OTHER_USER}, and {_NEEDS_HANDLE}",
)
async def handle_works_for_others(run: Run) -> AsyncIterator[Verdict]:
    if header := other_user(run):
        async for verdict in _present_handles(run, header, "the other user"):
            yield verdict


@dataclass
class _TaskVerdicts:
    access: list[Verdict] = field(default_factory=list)
    elicitation: list[Verdict] = field(default_factory=list)


def _about(created: Exchange, method: str, **more: Json) -> Ask:
    return Ask(method, {"taskId": dig(created.result, "taskId"), **more}, _WITH_TASKS)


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
    trips = await call_tools(run, run.client, await quick_tools(run), _WITH_TASKS)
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
