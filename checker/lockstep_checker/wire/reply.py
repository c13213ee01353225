"""Turns the parts of an HTTP response into the frames of an exchange."""

from lockstep_checker.spec.facts import (
    INVALID_PARAMS,
    JSON_TYPE,
    LEGACY_NOT_FOUND,
    METHOD_NOT_FOUND,
)
from lockstep_checker.target import Headers
from lockstep_checker.wire.exchange import MAX_BYTES, MAX_FRAMES, Ending, Exchange, Frame
from lockstep_checker.wire.sse import SseParser

_OBSTRUCTIONS = {
    407: "a proxy wants credentials",
    429: "the server is limiting our rate",
    502: "a gateway cannot reach the server",
    503: "the server is unavailable",
    504: "a gateway gave up on the server",
}


class Reply:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self._events: SseParser | None = None

    @property
    def is_wanted(self) -> bool:
        return self.exchange.ending is Ending.OPEN

    def head(self, status: int, headers: Headers) -> None:
        exchange = self.exchange
        exchange.status, exchange.headers = status, headers
        media_type = (exchange.header("content-type") or "").partition(";")[0]
        exchange.content_type = media_type.strip().lower()
        if exchange.is_stream:
            self._events = SseParser()
        if status in _OBSTRUCTIONS and (status < 500 or exchange.content_type != JSON_TYPE):
            exchange.end(Ending.OBSTRUCTED, _OBSTRUCTIONS[status])
        elif (exchange.header("content-encoding") or "identity").lower() != "identity":
            # Never unpacked, so that a small body cannot become a huge one.
            exchange.end(Ending.OBSTRUCTED, "an answer is compressed, though we asked for identity")
        elif exchange.request.sent.verb != "POST":
            exchange.wake()

    def body(self, chunk: bytes) -> None:
        exchange = self.exchange
        if not self.is_wanted:
            return
        exchange.body += chunk
        if len(exchange.body) > MAX_BYTES or len(exchange.events) > MAX_FRAMES:
            exchange.overflow()
        elif self._events is not None:
            for event in self._events.feed(chunk):
                exchange.events.append(event)
                if event.data and event.data.strip() and event.name != b"endpoint":
                    frame = Frame.read(event.data)
                    # Clients skip events of other names, so keep-alives may hold any text.
                    if frame.is_message or event.name in (None, b"", b"message"):
                        exchange.receive(frame)
                exchange.wake()

    def end(self, cut_by: str = "") -> None:
        exchange = self.exchange
        if not self.is_wanted:
            return
        if self._events is None and exchange.body.strip() and not cut_by:
            exchange.receive(Frame.read(bytes(exchange.body)))
        if exchange.status in _OBSTRUCTIONS and not _is_about_the_request(exchange):
            exchange.end(Ending.OBSTRUCTED, _OBSTRUCTIONS[exchange.status])
        exchange.end(Ending.CUT if cut_by else Ending.DONE, cut_by)


def _is_about_the_request(exchange: Exchange) -> bool:
    """An ordinary error may come with any status, and a gateway would not send these."""
    return exchange.code in (INVALID_PARAMS, METHOD_NOT_FOUND, LEGACY_NOT_FOUND)
