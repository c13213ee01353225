"""The server to be tried, and how to reach it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

Headers = tuple[tuple[str, str], ...]
AsgiApp = Callable[[Any, Any, Any], Awaitable[None]]


class TargetError(Exception):
    """The user's mistake, told in one line."""


class StdioServer(Protocol):
    """A stdio server that lives in this process."""

    def feed(self, data: bytes, /) -> None: ...
    def eof(self) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class _Named:
    label: str = ""
    """What reports call the target. Credentials in it are masked on the way there."""
    arguments: str = ""
    """The shell words that name it in a reproduce command, with placeholders for credentials."""
    secrets: tuple[str, ...] = ()
    """More values to mask, such as those inside the command or the URL's path."""


@dataclass(frozen=True)
class StdioTarget(_Named):
    transport: ClassVar[str] = "stdio"
    command: tuple[str, ...]
    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to our own environment."""


@dataclass(frozen=True)
class HttpTarget(_Named):
    transport: ClassVar[str] = "http"
    url: str
    headers: Headers = ()
    start: StdioTarget | None = None
    """The command that launches the server, and launches it again after a death."""


@dataclass(frozen=True)
class AsgiTarget(_Named):
    transport: ClassVar[str] = "http"
    app: AsgiApp
    url: str = "http://127.0.0.1:8000/mcp"
    headers: Headers = ()
    lifespan: bool = True


@dataclass(frozen=True)
class MemoryStdioTarget(_Named):
    transport: ClassVar[str] = "stdio"
    start: Callable[[Callable[[bytes], None], Callable[[int], None]], StdioServer]
    """Given a way to write to stdout and a way to exit, starts the server."""


Target = StdioTarget | HttpTarget | AsgiTarget | MemoryStdioTarget
