"""One run's hold on its target: the processes, the guard, the secrets and how fast it answers."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import time
import traceback
from collections import Counter
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, Self

from lockstep_checker.finding import Evidence
from lockstep_checker.request import Request
from lockstep_checker.settings import Settings
from lockstep_checker.surface import Surface
from lockstep_checker.target import (
    AsgiTarget,
    Headers,
    HttpTarget,
    MemoryStdioTarget,
    StdioTarget,
    Target,
    TargetError,
)
from lockstep_checker.wire import asgi
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.dial import Dialler, basic_credentials
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.footprint import Footprint
from lockstep_checker.wire.guard import Guard
from lockstep_checker.wire.http import HttpChannel, SocketChannel, why_unsendable
from lockstep_checker.wire.manners import Manners
from lockstep_checker.wire.old_sse import SsePipe
from lockstep_checker.wire.process import MemoryPipe, OnGone, Pipe, Process, Reader
from lockstep_checker.wire.redaction import Redactor, mask_url, secrets_in_url

_LEAST_PATIENCE = 0.6
_LEAST_GAP, _WIDEST_GAP, _RECOVERY = 0.002, 0.2, 0.98


class Link:
    """An async context manager. Leaving it ends everything that the run started."""

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings
        self.guard = Guard(settings.allow_tools, reads=settings.reads)
        self.address: Address | None = None
        self.credentials: Headers = ()
        if isinstance(target, HttpTarget | AsgiTarget):
            self.address = Address.parse(target.url)
            self.credentials = _credentials(target)
        self.redactor = Redactor(_secrets(target, settings, self.credentials))
        is_local = self.address is None or self.address.is_loopback
        self.surface = Surface(target.transport, settings.revision, is_local)
        self.record: Callable[[Exchange], None] = lambda _: None
        """Told of each exchange as it begins."""
        self.footprint: Footprint | None = None
        """Set by a run that keeps its traffic."""
        self.problems: dict[str, None] = {}
        """Why the run is incomplete."""
        self.is_lost = False
        self.runs_alone = False
        """Whether a second copy of the stdio server cannot start beside the first."""
        self.fatalities: Counter[Ending] = Counter()
        self.fatality_limits: dict[Ending, int] = {}
        self.look_back = 16
        """How many messages on stdio may overtake an error that has no id."""
        self.generation = 0
        """How often the command behind an HTTP target has been started again."""
        self.recovery = asyncio.Lock()
        self.manners = Manners()
        self.ids = itertools.count(1001)
        self.fastest, self.slowest, self.typical = float("inf"), 0.0, 0.002
        self.lately_slowest = 0.0
        self._next_slot = self._gap = 0.0
        self._exits = contextlib.AsyncExitStack()
        self._background: set[asyncio.Task[Any]] = set()
        self._open: set[Any] = set()
        self._processes: list[Process] = []
        self._app_state: Json = {}

    async def __aenter__(self) -> Self:
        try:
            if isinstance(self.target, AsgiTarget) and self.target.lifespan:
                seconds = self.settings.first_answer_timeout
                life = asgi.lifespan(self.target.app, self._app_state, seconds)
                await self._exits.enter_async_context(life)
            if isinstance(self.target, HttpTarget) and self.target.start is not None:
                if await self._is_listening():
                    raise TargetError("something already listens at the URL that --start is for")
                await self._launch(self.target.start)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.generation and not self.fatalities:
            self.complain("the server went away, though no one request makes it do so again")
        try:
            for task in self._background:
                task.cancel()
            await asyncio.gather(*self._background, return_exceptions=True)
            await asyncio.gather(*(held.close() for held in list(self._open)))
            await asyncio.gather(*(p.stop() for p in self._processes if not p.exited.is_set()))
        finally:
            self.is_lost = True
            for process in self._processes:
                process.kill()
            await self._exits.aclose()

    def hold(self, closable: Any) -> None:
        self._open.add(closable)

    def release(self, closable: Any) -> None:
        self._open.discard(closable)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run something beside the caller, for no longer than the link lasts."""
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    @property
    def label(self) -> str:
        return self.redactor.text(mask_url(self.target.label))

    @property
    def stderr(self) -> str:
        written = (process.stderr for process in reversed(self._processes))
        return self.redactor.text(next(filter(str.strip, written), ""))

    def evidence(self, exchange: Exchange) -> Evidence:
        endpoint = self.address.url if self.address else None
        return self.redactor.evidence(exchange, exchange.url or endpoint)

    def complain(self, problem: str) -> None:
        self.problems[self.redactor.text(problem)] = None

    def complain_of_crash(self, what: str, error: Exception) -> None:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        self.complain(f"{what} crashed, which is our bug: {error!r} at {where}")

    def give_up(self, problem: str) -> None:
        if not self.is_lost:
            self.complain(problem)
        self.is_lost = True

    def count_fatality(self, ending: Ending) -> None:
        self.fatalities[ending] += 1
        if self.fatalities[ending] == self.fatality_limits.get(ending):
            self.give_up(f"{ending.value} {self.fatalities[ending]} times, so the run stopped")

    def time_answer(self, seconds: float) -> None:
        self.fastest, self.slowest = min(self.fastest, seconds), max(self.slowest, seconds)
        self.lately_slowest = max(seconds, self.lately_slowest * 0.98)
        self.typical += (seconds - self.typical) / 4

    @property
    def patience(self) -> float:
        """How long to wait before believing that something which needs no work is not coming."""
        return min(self.settings.timeout, max(_LEAST_PATIENCE, 4 * self.slowest))

    @property
    def is_holding_off(self) -> bool:
        return self._next_slot > time.monotonic()

    def slow_down(self) -> None:
        """The server has no room for so many requests at once."""
        self._gap = min(2 * max(self._gap, _LEAST_GAP), _WIDEST_GAP)

    async def pace(self, hold_off: float = 0.0) -> None:
        """Wait for this request's turn; `hold_off` delays every later one too."""
        now = time.monotonic()
        slot = max(self._next_slot, now + hold_off)
        self._gap *= _RECOVERY
        self._next_slot = slot + max(self._gap, 1 / self.settings.rate if self.settings.rate else 0)
        if slot > now:
            await asyncio.sleep(slot - now)

    def open_http(self, address: Address | None = None) -> HttpChannel:
        address = address or self.address
        assert address is not None
        if isinstance(self.target, AsgiTarget):
            return asgi.AsgiChannel(self.target.app, address, self._app_state)
        return SocketChannel(address, manners=self.manners)

    async def open_pipe(self, read: Reader, gone: OnGone) -> Pipe:
        if isinstance(self.target, MemoryStdioTarget):
            return MemoryPipe(self.target, read, gone)
        if isinstance(self.target, StdioTarget):
            return self._keep(await Process.start(self.target, read, gone))
        pipe = SsePipe(self.open_http, self.bare_exchange, self.settings.timeout)
        pipe.start(read, gone)
        return pipe

    def bare_exchange(self, sent: Sent) -> Exchange:
        """An HTTP exchange that belongs to no conversation."""
        exchange = Exchange(Request(sent, Surface("http", self.settings.revision)))
        exchange.own_headers = self.credentials
        return exchange

    def _keep(self, process: Process) -> Process:
        ended = [p for p in self._processes[:-8] if p.exited.is_set()]
        self._processes = [*(p for p in self._processes if p not in ended), process]
        return process

    async def relaunch(self) -> bool:
        """Start the command behind an HTTP target again, if the user gave one."""
        if not isinstance(self.target, HttpTarget) or self.target.start is None:
            return False
        await self._processes[-1].stop()
        self.generation += 1
        return await self._launch(self.target.start)

    async def _launch(self, command: StdioTarget) -> bool:
        process = self._keep(await Process.start(command, None, lambda _: None))
        deadline = time.monotonic() + self.settings.first_answer_timeout
        while not await self._is_listening():
            if process.exit_code or time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.01)
        return True

    async def _is_listening(self) -> bool:
        assert self.address is not None
        try:
            async with asyncio.timeout(self.settings.timeout):
                (await Dialler(self.address).connect(_Knock)).leave()
        except OSError:
            return False
        return True


class _Knock(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.leave = transport.close


def _credentials(target: HttpTarget | AsgiTarget) -> Headers:
    headers = tuple((name, value.encode().decode("latin-1")) for name, value in target.headers)
    if problem := why_unsendable(Sent(b"", headers=headers)):
        raise TargetError(f"cannot send --header: {problem}")
    basic = basic_credentials(target.url)
    if basic and not any(name.lower() == "authorization" for name, _ in headers):
        headers += (("Authorization", basic),)
    return headers


def _secrets(target: Target, settings: Settings, credentials: Headers) -> list[str]:
    secrets = [*settings.tokens.secrets, *target.secrets]
    command = target.start if isinstance(target, HttpTarget) else target
    if isinstance(command, StdioTarget):
        secrets += [*command.env.values(), *command.secrets]
    if isinstance(target, HttpTarget | AsgiTarget):
        secrets += [value for _, value in (*target.headers, *credentials)]
        secrets += secrets_in_url(target.url)
    return secrets
