"""The HTTP+SSE transport of 2024-11-05, which is a byte stream like stdio in all but name."""

import asyncio
from collections.abc import Callable

from lockstep_checker.spec.facts import JSON_TYPE, SSE_TYPE
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.codec import dump
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.http import HttpChannel
from lockstep_checker.wire.process import OnGone, Reader

OPENING = Sent(b"", "GET", (("Accept", SSE_TYPE),))


def announced_endpoint(stream: Exchange) -> str | None:
    for event in stream.events[:3]:
        if event.name == b"endpoint" and event.data:
            return event.data.decode(errors="replace").strip()
    return None


class SsePipe:
    def __init__(
        self,
        open_channel: Callable[[Address | None], HttpChannel],
        prepare: Callable[[Sent], Exchange],
        seconds: float,
    ) -> None:
        self._open_channel, self._prepare, self._seconds = open_channel, prepare, seconds
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()

    def start(self, read: Reader, gone: OnGone) -> None:
        self._task = asyncio.create_task(self._run(read))
        self._task.add_done_callback(lambda _: gone("the event stream closed"))

    async def _run(self, read: Reader) -> None:
        channel, stream = self._open_channel(None), self._prepare(OPENING)
        stream.on_message = lambda _, message: read(dump(message) + b"\n")
        try:
            await channel.begin(stream, self._seconds)
            await stream.until(lambda: announced_endpoint(stream), self._seconds)
            endpoint = announced_endpoint(stream)
            if endpoint and (address := channel.address.within_origin(endpoint)):
                await self._post_all(self._open_channel(address), stream)
        finally:
            await channel.close()

    async def _post_all(self, channel: HttpChannel, stream: Exchange) -> None:
        try:
            while stream.ending is Ending.OPEN:
                body = await self._outbox.get()
                post = self._prepare(Sent(body, "POST", (("Content-Type", JSON_TYPE),)))
                await channel.begin(post, self._seconds)
                await post.until(post.is_settled, self._seconds)
        finally:
            await channel.close()

    def write(self, data: bytes) -> None:
        self._outbox.put_nowait(data.removesuffix(b"\n"))

    def close_input(self) -> None:
        self._task.cancel()

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
