"""The replicas: at URLs that the user gave, or started here, and only then ever killed."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from lockstep_checker.client import Client, connect
from lockstep_checker.link import Link
from lockstep_checker.settings import Settings
from lockstep_checker.survey import UnreachableError, survey
from lockstep_checker.target import Headers, HttpTarget, StdioTarget, TargetError
from lockstep_checker.wire.process import Process
from lockstep_checker.wire.redaction import Redactor
from mcp_lockstep.targets.command import why_unstarted
from mcp_lockstep.targets.fixtures import free_port

T = TypeVar("T")

MOST_SEARCHED = 64 * 2**20

_HOST = "127.0.0.1"
_STARTS = 2
_TICK = 0.01


@dataclass(frozen=True)
class Caller:
    name: str
    headers: Headers


@dataclass(frozen=True)
class Launch:
    command: Callable[[int], StdioTarget]
    """For a port."""
    path: str


class _Overheard(Process):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.output = {1: bytearray(), 2: bytearray()}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        super().pipe_data_received(fd, data)
        if len(self.output[fd]) <= MOST_SEARCHED:
            self.output[fd] += data


class Replica:
    def __init__(
        self, name: str, place: str | Launch, owner: Caller, settings: Settings, redactor: Redactor
    ) -> None:
        self.name, self.is_ours = name, isinstance(place, Launch)
        self._place, self._owner, self._settings = place, owner, settings
        self._redactor = redactor
        self._lives: list[_Overheard] = []
        self._port = 0
        self._exits = contextlib.AsyncExitStack()
        self._clients: dict[Headers, Client] = {}
        self._link: Link | None = None

    @property
    def link(self) -> Link:
        assert self._link is not None
        return self._link

    @property
    def output(self) -> bytes:
        """All that its processes wrote."""
        return b"\n".join(stream for life in self._lives for stream in life.output.values())

    @property
    def stderr(self) -> str:
        return self._lives[-1].stderr if self._lives else ""

    def client(self, caller: Caller) -> Client:
        if caller.headers not in self._clients:
            self._clients[caller.headers] = connect(self.link, credentials=caller.headers)
        return self._clients[caller.headers]

    async def bring_up(self) -> None:
        """Does nothing to a replica that is up. Raises `UnreachableError`."""
        if self._link and not self._link.is_lost:
            return
        await self.stop()
        try:
            url = self._place if isinstance(self._place, str) else await self._launch(self._place)
            link = Link(HttpTarget(url, self._owner.headers), self._settings)
            link.redactor = self._redactor
            self._link = await self._exits.enter_async_context(link)
            await survey(link)
        except TargetError as error:
            raise UnreachableError(why_unstarted(error)) from None
        except UnreachableError as error:
            await self.stop()
            raise UnreachableError(f"{self.name} never answered: {error}") from None

    async def _launch(self, launch: Launch) -> str:
        # Someone else may take a free port before the replica does, so it gets a second one.
        for _ in range(_STARTS):
            self._port = _unused_port()
            process = await _Overheard.start(launch.command(self._port), None, lambda _: None)
            assert isinstance(process, _Overheard)
            self._lives.append(process)
            deadline = time.monotonic() + self._settings.first_answer_timeout
            while not process.exit_code:
                if await self._is_listening():
                    return f"http://{_HOST}:{self._port}{launch.path}"
                if time.monotonic() > deadline:
                    raise UnreachableError("nothing listened at its {port} in --start-timeout")
                await asyncio.sleep(_TICK)
            await process.stop()
        raise UnreachableError(f"its command ended with exit code {process.exit_code}")

    async def _is_listening(self) -> bool:
        try:
            _, writer = await asyncio.open_connection(_HOST, self._port)
        except OSError:
            return False
        writer.close()
        return True

    async def kill(self) -> bool:
        """SIGKILL its process group. False if its port stays open, as that of a container may."""
        self._lives[-1].kill()
        await self.stop()
        deadline = time.monotonic() + self._settings.timeout
        while await self._is_listening():
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_TICK)
        return True

    async def stop(self) -> None:
        self._clients.clear()
        try:
            await self._exits.aclose()
        finally:
            if self._lives:
                await self._lives[-1].stop()


_given_ports: deque[int] = deque(maxlen=64)


def _unused_port() -> int:
    """Replicas start together, so a port may be free although one of them is about to take it."""
    while (port := free_port()) in _given_ports:
        pass
    _given_ports.append(port)
    return port


async def on_each(
    replicas: list[Replica], act: Callable[[Replica], Coroutine[Any, Any, T]]
) -> list[T]:
    """Act on all at once, and let every one finish before a failure is raised."""
    acts = [asyncio.create_task(act(replica)) for replica in replicas]
    await asyncio.gather(*acts, return_exceptions=True)
    return [done.result() for done in acts]
