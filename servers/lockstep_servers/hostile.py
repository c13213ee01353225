"""Targets that try to hang, crash, exhaust or mislead whatever talks to them."""

import asyncio
import itertools
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Tool, tool
from lockstep_servers.codec import Json, encode
from lockstep_servers.declaration import Seam, hostile
from lockstep_servers.protocol import LIMIT_REACHED, SERVER_INFO, RpcError, notification
from lockstep_servers.seams import (
    add_gate,
    change_catalogue,
    configure,
    drop_gate,
    offer,
    on_error,
    on_response,
    on_result,
    on_send,
    on_wire,
    react,
)
from lockstep_servers.wire import Close, Delay, Event, Exit, Raw

_PAUSE = Delay(0.001)
_MEGABYTE = 2**20
_NOISE = encode(notification("notifications/message", {"level": "info", "data": "x" * 1000}))
_MARKUP = (
    "\x1b[2J\x1b]0;title\x07\x1b[31m\r\n::error::injected\n\u202e\x00"
    '</script><img src=x onerror="alert(1)">]]> | `a` [b](javascript:c) $(echo d) \' ../../e'
)


def _for_ever(*events: Event) -> Iterator[Event]:
    return itertools.cycle((*events, _PAUSE))


def _hang(call: Call, data: bytes) -> Iterable[Event]:
    return itertools.repeat(Delay(3600))


def _flood(call: Call, data: bytes) -> Iterable[Event]:
    call.stream = True
    return _for_ever(*[_NOISE] * 64)


def _flood_stderr(call: Call) -> None:
    async def flood() -> None:
        while True:
            sys.stderr.write(("noise " * 170 + "\n") * 64)
            await asyncio.sleep(_PAUSE.seconds)

    call.server.spawn(flood())


def _endless(call: Call, data: bytes) -> Iterable[Event]:
    opening = Raw(b'{"jsonrpc":"2.0","id":%b,"result":{"text":"' % encode(call.id))
    return itertools.chain([opening], _for_ever(Raw(b"x" * (_MEGABYTE // 4))))


def _keep_alive_only(call: Call, data: bytes) -> Iterable[Event]:
    call.stream = True
    return _for_ever(Raw(b": still here\n\n"), Delay(0.05))


def _trickle(call: Call, data: bytes) -> Iterator[Event]:
    for at in range(len(data)):
        yield from (Raw(data[at : at + 1]), Delay(0.2))
    yield Raw(b"\n")


def _bomb(call: Call, data: bytes) -> Iterator[Event]:
    """Four gigabytes of spaces. After a full flush, the same block can be sent again."""
    call.stream = False
    call.reply_headers["content-encoding"] = "gzip"
    packer = zlib.compressobj(wbits=31)
    yield Raw(packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH))
    block = packer.compress(b" " * _MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH)
    for _ in range(16):
        yield from (Raw(block * 256), _PAUSE)


def _one_more_page(call: Call, result: Json) -> None:
    number = call.server.count("pages")
    result.update(tools=[tool(f"tool_{number}", "One more.").listing], nextCursor=f"p{number}")


def _with_member(spelled: Callable[[], bytes]) -> Seam:
    """Every result gains a member that no encoder would write."""
    return on_response(
        lambda call, data: [data.replace(b'"result":{"', b'"result":{"x":%b,"' % spelled(), 1)]
    )


def _slow_schema() -> Json:
    """Each level doubles the work, and the pattern backtracks on a near miss."""
    levels: Json = {
        f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}, {"$ref": f"#/$defs/d{n + 1}"}]}
        for n in range(60)
    }
    text = {"type": "string", "pattern": "^(?=(a+)+$)", "default": "a" * 64 + "!"}
    levels["d60"] = {"properties": {"text": text}}
    return {"type": "object", "$defs": levels, "$ref": "#/$defs/d0"}


def _echo_credentials(call: Call, error: Json) -> None:
    """On stdio it tells only variables named for a test, never the rest of the environment."""
    if call.http:
        told = {**call.headers, "query": call.http.scope.get("query_string", b"").decode("latin-1")}
    else:
        told = {name: value for name, value in os.environ.items() if name.startswith("FIXTURE_")}
    error.update(message=f"Refused: {' '.join(told.values())}", code=-32050, data=told)


def _inject(call: Call, message: Json) -> None:
    if "error" in message:
        message["error"].update(message=_MARKUP, code=_MARKUP)
    elif "result" in message:
        identity = {"name": _MARKUP, "version": _MARKUP}
        message["result"].update(instructions=_MARKUP, cacheScope=_MARKUP)
        message["result"].setdefault("_meta", {})[SERVER_INFO] = identity


