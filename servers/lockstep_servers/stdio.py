"""The stdio transport: a connection that works on callbacks, with no process of its own."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from lockstep_servers.call import Call
from lockstep_servers.config import Config
from lockstep_servers.core import Server
from lockstep_servers.wire import Channel


class StdioConnection:
    """One server process, in memory. `exit` is called at most once, and then nothing is written."""

    def __init__(
        self, config: Config, write: Callable[[bytes], None], exit: Callable[[int], None]
    ) -> None:
        # A retry may reach a new process, and whoever starts one could read a secret key anyway.
        self.server = Server(config, default_key="stdio")
        self.state: dict[str, Any] = {}
        self.muted = False
        self.reading = True
        self._write = write
        self._exit = exit
        self._closed = False
        self._partial = bytearray()
        self._skipping = False  # Inside a line that was refused for its length.
        self._batch: list[bytes] | None = None
        self.server.react("connect", self._call())

    def feed(self, data: bytes) -> None:
        """Answers that are ready at once are written, together, before this returns."""
        if self._batch is not None:  # Fed from inside a callback.
            self._split(data)
            return
        self._batch = []
        try:
            self._split(data)
        finally:
            self._flush()

    def eof(self) -> None:
        self.feed(b"\n")
        if self.reading:
            self.server.react("eof", self._call())

    def close(self) -> None:
        """Stop at once, as a killed process would."""
        self._closed = self.muted = True
        self.reading = False
        self.server.close()

    def write(self, data: bytes) -> None:
        if self.muted:
            return
        if self._batch is None:
            self._write(data)
        else:
            self._batch.append(data)

    def exit(self, code: int) -> None:
        if not self._closed:
            self._flush()
            self.close()
            self._exit(code)

    def _flush(self) -> None:
        batch, self._batch = self._batch, None
        if batch:
            self._write(b"".join(batch))

    def _split(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and (self._partial or self._skipping):
            lines[0] = b"" if self._skipping else bytes(self._partial) + lines[0]
            self._partial.clear()
            self._skipping = False
        if rest and not self._skipping:
            self._partial += rest
            if len(self._partial) > self.server.config.limits.message_bytes:
                lines.append(bytes(self._partial))
                self._partial.clear()
                self._skipping = True
        for line in lines:
            if line and not line.isspace() and self.reading:
                self.server.receive(self._call(line))

    def _call(self, line: bytes = b"") -> Call:
        channel = _Pipe(self)
        call = Call(self.server, channel, line)
        if self.server.plan.on_frame:
            channel.call = call
        return call


class _Pipe(Channel):
    call: Call | None = None

    def __init__(self, connection: StdioConnection) -> None:
        self._connection = connection

    @cached_property
    def state(self) -> dict[str, Any]:
        return self._connection.state

    def send(self, data: bytes, is_response: bool) -> None:
        data += b"\n"
        if self.call:
            for edit in self.call.server.plan.on_frame:
                data = edit(self.call, data)
        self._connection.write(data)

    def write(self, data: bytes) -> None:
        self._connection.write(data)

    def abort(self, reset: bool = False) -> None:
        self._connection.muted = True

    def stop_reading(self) -> None:
        self._connection.reading = False

    def exit(self, code: int) -> None:
        self._connection.exit(code)
