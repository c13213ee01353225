"""HTTP to an ASGI application in this process, with no socket."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import unquote

from lockstep_checker.target import AsgiApp, TargetError
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.http import path_and_headers
from lockstep_checker.wire.reply import Reply

_TIME_TO_NOTICE = 0.1


class AsgiChannel:
    def __init__(self, app: AsgiApp, address: Address, state: Json) -> None:
        self.address = address
        self._app, self._state = app, state
        self._calls: dict[Exchange, tuple[asyncio.Task[None], asyncio.Event]] = {}

    async def begin(self, exchange: Exchange, seconds: float) -> None:
        left = asyncio.Event()
        self._calls[exchange] = asyncio.create_task(self._call(exchange, left)), left

    def drop(self, exchange: Exchange) -> None:
        if exchange in self._calls:
            self._calls[exchange][1].set()

    async def close(self) -> None:
        tasks = [task for task, _ in self._calls.values()]
        for _, left in self._calls.values():
            left.set()
        if tasks:
            for task in (await asyncio.wait(tasks, timeout=_TIME_TO_NOTICE))[1]:
                task.cancel()

    def _scope(self, exchange: Exchange) -> Json:
        target, headers = path_and_headers(self.address, exchange)
        path, _, query = target.partition("?")
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": "1.1",
            "method": exchange.request.sent.verb,
            "scheme": self.address.scheme,
            "path": unquote(path),
            "raw_path": path.encode(),
            "root_path": "",
            "query_string": query.encode(),
            "headers": [(k.lower().encode(), v.strip(" \t").encode("latin-1")) for k, v in headers],
            "client": ("127.0.0.1", 1024 + id(self) // 16 % 60000),
            "server": (self.address.host, self.address.port),
            "state": dict(self._state),
        }

    async def _call(self, exchange: Exchange, left: asyncio.Event) -> None:
        reply = Reply(exchange)
        unread = [{"type": "http.request", "body": exchange.request.sent.body, "more_body": False}]

        async def receive() -> Json:
            if unread:
                return unread.pop()
            await left.wait()
            return {"type": "http.disconnect"}

        async def send(event: Json) -> None:
            if left.is_set():
                # An application that never looks for the disconnect must not hold the loop.
                await asyncio.sleep(0)
            else:
                _pass_on(event, reply)
                if not reply.is_wanted:
                    left.set()

        try:
            await self._app(self._scope(exchange), receive, send)
        except Exception as error:
            exchange.detail = f"the application raised {type(error).__name__}"
        finally:
            del self._calls[exchange]
        if not left.is_set() and exchange.status is None:
            reply.head(500, ())
            reply.end()
        elif not left.is_set():
            reply.end(exchange.detail or "the connection was reset")


def _pass_on(event: Json, reply: Reply) -> None:
    if event["type"] == "http.response.start":
        headers = ((k.decode("latin-1"), v.decode("latin-1")) for k, v in event.get("headers", ()))
        reply.head(event["status"], tuple(headers))
    elif event["type"] == "http.response.body":
        reply.body(bytes(event.get("body", b"")))
        if not event.get("more_body"):
            reply.end()


@contextlib.asynccontextmanager
async def lifespan(app: AsgiApp, state: Json, seconds: float) -> AsyncIterator[None]:
    """Start and stop the application as a server would."""
    to_app: asyncio.Queue[Json] = asyncio.Queue()
    from_app: asyncio.Queue[Json] = asyncio.Queue()

    async def run() -> None:
        # Raising is how an application says that it has no lifespan.
        with contextlib.suppress(Exception):
            scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": state}
            await app(scope, to_app.get, from_app.put)
        from_app.put_nowait({})
        from_app.put_nowait({})

    async def signal(phase: str) -> Any:
        to_app.put_nowait({"type": f"lifespan.{phase}"})
        try:
            return await asyncio.wait_for(from_app.get(), seconds)
        except TimeoutError:
            return {"type": f"lifespan.{phase}.failed", "message": "timed out"}

    task = asyncio.create_task(run())
    try:
        started = await signal("startup")
        if started.get("type") == "lifespan.startup.failed":
            raise TargetError(f"the application did not start: {started.get('message', '')}")
        try:
            yield
        finally:
            await signal("shutdown")
    finally:
        task.cancel()
