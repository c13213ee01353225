"""Servers that say the usual things in other bytes."""

import json
import sys
from collections.abc import Iterator

from lockstep_servers.call import Call
from lockstep_servers.codec import Json, encode
from lockstep_servers.declaration import variant
from lockstep_servers.protocol import LISTS
from lockstep_servers.seams import (
    configure,
    on_frame,
    on_head,
    on_response,
    on_result,
    on_send,
    on_wire,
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


def _in_pieces(call: Call, data: bytes) -> Iterator[Event]:
    # Not in a stream or on stdio, where another message could land between the pieces.
    if isinstance(call.channel, HttpChannel) and not (call.stream or call.channel.response.head):
        yield from (Raw(data[:9]), Delay(0.001))
        data = data[9:]
    yield data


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


def _add_charset(call: Call, head: Head) -> None:
    if "content-type" in head.headers:
        head.headers["content-type"] += "; charset=UTF-8"


DECLARATIONS = (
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
    variant("no-optional-fields", "Leaves optional fields out.", on_result(_strip_optional)),
    variant("extra-fields", "Adds fields of its own to results and lists.", on_send(_add_extras)),
    variant(
        "noisy-stderr",
        "Writes what looks like errors and JSON-RPC to stderr.",
        on_send(lambda call, _: sys.stderr.write('ERROR Traceback {"jsonrpc":"2.0","id":1}\n')),
        transports="stdio",
        real=True,
    ),
)
