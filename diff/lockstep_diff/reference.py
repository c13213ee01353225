"""The reference server, which runs in this process."""

import contextlib
from collections.abc import Iterator
from functools import partial

from lockstep_checker.target import AsgiTarget, MemoryStdioTarget
from lockstep_servers.asgi import asgi_app
from lockstep_servers.config import Config
from lockstep_servers.stdio import StdioConnection


@contextlib.contextmanager
def memory_target(
    config: Config, transport: str, label: str = "reference"
) -> Iterator[AsgiTarget | MemoryStdioTarget]:
    """A fixture as a target, with no process and no socket. Leave it inside the running loop."""
    if transport != "http":
        yield MemoryStdioTarget(partial(StdioConnection, config), label=label)
        return
    app = asgi_app(config)
    try:
        yield AsgiTarget(app, lifespan=False, label=label)
    finally:
        app.close()
