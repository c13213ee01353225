"""HTTP/1.1 with hand-built requests, since client libraries tidy or refuse the bytes we test."""

import asyncio
import re
import socket
import sys
from typing import Protocol

import httptools

from lockstep_checker.spec.syntax import is_token
from lockstep_checker.target import Headers
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.dial import Dialler
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.manners import Manners
from lockstep_checker.wire.reply import Reply

_MAX_HEAD = 256 * 1024
_SENDABLE_VALUE = re.compile(r"[^\r\n\u0100-\U0010ffff]*")
_FRAMING_HEADERS = ("content-length", "transfer-encoding", "upgrade", "expect")


class HttpChannel(Protocol):
    address: Address

    async def begin(self, exchange: Exchange, seconds: float) -> None: ...
    def drop(self, exchange: Exchange) -> None: ...
    async def close(self) -> None: ...


def why_unsendable(sent: Sent) -> str | None:
    """Such a request could smuggle in a second one, past the guard."""
    if not is_token(sent.verb) or sent.verb.upper() == "CONNECT":
        return "its HTTP method is not one that can be sent"
    if not sent.query.isascii() or not sent.query.isprintable() or " " in sent.query:
        return "its query is not one that can be sent"
    for name, value in sent.headers:
        if not is_token(name) or not _SENDABLE_VALUE.fullmatch(value):
            return "a header holds characters that HTTP cannot carry"
        if name.lower() in _FRAMING_HEADERS:
            return f"the {name} header is the transport's to set"
    return None


def path_and_headers(address: Address, exchange: Exchange) -> tuple[str, Headers]:
    """All that goes before the body. The request's headers win over the user's and ours."""
    sent = exchange.request.sent
    path = address.path
    if sent.query:
        path += ("&" if "?" in path else "?") + sent.query
    headers = list(sent.headers)
    given = {name.lower() for name, _ in headers}
    headers += [pair for pair in exchange.own_headers if pair[0].lower() not in given]
    given.update(name.lower() for name, _ in exchange.own_headers)
    if "host" not in given:
        headers.insert(0, ("Host", address.authority))
    if "user-agent" not in given:
        headers.append(("User-Agent", "mcp-lockstep"))
    if "accept-encoding" not in given:
        headers.append(("Accept-Encoding", "identity"))
    if sent.body or sent.verb == "POST":
        headers.append(("Content-Length", str(len(sent.body))))
    return path, tuple(headers)


class SocketChannel:
    """A pool of connections to one address."""

    def __init__(
        self, address: Address, dialler: Dialler | None = None, manners: Manners | None = None
    ) -> None:
        self.manners = manners or Manners()
        self.manners.pools.add(self)
        self.address = address
        self._dialler = dialler or Dialler(address)
        self.idle: list[_Connection] = []
        self.busy: dict[Exchange, _Connection] = {}

    async def begin(self, exchange: Exchange, seconds: float) -> None:
        try:
            connection = self.idle.pop() if self.idle else await self._connect(seconds)
        except OSError as error:
            exchange.end(
                Ending.CUT, f"cannot connect: {error.strerror or str(error) or 'timed out'}"
            )
            return
        sent = exchange.request.sent
        path, headers = path_and_headers(self.address, exchange)
        fields = "".join([f"{k}: {v}\r\n" for k, v in headers + self._dialler.headers])
        head = f"{sent.verb} {self._dialler.prefix}{path} HTTP/1.1\r\n{fields}\r\n"
        self.busy[exchange] = connection
        connection.send(Reply(exchange), head.encode("latin-1") + sent.body)

    async def _connect(self, seconds: float) -> "_Connection":
        accepted = await self.manners.wait_to_connect()
        async with asyncio.timeout(seconds):
            return await self._dialler.connect(lambda: _Connection(self, accepted))

    def close_idle(self) -> None:
        while self.idle:
            self.idle.pop().abandon()

    def drop(self, exchange: Exchange) -> None:
        if (connection := self.busy.pop(exchange, None)) is not None:
            connection.abandon()

    async def close(self) -> None:
        self.close_idle()
        for connection in self.busy.values():
            connection.abandon()
        self.busy.clear()


class _Connection(asyncio.Protocol):
    """Its `on_` methods are the callbacks of the parser."""

    _transport: asyncio.Transport

    def __init__(self, pool: SocketChannel, accepted: asyncio.Event) -> None:
        self._pool, self._accepted = pool, accepted
        self._parser = httptools.HttpResponseParser(self)
        self._reply: Reply | None = None
        self._headers: list[tuple[str, str]] = []
        self._head_size = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport  # type: ignore[assignment]

    def send(self, reply: Reply, data: bytes) -> None:
        self._reply, self._head_size = reply, 0
        if self._transport.is_closing():
            self._finish("the connection was reset")
        else:
            self._transport.write(data)

    def abandon(self) -> None:
        self._reply = None
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        self._accepted.set()
        reply = self._reply
        if reply is None:
            self._transport.abort()
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._finish(f"the answer is not valid HTTP: {error}")
            self._transport.abort()
        if reply.exchange.status is None:
            self._head_size += len(data)
            if self._head_size > _MAX_HEAD:
                reply.exchange.overflow()
        if self._reply is reply and not reply.is_wanted:
            self._pool.drop(reply.exchange)
        elif self._reply is reply and not self._transport.is_closing():
            self._acknowledge()

    def _acknowledge(self) -> None:
        """A server that leaves Nagle's algorithm on holds back the rest for 40 ms otherwise."""
        if sys.platform == "linux":
            connection = self._transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._reply is not None and self._reply.exchange.status is None:
            self._headers.append((name.decode("latin-1"), value.decode("latin-1").strip(" \t")))

    def on_headers_complete(self) -> None:
        status, headers, self._headers = self._parser.get_status_code(), self._headers, []
        if self._reply is not None and status >= 200:
            self._reply.head(status, tuple(headers))

    def on_body(self, chunk: bytes) -> None:
        if self._reply is not None:
            self._reply.body(chunk)

    def on_message_complete(self) -> None:
        if self._reply is None or self._reply.exchange.status is None:
            return
        self._finish()
        if self._parser.should_keep_alive() and self._pool.manners.keeps_next():
            self._pool.idle.append(self)
        else:
            self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        if self in self._pool.idle:
            self._pool.idle.remove(self)
        if self._reply is not None:
            exchange = self._reply.exchange
            is_framed = exchange.header("content-length") or exchange.header("transfer-encoding")
            is_whole = exchange.status is not None and not is_framed and exc is None
            self._finish("" if is_whole else "the connection was reset")

    def _finish(self, cut_by: str = "") -> None:
        reply, self._reply = self._reply, None
        if reply is not None:
            self._pool.busy.pop(reply.exchange, None)
            reply.end(cut_by)
