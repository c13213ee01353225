"""Makes tasks from the allowed tools, and follows them to their end. Only rules judge."""

import asyncio
import math
import time
from dataclasses import dataclass, field

from lockstep_checker.answers import FULL_WITH_TASKS, answer_all
from lockstep_checker.draft import Draft
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    Trip,
    call_tools,
    chosen_tools,
    follow,
    plain_params,
    quick_tools,
    with_progress,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.tasks import (
    CANCEL,
    GET,
    RUNNING,
    TERMINAL,
    UPDATE,
    WITH_OLD_TASKS,
    has_extension,
)
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import Json, as_object, dig, is_integer
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

NEEDS_TASK = "needs --allow-tool for a tool that runs as a task"
OLD_OPT_IN: Json = {"task": {"ttl": 60_000}}
"""What a call of 2025-11-25 added to its params to ask for a task."""

_MOST_FOLLOWED = 12
_MOST_ANSWERS = 24
_LEAST_PAUSE = 0.05


def is_task(exchange: Exchange) -> bool:
    return bool(dig(exchange.result, "resultType") == "task")


def task_id_of(creation: Exchange) -> str | None:
    task_id = dig(creation.result, "taskId")
    return task_id if is_task(creation) and isinstance(task_id, str) else None


def old_task_id(creation: Exchange) -> str | None:
    """Of a task in the design of 2025-11-25."""
    task_id = dig(creation.result, "task", "taskId")
    return task_id if isinstance(task_id, str) else None


def old_task_methods(surface: Surface) -> tuple[str, ...]:
    """Those that the server offers for such tasks, if it declares the extension as well."""
    offered = dig(surface.handshake and surface.handshake.result, "capabilities", "tasks")
    declared = dig(surface.discover and surface.discover.result, "capabilities")
    if not has_extension(declared) or dig(offered, "requests", "tools", "call") is None:
        return ()
    return (GET,) if dig(offered, "cancel") is None else (GET, CANCEL)


def status_of(exchange: Exchange) -> object:
    return dig(exchange.result, "status")


def open_requests(poll: Exchange) -> Json:
    is_waiting = status_of(poll) == "input_required"
    return as_object(dig(poll.result, "inputRequests")) if is_waiting else {}


def about(run: Run, method: str, task_id: str, capabilities: Json = FULL_WITH_TASKS) -> Draft:
    params: Json = {"inputResponses": {}} if method == UPDATE else {}
    return run.draft(method, {"taskId": task_id, **params}, capabilities)


async def task_calls(run: Run) -> dict[str, Trip]:
    """The tools again, now with the extension. Slow ones may be quick as tasks."""
    quick = await quick_tools(run)
    names = chosen_tools(run) if run.surface.has_tasks else quick
    trips = await call_tools(run, run.client, names, FULL_WITH_TASKS)
    return {name: trip for name, trip in trips.items() if task_id_of(trip.last)}


@dataclass
class Life:
    """One task, from its creation until it ended or we stopped waiting."""

    creation: Exchange
    task_id: str
    steps: list[Exchange] = field(default_factory=list)
    """The polls and the updates, in order."""

    @property
    def polls(self) -> list[Exchange]:
        return [step for step in self.steps if step.request.method == GET]

    @property
    def ending(self) -> Exchange | None:
        return next((poll for poll in self.polls if status_of(poll) in TERMINAL), None)

    async def _send(self, run: Run, draft: Draft) -> Exchange:
        step = await run.send(draft)
        step.request.earlier = (self.creation, *self.steps)
        self.steps.append(step)
        return step

    async def poll(self, run: Run) -> Exchange:
        return await self._send(run, about(run, GET, self.task_id))

    async def update(self, run: Run, responses: Json) -> Exchange:
        draft = about(run, UPDATE, self.task_id).with_param("inputResponses", responses)
        return await self._send(run, draft)


async def begin_again(run: Run, trip: Trip) -> Life | None:
    """Another task from the same call, fetched as soon as it is there."""
    again = await follow(
        run.client, "tools/call", plain_params(trip.first), FULL_WITH_TASKS, with_progress(run)
    )
    if (task_id := task_id_of(again.last)) is None:
        return None
    life = Life(again.last, task_id)
    await life.poll(run)
    return life


