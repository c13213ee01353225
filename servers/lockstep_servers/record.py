"""Writes a server's traffic as JSON Lines, with a fingerprint in place of each secret."""

import hmac
import itertools
import re
import secrets
import time
from collections.abc import Callable, Iterable
from typing import Any

from lockstep_servers.asgi import read_headers
from lockstep_servers.call import Call
from lockstep_servers.codec import Json, decode, encode, nested_beyond
from lockstep_servers.core import Server
from lockstep_servers.declaration import Declaration, variant
from lockstep_servers.plan import Asgi, Receive, Scope, Send
from lockstep_servers.seams import before_gate, on_send, wrap_app

_SECRET_KEY = re.compile(
    r"(?<!progress)(?<!max)token|secret|passw|credential|authorization|cookie|api.?key"
    r"|handle|requestState|taskId",
    re.IGNORECASE,
)
# Any other header may be a credential.
_PLAIN_HEADER = re.compile(
    r"accept.*|content-.*|host|origin|user-agent|connection|allow|cache-control|retry-after"
    r"|x-accel-buffering|last-event-id|www-authenticate|mcp-(protocol-version|method|name)"
)
_SHORTEST_SECRET = 8
_KEPT_SECRETS = 256
_EXCHANGE = "mcp.exchange"


class Recorder:
    """Equal secrets get equal fingerprints within a recording, so a mix-up still shows."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._key = secrets.token_bytes(32)
        self._numbers = itertools.count(1)
        self._recent: dict[str, str] = {}

    @property
    def declaration(self) -> Declaration:
        return variant(
            "recorded",
            "Records its traffic.",
            before_gate("origin", self._received),
            on_send(lambda call, message: self._message(call, "out", message)),
            wrap_app(self._wrap),
        )

    def _received(self, call: Call) -> None:
        limits = call.server.config.limits
        call.state[_EXCHANGE] = call.http.scope[_EXCHANGE] if call.http else next(self._numbers)
        try:
            if len(call.raw) > limits.message_bytes or nested_beyond(call.raw, limits.nesting):
                raise ValueError("over a limit")
            self._message(call, "in", decode(call.raw))
        except ValueError as error:
            # Secrets cannot be told apart in what cannot be parsed, so it is left out.
            if call.raw:
                unread = {"bytes": len(call.raw), "problem": str(error)}
                self._line(call.state[_EXCHANGE], "in", unreadable=unread)

    def _message(self, call: Call, direction: str, message: Any) -> None:
        self._masked(message)  # Learns the secrets first, since an echo may come before its source.
        self._line(call.state.get(_EXCHANGE), direction, message=self._masked(message))

    def _wrap(self, app: Asgi, server: Server) -> Asgi:
        async def recorded(scope: Scope, receive: Receive, send: Send) -> None:
            number = next(self._numbers)

            async def sending(event: Scope) -> None:
                if event["type"] == "http.response.start":
                    head = {"status": event["status"], "headers": self._headers(event)}
                    self._line(number, "out", http=head)
                await send(event)

            head = {"method": scope["method"], "path": scope["path"]}
            self._line(number, "in", http={**head, "headers": self._headers(scope)})
            await app({**scope, _EXCHANGE: number}, receive, sending)

        return recorded

    def _headers(self, holder: Scope) -> Json:
        headers = read_headers({"headers": holder.get("headers", ())})
        names_task = headers.get("mcp-method", "").startswith("tasks/")
        return {
            name: self._masked(value)
            if _PLAIN_HEADER.fullmatch(name) and not (names_task and name == "mcp-name")
            else self._fingerprint(value, value.split()[1:])
            for name, value in headers.items()
        }

    def _masked(self, value: Any, secret: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                # The properties of a schema are named after secrets, but hold none.
                key: item
                if key.endswith("Schema")
                else self._masked(item, secret or bool(_SECRET_KEY.search(key)))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._masked(item, secret) for item in value]
        if secret:
            return self._fingerprint(str(value))
        if isinstance(value, str):
            for known, fingerprint in self._recent.items():
                value = value.replace(known, fingerprint)
        return value

    def _fingerprint(self, secret: str, parts: Iterable[str] = ()) -> str:
        fingerprint = f"<secret {hmac.digest(self._key, encode(secret), 'sha256')[:4].hex()}>"
        for known in (secret, *parts):
            if _SHORTEST_SECRET <= len(known) <= 8192:
                self._recent[known] = fingerprint
        while len(self._recent) > _KEPT_SECRETS:
            del self._recent[next(iter(self._recent))]
        return fingerprint

    def _line(self, exchange: int | None, direction: str, **content: object) -> None:
        line = {"time": round(time.time(), 3), "exchange": exchange, "direction": direction}
        self._write(encode(line | content) + b"\n")
