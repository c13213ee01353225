"""Cuts stdout into frames, and still finds the messages of a server that frames them wrongly."""

from dataclasses import replace

from lockstep_checker.wire.codec import DECODER
from lockstep_checker.wire.exchange import Flaw, Frame

_MOST_HELD_LINES = 20_000


class LineReader:
    def __init__(self) -> None:
        self._partial = bytearray()
        self._held: list[bytes] = []
        """The lines so far of what may be one message spread over several."""
        self._held_size = 0

    @property
    def buffered(self) -> int:
        return len(self._partial) + self._held_size

    def feed(self, chunk: bytes) -> list[Frame]:
        self._partial += chunk
        if b"\n" not in chunk:
            return []
        *lines, rest = bytes(self._partial).split(b"\n")
        self._partial[:] = rest
        return [frame for line in lines if line.strip() for frame in self._take(line)]

    def flush(self) -> list[Frame]:
        """Take the whole messages that no newline has ended."""
        frames = _run_together(bytes(self._partial)) if self._partial.endswith(b"}") else []
        if frames:
            self._partial.clear()
        return frames

    def _take(self, line: bytes) -> list[Frame]:
        frame = Frame.read(line)
        if frame.is_message:
            return [*self._release(), frame] if self._held else [frame]
        if not self._held:
            if frame.flaw is not Flaw.NOT_JSON:
                return [frame]
            if frames := _run_together(line):
                return frames
            if not line.startswith(b"{"):
                return [frame]
        self._held.append(line)
        self._held_size += len(line)
        if line.rstrip().endswith(b"}") and not line.startswith((b" ", b"\t")):
            whole = Frame.read(b"\n".join(self._held))
            if whole.is_message:
                self._release()
                return [replace(whole, flaw=Flaw.NOT_ONE_LINE)]
        return self._release() if len(self._held) > _MOST_HELD_LINES else []

    def _release(self) -> list[Frame]:
        junk = Frame(b"\n".join(self._held), None, Flaw.NOT_JSON)
        self._held, self._held_size = [], 0
        return [junk]


def _run_together(line: bytes) -> list[Frame]:
    """The messages on a line that has several, or that has other output before them."""
    text = line.decode(errors="replace").strip()
    position = text.find("{")
    frames = [Frame(text[:position].encode(), None, Flaw.NOT_JSON)] if position > 0 else []
    try:
        while 0 <= position < len(text):
            value, end = DECODER.raw_decode(text, position)
            frames.append(Frame(text[position:end].encode(), value, Flaw.NOT_ONE_LINE))
            position = text.find("{", end)
    except (ValueError, RecursionError):
        return []
    if not any(frame.is_message for frame in frames):
        return []
    return frames if frames[0].is_message else [frames[0], *map(_unflawed, frames[1:])]


def _unflawed(frame: Frame) -> Frame:
    return replace(frame, flaw=None)
