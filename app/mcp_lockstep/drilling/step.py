"""A step of the drill: one property, and what became of it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from mcp_lockstep.drilling.fleet import Replica
from mcp_lockstep.drilling.stage import Stage

Basis = Literal["protocol", "design"]


@dataclass(frozen=True)
class Verdict:
    status: Literal["pass", "fail", "skip"]
    reason: str
    fix: str | None = None
    basis: Basis | None = None
    """Where this failure has another basis than its step."""


passed = partial(Verdict, "pass")
failed = partial(Verdict, "fail")
skipped = partial(Verdict, "skip")


@dataclass(frozen=True)
class Step:
    name: str
    basis: Basis
    perform: Callable[[Stage], Awaitable[Verdict]]
    ends_replicas: bool = False


def reach(stage: Stage, homes: list[Replica]) -> str:
    """Where a property was seen to hold."""
    if len(homes) == len(stage.replicas):
        return f"on all {len(homes)} replicas"
    return f"on {' and '.join(home.name for home in homes)} (no other serves the handle)"
