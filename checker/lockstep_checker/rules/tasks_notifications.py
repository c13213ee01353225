"""The Tasks extension: what a subscription to tasks carries."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from lockstep_checker.rule import ASIDES, Stage, Verdict, Verdicts, breach, watch
from lockstep_checker.rules.asides import LOG, PROGRESS, is_tagged
from lockstep_checker.rules.tasks_methods import listens_to_tasks
from lockstep_checker.rules.tasks_status import FLAWS
from lockstep_checker.run import Run
from lockstep_checker.scenarios.tasks import NEEDS_TASK, task_lives
from lockstep_checker.spec import facts
from lockstep_checker.spec.tasks import STATUS_NOTIFICATION, task_misfit
from lockstep_checker.wire.codec import Json, dig
from lockstep_checker.wire.exchange import Exchange


def _carried(exchange: Exchange, *methods: str) -> Iterator[Json]:
    """The params of those that surely came on this stream. On stdio only a tag shows that."""
    for method in methods:
        for params in exchange.notifications(method):
            if exchange.request.is_http or is_tagged(params):
                yield params


def _granted_tasks(exchange: Exchange) -> list[object]:
    acknowledgments = exchange.notifications(facts.ACKNOWLEDGED)
    granted = (dig(params, "notifications", "taskIds") for params in acknowledgments)
    return [task_id for ids in granted if isinstance(ids, list) for task_id in ids]


async def _unsubscribed_on_stdio(run: Run) -> AsyncIterator[Verdict]:
    await run.once(task_lives)
    asked = [dig(e.request.params, "notifications", "taskIds") for e in run.exchanges]
    for exchange in run.exchanges:
        for task in exchange.notifications(STATUS_NOTIFICATION):
            if "taskId" in task and [task["taskId"]] not in asked:
                yield breach("A task was announced to which nobody had subscribed.", exchange)


@watch(
    "MCP526",
    "task-notification",
    "tasks.notification-shape",
    on=ASIDES,
    title="notifications/tasks is unasked for, or lacks part of the task",
    fix="Send the whole task, and only on a subscription that was acknowledged for it.",
    needs="the server announced no task",
    stage=Stage.CALLS,
    yields_to=("MCP514", "MCP520", "MCP521", "MCP522", "MCP523", "MCP290", "MCP291", "MCP292"),
)
def task_notification(exchange: Exchange) -> Verdicts:
    for task in exchange.notifications(STATUS_NOTIFICATION):
        flaw = task_misfit(task) or FLAWS.get(task["status"], lambda _: None)(task)
        yield flaw and f"In a notification, {flaw}."
    for task in _carried(exchange, STATUS_NOTIFICATION):
        if "taskId" in task and task["taskId"] not in _granted_tasks(exchange):
            yield "A task was announced on a stream that was not acknowledged for it."


task_notification = replace(task_notification, probe=_unsubscribed_on_stdio)


@watch(
    "MCP527",
    "task-progress-or-logs",
    "tasks.no-progress-or-logs",
    on=ASIDES,
    title="A task's subscription carries progress or log messages",
    fix="Report how a task is doing in its `statusMessage`.",
    needs=NEEDS_TASK,
    stage=Stage.CALLS,
    traffic=(task_lives,),
)
def task_progress_or_logs(exchange: Exchange) -> Verdicts:
    if listens_to_tasks(exchange.request):
        sent = [method for method in (PROGRESS, LOG) if list(_carried(exchange, method))]
        yield f"It carried {sent[0]}." if sent else None
