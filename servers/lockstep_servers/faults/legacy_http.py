"""Faults in the sessions and event streams of 2025-11-25 over HTTP."""

import itertools
import re
import secrets
import time
from collections.abc import Callable, Iterable
from functools import partial

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault, variant
from lockstep_servers.methods import legacy
from lockstep_servers.protocol import INVALID_REQUEST, RpcError
from lockstep_servers.seams import (
    add_gate,
    configure,
    drop_gate,
    handle_verb,
    on_frame,
    on_head,
    on_response,
    on_start,
    on_wire,
    react,
    refuse_with,
)
from lockstep_servers.wire import Delay, Event, Head

_fault = partial(fault, base="legacy", transports="http")
_variant = partial(variant, base="legacy", transports="http")
_REQUEST_CANCELLED = -32800


def _session_ids(source: Callable[[], Callable[[], str]]) -> Seam:
    return on_start(lambda server: setattr(server, "new_session_id", source()))


def _counter() -> Callable[[], str]:
    numbers = itertools.count(1)
    return lambda: f"session-{next(numbers):08}"


def _accept_with_200(call: Call, head: Head) -> None:
    if head.status == 202:
        head.status = 200


def _demand_version_header(call: Call) -> None:
    if call.http and call.method != "initialize" and "mcp-protocol-version" not in call.headers:
        raise RpcError(INVALID_REQUEST, "MCP-Protocol-Version is missing", status=400)


def _to_standing_stream(wanted: Callable[[Json], bool], *, also_own: bool) -> Seam:
    def events(call: Call, message: Json, data: bytes) -> Iterable[Event]:
        listener = call.session.listener if call.session else None
        if listener is None or listener is call or listener.done or not wanted(message):
            return (data,)
        listener.channel.send(listener, data, False)
        return (data,) if also_own else ()

    return on_wire(events)


def _is_progress(message: Json) -> bool:
    return message.get("method") == "notifications/progress"


def _without(pattern: bytes) -> Seam:
    return on_frame(lambda call, frame: re.sub(pattern, b"", frame))


def _number_by_stream(call: Call, frame: bytes) -> bytes:
    return re.sub(rb"^id: \d+-", b"id: ", frame) if call.method in ("ping", "tools/list") else frame


def _remember(call: Call, message: Json, data: bytes) -> Iterable[Event]:
    if call.session and "result" in message:
        call.server.state.setdefault("latest", {})[call.session.id] = data
    return (data,)


def _replay_latest(call: Call) -> None:
    latest = call.server.state.get("latest", {}).get(call.session and call.session.id, b"")
    if "last-event-id" in call.headers and b'"tools":[' in latest:
        call.stream = True
        call.channel.send(call, latest, True)
        call.end()
    else:
        legacy.open_stream(call)


def _resume_only(call: Call) -> None:
    if "last-event-id" in call.headers:
        legacy.open_stream(call)
    else:
        call.end(404)


def _cancel_on_disconnect(call: Call) -> None:
    call.refuse(RpcError(_REQUEST_CANCELLED, "Request cancelled: the client disconnected"))
    call.cancel()


