"""The way out for messages that a seam edits, replaces or holds back."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from lockstep_servers.codec import Json, copied, encode
from lockstep_servers.wire import Close, Delay, Event, Exit, Raw

if TYPE_CHECKING:
    from lockstep_servers.call import Call

log = logging.getLogger(__name__)


def edited(call: Call, original: Json) -> Json:
    message = original
    for applies, edit in call.server.plan.on_send:
        try:
            if applies(call, message):
                if message is original:  # Results share their parts with the catalogue.
                    message = copied(original)
                edit(call, message)
        except Exception:
            log.exception("A hook failed on the answer to %r", call.method)
    return message


def wire_events(call: Call, message: Json) -> Iterable[Event]:
    events: Iterable[Event] = (encode(message),)
    for hook in call.server.plan.on_wire:
        events = _through(hook, call, message, events)
    return events


class Outbox:
    """Plays one call's events in order. Only a delay needs the event loop."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._channel = call.channel
        # Each message's events, with whether it is the response.
        self._backlog: deque[tuple[Iterator[Event], bool]] = deque()
        self._waiting: asyncio.Task[None] | None = None
        self._ended = False

    def play(self, events: Iterable[Event], is_response: bool) -> None:
        self._backlog.append((iter(events), is_response))
        if not self._waiting and (delay := self._advance()):
            server = self._call.server
            self._waiting = server.spawn(self._resume(delay))
            server.sending.add(self._waiting)
            self._waiting.add_done_callback(server.sending.discard)

    def end(self) -> None:
        self._ended = True
        if not self._waiting:
            self._channel.end()

    def discard(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        self._waiting = None
        self._backlog.clear()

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
                self._channel.send(self._call, event, is_response)
            case dict():
                self._channel.send(self._call, encode(event), "method" not in event)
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
