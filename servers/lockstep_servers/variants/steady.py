"""Legal variants that behave the same at any moment."""

import asyncio
import json
import sys
import time
from collections.abc import Iterable, Iterator

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Catalogue, Tool
from lockstep_servers.codec import Json, encode
from lockstep_servers.declaration import variant
from lockstep_servers.methods import pagination, subscriptions
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    LISTS,
    RpcError,
)
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    change_capabilities,
    configure,
    drop_gate,
    drop_method,
    move_gates,
    on_error,
    on_frame,
    on_head,
    on_response,
    on_result,
    on_send,
    on_wire,
    together,
    withdraw,
    wrap_gate,
    wrap_handler,
)
from lockstep_servers.streams import HttpChannel
from lockstep_servers.wire import Delay, Event, Head, Raw

_OPTIONAL = ("description", "title", "icons", "annotations", "mimeType")


def _decorate_sse(call: Call, frame: bytes) -> bytes:
    if not frame.endswith(b"\n\n"):
        return frame
    # An event needs no name, and its data may be split between any two JSON tokens.
    frame = frame.replace(b"event: message\n", b"").replace(b"data: {", b"data:{\n: note\ndata: ")
    return (b": hello\n\n\nretry: 1000\n" + frame).replace(b"\n", b"\r\n")


def _respelled(value: object) -> bytes:
    if isinstance(value, dict):
        members = [_respelled(key) + b" :\t" + _respelled(value[key]) for key in reversed(value)]
        return b"{ %b }" % b" , ".join(members)
    if isinstance(value, list | tuple):
        return b"[ %b ]" % b" , ".join(map(_respelled, value))
    if isinstance(value, str):
        return json.dumps(value).replace("/", "\\/").encode()
    return encode(value)


def _hold_every_other(call: Call, data: bytes) -> Iterable[Event]:
    held = call.server.state["held"] = not call.server.state.get("held")
    return (Delay(0.01), data) if held else (data,)


def _start_slowly(call: Call, message: Json, data: bytes) -> Iterable[Event]:
    wait = call.server.state.setdefault("ready", time.monotonic() + 1) - time.monotonic()
    return (Delay(wait), data) if wait > 0 else (data,)


def _in_pieces(call: Call, data: bytes) -> Iterator[Event]:
    # Not in a stream or on stdio, where another message could land between the pieces.
    if isinstance(call.channel, HttpChannel) and not (call.stream or call.channel.response.head):
        yield from (Raw(data[:9]), Delay(0.001))
        data = data[9:]
    yield data


def _ordinary_status(call: Call, error: Json) -> None:
    if call.modern and call.status == 200:
        call.status = 500 if error["code"] == INTERNAL_ERROR else 422


def _as_outage(call: Call, error: Json) -> None:
    if call.status == 200:
        call.status = 503


def _make_terse(call: Call, error: Json) -> None:
    if call.method != "initialize":  # That error should name the supported versions.
        error["message"] = "Error"
        if error["code"] == INVALID_PARAMS:
            error.pop("data", None)


def _strip_optional(call: Call, result: Json) -> None:
    result.pop("instructions", None)
    for key in (*LISTS.values(), "contents"):
        for item in result.get(key, ()):
            for name in _OPTIONAL:
                item.pop(name, None)
    for name in ("total", "hasMore"):
        result.get("completion", {}).pop(name, None)


def _add_extras(call: Call, message: Json) -> None:
    result = message.get("result")
    if not result or call.method in ("tasks/update", "tasks/cancel", "subscriptions/listen"):
        return  # An acknowledgement has to stay empty.
    result["x-elapsed"] = {"ms": 0.5, "cached": None}
    result.setdefault("_meta", {})["com.example/shard"] = 7
    for item in result.get(LISTS.get(call.method, ""), ()):
        item["x-owner"] = "nobody"


def _read_empty_cursor(call: Call) -> None:
    if call.params.get("cursor") == "":
        call.params["cursor"] = pagination.cursor_for(call.method, call.server.config.page_size)


def _write_empty_cursor(call: Call, result: Json) -> None:
    if result.get("nextCursor") == pagination.cursor_for(call.method, call.server.config.page_size):
        result["nextCursor"] = ""


