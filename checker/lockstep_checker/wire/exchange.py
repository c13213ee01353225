"""One message to the target, and all that came back. Silence and death are values here."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any

from lockstep_checker.spec.facts import CANCELLED, SSE_TYPE
from lockstep_checker.target import Headers
from lockstep_checker.wire.codec import DECODER, Json, as_object, is_integer, show

if TYPE_CHECKING:
    from lockstep_checker.request import Request
    from lockstep_checker.wire.sse import Event

MAX_BYTES = 8 * 2**20
MAX_FRAMES = 10_000
MAX_WEIGHT = 48 * 2**20


@dataclass(frozen=True, slots=True)
class Sent:
    """Exactly what goes out, less the user's own headers. Header values are Latin-1."""

    body: bytes
    verb: str = "POST"
    headers: Headers = ()
    query: str = ""
    """Added to the target's URL."""


class Ending(Enum):
    OPEN = "a stream that is still open"
    DONE = "complete"
    SILENT = "no answer"
    CUT = "the connection closed early"
    HUNG = "the server stopped answering"
    DIED = "the server exited"
    # From here on the exchange says nothing about the server, and is not judged.
    UNSENT = "not sent"
    OBSTRUCTED = "obstructed"

    @property
    def is_fatal(self) -> bool:
        return self is Ending.DIED or self is Ending.HUNG


class Flaw(Enum):
    NOT_UTF8 = "not UTF-8"
    NOT_JSON = "not JSON"
    NOT_ONE_LINE = "not on a line of its own"
    TOO_DEEP = "nested too deeply to read"
    TOO_DENSE = "made of too many values to read"


def weigh(raw: bytes) -> int:
    """Roughly the memory that JSON takes once it is parsed, which may be 30 times its length."""
    if len(raw) < 4096:
        return 8 * len(raw)
    return 3 * len(raw) + 100 * (raw.count(b"{") + raw.count(b"[")) + 40 * raw.count(b",")


@dataclass(frozen=True, slots=True)
class Frame:
    """A line of stdout, an event's data or a JSON body."""

    raw: bytes
    value: Any = None
    flaw: Flaw | None = None

    @classmethod
    def read(cls, raw: bytes) -> Frame:
        if len(raw) > MAX_WEIGHT // 100 and weigh(raw) > MAX_WEIGHT:
            return cls(raw, None, Flaw.TOO_DENSE)
        try:
            text, flaw = raw.decode(), None
        except UnicodeDecodeError:
            text, flaw = raw.decode(errors="replace"), Flaw.NOT_UTF8
        try:
            return cls(raw, DECODER.decode(text), flaw)
        except ValueError:
            return cls(raw, None, Flaw.NOT_JSON)
        except RecursionError:
            return cls(raw, None, Flaw.TOO_DEEP)

    @property
    def is_message(self) -> bool:
        """Whether it is meant as JSON-RPC, however badly; a log line in JSON is not."""
        value = self.value
        if not isinstance(value, dict):
            return False
        if "jsonrpc" in value:
            return True
        if "id" in value and ("result" in value or isinstance(value.get("error"), dict)):
            return True
        return str(value.get("method")).startswith("notifications/")


