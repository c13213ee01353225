"""Runs a fixture for as long as a test of some client needs it."""

import asyncio
import contextlib
import subprocess
import threading
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from lockstep_checker.target import TargetError
from lockstep_servers.config import Config
from mcp_lockstep.targets.fixtures import Transport, known_transport, load_fixture, serve_command


@dataclass(frozen=True)
class Served:
    """A fixture that a client can connect to."""

    name: str
    transport: Transport
    url: str = ""
    """Over HTTP, the MCP endpoint."""
    command: tuple[str, ...] = ()
    """Over stdio, what the client is to start."""


@contextlib.contextmanager
def serve(fixture: str | Config = "modern", transport: Transport = "http") -> Iterator[Served]:
    """Serve a fixture, such as "dual+sse-replies", until the block ends.

    Over HTTP it listens on a free port of 127.0.0.1. A name runs in a process of its own; a
    `Config`, which may hold your handlers, runs in a thread and only over HTTP.
    """
    if isinstance(fixture, Config):
        if transport != "http":
            raise TargetError("a Config is served only over http; for stdio, name a TOML file")
        with _in_a_thread(fixture) as url:
            yield Served(fixture.name, transport, url)
        return
    load_fixture(fixture)  # A typo is better told here than by a process that exits.
    if known_transport(transport) == "stdio":
        yield Served(fixture, transport, command=serve_command(fixture, "--stdio"))
    else:
        with _in_a_process(fixture) as url:
            yield Served(fixture, transport, url)


@contextlib.asynccontextmanager
async def serve_async(
    fixture: str | Config = "modern", transport: Transport = "http"
) -> AsyncIterator[Served]:
    """`serve`, without holding up the event loop as the fixture starts and stops."""
    stack = contextlib.ExitStack()
    starting = asyncio.create_task(
        asyncio.to_thread(stack.enter_context, serve(fixture, transport))
    )
    try:
        yield await asyncio.shield(starting)
    finally:
        await asyncio.wait([starting])
        await asyncio.to_thread(stack.close)


@contextlib.contextmanager
def _in_a_process(name: str) -> Iterator[str]:
    command = serve_command(name, "--http", "0")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            url = process.stdout.readline().decode().strip() if process.stdout else ""
            if not url:
                raise TargetError(f"{name} exited with code {process.wait()} before it listened")
            yield url
        finally:
            process.kill()  # It has nothing to save, and uvicorn takes 0.2 s to end politely.


@contextlib.contextmanager
def _in_a_thread(config: Config) -> Iterator[str]:
    from lockstep_servers.asgi import asgi_app
    from lockstep_servers.hosting import HttpServer, bind, origin_of

    def stop(_code: int = 0) -> None:
        server.should_exit = True

    server = HttpServer(asgi_app(config, stop))
    with bind("127.0.0.1", 0) as listener:
        url = f"{origin_of(listener)}/mcp"
        thread = threading.Thread(target=lambda: asyncio.run(server.serve([listener])), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            stop()
            thread.join()