def _strict_media_types(call: Call) -> None:
    if not call.http:
        return
    if call.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise RpcError(INVALID_REQUEST, "Content-Type must be application/json", status=415)
    accept = call.headers.get("accept", "").lower()
    if "application/json" not in accept or "text/event-stream" not in accept:
        raise RpcError(INVALID_REQUEST, "Accept must list JSON and event streams", status=406)


def _refuse_notification(call: Call) -> None:
    if call.http and "id" not in call.message and call.method != "notifications/initialized":
        raise RpcError(INVALID_REQUEST, "Notifications are not accepted", status=400)


def _arguments_as_error(call: Call, check: Handler) -> None:
    if check(call):
        raise RpcError(INVALID_PARAMS, "Invalid params: the arguments break the tool's schema")


def _listen_briefly(call: Call, listen: Handler) -> Outcome:
    async def close_soon() -> None:
        await asyncio.sleep(0.3)
        if not call.done:
            subscriptions.close(call)

    outcome = listen(call)
    call.server.spawn(close_soon())
    return outcome


def _add_charset(call: Call, head: Head) -> None:
    if "content-type" in head.headers:
        head.headers["content-type"] += "; charset=UTF-8"


def _pin_to_legacy(call: Call, choose_era: Handler) -> Outcome:
    if call.http or not call.server.sessions:
        return choose_era(call)
    call.era = "legacy"
    return None


def _list_legacy_versions(call: Call, result: Json) -> None:
    result["supportedVersions"] = [
        *call.server.config.legacy_versions,
        *result["supportedVersions"],
    ]


def _stop_announcing(declared: Json) -> None:
    declared.update({name: {} for name in ("tools", "resources", "prompts") if name in declared})


_NO_PROGRESS = before_gate("params-shape", lambda call: call.meta.pop("progressToken", None))
_ONLY_POST = together(
    change_capabilities(_stop_announcing), lambda plan: plan.verbs["legacy"].clear()
)

