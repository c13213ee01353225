"""Tasks in the shared store. A replica holds a lease on each that it runs, and keeps renewing it.

A lease that lapses is taken over. If its holder was only slow, the task runs twice, which does
no harm: it computes the same result, and only the first to finish is recorded.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING

from lockstep_servers.atlas.store import Store
from lockstep_servers.codec import decode, encode
from lockstep_servers.methods import tasks
from lockstep_servers.task_store import Task

if TYPE_CHECKING:
    from lockstep_servers.core import Server

log = logging.getLogger(__name__)
_LEASE_SECONDS = 1.0


class LeasedTasks:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._keeper: asyncio.Task[None] | None = None

    def add(self, task: Task) -> None:
        expires, lease = task.created + task.ttl_ms / 1000, time.time() + _LEASE_SECONDS
        row = (task.id, task.status, encode(asdict(task)), expires, lease)
        self._store.run("INSERT INTO tasks VALUES (?, ?, ?, ?, ?)", *row)

    def get(self, task_id: str) -> Task | None:
        if not task_id.isascii():  # SQLite refuses a lone surrogate.
            return None
        record = self._store.value("SELECT record FROM tasks WHERE id = ?", task_id)
        return Task(**decode(record)) if record else None

    def update(self, task_id: str, change: Callable[[Task], Task]) -> Task | None:
        with self._store.transaction():
            if task := self.get(task_id):
                task = change(task)
                row = (task.status, encode(asdict(task)), task_id)
                self._store.run("UPDATE tasks SET status = ?, record = ? WHERE id = ?", *row)
        return task

    def count(self) -> int:
        self._store.run("DELETE FROM tasks WHERE expires < ?", time.time())
        return int(self._store.value("SELECT count(*) FROM tasks"))

    def keep(self, server: "Server") -> None:
        """From now on, renew this replica's leases and take over those that lapse."""
        if self._store.is_shared and self._keeper is None:
            self._keeper = server.spawn(self._keep(server))

    async def _keep(self, server: "Server") -> None:
        while True:
            try:
                for task in self.claim(list(server.task_runs)):
                    tasks.start(server, task)
            except sqlite3.Error as error:
                log.error("Renewing the leases on tasks failed: %s", error)
            await asyncio.sleep(_LEASE_SECONDS / 4)

    def claim(self, running: list[str]) -> list[Task]:
        """Renew the leases on the tasks that run here, and return those newly taken over."""
        if not running and not self._lapsed():
            return []
        with self._store.transaction():
            taken = [task_id for task_id in self._lapsed() if task_id not in running]
            lease = time.time() + _LEASE_SECONDS
            for task_id in (*running, *taken):
                self._store.run("UPDATE tasks SET lease = ? WHERE id = ?", lease, task_id)
            return [task for task in map(self.get, taken) if task]

    def _lapsed(self) -> list[str]:
        query = "SELECT id FROM tasks WHERE status = 'working' AND lease < ? AND expires > ?"
        now = time.time()
        return [task_id for (task_id,) in self._store.run(query, now, now)]
