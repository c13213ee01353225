"""The stdio transport: a connection that works on callbacks, with no process of its own."""

from collections.abc import Callable
from typing import Any

from lockstep_servers.call import Call
from lockstep_servers.config import Config
from lockstep_servers.core import Server
from lockstep_servers.wire import Channel


class StdioConnection(Channel):
    """One server process, in memory. `exit` is called at most once, and then nothing is written."""

    def __init__(
        self, config: Config, write: Callable[[bytes], None], exit: Callable[[int], None]
    ) -> None:
        # A retry may reach a new process, and whoever starts one could read a secret key anyway.
        self.server = Server(config, default_key="stdio")
        self.reading = True
        self._write = write
        self._exit = exit
        self._state: dict[str, Any] = {}
        self._muted = False
        self._closed = False
        self._partial = bytearray()
        self._skipping = False  # Inside a line that was refused for its length.
        self._batch: list[bytes] | None = None
        self.server.react("connect", Call(self.server, self))

    def feed(self, data: bytes) -> None:
        """Answers that are ready at once are written, together, before this returns."""
        is_outermost = self._batch is None  # Otherwise it is fed from inside a callback.
        if is_outermost:
            self._batch = []
        try:
            for line in self._lines(data):
                if line and not line.isspace() and self.reading:
                    self.server.receive(Call(self.server, self, line))
        finally:
            if is_outermost:
                self._flush()

    def eof(self) -> None:
        self.feed(b"\n")
        if self.reading:
            self.server.react("eof", Call(self.server, self))

    def close(self) -> None:
        """Stop at once, as a killed process would."""
        self._closed = self._muted = True
        self.reading = False
        # They hold the client, and it holds us.
        self._write, self._exit = lambda _: None, lambda _: None
        self.server.close()

    @property
    def state(self) -> dict[str, Any]:
        return self._state

    def send(self, call: Call, data: bytes, is_response: bool) -> None:
        data += b"\n"
        for edit in self.server.plan.on_frame:
            data = edit(call, data)
        self.write(data)

    def write(self, data: bytes) -> None:
        if self._muted:
            return
        if self._batch is None:
            self._write(data)
        else:
            self._batch.append(data)

    def abort(self, reset: bool = False) -> None:
        self._muted = True

    def stop_reading(self) -> None:
        self.reading = False

    def exit(self, code: int) -> None:
        if not self._closed:
            self._flush()
            tell = self._exit
            self.close()
            tell(code)

    def _flush(self) -> None:
        batch, self._batch = self._batch, None
        if batch:
            self._write(b"".join(batch))

    def _lines(self, data: bytes) -> list[bytes]:
        """Those that the data completes, or takes past the limit."""
        lines = data.split(b"\n")
        rest = lines.pop()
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
        return lines
