"""The Tasks extension: what holds over a task's life, from one poll to the next."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any

from lockstep_checker.request import Request
from lockstep_checker.rule import EXCHANGES, Breach, Rule, Stage, Verdict, Verdicts, breach, probe
from lockstep_checker.rules.tasks_methods import NOT_FOUND
from lockstep_checker.run import Run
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
from lockstep_checker.wire.codec import Json, dig, is_integer, show
from lockstep_checker.wire.exchange import Exchange

_NEEDS_INPUT = "needs --allow-tool for a tool whose task asks for input"


def _of_each_life(
    code: str, name: str, requirement: str, **details: Any
) -> Callable[[Callable[[Life], Verdicts]], Rule]:
    def declare(check: Callable[[Life], Verdicts]) -> Rule:
        @probe(code, name, requirement, stage=Stage.CALLS, **details)
        async def each_life(run: Run) -> AsyncIterator[Verdict]:
            for life in (await run.once(task_lives)).values():
                for verdict in check(life):
                    yield verdict

        return replace(each_life, on=(EXCHANGES,), watch=_in_case(check))

    return declare


def _life_in_case(poll: Exchange) -> Life | None:
    """The task that this polls, if its case made it and has since asked only plainly about it."""
    request = poll.request
    creation = next((e for e in request.earlier if task_id_of(e) == request.name), None)
    if creation is None or request.method != GET or not isinstance(request.name, str):
        return None
    steps = [e for e in (*request.earlier, poll) if e.request.name == request.name]
    if not all(_is_plain_step(step.request) for step in steps):
        return None
    polls = [step for step in steps if step.request.method == GET]
    return Life(creation, request.name, polls, steps)


def _is_plain_step(request: Request) -> bool:
    is_routed = not request.is_http or request.header(facts.NAME_HEADER) == request.name
    is_able = request.surface.has_tasks and has_extension(request.capabilities)
    is_sound = not (request.may_be_unread or request.params_misfit)
    is_usual = request.version == facts.MODERN_VERSION and facts.LOG_LEVEL_KEY not in request.meta
    has_answers = request.method == UPDATE and isinstance(
        request.params.get("inputResponses"), dict
    )
    return (
        (request.method == GET or has_answers) and is_routed and is_able and is_sound and is_usual
    )


def _in_case(check: Callable[[Life], Verdicts]) -> Callable[[Exchange], Verdicts]:
    def watch_poll(poll: Exchange) -> Verdicts:
        if poll.request.earlier and (life := _life_in_case(poll)) is not None:
            yield from (v for v in check(life) if isinstance(v, Breach) and poll is v.evidence[-1])

    return watch_poll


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
    first = life.polls[0]
    if first.is_served:
        yield None
    elif first.code in (facts.INVALID_PARAMS, facts.METHOD_NOT_FOUND) and _is_within_ttl(
        life, first
    ):
        yield breach(f"The first tasks/get got {first.describe()}.", life.creation, first)


@_of_each_life(
    *("MCP531", "task-dropped-early", "tasks.kept-until-ttl"),
    title="A task is gone before its ttlMs has run",
    fix="Keep the task, also after its result was fetched, or advertise a shorter ttlMs.",
    needs=NEEDS_TASK,
)
def task_dropped_early(life: Life) -> Verdicts:
    for earlier, poll in zip(life.polls, life.polls[1:], strict=False):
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
            answered |= step.request.params["inputResponses"] if step.is_served else {}
            continue
        asked = open_requests(step)
        # A timestamp seen before may be that of a stale copy of the task.
        is_news = dig(step.result, "lastUpdatedAt") not in times
        times.append(dig(step.result, "lastUpdatedAt"))
        for key, request in asked.items():
            first = firsts.setdefault(key, step)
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
)
def task_stale_answer_refused(life: Life) -> Verdicts:
    match life.stale:
        case [accepted] if accepted.is_served:
            yield None
        case [refused, accepted] if accepted.is_served and refused.error is not None:
            observed = f"Answers that are accepted alone got {refused.describe()} with one more."
            yield breach(observed, accepted, refused)


@_of_each_life(
    *("MCP535", "task-resumes-on-partial-input", "tasks.partial-update"),
    title="A task stops waiting although some requests are unanswered",
    fix="Stay input_required until every open request has its answer.",
    needs="needs --allow-tool for a tool whose task asks for two things at once",
)
def task_resumes_on_partial_input(life: Life) -> Verdicts:
    if life.partial is not None and life.partial[1].is_served:
        status = status_of(life.partial[1])
        observed = f"After one answer of several, the task was {status}."
        yield breach(observed, *life.partial) if status in ("working", "completed") else None


@probe(
    "MCP536",
    "task-cancelled-by-notification",
    "tasks.no-cancel-notification",
    title="notifications/cancelled cancels a task",
    fix="Once a call has been answered with a task, let only tasks/cancel end it.",
    needs="needs --allow-tool for a tool whose task takes a moment",
    stage=Stage.CALLS,
)
async def task_cancelled_by_notification(run: Run) -> AsyncIterator[Verdict]:
    trips, lives = await run.once(task_calls), await run.once(task_lives)
    lasting = [
        name
        for name, life in lives.items()
        if status_of(life.polls[0]) in RUNNING and "cancelled" not in map(status_of, life.polls)
    ]
    if not lasting:
        return
    # One that waits for input cannot finish before the notification arrives.
    name = max(lasting, key=lambda name: any(map(open_requests, lives[name].polls)))
    life = await begin_again(run, trips[name])
    if life is None or status_of(life.polls[0]) not in RUNNING:
        return
    notice = run.draft(facts.CANCELLED, {"requestId": life.creation.request.id}).as_notification()
    sent = await run.send(notice, hasty=True)
    await pause(life)
    poll = await life.poll(run)
    await run.send(about(run, CANCEL, life.task_id))
    if poll.is_served and _is_within_ttl(life, poll):
        observed = "A task was cancelled by a notification about the call that made it."
        yield (
            breach(observed, life.creation, sent, poll) if status_of(poll) == "cancelled" else None
        )
