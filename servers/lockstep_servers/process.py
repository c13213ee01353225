"""A stdio connection on this process's own standard streams."""

import asyncio
import os
import select
import signal
import threading

from lockstep_servers.config import Config
from lockstep_servers.stdio import StdioConnection

_CHUNK = 65536


class _Process:
    def __init__(self, config: Config) -> None:
        self._loop = asyncio.get_running_loop()
        self._status: asyncio.Future[int] = self._loop.create_future()
        self._connection = StdioConnection(config, self._write, self._finish)

    async def run(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupted)
        try:
            self._loop.add_reader(0, self._readable)
        except (PermissionError, NotImplementedError):  # Files, and Windows, cannot be polled.
            self._connection.server.spawn(self._read_in_thread())
        status = await self._status
        self._connection.server.end_streams()
        self._connection.close()
        return status

    def _finish(self, status: int) -> None:
        if not self._status.done():
            self._status.set_result(status)

    def _interrupted(self, *_: object) -> None:
        self._connection.stop_reading()
        self._loop.call_soon_threadsafe(self._finish, 0)
        # The loop may be stuck in a write to a client that has stopped reading.
        last_resort = threading.Timer(1, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        # Python retries a read that a signal broke off; this way it finds the input at an end.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def _write(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(1, data) :]
            except BlockingIOError:  # The parent left the pipe non-blocking, and it is full.
                select.select([], [1], [])
            except OSError:
                self._finish(0)  # The client has gone.
                return

    def _take(self, data: bytes) -> bool:
        """Whether to read on."""
        if not data:
            self._connection.eof()
            return False
        self._connection.feed(data)
        return self._connection.reading and not self._status.done()

    def _readable(self) -> None:
        # A turn of the loop costs more than a request. With nothing in the background the loop
        # has nothing else to do, so the wait for the next request is in `read` itself.
        while self._take(_read()):
            if self._connection.server.is_busy:
                return
        self._loop.remove_reader(0)

    async def _read_in_thread(self) -> None:
        while self._take(await asyncio.to_thread(_read)):
            pass


def _read() -> bytes:
    while True:
        try:
            return os.read(0, _CHUNK)
        except BlockingIOError:
            select.select([0], [], [])
        except OSError:  # Such as a reset, where stdin is a socket.
            return b""


def serve_stdio(config: Config) -> int:
    """Serve until the input ends or a signal comes, and return the exit status."""

    async def run() -> int:
        return await _Process(config).run()

    return asyncio.run(run())
