"""The SQLite database that replicas share. A write is committed before it is acknowledged."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lockstep_servers.config import FixtureError

PRIVATE = ":memory:"
FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"ATLS")
_LOCK_SECONDS = 20
_SCHEMA = (
    "CREATE TABLE meta (key_check TEXT NOT NULL)",
    """CREATE TABLE snapshots (digest TEXT PRIMARY KEY, tenant TEXT, release TEXT NOT NULL,
        expires REAL NOT NULL, revoked INTEGER NOT NULL)""",
    """CREATE TABLE requests (digest TEXT PRIMARY KEY, arguments TEXT NOT NULL,
        outcome BLOB NOT NULL, expires REAL NOT NULL)""",
    """CREATE TABLE tasks (id TEXT PRIMARY KEY, status TEXT NOT NULL, record BLOB NOT NULL,
        expires REAL NOT NULL, lease REAL NOT NULL)""",
    "CREATE INDEX snapshots_by_expiry ON snapshots (expires)",
    "CREATE INDEX requests_by_expiry ON requests (expires)",
    "CREATE INDEX tasks_by_expiry ON tasks (expires)",
    "CREATE INDEX tasks_by_status ON tasks (status)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Store:
    def __init__(self, path: str, key_check: str) -> None:
        """`key_check` stands for the state key, which all replicas of a store must share."""
        self.is_shared = path != PRIVATE
        try:
            if self.is_shared and not Path(path).exists():
                Path(path).touch(mode=0o600)
            # A server may be built in one thread and then run in another.
            self._db = sqlite3.connect(
                path, _LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._db.close)
            with self.transaction():
                problem = self._prepare(key_check)
        except OSError as error:
            problem = error.strerror
        except sqlite3.Error as error:
            problem = str(error)
        if problem:
            raise FixtureError(f"cannot use {path} as the atlas store: {problem}")

    def _prepare(self, key_check: str) -> str | None:
        if not self.value("SELECT count(*) FROM sqlite_master"):
            for statement in _SCHEMA:
                self.run(statement)
            self.run("INSERT INTO meta VALUES (?)", key_check)
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            return "it is another program's database"
        if (version := self.value("PRAGMA user_version")) != FORMAT_VERSION:
            return f"it has format {version}, and this mcp-lockstep reads format {FORMAT_VERSION}"
        if self.value("SELECT key_check FROM meta") != key_check:
            return "it was made with another state key"
        return None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keeps every other replica from writing. One inside another is part of the outer one."""
        if self._db.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        with self._db:
            yield

    def run(self, statement: str, *values: object) -> list[Any]:
        return self._db.execute(statement, values).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None
