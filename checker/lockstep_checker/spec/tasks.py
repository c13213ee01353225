"""Shapes and facts of the Tasks extension."""

import re
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from lockstep_checker.spec.facts import TASKS_EXTENSION
from lockstep_checker.spec.shapes import Integer, Shape, Text, misfit
from lockstep_checker.wire.codec import Json, dig

GET, UPDATE, CANCEL = "tasks/get", "tasks/update", "tasks/cancel"
STATUS_NOTIFICATION = "notifications/tasks"
RUNNING = ("working", "input_required")
TERMINAL = ("completed", "failed", "cancelled")

WITH_EXTENSION: Json = {"extensions": {TASKS_EXTENSION: {}}}
WITH_OLD_TASKS: Json = {"tasks": {"list": {}, "cancel": {}}}
"""The client capability of the experimental tasks of 2025-11-25."""

_TIMESTAMP = re.compile(
    r"\d{4}-?\d\d-?\d\d[Tt ]\d\d(?::?\d\d){0,2}(?:[.,]\d+)?(?:[Zz]|[+-]\d\d(?::?\d\d)?)?", re.ASCII
)


class Task(Shape):
    task_id: str
    status: Literal["working", "input_required", "completed", "failed", "cancelled"]
    created_at: str
    last_updated_at: str
    ttl_ms: Integer | None
    status_message: Text = UNSET
    poll_interval_ms: Integer | UnsetType = UNSET


class Error(Shape):
    code: Integer
    message: str


def task_misfit(task: Any) -> str | None:
    """The first flaw in what a task of any status has."""
    if problem := misfit(task, Task):
        return problem
    odd = (key for key in ("createdAt", "lastUpdatedAt") if not _TIMESTAMP.fullmatch(task[key]))
    return next((f"`{key}` is no ISO 8601 timestamp" for key in odd), None)


def has_extension(capabilities: Any) -> bool:
    extensions = dig(capabilities, "extensions")
    return isinstance(extensions, dict) and TASKS_EXTENSION in extensions
