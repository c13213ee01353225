"""One of the two servers being compared, and the conversations that cases are played on."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from lockstep_checker.client import Client, connect
from lockstep_checker.judge import Judge, Judgement
from lockstep_checker.link import Link
from lockstep_checker.request import Request
from lockstep_checker.rules import RULES
from lockstep_checker.spec import facts
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_diff.case import Case
from lockstep_diff.trial import Trial, is_handshake, play_steps

T = TypeVar("T")

_LONGEST_TURN = 2.0
_TIME_FOR_STRAGGLERS = 0.05
_MOST_EARLIER = 40
_MOST_UNHEARD = 16
_LEAST_STALL = {"http": 0.5, "stdio": 1.0}


def _surely_matched(exchanges: list[Exchange]) -> int:
    """How many steps come before a parse error that may be the late answer to an earlier one."""
    is_one_due = False
    for place, exchange in enumerate(exchanges):
        request, response = exchange.request, exchange.response
        is_doubtful = not request.is_json or bool(request.oddities)
        if response is None:
            is_one_due |= is_doubtful
        elif is_one_due and exchange.code == facts.PARSE_ERROR and response.get("id") is None:
            return place
    return len(exchanges)


class Side:
    def __init__(self, link: Link) -> None:
        self.link, self.surface = link, link.surface
        self.judge = Judge(RULES, link.surface, notes_kept=False)
        self.is_stdio = link.surface.transport != "http"

    def judged(self, trial: Trial) -> list[Judgement]:
        for place, exchange in enumerate(trial.exchanges):
            exchange.request.earlier = trial.exchanges[:place][-_MOST_EARLIER:]
        sure = _surely_matched(trial.exchanges) if self.is_stdio else len(trial.exchanges)
        return [
            self.judge.judge(exchange) if place < sure else Judgement()
            for place, exchange in enumerate(trial.exchanges)
        ]

    @property
    def stall(self) -> float:
        """How long the search waits for an answer. Only a confirmation waits the whole timeout."""
        least = _LEAST_STALL["stdio" if self.is_stdio else "http"]
        return max(least, 20 * self.link.typical)

    def took_at_once(self, trial: Trial) -> bool:
        last = trial.exchanges[-1]
        return last.response is not None and last.seconds < self.stall / 2

    async def restart(self) -> None:
        """Clear a spoilt HTTP server, if we started it. It counts as a hang of known cause."""
        if await self.link.relaunch():
            self.link.count_fatality(Ending.HUNG)

    async def in_turn(
        self, slot: asyncio.Semaphore, start: Callable[[], Coroutine[Any, Any, T]]
    ) -> T:
        """Work that starts a process. Once it is only waiting, the next may have its slot."""
        async with slot:
            work = self.link.spawn(start())
            await asyncio.wait([work], timeout=_LONGEST_TURN)
        result: T = await work
        return result

    async def play_fresh(
        self, case: Case, slot: asyncio.Semaphore | None = None, longest: float | None = None
    ) -> Trial:
        """As the first messages of a new conversation. Silence is waited out, or for `longest`."""
        lane = Lane(self, is_cold=True)
        try:
            play = partial(lane.play, case, is_patient=longest is None)
            trial = await (self.in_turn(slot, play) if slot else play())
            await lane.drain(longest)
            return trial
        finally:
            await lane.close()


class Lane:
    """A conversation that takes one case at a time, and starts again after a death or a stall."""

    def __init__(self, side: Side, client: Client | None = None, *, is_cold: bool = False) -> None:
        self._side, self._client, self._is_cold = side, client, is_cold
        self._turn = asyncio.Lock()
        self._unheard: list[Exchange] = []
        """Subscriptions that seemed to get no answer, and may yet be acknowledged."""

    async def play(self, case: Case, *, is_patient: bool = False) -> Trial:
        async with self._turn:
            client = self._client or await self._open(case)
            trial, link = Trial(case), client.link
            if not is_patient:  # One huge case must not lengthen the wait for many small ones.
                link.lately_slowest = min(link.lately_slowest, 2 * link.typical)
            sending: list[Sent] = []
            try:
                async with asyncio.timeout(None) as limit:
                    watch = None if is_patient else _StallWatch(self._side, client, limit, trial)
                    try:
                        await play_steps(client, trial, sending)
                    finally:
                        if watch is not None:
                            watch.timer.cancel()
            except TimeoutError:
                self._note_stall(client, trial, sending)
            if trial.is_costly and not is_patient:
                await self.close()
            elif self._side.is_stdio:
                await self._end_late_subscriptions(client, trial)
            return trial

    async def _end_late_subscriptions(self, client: Client, trial: Trial) -> None:
        for exchange in self._unheard:
            if exchange.is_served:
                await client.cancel(exchange)
        listens = (e for e in (*self._unheard, *trial.exchanges) if e.request.is_listen)
        self._unheard = [e for e in listens if not (e.abandoned or e.response)][-_MOST_UNHEARD:]

    async def _open(self, case: Case) -> Client:
        client = self._client = connect(self._side.link)
        if self._is_cold and is_handshake(client, case.steps[0]):
            return client
        if client.is_legacy or not self._is_cold:
            greeting = await client.open()
            if greeting is not None and greeting.is_judged and greeting.response is None:
                client.link.give_up("the server did not answer in a new conversation")
        return client

    def _note_stall(self, client: Client, trial: Trial, sending: list[Sent]) -> None:
        trial.has_stalled = True
        client.link.manners.close_idle()  # They may be holding all of the server's workers.
        for sent in sending:
            exchange = Exchange(Request(sent, client.surface, client.session))
            exchange.end(Ending.HUNG if self._side.is_stdio else Ending.SILENT)
            trial.exchanges.append(exchange)

    async def drain(self, longest: float | None = None) -> None:
        if self._is_cold and self._side.is_stdio:  # No later case will keep the process open.
            await asyncio.sleep(_TIME_FOR_STRAGGLERS)
        if self._client is not None:
            await self._client.drain(longest)

    async def close(self) -> None:
        client, self._client, self._unheard = self._client, None, []
        if client is not None:
            await client.close()


class _StallWatch:
    """Ends the wait once a whole period has passed with no progress and no excuse."""

    def __init__(self, side: Side, client: Client, limit: asyncio.Timeout, trial: Trial) -> None:
        self._side, self._client, self._limit, self._trial = side, client, limit, trial
        self._arm()

    def _progress(self) -> tuple[int, int]:
        return len(self._trial.exchanges), self._side.link.generation

    def _arm(self) -> None:
        loop = asyncio.get_running_loop()
        self.timer = loop.call_later(self._side.stall, self._look, self._progress())

    def _look(self, before: tuple[int, int]) -> None:
        link = self._side.link
        is_excused = link.recovery.locked() or link.is_holding_off or not self._client.has_heard
        if is_excused or before != self._progress():
            self._arm()
        else:
            self._limit.reschedule(0)
