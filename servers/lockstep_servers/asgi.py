"""Streamable HTTP as a plain ASGI application, with the MCP endpoint at `/mcp`."""

import asyncio
from collections.abc import Callable

from lockstep_servers.call import Call
from lockstep_servers.config import Config
from lockstep_servers.core import Server
from lockstep_servers.plan import Asgi, Receive, Scope, Send
from lockstep_servers.streams import HttpChannel, Response
from lockstep_servers.wire import Head, HttpRequest

# The key of the ASGI scope under which a wrapper may say who is calling.
PRINCIPAL = "mcp.principal"

_KEEP_ALIVE_SECONDS = 15


def route_path(scope: Scope) -> str:
    """The path below the point at which the fixture is mounted."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


class App:
    """Needs no lifespan. `close()` ends its streams and whatever runs in the background."""

    def __init__(self, config: Config, exit: Callable[[int], None] | None = None) -> None:
        self.server = Server(config)
        self._exit = exit
        self._app: Asgi = self._endpoint
        for wrap in self.server.plan.wrappers:
            self._app = wrap(self._app, self.server)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._app(scope, receive, send)
        elif scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
            await receive()
            self.close()
            await send({"type": "lifespan.shutdown.complete"})

    def close(self) -> None:
        self.server.close()

    async def _endpoint(self, scope: Scope, receive: Receive, send: Send) -> None:
        if route_path(scope) not in ("/mcp", "/mcp/"):
            head = Head(404, {"content-type": "text/plain"})
            await respond(send, head, b"Not found. The MCP endpoint is /mcp.\n")
            return
        body = await read_body(receive, self.server.config.limits.message_bytes)
        if body is None:
            return
        response = Response()
        channel = HttpChannel(response, self._exit)
        request = HttpRequest(scope["method"], read_headers(scope), scope)
        channel.carry(call := Call(self.server, channel, body, request))
        call.principal = scope.get(PRINCIPAL)
        self.server.receive(call)
        if response.head and response.ended and not response.aborted:
            await respond(send, response.head, b"".join(response.chunks))
            return
        try:
            await stream(response, receive, send)
        finally:
            if response.aborted:
                self.server.react("disconnect", call)


def asgi_app(config: Config, exit: Callable[[int], None] | None = None) -> App:
    """`exit` is called when the fixture wants its process to end."""
    return App(config, exit)


def read_headers(scope: Scope) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1").strip(" \t")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


async def read_body(receive: Receive, limit: int) -> bytes | None:
    """Stops reading just past the limit. None if the client has gone."""
    chunks, size = [], 0
    while True:
        event = await receive()
        if event["type"] != "http.request":
            return None
        chunks.append(event.get("body", b""))
        size += len(chunks[-1])
        if size > limit or not event.get("more_body"):
            return b"".join(chunks)


def _start(head: Head) -> Scope:
    headers = [(name.encode(), value.encode("latin-1")) for name, value in head.headers.items()]
    return {"type": "http.response.start", "status": head.status, "headers": headers}


async def respond(send: Send, head: Head, body: bytes = b"") -> None:
    head.headers.setdefault("content-length", str(len(body)))
    await send(_start(head))
    await send({"type": "http.response.body", "body": body})


async def stream(response: Response, receive: Receive, send: Send) -> None:
    """Send the response as it is written. It is left `aborted` if the client goes first."""

    async def watch() -> None:
        while (await receive())["type"] == "http.request":
            pass
        response.end(aborted=True)

    watcher = asyncio.ensure_future(watch())
    try:
        await _relay(response, send)
    except OSError:  # How some ASGI servers say that the client has gone.
        pass
    finally:
        watcher.cancel()
        response.end(aborted=True)
        response.chunks.clear()
        if response.taken:
            response.taken.set()


async def _relay(response: Response, send: Send) -> None:
    changed = response.changed = asyncio.Event()
    while not (response.head or response.ended):
        changed.clear()
        await changed.wait()
    if not (head := response.head):
        return
    if response.ended and not response.aborted:
        await respond(send, head, b"".join(response.chunks))
        return
    await send(_start(head))
    is_sse = head.headers.get("content-type", "").startswith("text/event-stream")
    while True:
        changed.clear()
        body, ended = b"".join(response.chunks), response.ended
        response.chunks.clear()
        more = not ended or response.aborted
        if body or not more:
            await send({"type": "http.response.body", "body": body, "more_body": more})
        if response.taken:
            response.taken.set()
        if ended:
            return
        try:
            async with asyncio.timeout(_KEEP_ALIVE_SECONDS if is_sse else None):
                await changed.wait()
        except TimeoutError:
            response.write(b":\n\n")
