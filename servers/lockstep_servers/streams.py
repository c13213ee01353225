"""One HTTP response as the core writes it: a JSON body, or SSE that a legacy client can resume."""

import asyncio
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from lockstep_servers.call import Call
from lockstep_servers.wire import RESET, Channel, Head

SSE_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}
_JSON_HEADERS = {"content-type": "application/json"}
_KEPT_STREAMS = 32
_KEPT_EVENTS = 128
_KEPT_CONNECTIONS = 1024
_BACKLOG_CHUNKS = 10_000
_PRIMING = b"retry: 100\ndata: \n\n"


class Response:
    """What has been written and not yet handed to the HTTP server."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.chunks: list[bytes] = []
        self.ended = False
        self.aborted = False
        self.changed: asyncio.Event | None = None  # Set by the adapter only if it has to wait.
        self.taken: asyncio.Event | None = None

    def write(self, data: bytes) -> None:
        if len(self.chunks) >= _BACKLOG_CHUNKS:
            self.end(aborted=True)  # The client has stopped reading.
        if not self.ended:
            self.chunks.append(data)
            self.wake()

    def end(self, *, aborted: bool = False) -> None:
        if not self.ended:
            self.ended, self.aborted = True, aborted
            self.wake()

    def wake(self) -> None:
        if self.changed:
            self.changed.set()


class HttpChannel(Channel):
    _call: weakref.ref[Call]

    def __init__(self, response: Response, on_exit: Callable[[int], None] | None) -> None:
        self.response = response
        self._on_exit = on_exit
        self._is_sse = False
        self._ended = False
        # Of a stream that can be resumed.
        self._name = ""
        self._sent = 0
        self._history: deque[tuple[int, bytes]] | None = None

    def carry(self, call: Call) -> None:
        """The call holds the channel, so that both are freed with no work for the collector."""
        self._call = weakref.ref(call)

    @property
    def call(self) -> Call:
        call = self._call()
        assert call is not None
        return call

    @property
    def state(self) -> dict[str, Any]:
        known: dict[object, dict[str, Any]] = self.call.server.state.setdefault("connections", {})
        if len(known) > _KEPT_CONNECTIONS:
            del known[next(iter(known))]
        client = self.call.http.scope.get("client") if self.call.http else None
        return known.setdefault(tuple(client or ()), {})

    def send(self, call: Call, data: bytes, is_response: bool) -> None:
        if self.response.head is None:
            if is_response and not (call.stream and call.status == 200):
                self._begin(_JSON_HEADERS)
            else:
                self.open_stream()
        if self._is_sse:
            self._event(b"event: message\ndata: %b\n\n" % data.replace(b"\n", b"\ndata: "))
        else:
            self.response.write(self._framed(data))

    def write(self, data: bytes) -> None:
        if self.response.head is None:
            if self.call.stream:
                self.open_stream()
            else:
                self._begin(_JSON_HEADERS)
        self.response.write(data)

    def end(self) -> None:
        if self.response.head is None:
            # A request that ends unanswered gets an empty stream: JSON would promise a body.
            unanswered = self.call.id is not None and self.call.status == 200
            self._begin(SSE_HEADERS if unanswered else {})
        self._ended = True
        self.response.end()

    def pause(self) -> None:
        session = self.call.session
        if session and session.version >= "2025-11-25":
            if self.response.head is None:
                self.open_stream()
            self._event(_PRIMING)
            self.response.end()

    def abort(self, reset: bool = False) -> None:
        if reset and self.call.http and RESET in self.call.http.scope.get("state", ()):
            self.call.http.scope["state"][RESET]()
        if self.response.head is None:
            self._begin(_JSON_HEADERS)
        self.response.end(aborted=True)

    def exit(self, code: int) -> None:
        if self._on_exit:
            self._on_exit(code)
        self.abort()

    async def drain(self) -> None:
        response = self.response
        if response.chunks and not response.ended:
            response.taken = asyncio.Event()
            await response.taken.wait()

    def open_stream(self) -> None:
        self._begin(SSE_HEADERS)
        self._is_sse = True
        if not (session := self.call.session):
            return
        self._name, self._history = str(session.next_number()), deque(maxlen=_KEPT_EVENTS)
        session.streams[self._name] = self
        if len(session.streams) > _KEPT_STREAMS:
            session.streams.popitem(last=False)
        if session.version >= "2025-11-25":  # Older clients would parse the empty data.
            self._event(_PRIMING)

    def resume(self) -> bool:
        """Hand this response to the stream that `Last-Event-ID` names, if there is one."""
        name, _, seen = self.call.headers.get("last-event-id", "").partition("-")
        earlier = self.call.session.streams.get(name) if self.call.session else None
        if not (earlier and earlier._history and seen.isdecimal() and len(seen) < 20):
            return False
        self._begin(SSE_HEADERS)
        earlier.response.end()
        earlier.response = self.response
        for number, event in earlier._history:
            if number > int(seen):
                self.response.write(event)
        if earlier._ended:
            self.response.end()
        return True

    def _begin(self, headers: dict[str, str]) -> None:
        call = self.call
        head = self.response.head = Head(call.status, headers | call.reply_headers)
        for edit in call.server.plan.on_head:
            edit(call, head)
        self.response.wake()

    def _event(self, event: bytes) -> None:
        if self._history is None:
            self.response.write(self._framed(event))
            return
        self._sent += 1
        event = self._framed(b"id: %b-%d\n%b" % (self._name.encode(), self._sent, event))
        self._history.append((self._sent, event))
        self.response.write(event)

    def _framed(self, data: bytes) -> bytes:
        for edit in self.call.server.plan.on_frame:
            data = edit(self.call, data)
        return data
