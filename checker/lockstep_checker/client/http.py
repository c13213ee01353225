"""A conversation over HTTP, where a failure may be the server's or that of something between."""

import asyncio
import math
import time
from collections import deque
from dataclasses import replace

from lockstep_checker.client.base import Client, rendered
from lockstep_checker.draft import Draft
from lockstep_checker.link import Link
from lockstep_checker.request import Request, Session
from lockstep_checker.spec import facts
from lockstep_checker.target import Headers
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.http import why_unsendable

CONNECTIONS = 8
_MOST_LINGERING = 32
_TIME_TO_END_STREAM = 0.01
_SESSION_ENDED = "the server had ended the session"
_AT_ONCE = 0.1
_MOST_RETRIES = 3
_MOST_RESUMPTIONS = 20


class HttpClient(Client):
    def __init__(self, link: Link, is_legacy: bool, credentials: Headers | None) -> None:
        super().__init__(link, is_legacy)
        self._is_guest = credentials is not None
        self._credentials = link.credentials if credentials is None else credentials
        self._channel = link.open_http()
        self._slots = asyncio.Semaphore(CONNECTIONS)
        self._lingering: deque[Exchange] = deque()
        self._generation = link.generation
        self._renewal = asyncio.Lock()
        self._deleted: Session | None = None
        self.has_heard = link.surface.era is not None

    async def send(self, message: Draft | Sent, *, hasty: bool = False) -> Exchange:
        async with self._slots:
            if self._renewal.locked():
                async with self._renewal:
                    pass
            if self.link.recovery.locked() or self._generation != self.link.generation:
                async with self.link.recovery:
                    await self._rejoin()
            exchange = await self._send_now(message)
            if exchange.ending in (Ending.CUT, Ending.SILENT) and not exchange.has_answer():
                exchange = await self._look_into(exchange, message)
            elif exchange.status == 502 and exchange.ending is Ending.OBSTRUCTED:
                exchange = await self._look_behind_gateway(exchange, message)
            elif exchange.status == 404 and await self._has_lost_session(exchange):
                exchange = await self._in_new_session(exchange, message)
        return self._conclude(exchange)

    async def begin(self, message: Draft | Sent) -> Exchange:
        """The session's id is added, unless the message has one or a draft removes it."""
        sent, session = rendered(message), self.session
        if session is not None and session.id is not None:
            edits = message.header_edits if isinstance(message, Draft) else sent.headers
            if not any(name.lower() == facts.SESSION_HEADER.lower() for name, _ in edits):
                sent = replace(sent, headers=(*sent.headers, (facts.SESSION_HEADER, session.id)))
        request = Request(sent, self.surface, session)
        if sent.verb == "DELETE":
            self._deleted = session
        if problem := why_unsendable(sent):
            exchange = Exchange(request)
            exchange.end(Ending.UNSENT, problem)
            return exchange
        await self.link.pace()
        exchange = self._prepare(request)
        exchange.own_headers = self._credentials
        if exchange.ending is Ending.OPEN:
            await self._channel.begin(exchange, self._timeout())
        return exchange

    async def _send_now(self, message: Draft | Sent) -> Exchange:
        for retries_left in range(_MOST_RETRIES, -1, -1):
            exchange = await self.begin(message)
            await self._await_answer(exchange)
            wait = (
                _retry_after(exchange) if exchange.status == 429 or not self.link.problems else None
            )
            if wait is None or not retries_left or wait > self.link.settings.first_answer_timeout:
                break
            if exchange.status == 503:
                self.link.slow_down()
            await self.link.pace(hold_off=wait)
        if exchange.status == 401 and not self._is_guest and self.surface.era is not None:
            exchange.end(Ending.OBSTRUCTED, "the server wants credentials that we do not have")
        if exchange.status == 429:
            self.link.give_up(exchange.detail)
        return exchange

    async def _await_answer(self, exchange: Exchange) -> None:
        timeout = self._timeout()
        deadline = time.monotonic() + timeout
        if not await exchange.until(exchange.is_settled, min(self.link.patience, timeout / 4)):
            await self._make_room(exchange)
        if not await exchange.until(exchange.is_settled, deadline - time.monotonic()):
            self._channel.drop(exchange)
            self._time_out(exchange, Ending.SILENT)
        elif exchange.response is None and exchange.ending is not Ending.OPEN:
            await self._resume(exchange, exchange.started + timeout)
        elif exchange.response is not None and exchange.ending is Ending.OPEN:
            await exchange.until(exchange.has_ended, _TIME_TO_END_STREAM)
            self._linger(exchange)

    async def _make_room(self, exchange: Exchange) -> None:
        """Our idle connections may be holding all of the server's workers."""
        manners = self.link.manners
        if exchange.status is None and exchange.request.method != "tools/call" and manners.has_idle:
            manners.stop_keeping(4 * CONNECTIONS)  # Enough for all that wait ahead of it.
            if await exchange.until(exchange.is_settled, _AT_ONCE):
                manners.stop_keeping(math.inf)

    def _linger(self, exchange: Exchange) -> None:
        if exchange.ending is Ending.OPEN:
            self._lingering.append(exchange)
        if len(self._lingering) > _MOST_LINGERING:
            # The oldest stay, since they will be the first that can be judged.
            self._channel.drop(self._lingering.pop())

    async def _resume(self, exchange: Exchange, deadline: float) -> None:
        """A legacy server may close a stream early, and have the client poll for the rest."""
        events = list(exchange.events)
        for _ in range(_MOST_RESUMPTIONS):
            ids = [event.id for event in events if event.id]
            is_awaited = exchange.is_judged and exchange.request.is_request
            if self.session is None or not is_awaited or not ids or exchange.response is not None:
                return
            pauses = [int(e.retry[:9]) / 1000 for e in events if e.retry and e.retry.isdigit()]
            await asyncio.sleep(min(pauses[-1] if pauses else 0, deadline - time.monotonic()))
            poll = self.draft("ping").as_bodiless("GET")
            stream = await self.begin(poll.with_header("Last-Event-ID", ids[-1].decode("latin-1")))
            await stream.until(stream.is_over, deadline - time.monotonic())
            self._channel.drop(stream)
            exchange.resumptions.append(stream)
            if stream.status == 404 and await self._has_lost_session(stream):
                for each in (exchange, stream):
                    each.end(Ending.UNSENT, _SESSION_ENDED)
            if not stream.is_stream:
                return
            for frame in stream.frames:
                exchange.on_message = None
                exchange.receive(frame)
            if stream.ending is Ending.OPEN:
                return
            events += stream.events

    async def _look_into(self, failed: Exchange, message: Draft | Sent) -> Exchange:
        """Find out whether this message is to blame, by sending it again with nothing beside it."""
        link = self.link
        if link.surface.era is None:
            return failed
        async with link.recovery:
            is_same_server = self._generation == link.generation
            if await self._is_alive():
                if failed.ending is Ending.SILENT and is_same_server:
                    return failed
            elif not await link.relaunch():
                return self._lose(failed)
            failed.end(Ending.UNSENT, "it was sent again")
            link.manners.stop_keeping()
            await self._rejoin()
            again = await self._send_now(message)
            if again.has_answer() or again.ending is Ending.DONE or await self._is_alive():
                return again
            is_restarted = await link.relaunch()
            again.end(Ending.HUNG if again.ending is Ending.SILENT else Ending.DIED)
            if not is_restarted:
                link.give_up("the server went away, and --start is not there to bring it back")
            return again

    async def _look_behind_gateway(self, failed: Exchange, message: Draft | Sent) -> Exchange:
        """A 502 that comes for this message and not for a plain one is the server's answer."""
        if self.surface.era is None:
            return failed
        for is_suspect in (False, False, True, True, False):
            trial = await self._send_now(message if is_suspect else self._fence_draft())
            if is_suspect and trial.status != 502:
                return trial
            if not is_suspect and trial.result is None:
                return failed
        failed.ending, failed.detail = Ending.DONE, ""
        return failed

    async def _has_lost_session(self, refused: Exchange) -> bool:
        """A legacy server may end a session at any time, and says so with 404."""
        session = refused.request.session
        if session is None or session.id is None or session is self._deleted:
            return False
        if refused.request.header(facts.SESSION_HEADER) != session.id:
            return False
        ping = self.draft("ping").with_header(facts.SESSION_HEADER, session.id)
        (answer := await self._send_now(ping)).is_explained = True
        return answer.status == 404

    async def _in_new_session(self, refused: Exchange, message: Draft | Sent) -> Exchange:
        refused.end(Ending.UNSENT, _SESSION_ENDED)
        if not self._is_opened:
            return refused
        async with self._renewal:
            if self.session is refused.request.session:
                await self._greet()
        again = await self._send_now(message)
        if again.status == 404 and await self._has_lost_session(again):
            again.end(Ending.UNSENT, _SESSION_ENDED)
        return again

    def _lose(self, failed: Exchange) -> Exchange:
        what = failed.request.method or "a message"
        self.link.give_up(f"the server went away while {what} was in flight ({failed.describe()})")
        failed.end(Ending.UNSENT, "the server had gone away")
        return failed

    async def _is_alive(self) -> bool:
        if self.link.is_lost:
            return False
        channel, fence = (
            self.link.open_http(),
            self.link.bare_exchange(self._fence_draft().render()),
        )
        try:
            await channel.begin(fence, self.link.settings.timeout)
            await fence.until(fence.is_settled, self.link.settings.timeout)
        finally:
            await channel.close()
        return fence.status is not None

    async def _rejoin(self) -> None:
        if self._generation != self.link.generation:
            self._generation = self.link.generation
            if self._is_opened:
                await self._greet()

    async def _notify(self, message: Draft) -> None:
        await self._send_now(message)

    async def cancel(self, exchange: Exchange) -> None:
        exchange.abandoned = True
        self._channel.drop(exchange)

    async def drain(self, longest: float | None = None) -> None:
        wait = max(self.link.patience, self.link.settings.timeout / 4)
        wait = wait if longest is None else min(longest, self.link.patience)
        while self._lingering:
            exchange = self._lingering.popleft()
            left = exchange.started + exchange.seconds + wait - time.monotonic()
            exchange.outstayed = not await exchange.until(exchange.has_ended, left)
            self._channel.drop(exchange)

    async def close(self) -> None:
        session, self.is_recorded = self.session, False
        try:
            if session is not None and session.id is not None and not self.link.is_lost:
                exchange = await self.begin(self.draft("ping").as_bodiless("DELETE"))
                await exchange.until(exchange.is_settled, self.link.patience)
        finally:
            self.session = None
            await self._channel.close()
            self.link.release(self)


def _retry_after(exchange: Exchange) -> float | None:
    if exchange.status not in (429, 503) or exchange.ending is not Ending.OBSTRUCTED:
        return None
    value = exchange.header("retry-after") or ("1" if exchange.status == 429 else "0")
    if value.isdecimal():
        return float(value)
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(value)
    return 1.0 if date is None else max(0.0, mktime_tz(date) - time.time())
