"""One incoming message, what the gates have learnt of it, and the ways to answer it."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from lockstep_servers.codec import encode
from lockstep_servers.outbox import Outbox, edited, wire_events
from lockstep_servers.protocol import (
    CACHEABLE,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    LOG_LEVEL,
    LOG_LEVELS,
    MISSING_CAPABILITY,
    SERVER_INFO,
    Era,
    RpcError,
    notification,
)

if TYPE_CHECKING:
    import asyncio
    from collections.abc import Iterable

    from lockstep_servers.catalogue import Entry
    from lockstep_servers.codec import Json
    from lockstep_servers.core import Server
    from lockstep_servers.sessions import Session
    from lockstep_servers.wire import Channel, Event, HttpRequest

log = logging.getLogger(__name__)
_NO_SCOPES: frozenset[str] = frozenset()


class Call:
    def __init__(
        self, server: Server, channel: Channel, raw: bytes = b"", http: HttpRequest | None = None
    ) -> None:
        # No default lives on the class, where it would slow every use of the attribute.
        self.server = server
        self.channel = channel
        self.raw = raw
        self.http = http
        self.headers: dict[str, str] = http.headers if http else {}

        self.message: Any = None
        self.id: Any = None  # None unless the message has a usable id.
        self.method = ""
        self.era: Era = "legacy" if server.config.era == "legacy" else "modern"
        self.params: Json = {}
        self.meta: Json = {}
        self.capabilities: Json = {}
        self.arguments: Json = {}
        self.answers: Json = {}  # To input requests, from this round and earlier ones.
        self.principal: str | None = None
        self.scopes = _NO_SCOPES
        self.session: Session | None = None
        self.entry: Entry | None = None  # The tool, prompt, resource or template asked for.
        self.task_id: str | None = None  # Set while a tool runs as a task.
        self.state: dict[str, Any] = {}  # Scratch space; the channel and the server have theirs.

        self.status = 200
        self.reply_headers: dict[str, str] = {}
        self.stream = server.config.sse_replies  # Whether to use SSE even for a lone result.
        self.done = False
        self.work: asyncio.Task[None] | None = None
        self._outbox: Outbox | None = None

    @property
    def modern(self) -> bool:
        return self.era == "modern"

    def declares(self, *path: str) -> bool:
        """Whether the client has a capability, such as `("sampling", "tools")`."""
        found: Any = self.capabilities
        if path == ("elicitation", "form") and isinstance(modes := found.get(path[0]), dict):
            return "form" in modes or "url" not in modes
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found is not None

    def require(self, *paths: tuple[str, ...]) -> None:
        missing = [path for path in paths if not self.declares(*path)]
        if not missing:
            return
        required: Json = {}
        for path in missing:
            level = required
            for key in path:
                level = level.setdefault(key, {})
        message = f"Missing required client capability: {', '.join(required)}"
        if not self.modern:
            raise RpcError(INVALID_REQUEST, message)
        raise RpcError(MISSING_CAPABILITY, message, {"requiredCapabilities": required}, status=400)

    def send(self, message: Json) -> None:
        """Send any message on this call's channel, whatever state the call is in."""
        plan, is_response = self.server.plan, "method" not in message
        if plan.on_send:
            message = edited(self, message)
        if plan.on_wire or self._outbox:
            self.play(wire_events(self, message), is_response)
        else:
            self.channel.send(self, encode(message), is_response)

    def play(self, events: Iterable[Event], is_response: bool = False) -> None:
        """Put wire events on the channel, behind any of this call's that are still delayed."""
        self._outbox = self._outbox or Outbox(self)
        self._outbox.play(events, is_response)

    def notify(self, method: str, params: Json) -> None:
        if not self.done:
            self.send(notification(method, params))

    def progress(self, progress: float, total: float, message: str) -> None:
        if "progressToken" in self.meta:
            params = {"progress": progress, "total": total, "message": message}
            token = self.meta["progressToken"]
            self.notify("notifications/progress", {"progressToken": token, **params})

    def log(self, level: str, data: object) -> None:
        wanted = self.session.log_level if self.session else self.meta.get(LOG_LEVEL)
        if wanted not in LOG_LEVELS or "logging" not in self.server.config.capabilities:
            return
        if LOG_LEVELS.index(level) >= LOG_LEVELS.index(wanted):
            self.notify("notifications/message", {"level": level, "logger": "tools", "data": data})

    def reply(self, result: Json) -> None:
        if self.done:
            return
        if self.era == "modern":
            result = {"resultType": "complete", **result}
            result["_meta"] = {SERVER_INFO: self.server.identity, **result.get("_meta", {})}
            if self.method in CACHEABLE and result["resultType"] == "complete":
                # What rests on a user's answers is not for anyone else, or for later.
                config, is_personal = self.server.config, bool(self.answers)
                result.setdefault("ttlMs", 0 if is_personal else config.ttl_ms)
                result.setdefault("cacheScope", "private" if is_personal else config.cache_scope)
        self.send({"jsonrpc": "2.0", "id": self.id, "result": result})
        self.end()

    def refuse(self, error: RpcError) -> None:
        if self.done:
            return
        self.status = error.status
        self.reply_headers.update(error.headers)
        addressed = {} if self.id is None else {"id": self.id}
        self.send({"jsonrpc": "2.0", **addressed, "error": error.as_json()})
        self.end()

    def end(self, status: int | None = None) -> None:
        """Finish with no further message. Over HTTP, `status` applies if nothing was sent."""
        if status is not None:
            self.status = status
        self.done = True
        self.server.running.pop(self, None)
        self.server.listeners.pop(self, None)
        if self._outbox:
            self._outbox.end()
        else:
            self.channel.end()

    def cancel(self) -> None:
        if self._outbox:
            self._outbox.discard()
        self.end()
        if self.work:
            # Deferred, so that a coroutine that has not started yet is not dropped unawaited.
            self.work.get_loop().call_soon(self.work.cancel)


def as_rpc_error(call: Call, error: Exception) -> RpcError:
    if isinstance(error, RpcError):
        return error.with_traceback(None)  # Its frames may hold it, and the call, in a cycle.
    log.error("Serving %r failed", call.method, exc_info=error)
    return RpcError(INTERNAL_ERROR, "Internal error")
