"""Sessions of 2025-11-25, and the gates that find a message's session."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lockstep_servers.protocol import INVALID_REQUEST, RpcError

if TYPE_CHECKING:
    from lockstep_servers.call import Call
    from lockstep_servers.codec import Json
    from lockstep_servers.streams import HttpChannel

STDIO = "stdio"  # The id of the one session that a process has.


@dataclass
class Session:
    id: str
    version: str
    capabilities: Json
    principal: str | None
    ready: bool = False  # Whether notifications/initialized has come.
    log_level: str = "debug"
    subscribed: set[str] = field(default_factory=set)
    listener: Call | None = None  # Carries notifications that belong to no request.
    awaited: dict[int, asyncio.Future[Json]] = field(default_factory=dict)
    streams: OrderedDict[str, HttpChannel] = field(default_factory=OrderedDict)
    last_number: int = 0

    def next_number(self) -> int:
        self.last_number += 1
        return self.last_number


def version_header(call: Call) -> None:
    served = call.server.config.legacy_versions
    # The header belongs to the requests after `initialize`, which negotiates in its body.
    sent = call.headers.get("mcp-protocol-version")
    if sent is not None and sent not in served and call.method != "initialize":
        message = f"Bad request: MCP-Protocol-Version must be one of {', '.join(served)}"
        raise RpcError(INVALID_REQUEST, message, status=400)


def present(call: Call) -> None:
    if "mcp-session-id" not in call.headers and call.method != "initialize":
        message = "Bad request: Mcp-Session-Id is missing; send initialize first"
        raise RpcError(INVALID_REQUEST, message, status=400)


def known(call: Call) -> None:
    sessions = call.server.sessions
    session_id = call.headers.get("mcp-session-id") if call.http else STDIO
    if session_id is None:
        return
    session = sessions.get(session_id)
    if session and session.principal == call.principal:
        sessions.move_to_end(session_id)
        call.session, call.capabilities = session, session.capabilities
    elif call.http:
        raise RpcError(INVALID_REQUEST, "Session not found", status=404)


def initialized(call: Call) -> None:
    if not call.http and not call.session and call.method not in ("initialize", "ping"):
        raise RpcError(INVALID_REQUEST, "The server is not initialized; send initialize first")
