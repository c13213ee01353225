"""A child process in a group of its own, so that ending it ends all that it started."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Protocol

from lockstep_checker.target import MemoryStdioTarget, StdioTarget, TargetError

_STDERR_KEPT = 4000
_TIME_TO_END = 1.0


class Pipe(Protocol):
    """A two-way byte stream to a server."""

    def write(self, data: bytes) -> None: ...
    def close_input(self) -> None: ...
    async def stop(self) -> None: ...


Reader = Callable[[bytes], None]
OnGone = Callable[[str], None]


class Process(asyncio.SubprocessProtocol):
    _transport: asyncio.SubprocessTransport

    def __init__(self, read: Reader | None, gone: OnGone) -> None:
        self._read, self._gone = read, gone
        self._stderr = b""
        self.exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._is_killed = False

    @classmethod
    async def start(cls, target: StdioTarget, read: Reader | None, gone: OnGone) -> "Process":
        """Without `read`, stdout is kept with stderr."""
        env = {**os.environ, **target.env}
        program, *arguments = target.command
        # Windows finds a .cmd shim only by its full name.
        found = None if os.sep in program else shutil.which(program, path=env.get("PATH"))
        process = cls(read, gone)
        starting = asyncio.ensure_future(
            asyncio.get_running_loop().subprocess_exec(
                lambda: process,
                found or program,
                *arguments,
                cwd=target.cwd,
                env=env,
                start_new_session=True,
            )
        )
        try:
            process._transport, _ = await asyncio.shield(starting)
        except OSError as error:
            raise TargetError(f"cannot start {program}: {error.strerror}") from error
        except asyncio.CancelledError:
            with contextlib.suppress(OSError):
                process._transport, _ = await starting
                await process.stop()
            raise
        return process

    @property
    def stderr(self) -> str:
        # A cut first line could hold half of a secret, which masking would not know.
        kept = self._stderr
        whole = kept if len(kept) < _STDERR_KEPT else kept.partition(b"\n")[2]
        return whole.decode(errors="replace")

    @property
    def exit_code(self) -> int | None:
        return self._transport.get_returncode()

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self._read is not None:
            self._read(data)
        else:
            self._stderr = (self._stderr + data[-_STDERR_KEPT:])[-_STDERR_KEPT:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._gone("stdout closed")
        elif fd == 2:
            self._drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def write(self, data: bytes) -> None:
        stdin = self._transport.get_pipe_transport(0)
        if stdin is not None and not stdin.is_closing():
            stdin.write(data)  # type: ignore[attr-defined]

    def close_input(self) -> None:
        if (stdin := self._transport.get_pipe_transport(0)) is not None:
            stdin.close()

    async def stop(self) -> None:
        try:
            self.close_input()
            self._signal(signal.SIGTERM)
            await self._wait(self.exited)
        finally:
            self.kill()
        await self._wait(self.exited)
        await self._wait(self._drained)
        self._transport.close()

    def kill(self) -> None:
        self._signal(getattr(signal, "SIGKILL", signal.SIGTERM))
        self._is_killed = True

    @staticmethod
    async def _wait(event: asyncio.Event) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), _TIME_TO_END)

    def _signal(self, number: int) -> None:
        if self._is_killed:  # Its id may be another's by now.
            return
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.pid)], capture_output=True)
        else:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)


class MemoryPipe:
    def __init__(self, target: MemoryStdioTarget, read: Reader, gone: OnGone) -> None:
        self._server = target.start(read, lambda code: gone(f"exit code {code}"))

    def write(self, data: bytes) -> None:
        self._server.feed(data)

    def close_input(self) -> None:
        self._server.eof()

    async def stop(self) -> None:
        self._server.close()
