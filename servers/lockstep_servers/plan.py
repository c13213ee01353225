"""A server's behaviour as data. It is laid out afresh for each server, and seams then edit it."""

from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from lockstep_servers.codec import Json
from lockstep_servers.config import Config, unknown_name
from lockstep_servers.protocol import Era

if TYPE_CHECKING:
    from collections.abc import Iterable

    from lockstep_servers.call import Call
    from lockstep_servers.core import Server
    from lockstep_servers.wire import Event, Head

# A result, or one to come. None leaves the request open, for `call.reply` to answer later.
Outcome = Json | Awaitable[Json] | None
Handler = Callable[["Call"], Outcome]
Edit = Callable[["Call", Json], object]

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
Asgi = Callable[[Scope, Receive, Send], Awaitable[None]]

# The stages run in this order. "arrival" sees every line and HTTP request, "message" every line
# and POST, "session" all legacy traffic, and "request" only JSON-RPC requests.
Stage = Literal["arrival", "message", "session", "request"]


@dataclass(frozen=True)
class Gate:
    """One check. It passes by returning None, refuses by raising, or answers with a result."""

    name: str
    check: Handler
    stage: Stage = "request"
    era: Era | None = None
    http_only: bool = False
    methods: tuple[str, ...] = ()
    retry_only: bool = False  # For requests with `inputResponses` or `requestState`.


@dataclass
class Plan:
    config: Config
    gates: list[Gate]
    methods: dict[Era, dict[str, Handler]]
    # HTTP methods other than POST.
    verbs: dict[Era, dict[str, Handler]]
    # What is done on "connect", "eof", "disconnect", "response" and each "notifications/...".
    reactions: dict[str, Callable[["Call"], object]]
    on_start: list[Callable[["Server"], object]] = field(default_factory=list)
    # Each pair is a test of whether a message is to be edited, and the edit.
    on_send: list[tuple[Edit, Edit]] = field(default_factory=list)
    on_wire: list[Callable[["Call", Json, bytes], "Iterable[Event]"]] = field(default_factory=list)
    on_frame: list[Callable[["Call", bytes], bytes]] = field(default_factory=list)
    on_head: list[Callable[["Call", "Head"], object]] = field(default_factory=list)
    wrappers: list[Callable[[Asgi, "Server"], Asgi]] = field(default_factory=list)

    def position(self, gate: str) -> int:
        names = [known.name for known in self.gates]
        if gate not in names:
            raise unknown_name("gate", gate, names)
        return names.index(gate)