DECLARATIONS = (
    variant(
        "no-deprecated",
        "Uses no deprecated feature: no Logging, Sampling or Roots.",
        change_capabilities(lambda declared: declared.pop("logging", None)),
        withdraw(lambda entry: entry.deprecated),
        clears="MCP015",
    ),
    variant(
        "headers-checked-first",
        "Checks the routing headers before _meta.",
        move_gates(
            "header-characters",
            "version-header-present",
            "method-header-present",
            "method-header-match",
            "name-header-present",
            "name-header-match",
            before="params-object",
        ),
        transports="http",
    ),
    variant(
        "method-checked-first",
        "Looks the method up before it checks _meta, the version or the headers.",
        move_gates("method-known", "capability-declared", before="params-object"),
    ),
    variant(
        "version-checked-first",
        "Refuses an unsupported version before any other defect.",
        move_gates("version-supported", before="params-object"),
    ),
    variant(
        "sse-replies",
        "Sends every result as an SSE stream.",
        configure(sse_replies=True),
        transports="http",
    ),
    variant(
        "sse-comments",
        "Writes SSE with CRLF, comments, empty events and data on several lines.",
        on_frame(_decorate_sse),
        needs="sse-replies",
        transports="http",
    ),
    variant(
        "respelled-json",
        "Writes JSON with members reversed, spaces, tabs and needless escapes.",
        on_wire(lambda call, message, data: [_respelled(message)]),
    ),
    variant(
        "replies-in-pieces",
        "Writes each JSON body in two pieces.",
        on_response(_in_pieces),
        transports="http",
    ),
    variant(
        "charset-in-content-type",
        "Adds a charset to Content-Type.",
        on_head(_add_charset),
        transports="http",
    ),
    variant("pages-of-one", "Lists one item a page.", configure(page_size=1)),
    variant(
        "empty-string-cursor",
        "Uses the empty string as the cursor of each second page.",
        configure(page_size=2),
        before_gate("cursor", _read_empty_cursor, *LISTS),
        on_result(_write_empty_cursor, *LISTS),
    ),
    variant(
        "replies-out-of-order",
        "Holds every other reply back, so that the next one overtakes it.",
        on_response(_hold_every_other),
        transports="stdio",
    ),
    variant(
        "other-error-statuses",
        "Sends ordinary errors with HTTP 422, and internal ones with 500.",
        on_error(_ordinary_status),
        transports="http",
    ),
    variant(
        "errors-with-503",
        "Sends -32602 with the status that a gateway uses for an outage.",
        on_error(_as_outage, INVALID_PARAMS),
        transports="http",
    ),
    variant(
        "null-error-id",
        "Sends a null id, as JSON-RPC does, where it could not read one.",
        on_send(lambda call, message: "error" in message and message.setdefault("id", None)),
    ),
    variant(
        "terse-errors",
        "Sends errors with one word and no optional data.",
        on_error(_make_terse),
    ),
    variant(
        "arguments-refused-as-error",
        "Answers invalid tool arguments with -32602 and not with isError.",
        wrap_gate("tool-arguments", _arguments_as_error),
    ),
    variant("no-optional-fields", "Leaves optional fields out.", on_result(_strip_optional)),
    variant("extra-fields", "Adds fields of its own to results and lists.", on_send(_add_extras)),
    variant(
        "no-tools",
        "Has no tools, and no tools capability.",
        change_capabilities(lambda declared: [declared.pop(k, 0) for k in ("tools", "extensions")]),
        withdraw(lambda entry: isinstance(entry, Tool)),
    ),
    variant(
        "empty-lists", "Declares everything and lists nothing.", configure(catalogue=Catalogue())
    ),
    variant(
        "no-tasks",
        "Lacks the Tasks extension.",
        change_capabilities(lambda declared: declared.pop("extensions", None)),
    ),
    variant("no-progress", "Sends no progress, even when asked.", _NO_PROGRESS),
    variant(
        "nothing-to-announce",
        "Declares no change notifications, and lacks subscriptions/listen.",
        change_capabilities(_stop_announcing),
        drop_method("subscriptions/listen"),
        needs="no-tasks",
    ),
    variant(
        "grants-nothing",
        "Acknowledges each subscription with an empty filter.",
        before_gate(
            "task-known", lambda call: call.params.update(notifications={}), "subscriptions/listen"
        ),
    ),
    variant(
        "brief-subscriptions",
        "Ends each subscription gracefully after 0.3 s.",
        wrap_handler("subscriptions/listen", _listen_briefly),
    ),
    variant(
        "cached-for-a-day",
        "Marks results as public and fresh for a day.",
        configure(ttl_ms=86_400_000, cache_scope="public"),
    ),
    variant(
        "strict-media-types",
        "Refuses a wrong Content-Type with 415, and an incomplete Accept with 406.",
        add_gate(_strict_media_types, before="size"),
        transports="http",
    ),
    variant(
        "notifications-refused",
        "Answers a POSTed notification with HTTP 400.",
        add_gate(_refuse_notification, before="era"),
        transports="http",
    ),
    variant("slow-start", "Answers nothing for its first second.", on_wire(_start_slowly)),
    variant("slow-replies", "Takes 50 ms over each reply.", configure(latency_ms=50)),
    variant(
        "noisy-stderr",
        "Writes what looks like errors and JSON-RPC to stderr.",
        on_send(lambda call, _: sys.stderr.write('ERROR Traceback {"jsonrpc":"2.0","id":1}\n')),
        transports="stdio",
        real=True,
    ),
    variant(
        "era-pinned",
        "Stays legacy on stdio once it has seen initialize.",
        wrap_gate("era", _pin_to_legacy),
        base="dual",
        transports="stdio",
    ),
    variant(
        "legacy-versions-listed",
        "Lists its legacy versions too, and first, in server/discover.",
        on_result(_list_legacy_versions, "server/discover"),
        base="dual",
    ),
    variant(
        "post-only",
        "Answers GET and DELETE with 405, and so announces no changes.",
        _ONLY_POST,
        withdraw(lambda entry: entry.name == "test_reconnection"),
        base="legacy",
        transports="http",
    ),
    variant(
        "sessionless",
        "Issues no session id, and does not insist on the handshake.",
        drop_gate("session-present", "session-known", when=lambda call: call.http),
        on_head(lambda call, head: head.headers.pop("mcp-session-id", None)),
        _NO_PROGRESS,
        needs="post-only",
        base="legacy",
        transports="http",
    ),
)
