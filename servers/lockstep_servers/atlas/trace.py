"""Each handle's life as JSON Lines, by its fingerprint and the W3C trace id, never its value."""

import hashlib
import logging
import re
import secrets
import sys
import time
from pathlib import Path

from lockstep_servers.call import Call
from lockstep_servers.codec import Json, encode
from lockstep_servers.config import FixtureError

log = logging.getLogger(__name__)
STDERR = "-"

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")
_FINGERPRINT_DIGITS = 12


def sha256(handle: str) -> str:
    return hashlib.sha256(handle.encode(errors="surrogatepass")).hexdigest()


def trace_id(call: Call) -> str:
    """The caller's, from `_meta` or else the HTTP header. Without one, a new trace begins."""
    for sent in (call.meta.get("traceparent"), call.headers.get("traceparent")):
        if isinstance(sent, str) and (found := _TRACEPARENT.match(sent)):
            return found[1]
    return secrets.token_hex(16)


class Trace:
    def __init__(self, path: str | None) -> None:
        self._path = path
        try:
            self._write(b"")
        except OSError as error:
            raise FixtureError(f"cannot write the trace {path}: {error.strerror}") from None

    def note(self, call: Call, event: str, handle: str, **details: str) -> None:
        try:
            self._write(encode(self.line(call, event, handle) | details) + b"\n")
        except OSError as error:
            log.error("Writing the trace failed: %s", error.strerror)

    def line(self, call: Call, event: str, handle: str) -> Json:
        return {
            "time": round(time.time(), 3),
            "event": event,
            "fingerprint": sha256(handle)[:_FINGERPRINT_DIGITS],
            "traceId": trace_id(call),
            "tenant": call.principal,
            "tool": call.params.get("name"),
        }

    def _write(self, data: bytes) -> None:
        if self._path == STDERR:
            print(data.decode(), end="", file=sys.stderr, flush=True)
        elif self._path:
            # One appending write a line, so that replicas can share the file.
            with Path(self._path).open("ab", buffering=0) as file:
                file.write(data)
