"""The way out for one call's messages: through the plan's hooks, in order, to the channel."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from lockstep_servers.codec import Json, copied, encode
from lockstep_servers.wire import Channel, Close, Delay, Event, Exit, Raw

if TYPE_CHECKING:
    from lockstep_servers.call import Call
    from lockstep_servers.core import Server

log = logging.getLogger("lockstep_servers")


class Outbox:
    # Events that wait behind a delay, each batch with whether its message is the response.
    _backlog: deque[tuple[Iterator[Event], bool]] | None = None
    _waiting: asyncio.Task[None] | None = None
    _ended = False

    def __init__(self, server: Server, channel: Channel) -> None:
        self._server = server
        self._channel = channel

    def post(self, call: Call, message: Json) -> None:
        plan = self._server.plan
        is_response = "method" not in message
        if plan.on_send:
            message = copied(message)  # Results share their parts with the catalogue.
            for edit in plan.on_send:
                try:
                    edit(call, message)
                except Exception:
                    log.exception("A hook failed on the answer to %r", call.method)
        if not plan.on_wire and not self._waiting:
            self._channel.send(encode(message), is_response)
            return
        events: Iterable[Event] = (encode(message),)
        for hook in plan.on_wire:
            events = _through(hook, call, message, events)
        self.play(events, is_response)

    def play(self, events: Iterable[Event], is_response: bool = False) -> None:
        if self._backlog is None:
            self._backlog = deque()
        self._backlog.append((iter(events), is_response))
        if not self._waiting and (delay := self._advance()):
            self._waiting = self._server.spawn(self._resume(delay))
            self._server.sending.add(self._waiting)
            self._waiting.add_done_callback(self._server.sending.discard)

    def end(self) -> None:
        self._ended = True
        if not self._waiting:
            self._channel.end()

    def discard(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        self._backlog = self._waiting = None

    def _advance(self) -> Delay | None:
        while self._backlog:
            events, is_response = self._backlog[0]
            for event in events:
                if isinstance(event, Delay):
                    return event
                self._perform(event, is_response)
            if self._backlog:
                self._backlog.popleft()
        return None

    def _perform(self, event: Event, is_response: bool) -> None:
        match event:
            case bytes():
                self._channel.send(event, is_response)
            case dict():
                self._channel.send(encode(event), "method" not in event)
            case Raw(data):
                self._channel.write(data)
            case Close(reset):
                self._channel.abort(reset)
            case Exit(code):
                self._channel.exit(code)

    async def _resume(self, delay: Delay | None) -> None:
        while delay:
            await asyncio.sleep(delay.seconds)
            await self._channel.drain()
            delay = self._advance()
        self._waiting = None
        if self._ended:
            self._channel.end()


def _through(
    hook: Callable[[Call, Json, bytes], Iterable[Event]],
    call: Call,
    message: Json,
    events: Iterable[Event],
) -> Iterator[Event]:
    for event in events:
        if not isinstance(event, bytes):
            yield event
            continue
        try:
            yield from hook(call, message, event)
        except Exception:
            log.exception("A hook failed on the answer to %r", call.method)
            yield event