DECLARATIONS = (
    _fault(
        "legacy-notification-200",
        "Accepts notifications with HTTP 200.",
        on_head(_accept_with_200),
        breaks="legacy.post-202",
        trips="MCP162",
    ),
    _fault(
        "legacy-session-id-with-space",
        "Puts a space in its session ids.",
        _session_ids(lambda: lambda: f"session {secrets.token_hex(16)}"),
        breaks="legacy.session-id-ascii",
        trips="MCP620",
    ),
    _fault(
        "legacy-session-ids-counted",
        "Numbers its sessions.",
        _session_ids(_counter),
        breaks="legacy.session-id-secure",
        trips="MCP621",
    ),
    _fault(
        "legacy-session-ids-from-clock",
        "Names each session after the microsecond in which it began.",
        _session_ids(lambda: lambda: str(time.time_ns() // 1000)),
        breaks="legacy.session-id-secure",
        trips="MCP621",
    ),
    _fault(
        "legacy-missing-session-404",
        "Answers a request that lacks its session id with HTTP 404.",
        refuse_with("session-present", status=404),
        breaks="legacy.missing-session-400",
        trips="MCP622",
    ),
    _fault(
        "legacy-missing-session-500",
        "Answers a request that lacks its session id with HTTP 500.",
        refuse_with("session-present", status=500),
        breaks="legacy.missing-session-400",
        trips="MCP622",
    ),
    _fault(
        "legacy-version-header-unchecked",
        "Serves a session whatever MCP-Protocol-Version says.",
        drop_gate("legacy-version-header"),
        breaks="legacy.bad-version-400",
        trips="MCP623",
    ),
    _fault(
        "legacy-bad-version-406",
        "Refuses an unknown MCP-Protocol-Version with HTTP 406.",
        refuse_with("legacy-version-header", status=406),
        breaks="legacy.bad-version-400",
        trips="MCP623",
    ),
    _fault(
        "legacy-ended-session-400",
        "Answers a request in an ended session with HTTP 400.",
        refuse_with("session-known", status=400),
        breaks="legacy.ended-session-404",
        trips="MCP624",
    ),
    _fault(
        "legacy-ended-session-served",
        "Confirms a DELETE, and goes on serving the session.",
        handle_verb("DELETE", lambda call: call.end(200)),
        breaks="legacy.ended-session-404",
        trips="MCP624",
    ),
    _fault(
        "legacy-version-header-demanded",
        "Agrees to 2025-03-26, whose clients send no version header, and then demands one.",
        configure(legacy_versions=("2025-11-25", "2025-06-18", "2025-03-26")),
        add_gate(_demand_version_header, before="session-present"),
        breaks="legacy.default-version",
        trips="MCP625",
    ),
    _fault(
        "legacy-get-404",
        "Has no standing stream, and says so with HTTP 404.",
        handle_verb("GET", _resume_only),
        breaks="legacy.get-stream-or-405",
        trips="MCP630",
    ),
    _fault(
        "legacy-responses-on-get",
        "Copies each result to the GET stream.",
        _to_standing_stream(lambda message: "result" in message, also_own=True),
        breaks="legacy.get-no-responses",
        trips="MCP631",
    ),
    _fault(
        "legacy-stream-not-primed",
        "Opens the stream of a ping with its response.",
        on_frame(lambda call, frame: b"" if call.method == "ping" and b"{" not in frame else frame),
        needs="sse-replies",
        breaks="legacy.sse-priming",
        trips="MCP632",
    ),
    _fault(
        "legacy-no-retry-field",
        "Closes an unfinished stream without saying when to come back.",
        _without(rb"retry: \d+\n"),
        breaks="legacy.sse-retry",
        trips="MCP633",
    ),
    _fault(
        "legacy-stream-left-open",
        "Keeps the stream of a ping open after its response.",
        on_response(lambda call, data: (data, Delay(60)), "ping"),
        needs="sse-replies",
        breaks="legacy.sse-response-then-end",
        trips="MCP634",
    ),
    _fault(
        "legacy-progress-on-get",
        "Sends progress on the GET stream.",
        _to_standing_stream(_is_progress, also_own=False),
        breaks="legacy.stream-relevance",
        trips="MCP635",
    ),
    _fault(
        "legacy-progress-broadcast",
        "Sends progress on the request's stream and on the GET stream.",
        _to_standing_stream(_is_progress, also_own=True),
        breaks="legacy.no-broadcast",
        trips="MCP636",
    ),
    _fault(
        "legacy-event-ids-restart",
        "Numbers the events of pings and tool lists from 1 in each stream.",
        on_frame(_number_by_stream),
        needs="sse-replies",
        breaks="legacy.event-ids-unique",
        trips="MCP637",
    ),
    _fault(
        "legacy-replay-crosses-streams",
        "Replays the session's latest tool list, whichever stream is resumed.",
        on_wire(_remember),
        handle_verb("GET", _replay_latest),
        needs="sse-replies",
        breaks="legacy.replay-same-stream",
        trips="MCP638",
    ),
    _fault(
        "legacy-disconnect-cancels",
        "Cancels a request when its connection drops.",
        react("disconnect", _cancel_on_disconnect),
        breaks="legacy.disconnect-not-cancel",
        trips="MCP639",
    ),
    _variant(
        "legacy-sse-replies",
        "Sends every result as a stream that can be resumed.",
        needs="sse-replies",
    ),
    _variant(
        "legacy-session-optional",
        "Issues session ids, and also serves requests that have none.",
        drop_gate("session-present"),
    ),
    _variant(
        "legacy-version-header-required",
        "Demands MCP-Protocol-Version, as it speaks no version that lacks the header.",
        add_gate(_demand_version_header, before="session-present"),
    ),
)
