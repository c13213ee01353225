"""An ASGI application on a real port, with uvicorn."""

import asyncio
import logging
import re
import socket
import struct
from collections.abc import Callable
from typing import Protocol

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from lockstep_servers.plan import Receive, Scope, Send
from lockstep_servers.wire import RAW_HEAD, RESET

_MOST_HEAD_BYTES = 2**20
_UPGRADE = re.compile(rb"\r\n(?i:upgrade):[^\r]*")


class Hosted(Protocol):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None: ...

    def close(self) -> None: ...


def bind(host: str, port: int) -> socket.socket:
    """A socket that already listens, so that clients can connect before the server is up."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def origin_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Protocol(HttpToolsProtocol):
    """Adds what uvicorn lacks: a TCP reset, a limit on headers, and ignoring `Upgrade`."""

    _in_head = True
    _head_bytes = 0

    def data_received(self, data: bytes | memoryview) -> None:
        if self._in_head:
            head, gap, body = bytes(data).partition(b"\r\n\r\n")
            self._head_bytes += len(head)
            if self._head_bytes > _MOST_HEAD_BYTES:
                self.send_400_response(f"The headers are over {_MOST_HEAD_BYTES} bytes.")
                return
            self.app_state[RAW_HEAD] = head
            # Java's client offers h2c by default, and the parser would then drop the body.
            data = _UPGRADE.sub(b"", head) + gap + body
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._in_head, self._head_bytes = False, 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_head = True
        super().on_message_complete()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        def reset() -> None:
            if not transport.is_closing():
                raw = transport.get_extra_info("socket")
                raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                transport.abort()

        super().connection_made(transport)
        self.app_state = {RESET: reset}


class HttpServer(uvicorn.Server):
    """`run([listener])` blocks; `await serve([listener])` runs until `should_exit` is set."""

    def __init__(self, app: Hosted) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=_Protocol,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)
        self._close: Callable[[], None] = app.close
        logging.getLogger("uvicorn.error").addFilter(_is_news)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._close()  # First, because uvicorn waits for open streams to end.
        await super().shutdown(sockets)


def _is_news(record: logging.LogRecord) -> bool:
    """Malformed requests and responses that are cut short are everyday events for a fixture."""
    return record.levelno >= logging.ERROR and record.exc_info is not None
