"""Server-sent events, parsed as the HTML standard says."""

from dataclasses import dataclass

_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True, slots=True)
class Event:
    data: bytes | None
    name: bytes | None = None
    id: bytes | None = None
    retry: bytes | None = None


class SseParser:
    def __init__(self) -> None:
        self._partial = bytearray()
        self._after_cr = False
        self._at_start = True
        self._data: list[bytes] = []
        self._fields: dict[bytes, bytes] = {}

    def feed(self, chunk: bytes) -> list[Event]:
        if not chunk:
            return []
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        events = []
        for piece in rest.splitlines(keepends=True):
            self._partial += piece
            if piece.endswith((b"\n", b"\r")):
                line = bytes(self._partial).rstrip(b"\r\n")
                self._partial.clear()
                if event := self._take(line):
                    events.append(event)
        return events

    def _take(self, line: bytes) -> Event | None:
        if self._at_start:
            line, self._at_start = line.removeprefix(_BOM), False
        if line:
            name, _, value = line.partition(b":")
            if name == b"data":
                self._data.append(value.removeprefix(b" "))
            elif name in (b"event", b"id", b"retry"):
                self._fields[name] = value.removeprefix(b" ")
            return None
        data, fields = self._data, self._fields
        if not data and not fields:
            return None
        self._data, self._fields = [], {}
        joined = b"\n".join(data) if data else None
        return Event(joined, fields.get(b"event"), fields.get(b"id"), fields.get(b"retry"))
