"""What the core asks of a transport, and the events that it plays on one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lockstep_servers.call import Call

# The key, in the ASGI scope's state, of a function that resets the TCP connection.
RESET = "mcp.reset"
# Likewise, of the request's line and headers as they were written, which ASGI tidies.
RAW_HEAD = "mcp.head"


@dataclass(frozen=True)
class Raw:
    """Bytes with no framing: no newline on stdio, no SSE event over HTTP."""

    data: bytes


@dataclass(frozen=True)
class Delay:
    """Holds back what follows for this request only, also until the client has caught up."""

    seconds: float


@dataclass(frozen=True)
class Close:
    """Cuts the HTTP response off unfinished; on stdio, nothing is ever written again."""

    reset: bool = False  # With a TCP reset, where there is a socket.


@dataclass(frozen=True)
class Exit:
    code: int = 1


# Plain bytes, or a message still to be encoded, are framed as one message.
Event = bytes | dict[str, Any] | Raw | Delay | Close | Exit


@dataclass
class HttpRequest:
    method: str
    # Names are in lower case, values are trimmed, and repeated headers are joined by commas.
    headers: dict[str, str]
    scope: Mapping[str, Any]


@dataclass
class Head:
    """The status and headers of an HTTP response, before they are sent."""

    status: int
    headers: dict[str, str]


class Channel:
    """A transport overrides what applies to it. As it stands it leads nowhere, as for a task."""

    @property
    def state(self) -> dict[str, Any]:
        """Scratch space that lasts as long as the process's pipe, or the TCP connection."""
        return {}

    def send(self, call: "Call", data: bytes, is_response: bool) -> None:
        """Frame and write one message."""

    def write(self, data: bytes) -> None:
        """Write bytes as they are."""

    def end(self) -> None:
        """Nothing more will be sent for this request."""

    def pause(self) -> None:
        """Close the connection, if the client can resume the stream on another."""

    def abort(self, reset: bool = False) -> None:
        """Cut the connection."""

    def stop_reading(self) -> None:
        """Take no more input, and so never see its end."""

    def exit(self, code: int) -> None:
        """End the process."""

    async def drain(self) -> None:
        """Wait until the client has taken what was written."""