class Exchange:
    """Fills in as the answer arrives, and may go on doing so after the sender has moved on."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.ending = Ending.OPEN
        self.detail = ""
        """More about the ending, such as an exit code."""
        self.frames: list[Frame] = []
        self.response: Json | None = None
        self.result: Json | None = None
        self.error: Json | None = None
        self.code: int | None = None
        self.others: list[Json] = []
        """Every other message: notifications, requests and surplus responses."""
        self.status: int | None = None
        self.headers: Headers = ()
        self.content_type = ""
        self.body = bytearray()
        self.events: list[Event] = []
        self.url: str | None = None
        """Where it went, if not to the endpoint."""
        self.own_headers: Headers = ()
        """The user's headers that went with the request."""
        self.size = self.weight = 0
        self.started = time.monotonic()
        self.seconds = 0.0
        """How long the response took."""
        self.closed_at = float("inf")
        """When it got its response, a cancellation from the server, or its end."""
        self.outstayed = False
        """Whether the stream was still open long after its response."""
        self.abandoned = False
        """Whether we cancelled it, after which no response is owed."""
        self.is_oversized = False
        self.upset_fence = False
        """Whether the plain request that followed it, to rule out a hang, was not served."""
        self.swallowed_fence = False
        """Whether that request got no answer at all, though a later one did."""
        self.is_explained = False
        """Set where it is known why this answer is wrong, so that no rule blames it too."""
        self.resumptions: list[Exchange] = []
        """The GET requests with which a legacy stream was taken up again."""
        self.on_message: Callable[[Exchange, Json], None] | None = None
        self._waiters: list[asyncio.Future[None]] = []

    def receive(self, frame: Frame) -> None:
        self.size += len(frame.raw)
        self.weight += weigh(frame.raw)
        if frame.flaw is Flaw.TOO_DEEP:
            self.end(Ending.OBSTRUCTED, f"a message is {frame.flaw.value}")
        elif self.size > MAX_BYTES or self.weight > MAX_WEIGHT or len(self.frames) >= MAX_FRAMES:
            self.overflow()
        else:
            self.frames.append(frame)
            if frame.is_message or self._is_bare_error(frame):
                self._file(frame.value)

    def _is_bare_error(self, frame: Frame) -> bool:
        is_error = isinstance(as_object(frame.value).get("error"), dict)
        return self.status == 200 and (is_error or "result" in as_object(frame.value))

    def _file(self, message: Json) -> None:
        if self.response is None and "method" not in message:
            self.response = message
            if isinstance(error := message.get("error"), dict):
                self.error = error
                self.code = int(error["code"]) if is_integer(error.get("code")) else None
            elif isinstance(result := message.get("result"), dict):
                self.result = result
            self.seconds = time.monotonic() - self.started
        else:
            self.others.append(message)
        if message is self.response or message.get("method") == CANCELLED:
            self._note_close()
        if self.on_message is not None:
            self.on_message(self, message)
        self.wake()

    def overflow(self) -> None:
        self.is_oversized = True
        limits = f"{MAX_BYTES >> 20} MiB, {MAX_FRAMES} messages or {MAX_WEIGHT >> 20} MiB parsed"
        self.end(Ending.OBSTRUCTED, f"an answer is past the limit of {limits}")

    def end(self, ending: Ending, detail: str = "") -> None:
        self._note_close()
        if self.ending is not Ending.OBSTRUCTED:
            self.ending, self.detail = ending, detail
        self.wake()

    def _note_close(self) -> None:
        self.closed_at = min(self.closed_at, time.monotonic())

    def wake(self) -> None:
        for waiter in self._waiters:
            _resolve(waiter)
        self._waiters.clear()

    async def until(self, ready: Callable[[], object], seconds: float) -> bool:
        """Wait for something to become true of this exchange, and say whether it did."""
        loop = asyncio.get_running_loop()
        deadline = time.monotonic() + seconds
        while not ready():
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return False
            waiter = loop.create_future()
            self._waiters.append(waiter)
            timer = loop.call_later(max(remaining, 0.001), _resolve, waiter)
            try:
                await waiter
            finally:
                timer.cancel()
        return True

    def has_answer(self) -> bool:
        """Whether the server has reacted: with a response, or by opening the stream asked for."""
        if self.response is not None:
            return True
        if self.request.sent.verb != "POST":
            return self.status is not None
        return self.request.is_listen and bool(self.others)

    def has_ended(self) -> bool:
        return self.ending is not Ending.OPEN

    def is_settled(self) -> bool:
        return self.has_ended() or self.has_answer()

    def is_over(self) -> bool:
        """Whether it has its response, or never will."""
        return self.has_ended() or self.response is not None

    @property
    def is_judged(self) -> bool:
        return self.ending is not Ending.UNSENT and self.ending is not Ending.OBSTRUCTED

    @property
    def is_stream(self) -> bool:
        return self.content_type == SSE_TYPE

    @property
    def is_served(self) -> bool:
        if self.response is None:
            return self.request.is_listen and bool(self.others)
        return self.result is not None

    @property
    def messages(self) -> list[Json]:
        return self.others if self.response is None else [self.response, *self.others]

    def notifications(self, method: str) -> list[Json]:
        """The `params` of each such notification, in order."""
        return [as_object(m.get("params")) for m in self.others if m.get("method") == method]

    def header(self, name: str) -> str | None:
        name = name.lower()
        values = [value for key, value in self.headers if key.lower() == name]
        return ", ".join(values) if values else None

    def describe(self) -> str:
        """The outcome in a few words."""
        parts = [] if self.status is None else [f"HTTP {self.status}"]
        if (error := self.error) is not None:
            parts.append(f"error {show(error.get('code'))}")
        elif (result := self.result) is not None:
            parts.append("a result with isError" if result.get("isError") else "a result")
        elif self.response is not None:
            parts.append("a malformed response")
        elif self.detail and (not self.is_judged or self.ending is Ending.CUT):
            parts.append(self.detail)
        elif self.ending is not Ending.DONE:
            parts.append(self.ending.value + (f" ({self.detail})" if self.detail else ""))
        elif self.status != 202:
            parts.append("no JSON-RPC response")
        return ", ".join(parts)


def _resolve(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