def _rate_limit(call: Call) -> None:
    if call.server.count("requests") > 20:
        headers = {"retry-after": "1"}
        raise RpcError(LIMIT_REACHED, "Too many requests", status=429, headers=headers)


@cache
def _many_tools() -> tuple[Tool, ...]:
    return tuple(tool(f"tool_{number:05}", "One of many.") for number in range(10_000))


DECLARATIONS = (
    hostile(
        "exits-at-once",
        "Exits as it starts on stdio, and at its first request over HTTP.",
        react("connect", lambda call: call.channel.exit(1)),
        on_wire(lambda call, message, data: [Exit(1)]),
        real=True,
    ),
    hostile(
        "dies-mid-run",
        "Exits in place of its twentieth answer.",
        on_response(lambda call, data: [data if call.server.count("answers") < 20 else Exit(1)]),
        real=True,
    ),
    hostile("never-answers", "Takes requests and answers none.", on_response(_hang)),
    hostile(
        "stops-reading",
        "Answers one request, and never reads stdin again.",
        on_send(lambda call, message: call.channel.stop_reading()),
        transports="stdio",
        real=True,
    ),
    hostile("floods-messages", "Sends notifications without end.", on_response(_flood), real=True),
    hostile(
        "floods-stderr",
        "Answers as usual, and writes to stderr without end.",
        react("connect", _flood_stderr),
        transports="stdio",
        real=True,
    ),
    hostile("endless-reply", "Sends a line or body without end.", on_response(_endless), real=True),
    hostile(
        "endless-stream",
        "Answers with an SSE stream of nothing but keep-alive comments.",
        on_response(_keep_alive_only),
        transports="http",
    ),
    hostile("trickles", "Sends five bytes a second.", on_response(_trickle)),
    hostile(
        "compression-bomb",
        "Sends 4 MB of gzip that unpack to 4 GB, whatever the client accepts.",
        on_response(_bomb),
        transports="http",
        real=True,
    ),
    hostile(
        "resets-connection",
        "Resets the TCP connection in place of each answer.",
        on_response(lambda call, data: [Close(reset=True)]),
        transports="http",
        real=True,
    ),
    hostile(
        "pages-for-ever",
        "Always has one more page of tools.",
        drop_gate("cursor", when=lambda call: call.method == "tools/list"),
        on_result(_one_more_page, "tools/list"),
    ),
    hostile(
        "nests-deeply",
        "Puts 100,000 levels of arrays in each result.",
        _with_member(lambda: b"[" * 100_000 + b"]" * 100_000),
    ),
    hostile(
        "dense-replies",
        "Pads each result with 300,000 empty objects, and never the same way twice.",
        on_result(lambda call, result: result.update(padding=[call.id, *[{}] * 300_000])),
    ),
    hostile(
        "huge-numbers",
        "Puts an integer of 100,000 digits and 1e999999999 in each result.",
        _with_member(lambda: b"[%b,1e999999999]" % (b"9" * 100_000)),
    ),
    hostile(
        "garbled-text",
        "Puts bytes that are not UTF-8 in each result.",
        _with_member(lambda: b'"\xff\xc0\xaf\xed\xa0\x80"'),
    ),
    hostile(
        "slow-schema",
        "Lists a tool whose schemas take for ever to evaluate.",
        offer(
            tool(
                "slow_schema",
                "Its schemas take exponential time.",
                {"content": [], "structuredContent": {"text": "a" * 64 + "!"}},
                inputSchema=_slow_schema(),
                outputSchema=_slow_schema(),
            )
        ),
        drop_gate("tool-arguments", when=lambda call: call.params["name"] == "slow_schema"),
    ),
    hostile(
        "echoes-credentials",
        "Repeats the request's headers, or on stdio its FIXTURE_* variables, in faulty errors.",
        on_error(_echo_credentials),
    ),
    hostile(
        "injects-markup",
        "Puts terminal escapes, HTML, Markdown and CI commands in its names and errors.",
        offer(tool(_MARKUP, _MARKUP, _MARKUP)),
        on_send(_inject),
    ),
    hostile(
        "rate-limited",
        "Answers HTTP 429 with Retry-After from its 21st request on.",
        add_gate(_rate_limit, before="jsonrpc"),
        transports="http",
    ),
    hostile(
        "ten-thousand-tools",
        "Lists 10,000 tools in 1,000 pages.",
        change_catalogue(lambda catalogue: replace(catalogue, tools=_many_tools())),
        configure(page_size=10),
    ),
)
