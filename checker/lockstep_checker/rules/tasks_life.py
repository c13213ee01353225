"""The Tasks extension: what holds over a task's life, from one poll to the next."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from lockstep_checker.answers import answer_all
from lockstep_checker.request import Request
from lockstep_checker.rule import Rule, Stage, Verdicts, asking, breach, watch
from lockstep_checker.rules.sequels import is_sound, steps_to
from lockstep_checker.rules.tasks_methods import NOT_FOUND
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import plain_params
from lockstep_checker.scenarios.tasks import (
    NEEDS_TASK,
    Life,
    about,
    begin_again,
    open_requests,
    pause,
    status_of,
    task_calls,
    task_id_of,
    task_lives,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.tasks import CANCEL, GET, RUNNING, UPDATE, has_extension
from lockstep_checker.wire.codec import Json, as_object, dig, is_integer, same_id, show
from lockstep_checker.wire.exchange import Exchange

_NEEDS_INPUT = "needs --allow-tool for a tool whose task asks for input"


def life_to(step: Exchange) -> Life | None:
    """The task that this is about, if an earlier step made it and all since were plain."""
    request = step.request
    creation = next((e for e in request.earlier if task_id_of(e) == request.name), None)
    if creation is None or not isinstance(request.name, str) or not request.surface.has_tasks:
        return None
    life = Life(
        creation, request.name, [e for e in steps_to(step) if e.request.name == request.name]
    )
    return life if life.polls and all(_is_plain(e.request) for e in life.steps) else None


@lru_cache(maxsize=256)  # Each rule asks about each step, at every later step.
def _is_plain(request: Request) -> bool:
    is_able = has_extension(request.capabilities)
    return request.method in (GET, UPDATE) and is_able and is_sound(request)


def _of_each_life(
    code: str, name: str, requirement: str, *, at: str = GET, **details: Any
) -> Callable[[Callable[[Life], Verdicts]], Rule]:
    """The check is given the life up to each step of the method `at`, and judges that step."""
    details.setdefault("traffic", (task_lives,))

    def declare(check: Callable[[Life], Verdicts]) -> Rule:
        @watch(code, name, requirement, on=asking(at), stage=Stage.CALLS, **details)
        def each_step(step: Exchange) -> Verdicts:
            return check(life) if (life := life_to(step)) else ()

        return each_step

    return declare


def _answers(update: Exchange) -> Json:
    return as_object(update.request.params.get("inputResponses"))


def follows_partial_update(life: Life) -> bool:
    """Whether its last step comes straight after its only update, which left requests open."""
    updates = [step for step in life.steps if step.request.method == UPDATE]
    if len(life.steps) < 3 or updates != life.steps[-2:-1] or not updates[0].is_served:
        return False
    right, given = answer_all(open_requests(life.steps[-3])), _answers(updates[0])
    return 0 < len(given) < len(right) and all(right.get(k) == v for k, v in given.items())


def _is_within_ttl(life: Life, poll: Exchange) -> bool:
    """By a wide margin, and by the shortest time that the server had named."""
    age_ms = (poll.started + poll.seconds - life.creation.started) * 1000
    told = (dig(each.result, "ttlMs") for each in (life.creation, *life.polls))
    return all(2 * age_ms < ttl for ttl in told if is_integer(ttl))


@_of_each_life(
    *("MCP530", "task-not-durable", "tasks.durable-create"),
    title="A new task cannot be fetched at once",
    fix="Store the task, and wait until a read would find it, before you return its id.",
    needs=NEEDS_TASK,
)
def task_not_durable(life: Life) -> Verdicts:
    first, *later = life.polls
    is_missed = first.code in (facts.INVALID_PARAMS, facts.METHOD_NOT_FOUND)
    if first.is_served:
        yield None
    elif is_missed and not later and _is_within_ttl(life, first):
        yield breach(f"The first tasks/get got {first.describe()}.", life.creation, first)


@_of_each_life(
    *("MCP531", "task-dropped-early", "tasks.kept-until-ttl"),
    title="A task is gone before its ttlMs has run",
    fix="Keep the task, also after its result was fetched, or advertise a shorter ttlMs.",
    needs=NEEDS_TASK,
)
def task_dropped_early(life: Life) -> Verdicts:
    for earlier, poll in pairwise(life.polls[-2:]):
        if earlier.is_served and status_of(earlier) != "cancelled" and _is_within_ttl(life, poll):
            observed = "A task that had been fetched was not found moments later."
            yield breach(observed, earlier, poll) if NOT_FOUND.fits(poll) else None


@_of_each_life(
    *("MCP532", "task-leaves-terminal-status", "tasks.terminal-is-final"),
    title="A finished task changes its status",
    fix="Never write to a task that is completed, failed or cancelled.",
    needs=NEEDS_TASK,
)
def task_leaves_terminal_status(life: Life) -> Verdicts:
    ending, last = life.ending, life.polls[-1]
    if ending and last is not ending and last.is_served and _is_within_ttl(life, last):
        observed = f"A task went from {status_of(ending)} to {show(status_of(last))}."
        yield None if status_of(last) == status_of(ending) else breach(observed, ending, last)


@_of_each_life(
    *("MCP533", "task-input-key-reused", "tasks.input-keys-unique"),
    title="A task uses one inputRequests key for two requests",
    fix="Give each request a key of its own, for instance with a counter.",
    needs=_NEEDS_INPUT,
)
def task_input_key_reused(life: Life) -> Verdicts:
    firsts: dict[str, Exchange] = {}
    answered: Json = {}
    closed: set[str] = set()
    times: list[object] = []
    for step in life.steps:
        if step.request.method == UPDATE:
            answered |= _answers(step) if step.is_served else {}
            continue
        asked = open_requests(step)
        # A timestamp seen before may be that of a stale copy of the task.
        is_news = dig(step.result, "lastUpdatedAt") not in times
        times.append(dig(step.result, "lastUpdatedAt"))
        for key, request in asked.items():
            first = firsts.setdefault(key, step)
            if step is not life.steps[-1]:
                continue
            if open_requests(first)[key] != request:
                yield breach(f"The key {show(key)} names two different requests.", first, step)
            elif key in closed and is_news:
                yield breach(f"The key {show(key)} came back after it was answered.", first, step)
            else:
                yield None
        closed |= answered.keys() - asked.keys() if step.is_served else set()


@_of_each_life(
    *("MCP534", "task-stale-answer-refused", "tasks.update-ignores-stale"),
    title="tasks/update is refused for a key that is not open",
    fix="Take the answers that the task is waiting for, and ignore the others.",
    needs=_NEEDS_INPUT,
    at=UPDATE,
)
def task_stale_answer_refused(life: Life) -> Verdicts:
    before, update = life.steps[-2:]
    asked = {key for poll in life.polls for key in open_requests(poll)}
    if not update.is_served:
        return
    if _answers(update).keys() - asked:
        yield None
    elif before.request.method == UPDATE and before.error is not None:
        known = {key: answer for key, answer in _answers(before).items() if key in asked}
        if known and known == _answers(update) != _answers(before):
            observed = f"Answers that are accepted alone got {before.describe()} with one more."
            yield breach(observed, update, before)


@_of_each_life(
    *("MCP535", "task-resumes-on-partial-input", "tasks.partial-update"),
    title="A task stops waiting although some requests are unanswered",
    fix="Stay input_required until every open request has its answer.",
    needs="needs --allow-tool for a tool whose task asks for two things at once",
)
def task_resumes_on_partial_input(life: Life) -> Verdicts:
    if follows_partial_update(life) and (poll := life.steps[-1]).is_served:
        status = status_of(poll)
        observed = f"After one answer of several, the task was {status}."
        yield breach(observed, *life.steps[-2:]) if status in ("working", "completed") else None


def _lasts(life: Life) -> bool:
    statuses = [status_of(poll) for poll in life.polls]
    return bool(statuses) and statuses[0] in RUNNING and "cancelled" not in statuses


async def _cancel_the_call(run: Run) -> None:
    trips, lives = await run.once(task_calls), await run.once(task_lives)
    if not (lasting := [name for name, life in lives.items() if _lasts(life)]):
        return
    # One that waits for input cannot finish before the notification arrives.
    name = max(lasting, key=lambda name: any(map(open_requests, lives[name].polls)))
    life, twin = await begin_again(run, trips[name]), lives[name]
    if life is None or not _lasts(life):
        return
    notice = run.draft(facts.CANCELLED, {"requestId": life.creation.request.id}).as_notification()
    sent = await run.send(notice, hasty=True)
    await pause(life)
    poll = await life.poll(run)
    poll.request.earlier = (twin.creation, *poll.request.earlier, sent, *twin.steps)
    await run.send(about(run, CANCEL, life.task_id))


def _has_lasting_twin(life: Life, later: Sequence[Exchange]) -> bool:
    """Whether the same call made another task, which was not cancelled when it was polled later."""
    twins = filter(None, (life_to(step) for step in later if step.request.method == GET))
    return any(
        twin.task_id != life.task_id
        and plain_params(twin.creation) == plain_params(life.creation)
        and twin.polls[-1].is_served
        and "cancelled" not in map(status_of, twin.polls)
        for twin in twins
    )


@_of_each_life(
    *("MCP536", "task-cancelled-by-notification", "tasks.no-cancel-notification"),
    title="notifications/cancelled cancels a task",
    fix="Once a call has been answered with a task, let only tasks/cancel end it.",
    needs="needs --allow-tool for a tool whose task takes a moment",
    traffic=(_cancel_the_call,),
)
def task_cancelled_by_notification(life: Life) -> Verdicts:
    first, poll, call = life.polls[0], life.polls[-1], life.creation.request
    earlier = poll.request.earlier
    for place, step in enumerate(earlier):
        named = step.request.params.get("requestId")
        is_notice = step.request.method == facts.CANCELLED and same_id(named, call.id)
        was_running = is_notice and first in earlier[:place] and status_of(first) in RUNNING
        if was_running and poll.is_served and _is_within_ttl(life, poll):
            is_ended = status_of(poll) == "cancelled" and _has_lasting_twin(life, earlier[place:])
            observed = "A task was cancelled by a notification about the call that made it."
            yield breach(observed, life.creation, step, poll) if is_ended else None
