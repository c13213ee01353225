"""One stdio process: every frame on stdout is given to the exchange that it belongs to."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any

from lockstep_checker.request import Kind
from lockstep_checker.spec.facts import (
    ACKNOWLEDGED,
    CANCELLED,
    INVALID_REQUEST,
    LOG_LEVEL_KEY,
    PARSE_ERROR,
    SUBSCRIPTION_KEY,
)
from lockstep_checker.wire.codec import Json, dig, same_id
from lockstep_checker.wire.exchange import MAX_BYTES, Ending, Exchange, Frame
from lockstep_checker.wire.ledger import REMEMBERED, Ledger
from lockstep_checker.wire.lines import LineReader
from lockstep_checker.wire.process import OnGone, Pipe, Reader

_INITIALIZED = "notifications/initialized"
_WAIT_FOR_NEWLINE = 2.5


class StdioChannel:
    pipe: Pipe

    def __init__(self) -> None:
        self.gone = asyncio.Event()
        self.ids_are_reliable = True
        self.look_back = 16
        self._lines = LineReader()
        self._by_id, self._by_token = Ledger(), Ledger()
        self._recent: list[Exchange] = []
        self._early: list[Frame] = []
        self._flush_timer: asyncio.TimerHandle | None = None
        self._omits_newlines = False

    @classmethod
    async def open(cls, connect: Callable[[Reader, OnGone], Awaitable[Pipe]]) -> "StdioChannel":
        channel = cls()
        channel.pipe = await connect(channel._read, channel._lose)
        return channel

    def begin(self, exchange: Exchange) -> None:
        request = exchange.request
        if "id" in request.message:
            self._by_id.add(request.id, exchange)
        if "progressToken" in request.meta:
            self._by_token.add(request.meta["progressToken"], exchange)
        self._recent.append(exchange)
        del self._recent[:-REMEMBERED]
        while self._early:
            exchange.receive(self._early.pop(0))
        if self.gone.is_set():
            exchange.end(Ending.DIED)
        else:
            self.pipe.write(request.sent.body + b"\n")

    async def close(self) -> None:
        self.gone.set()
        for exchange in self._recent:
            if not exchange.is_settled():
                exchange.end(Ending.UNSENT, "no answer before we ended the process")
        await self.pipe.stop()

    def _lose(self, detail: str) -> None:
        if self.gone.is_set():
            return
        self._deliver(self._lines.flush())
        self.gone.set()
        for exchange in self._recent:
            if exchange.ending is Ending.OPEN and not exchange.is_settled():
                exchange.end(Ending.DIED, detail)

    def _read(self, chunk: bytes) -> None:
        if self.gone.is_set():
            return
        self._deliver(self._lines.feed(chunk))
        if self._flush_timer is not None:
            self._flush_timer.cancel()
        if self._lines.buffered > MAX_BYTES:
            self._give_up()
        elif self._lines.buffered:
            wait = 0 if self._omits_newlines else _WAIT_FOR_NEWLINE
            self._flush_timer = asyncio.get_running_loop().call_later(wait, self._flush)

    def _flush(self) -> None:
        if frames := self._lines.flush():
            self._omits_newlines = True
            self._deliver(frames)

    def _give_up(self) -> None:
        self.gone.set()
        self._lines = LineReader()
        for exchange in self._recent:
            if not exchange.is_settled() or exchange is self._recent[-1]:
                exchange.overflow()

    def _deliver(self, frames: list[Frame]) -> None:
        for frame in frames:
            if not self._recent:
                self._early = [*self._early[:REMEMBERED], frame]
                continue
            owner = self._owner(frame.value) if frame.is_message else self._current()
            if owner is None:
                continue
            owner.receive(frame)
            if owner.ending is Ending.OBSTRUCTED:
                self._give_up()
                return
            if owner.response is not None and owner.ending in (Ending.OPEN, Ending.SILENT):
                owner.end(Ending.DONE)

    def _owner(self, message: Json) -> Exchange | None:
        """None for a late message about an exchange that nobody holds any more."""
        if "method" not in message:
            return self._asker(message)
        params = message.get("params")
        subscription = dig(params, "_meta", SUBSCRIPTION_KEY)
        if subscription is None and message["method"] == CANCELLED:
            subscription = dig(params, "requestId")
        if owner := self._by_id.find(subscription):
            is_repeat = message["method"] == ACKNOWLEDGED and owner.notifications(ACKNOWLEDGED)
            # A second acknowledgment is a newer subscription's, under the wrong id.
            unacknowledged = (e for e in self._waiting() if is_repeat and e.request.is_listen)
            return next(unacknowledged, owner)
        if self._by_id.may_be_late(subscription):
            return None
        token = dig(params, "progressToken")
        if (owner := self._by_token.find(token)) or self._by_token.may_be_late(token):
            return owner
        if message["method"] == "notifications/message":
            # Nothing in it names its request, so any that asked for logs gets the benefit.
            for exchange in reversed(self._recent):
                request = exchange.request
                if exchange.response is None and LOG_LEVEL_KEY in request.meta and request.is_owed:
                    return exchange
        return self._current()

    def _asker(self, response: Json) -> Exchange | None:
        reply_id = response.get("id")
        owner = self._by_id.find(reply_id)
        if (owner is None or owner.response is not None) and self._by_id.may_be_late(reply_id):
            return None
        if owner and (owner.response is None or same_id(owner.response.get("id"), reply_id)):
            return self._unless_stale(owner, response)
        if owner and owner.response is not None and owner.response.get("id") is None:
            owner.is_explained = True  # It was given another message's late error.
            return None
        for exchange in self._recent[-2:] if reply_id is None else ():
            if exchange.request.method == _INITIALIZED and exchange.response is None:
                return exchange
        waiting = self._waiting()
        unread = dig(response, "error", "code") in (PARSE_ERROR, INVALID_REQUEST)
        if reply_id is None and unread and (garbage := self._garbage_for(response, waiting)):
            return garbage
        if reply_id is None and (unread or not waiting):
            # An error about bad input may be overtaken by the answers to later requests.
            for exchange in reversed(self._recent[-16:]):
                if exchange.response is None and exchange.request.may_be_unread:
                    return exchange
        self.ids_are_reliable = False
        if waiting:
            return waiting[0]
        silent = (e for e in reversed(self._recent) if e.ending is Ending.SILENT)
        return next(silent, self._current())

    def _garbage_for(self, refusal: Json, waiting: list[Exchange]) -> Exchange | None:
        """An unanswered message that this is the right error for, however late it comes."""
        is_parse_error = refusal["error"]["code"] == PARSE_ERROR
        due = Kind.NOT_JSON if is_parse_error else Kind.INVALID
        if not is_parse_error and any(e.request.may_be_unread for e in waiting):
            return None
        if any(exchange.request.oddities for exchange in waiting):
            return None
        recent = reversed(self._recent[-self.look_back :])
        return next((e for e in recent if e.response is None and e.request.kind is due), None)

    def _waiting(self) -> list[Exchange]:
        return [exchange for exchange in self._recent[-16:] if not exchange.is_settled()]

    def _unless_stale(self, owner: Exchange, response: Json) -> Exchange:
        """A mangled id may be that of an old request, and then is no second answer to it."""
        if owner.response is None or owner in self._recent[-16:]:
            return owner
        waiting = self._waiting()
        if response == owner.response:
            alike = (e for e in waiting if e.request.method == owner.request.method)
            waiting = [e for e in alike if e.request.is_request and not _is_plain(e.request.id)]
        return next(iter(waiting), owner)

    def _current(self) -> Exchange:
        for exchange in self._recent[-2:]:
            if not exchange.is_settled():
                return exchange
        return self._recent[-1]


def _is_plain(identifier: Any) -> bool:
    """Whether every number type holds it."""
    return re.fullmatch(r"[1-9][0-9]{0,6}", str(identifier)) is not None
