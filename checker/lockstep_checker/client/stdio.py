"""A conversation with one process, which has a history and may say nothing at all."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Sequence

from lockstep_checker.client.base import Client, rendered
from lockstep_checker.draft import Draft
from lockstep_checker.link import Link
from lockstep_checker.request import Request
from lockstep_checker.spec import facts
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.guard import MADE_UP
from lockstep_checker.wire.stdio import StdioChannel

_LEAST_WAIT = 0.002
_SLOW_ENOUGH_TO_OVERLAP = 0.03
_SLOW_AT_TIMES = 0.5
_AMPLE_GRACE = 0.25
_MOST_OVERLAPPING = 16
_QUEUED = 1.6
_REST_AFTER_QUEUEING = 24


class _Window:
    """How many requests may overlap. Those of a server that works in turn would only queue."""

    def __init__(self) -> None:
        self.size = 2
        self._slowest_alone = 0.0
        self._rest = 0

    def note(self, seconds: float, was_alone: bool) -> None:
        if was_alone:
            self._slowest_alone = max(self._slowest_alone, seconds)
            self._rest -= 1
            self.size = max(self.size, 1 if self._rest > 0 else 2)
        elif seconds > _QUEUED * self._slowest_alone:
            self.size, self._rest = 1, _REST_AFTER_QUEUEING
        elif self._rest <= 0:
            self.size = min(self.size + 1, _MOST_OVERLAPPING)


def _may_run_a_tool(request: Request) -> bool:
    return request.method == "tools/call" and MADE_UP not in str(request.name or MADE_UP)


class StdioClient(Client):
    def __init__(self, link: Link, is_legacy: bool) -> None:
        super().__init__(link, is_legacy)
        self.history: deque[Exchange] = deque(maxlen=256)
        """The latest that this process was sent, fences aside."""
        self._channel: StdioChannel | None = None
        self._turn = asyncio.Lock()
        self._overlapping: set[asyncio.Task[Exchange]] = set()
        self._window = _Window()
        self._silent: deque[Exchange] = deque(maxlen=256)
        self._is_modern = self._in_doubt = False
        self._may_answer_cancellations = True
        """While it may, they are fenced, so that such an answer is not taken for another's."""

    async def open(self, capabilities: dict[str, object] | None = None) -> Exchange | None:
        async with self._turn:
            self._is_opened = False
            await self._ensure_running()
            return await super().open(capabilities)

    async def _greet(self) -> Exchange | None:
        if self.is_legacy:
            return await super()._greet()
        # Discovery alone leaves the official SDKs undecided about the era.
        anchor = self.surface.anchor
        return await self._send_now(
            self.draft(anchor if anchor != facts.DISCOVER else "tools/list")
        )

    async def _ensure_running(self) -> None:
        old = self._channel
        if self.link.is_lost or (old is not None and not old.gone.is_set()):
            return
        if old is not None:
            if self.history and self.history[-1].ending is Ending.DONE:
                self.history[-1].end(Ending.DIED, "after it answered")
                self.link.count_fatality(Ending.DIED)
            await old.close()
        self.history.clear()
        self.session, self.has_heard, self._is_modern, self._in_doubt = None, False, False, False
        self.link.hold(self)
        self._channel = await StdioChannel.open(self.link.open_pipe)
        self._channel.look_back = self.link.look_back
        if self._is_opened:
            greeting = await self._greet()
            if greeting is not None and greeting.response is None:
                greeting.end(Ending.UNSENT)
                self.link.give_up("the server did not come back when it was started again")

    async def send(self, message: Draft | Sent, *, hasty: bool = False) -> Exchange:
        async with self._turn:
            await self._ensure_running()
            exchange = self._exchange(message)
            may_overlap = self._may_overlap(exchange.request)
            while len(self._overlapping) >= (self._window.size if may_overlap else 1):
                await asyncio.wait(self._overlapping, return_when=asyncio.FIRST_COMPLETED)
            self._write(exchange)
            is_alone = not self._overlapping
            if not may_overlap:
                return await self._await_timed(exchange, hasty, is_alone)
            waiting = self.link.spawn(self._await_timed(exchange, hasty, is_alone))
            self._overlapping.add(waiting)
            waiting.add_done_callback(self._overlapping.discard)
        await waiting
        return exchange

    async def _await_timed(self, exchange: Exchange, hasty: bool, is_alone: bool) -> Exchange:
        is_started = self.has_heard
        await self._await_answer(exchange, hasty)
        if is_started and exchange.response is not None and not _may_run_a_tool(exchange.request):
            self._window.note(exchange.seconds, is_alone)
        return exchange

    async def send_together(self, messages: Sequence[Draft | Sent]) -> list[Exchange]:
        async with self._turn:
            await self._ensure_running()
            exchanges = [self._write(self._exchange(message)) for message in messages]
            return list(await asyncio.gather(*(self._await_answer(e, False) for e in exchanges)))

    def _may_overlap(self, request: Request) -> bool:
        """Only where it saves time, and nothing that comes back could be another's."""
        is_slow = _SLOW_ENOUGH_TO_OVERLAP < self.link.fastest < float("inf")
        if not (is_slow or self.link.slowest > _SLOW_AT_TIMES) or not self.has_heard:
            return False
        return (
            self._channel is not None
            and self._channel.ids_are_reliable
            and request.is_owed
            and not request.may_be_unread
            and request.method not in ("initialize", facts.LISTEN)
            and not _may_run_a_tool(request)
            and request.meta.get(facts.LOG_LEVEL_KEY, "emergency") == "emergency"
        )

    async def begin(self, message: Draft | Sent) -> Exchange:
        async with self._turn:
            await self._ensure_running()
            return self._write(self._exchange(message))

    async def _send_now(self, message: Draft | Sent) -> Exchange:
        return await self._await_answer(self._write(self._exchange(message)), hasty=False)

    async def _notify(self, message: Draft) -> None:
        if self._channel is None or self._channel.gone.is_set():
            return
        if message.message.get("method") == "notifications/initialized":
            # Many servers answer it, and that answer must not pass for the next request's.
            self._channel.begin(notice := self._exchange(message))
            notice.end(Ending.SILENT)
        else:
            self._channel.pipe.write(message.render().body + b"\n")

    async def cancel(self, exchange: Exchange) -> None:
        exchange.abandoned = True
        if exchange.response is None and exchange.request.is_request:
            notice = self.draft(facts.CANCELLED, {"requestId": exchange.request.id})
            if exchange.request.is_listen and self._may_answer_cancellations:
                sent = await self.send(notice.as_notification(), hasty=True)
                self._may_answer_cancellations = sent.response is not None
            else:
                await self._notify(notice.as_notification())

    def _exchange(self, message: Draft | Sent) -> Exchange:
        return self._prepare(Request(rendered(message), self.surface, self.session, self._in_doubt))

    def _write(self, exchange: Exchange) -> Exchange:
        if exchange.ending is Ending.OPEN and self._channel is not None:
            if not self._is_modern and not exchange.request.is_marked_modern:
                self._in_doubt = True
            self.history.append(exchange)
            exchange.started = time.monotonic()
            self._channel.begin(exchange)
        return exchange

    async def _await_answer(self, exchange: Exchange, hasty: bool) -> Exchange:
        request, timeout = exchange.request, self._timeout()
        if not request.is_owed:
            alone = 0.0
        elif hasty and self.has_heard:
            alone = min(timeout / 2, max(_LEAST_WAIT, 3 * self.link.typical))
        else:
            alone = min(timeout, self.link.settings.timeout) / 2
        if not await exchange.until(exchange.is_settled, alone):
            await self._fence(exchange, timeout, is_patient=request.is_owed and not hasty)
        self._note_era(exchange)
        return self._conclude(exchange)

    async def _fence(self, exchange: Exchange, timeout: float, is_patient: bool) -> None:
        """Tell a server that ignores one message from one that has stopped."""
        channel = self._channel
        if channel is None:
            return
        deadline = exchange.started + timeout
        fence = await self._first_fence_answered(channel, exchange, deadline)
        if fence.response is not None:
            self.has_heard = True
            exchange.upset_fence |= fence.error is not None
            # An error with no id can only be matched while its message is the latest.
            grace = max(_LEAST_WAIT, fence.seconds, 1.5 * self.link.lately_slowest)
            # The message went out before the fence, so a long wait has mostly been sat out.
            grace = max(min(grace, _AMPLE_GRACE), grace - fence.seconds)
            if is_patient:
                grace = deadline - time.monotonic()
            if not await exchange.until(exchange.is_settled, min(grace, timeout)):
                exchange.end(Ending.SILENT)
                if is_patient:
                    self._time_out(exchange, Ending.SILENT)
                self._silent.append(exchange)
        elif fence.ending is not Ending.OPEN:
            exchange.end(fence.ending, fence.detail)
        elif not exchange.is_settled() or not exchange.request.is_owed:
            self._time_out(exchange, Ending.HUNG)
            channel.gone.set()
        else:
            fence.end(Ending.SILENT)
        # The fence is not judged, so whatever else came with it goes to the message before it.
        for frame in fence.frames:
            if not frame.is_message or "method" in frame.value:
                exchange.on_message = None
                exchange.receive(frame)

    async def _first_fence_answered(
        self, channel: StdioChannel, before: Exchange, deadline: float
    ) -> Exchange:
        """A server that has swallowed one fence may answer another, and so has not stopped."""

        def begin() -> Exchange:
            request = Request(self._fence_draft().render(), self.surface, self.session)
            channel.begin(fence := Exchange(request))
            return fence

        first = begin()
        while (left := deadline - time.monotonic()) > 0:
            if await first.until(first.is_settled, min(left, self.link.patience)):
                return first
            if self.has_heard or before.response is not None:
                break  # So it is not still starting.
        second = begin()
        await second.until(second.is_settled, deadline - time.monotonic())
        if first.is_settled() or second.response is None:
            return first
        first.end(Ending.SILENT)
        before.upset_fence = before.swallowed_fence = True
        if self.is_recorded:
            self.link.record(first)
            self._silent.append(first)
        return second

    def _note_era(self, exchange: Exchange) -> None:
        request = exchange.request
        if request.method == "initialize" and not request.is_marked_modern:
            self.adopt(exchange)
        elif request.method == "initialize" and exchange.result is not None:
            self._is_modern, self._in_doubt = False, True
        elif request.version == facts.MODERN_VERSION and request.method != facts.DISCOVER:
            is_served_modern = "resultType" in (exchange.result or {})
            if is_served_modern or (exchange.has_answer() and not self._in_doubt):
                self._is_modern, self._in_doubt = True, False

    async def drain(self, longest: float | None = None) -> None:
        longest = longest or self.link.settings.timeout
        while self._silent:
            exchange = self._silent.popleft()
            while exchange.ending is Ending.SILENT and not exchange.has_answer():
                request = exchange.request
                # Any SDK answers an ordinary request, so only time can show that none is coming.
                is_ordinary = request.is_owed and not request.may_be_unread
                wait = longest if is_ordinary else min(longest, self.link.patience)
                left = exchange.started + wait - time.monotonic()
                if left <= 0 or "id" not in request.message or exchange.abandoned:
                    break
                if await exchange.until(exchange.has_answer, left):
                    self.link.time_answer(exchange.seconds)

    async def exits_at_end_of_input(self, seconds: float) -> bool:
        async with self._turn:
            assert self._channel is not None
            self.history.clear()
            self._channel.pipe.close_input()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._channel.gone.wait(), seconds)
            return self._channel.gone.is_set()

    async def close(self) -> None:
        if (channel := self._channel) is not None:
            self._channel = None
            await channel.close()
        self.link.release(self)
