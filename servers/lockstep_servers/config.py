"""Everything that tells one fixture from another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from lockstep_servers.catalogue import Catalogue
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Declaration
from lockstep_servers.protocol import TASKS
from lockstep_servers.task_store import MemoryTaskStore, TaskStore


class FixtureError(ValueError):
    """A fixture name or file that cannot be used. The message is meant for the user."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> FixtureError:
    from difflib import get_close_matches

    nearest = get_close_matches(name.lower(), sorted(known), n=1, cutoff=0)
    hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
    return FixtureError(f"unknown {what} {name!r}{hint}")


@dataclass(frozen=True)
class Limits:
    message_bytes: int = 8 * 1024 * 1024
    nesting: int = 200
    running: int = 2000
    subscriptions: int = 1000
    sessions: int = 2000
    tasks: int = 10_000


def every_capability() -> Json:
    return {
        "tools": {"listChanged": True},
        "resources": {"listChanged": True, "subscribe": True},
        "prompts": {"listChanged": True},
        "completions": {},
        "logging": {},
        "extensions": {TASKS: {}},
    }


@dataclass(frozen=True)
class Config:
    era: Literal["modern", "legacy", "dual"] = "modern"
    versions: tuple[str, ...] = ("2026-07-28",)
    legacy_versions: tuple[str, ...] = ("2025-11-25", "2025-06-18")  # Newest first.
    name: str = "mcp-lockstep-fixture"
    version: str = "1.0.0"
    instructions: str | None = None
    capabilities: Json = field(default_factory=every_capability)
    catalogue: Catalogue = field(default_factory=Catalogue)
    page_size: int = 100
    ttl_ms: int = 0
    cache_scope: Literal["public", "private"] = "private"
    latency_ms: int = 0
    sse_replies: bool = False
    allowed_origins: tuple[str, ...] = ()  # Besides those on loopback.
    # Replicas that share a key accept each other's `requestState`. None makes a random one.
    state_key: str | None = field(default=None, repr=False)
    state_ttl_ms: int = 600_000
    task_ttl_ms: int = 300_000
    task_poll_ms: int = 50
    task_store: Callable[[], TaskStore] = MemoryTaskStore
    limits: Limits = Limits()
    # Settings of a base or variant that has its own, under its name, such as "auth".
    options: dict[str, Json] = field(default_factory=dict, repr=False)
    declarations: tuple[Declaration, ...] = ()

    @property
    def offers_tasks(self) -> bool:
        return TASKS in self.capabilities.get("extensions", ())

    def offers(self, family: str, feature: str) -> bool:
        """Whether a flag such as `("resources", "subscribe")` is declared."""
        return bool(self.capabilities.get(family, {}).get(feature))
