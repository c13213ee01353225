"""The lives of tasks, and calls that may or may not make one."""

from collections.abc import Iterator
from dataclasses import replace

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.rules.sequels import ENOUGH_IDS
from lockstep_checker.scenarios.tasks import OLD_OPT_IN
from lockstep_checker.spec import facts
from lockstep_checker.surface import Surface
from lockstep_diff.bases import MOST_TASK_TOOLS, Bases
from lockstep_diff.case import FIRST_TASK_ID, placeholder
from lockstep_diff.flows.making import TAMPERINGS, flow, in_turns, using
from lockstep_diff.mutations import edit
from lockstep_diff.recipe import Base, Move, Recipe

_POLLS = 4
_NEARLY_WITH_TASKS = [
    {**FULL_CAPABILITIES, holder: {name: {} for name in names}}
    for holder, *names in (
        ("extensions", "com.example/tasks"),
        ("extensions", f"{facts.TASKS_EXTENSION}-more"),
        ("extensions",),
        ("experimental", facts.TASKS_EXTENSION),
    )
]


def _task_methods(call: Base) -> tuple[Base, Base, Base]:
    """Get, update and cancel, for the task that the call makes."""
    get = using(Base("tasks/get", {}, call.capabilities), taskId="taskId")
    update = replace(get, method="tasks/update", params={**get.params, "inputResponses": {}})
    return get, update, replace(get, method="tasks/cancel")


def _task_lives(_: Surface, bases: Bases) -> Iterator[Recipe]:
    """The call without the extension, then as a task that is listened to, polled and answered."""
    for base in bases.tasks[:MOST_TASK_TOOLS]:
        get, update, cancel = _task_methods(base)
        wanted = {"notifications": {"taskIds": [placeholder("taskId")]}}
        listen = replace(get, method=facts.LISTEN, params=wanted)
        answer = using(update, taskId="taskId", inputResponses="inputResponses")
        yield flow("task", base, listen, get, get, cancel, get)
        yield flow("task", base, listen, get, answer, get, get, cancel)
        yield flow("task", replace(base, capabilities=FULL_CAPABILITIES), base, get, get, cancel)


def _tasks(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    for base in bases.tasks[:MOST_TASK_TOOLS]:
        get, update, cancel = _task_methods(base)
        yield flow("task", base, get, update, get, cancel, get, cancel)
        yield flow("task", base, replace(get, capabilities=FULL_CAPABILITIES), cancel)
        if surface.transport == "http":
            yield flow("task", base, Move(get, (edit("name-header-wrong"),)), cancel)
        for miss in TAMPERINGS:
            yield flow("task", base, using(get, taskId=f"taskId:{miss}"), cancel)


def _task_answers(_: Surface, bases: Bases) -> Iterator[Recipe]:
    for base in bases.tasks[:MOST_TASK_TOOLS]:
        get, update, cancel = _task_methods(base)
        right, short, surplus = (
            using(update, taskId="taskId", inputResponses=f"inputResponses{change}")
            for change in ("", ":first only", ":one too many")
        )
        yield flow("task", base, get, get, short, get, cancel)
        yield flow("task", base, get, get, surplus, right, cancel)


def _without_extension(_: Surface, bases: Bases) -> Iterator[Recipe]:
    for base in bases.task_only:
        get, _update, cancel = _task_methods(base)
        direct = replace(base, capabilities=FULL_CAPABILITIES)
        yield flow("task", base, *[get] * _POLLS, direct, direct, cancel)
    for base in bases.task_only[:1] + bases.task_optional[:1]:
        yield flow("task", *(replace(base, capabilities=each) for each in _NEARLY_WITH_TASKS))
    for base in bases.task_optional[:1]:
        direct = replace(base, capabilities=FULL_CAPABILITIES)
        opted = replace(direct, params={**base.params, **OLD_OPT_IN})
        yield flow("task", direct, *in_turns([direct], [opted]))


def _several_tasks(_: Surface, bases: Bases) -> Iterator[Recipe]:
    for number, base in enumerate(bases.tasks[:MOST_TASK_TOOLS]):
        get, _update, cancel = _task_methods(base)
        if not number:
            yield flow("task", *[base, cancel] * ENOUGH_IDS)
        # The first task shows that one of its kind is not cancelled unasked.
        call = Move(base, (edit("id-string", f"task-call-{number}"),))
        notice = Base(facts.CANCELLED, {"requestId": f"task-call-{number}"})
        get_first, cancel_first = (using(each, taskId=FIRST_TASK_ID) for each in (get, cancel))
        yield flow("task", base, call, get, notice, get_first, get, cancel, cancel_first)


MAKERS = (
    _task_lives,
    _tasks,
    _task_answers,
    _without_extension,
    _several_tasks,
)
