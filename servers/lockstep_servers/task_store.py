"""Where tasks are kept. A record holds all that any replica needs to carry its task on."""

import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from lockstep_servers.codec import Json


@dataclass(frozen=True)
class Task:
    """Every field is JSON, so `dataclasses.asdict` and `Task(**fields)` store and restore it."""

    id: str
    owner: str | None
    scopes: list[str]
    tool: str
    arguments: Json
    capabilities: Json
    created: float
    updated: float
    ttl_ms: int
    status: str = "working"
    answers: Json = field(default_factory=dict)
    # What the status adds to the task: `inputRequests`, `result`, `error`, `statusMessage`.
    detail: Json = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "failed", "cancelled")

    @property
    def expired(self) -> bool:
        return time.time() > self.created + self.ttl_ms / 1000


class TaskStore(Protocol):
    def add(self, task: Task) -> None:
        """Return only once `get` would find the task."""

    def get(self, task_id: str) -> Task | None: ...

    def update(self, task_id: str, change: Callable[[Task], Task]) -> Task | None:
        """Replace the task with `change(task)` atomically, and return the new one."""

    def count(self) -> int:
        """Discard expired tasks, and say how many are left."""


class MemoryTaskStore:
    def __init__(self) -> None:
        self._tasks: OrderedDict[str, Task] = OrderedDict()

    def add(self, task: Task) -> None:
        self._tasks[task.id] = task

    def get(self, task_id: str) -> Task | None:
        return self._tasks.get(task_id)

    def update(self, task_id: str, change: Callable[[Task], Task]) -> Task | None:
        if task_id in self._tasks:
            self._tasks[task_id] = change(self._tasks[task_id])
        return self.get(task_id)

    def count(self) -> int:
        while self._tasks and next(iter(self._tasks.values())).expired:
            self._tasks.popitem(last=False)
        return len(self._tasks)