async def pause(life: Life) -> None:
    """Wait for the next poll. SDKs suggest five seconds, so a young task is polled sooner."""
    told = (dig(each.result, "pollIntervalMs") for each in (*life.polls[::-1], life.creation))
    wanted = next((min(ms, 10**9) / 1000 for ms in told if is_integer(ms)), math.inf)
    age = time.monotonic() - life.creation.started - life.creation.seconds
    await asyncio.sleep(max(_LEAST_PAUSE, min(wanted, age / 2)))


async def _answer(run: Run, life: Life, responses: Json) -> None:
    """The first time, try an answer short and then an answer too many."""
    if life.steps != life.polls:
        await life.update(run, responses)
        return
    (key, first), *rest = responses.items()
    if rest and (await life.update(run, {key: first})).is_served:
        responses = dict(rest)
        await life.poll(run)
    if not (await life.update(run, {**responses, MADE_UP: {"action": "decline"}})).is_served:
        await life.update(run, responses)


def _is_stuck(poll: Exchange, answered: Json) -> bool:
    """Whether it waits for something that we cannot give. Else it may only be lagging."""
    asked = open_requests(poll)
    is_new = any(answered.get(key) != request for key, request in asked.items())
    return status_of(poll) == "input_required" and (is_new or not (asked or answered))


async def _see_through(run: Run, life: Life) -> None:
    deadline = time.monotonic() + run.settings.timeout / 3
    answered: Json = {}
    for_this_task = {"notifications": {"taskIds": [life.task_id]}}
    listen = await run.send(run.draft(facts.LISTEN, for_this_task, FULL_WITH_TASKS), hasty=True)
    while status_of(life.polls[-1]) in RUNNING and len(answered) < _MOST_ANSWERS:
        asked = open_requests(life.polls[-1])
        unanswered = {key: request for key, request in asked.items() if key not in answered}
        if responses := answer_all(unanswered):
            await _answer(run, life, responses)
        elif _is_stuck(life.polls[-1], answered):
            break
        answered |= unanswered
        if time.monotonic() > deadline:
            break
        await pause(life)
        await life.poll(run)
    if life.ending is None:
        await run.send(about(run, CANCEL, life.task_id))
    else:
        await pause(life)
        await life.poll(run)
    await run.client.cancel(listen)


async def task_lives(run: Run) -> dict[str, Life]:
    """A task of each tool that makes them, followed to its end."""

    async def live(trip: Trip) -> Life | None:
        if (life := await begin_again(run, trip)) is not None:
            await _see_through(run, life)
        return life

    trips = await run.once(task_calls)
    names = list(trips)[:_MOST_FOLLOWED]
    lives = await asyncio.gather(*(live(trips[name]) for name in names))
    await run.once(trespasses)
    return {name: life for name, life in zip(names, lives, strict=True) if life is not None}


@dataclass(frozen=True)
class Trespasses:
    """Requests that are wrong in one way each, about a task that surely exists."""

    undeclared: tuple[Exchange, ...] = ()
    old_capability: tuple[Exchange, ...] = ()
    misrouted: tuple[Exchange, ...] = ()


async def trespasses(run: Run) -> Trespasses:
    """Made on one of the tasks of `task_calls`, which are then all cancelled."""
    ids = [task_id_of(trip.last) or "" for trip in (await run.once(task_calls)).values()]
    found = await _trespass(run, ids[0]) if ids and run.surface.has_tasks else Trespasses()
    await asyncio.gather(*(run.send(about(run, CANCEL, task_id)) for task_id in ids))
    return found


async def _trespass(run: Run, task_id: str) -> Trespasses:
    async def each(*drafts: Draft) -> tuple[Exchange, ...]:
        return tuple([await run.send(draft) for draft in drafts])

    if not (await run.send(about(run, GET, task_id))).is_served:
        return Trespasses()
    routed = facts.TASK_METHODS if run.surface.transport == "http" else ()
    found = Trespasses(
        await each(*(about(run, method, task_id, {}) for method in facts.TASK_METHODS)),
        await each(about(run, GET, task_id, WITH_OLD_TASKS)),
        await each(
            *(about(run, m, task_id).with_header(facts.NAME_HEADER, MADE_UP) for m in routed)
        ),
    )
    return found if (await run.send(about(run, GET, task_id))).is_served else Trespasses()
