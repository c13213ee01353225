"""One of the two servers being compared, and the playing of cases on it."""

import asyncio
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from lockstep_checker.client import Client, connect
from lockstep_checker.draft import Draft
from lockstep_checker.judge import Judge, Judgement
from lockstep_checker.link import Link
from lockstep_checker.request import Request
from lockstep_checker.rules import RULES
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import ABSENT
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_diff.case import Case, Step

_TIME_FOR_STRAGGLERS = 0.05
_MOST_EARLIER = 40
_MOST_UNHEARD = 16
_LARGE = 32 * 1024
_LEAST_STALL = {"http": 0.5, "stdio": 1.0}


@dataclass(slots=True)
class Trial:
    """A case as one server took it. It has fewer exchanges than steps if it was cut short."""

    case: Case
    exchanges: list[Exchange] = field(default_factory=list)
    has_stalled: bool = False
    """Whether we gave up on its last exchange early, so that the silence is only a suspicion."""

    @property
    def is_costly(self) -> bool:
        """Whether it took a restart, or a wait that no fence could shorten."""
        return self.has_stalled or any(
            e.ending.is_fatal or (e.ending is Ending.SILENT and e.request.is_http)
            for e in self.exchanges
        )

    def shed(self) -> None:
        """Let go of large answers, since a stdio conversation remembers its exchanges."""
        for exchange in self.exchanges:
            if exchange.size > _LARGE and exchange.response is not None:
                exchange.response = {"id": exchange.response.get("id")}
                exchange.frames, exchange.result = [], None

    @property
    def is_sent(self) -> bool:
        return bool(self.exchanges) and self.exchanges[0].ending is not Ending.UNSENT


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

    async def play_fresh(self, case: Case, slot: asyncio.Semaphore | None = None) -> Trial:
        """As the first messages of a new conversation, with all the patience that silence needs."""
        lane = Lane(self, is_cold=True)
        try:
            async with slot or asyncio.Semaphore():
                trial = await lane.play(case, is_patient=True)
            await lane.drain()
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
                    watch = None if is_patient else _StallWatch(self._side, limit, trial)
                    try:
                        await _play(client, trial, sending)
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
        if self._is_cold and _is_handshake(client, case.steps[0]):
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

    def __init__(self, side: Side, limit: asyncio.Timeout, trial: Trial) -> None:
        self._side, self._limit, self._trial = side, limit, trial
        self._arm()

    def _progress(self) -> tuple[int, int]:
        return len(self._trial.exchanges), self._side.link.generation

    def _arm(self) -> None:
        loop = asyncio.get_running_loop()
        self.timer = loop.call_later(self._side.stall, self._look, self._progress())

    def _look(self, before: tuple[int, int]) -> None:
        link = self._side.link
        if before != self._progress() or link.recovery.locked() or link.is_holding_off:
            self._arm()
        else:
            self._limit.reschedule(0)


def _is_handshake(client: Client, step: Step) -> bool:
    """Whether the step opens this conversation's session, in place of our usual greeting."""
    is_due = step.is_sessionless and client.is_legacy and client.session is None
    return is_due and Request(step.sent, client.surface).method == "initialize"


def _without_session(client: Client, sent: Sent) -> Draft:
    """The same bytes as a draft, since the client adds its session's id to anything else."""
    draft = client.draft("ping")
    usual = (facts.SESSION_HEADER, *(name for name, _ in draft.render().headers))
    edits = (*((name, ABSENT) for name in usual), *sent.headers)
    return replace(draft, verb=sent.verb, header_edits=edits).spelled(lambda _: sent.body)


async def _let_progress_end(client: Client, exchange: Exchange) -> None:
    """On stdio, a slow call's progress would pass for that of the next request with its token."""
    request = exchange.request
    is_reporting = request.is_plain_call and "progressToken" in request.meta
    if is_reporting and not request.is_http and exchange.ending is Ending.SILENT:
        await exchange.until(lambda: exchange.response is not None, client.link.patience)


def _is_fenced_by_next(client: Client, step: Step, sent: Sent, following: Step) -> bool:
    """On stdio no fence of ours may come between two steps, and take the harm of the first."""
    if client.surface.transport == "http" or following.uses:
        return False
    if not step.pace == following.pace == "wait" or Request(sent, client.surface).is_owed:
        return False
    request = Request(following.sent, client.surface)
    return request.is_owed and not request.may_be_unread and request.method != "initialize"


async def _play(client: Client, trial: Trial, sending: list[Sent]) -> None:
    """`sending` always holds what has gone out and has not been answered."""
    exchanges, steps = trial.exchanges, trial.case.steps
    for step, following in zip_longest(steps, steps[1:]):
        if (sent := step.filled(exchanges)) is None:
            break
        sending.append(sent)
        if following and (
            step.pace == "overlap" or _is_fenced_by_next(client, step, sent, following)
        ):
            continue
        message = _without_session(client, sent) if step.is_sessionless else sent
        if len(sending) > 1:
            exchanges += await client.send_together(sending)
        elif step.pace == "cancel":
            exchanges.append(await client.begin(message))
            await client.cancel(exchanges[-1])
        elif _is_handshake(client, step):
            exchanges.append(await client.send(sent))
            client.adopt(exchanges[-1])
        else:
            exchanges.append(await client.send(message, hasty=True))
            await _let_progress_end(client, exchanges[-1])
        sending.clear()
        if exchanges[-1].ending.is_fatal or exchanges[-1].ending is Ending.UNSENT:
            break
    for exchange in exchanges:
        if exchange.ending is Ending.OPEN and exchange.response is None and not exchange.abandoned:
            await client.cancel(exchange)
