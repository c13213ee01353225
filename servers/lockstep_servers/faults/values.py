"""Faults that hide behind one value in the body, as languages and their parsers cause them."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.protocol import (
    CLIENT_INFO,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    LOG_LEVEL,
    PARSE_ERROR,
    VERSION,
    RpcError,
)
from lockstep_servers.seams import (
    add_gate,
    drop_gate,
    on_bytes,
    on_error,
    on_response,
    on_result,
    on_send,
    refuse,
)
from lockstep_servers.wire import Event, Exit

hidden_fault = partial(fault, found_by="diff")


def _id_becomes(change: Callable[[Any], Any], kind: type, *methods: str) -> Seam:
    def edit(call: Call, message: Json) -> None:
        if "result" in message and type(message.get("id")) is kind:
            message["id"] = change(message["id"])

    return on_send(edit, *methods)


def _dropped(when: Callable[[Call], object], *methods: str) -> Seam:
    return on_response(lambda call, data: () if when(call) else (data,), *methods)


def _crash(when: Callable[[Call], object], *methods: str, before: str = "params-shape") -> Seam:
    def check(call: Call) -> None:
        if when(call):
            raise RpcError(INTERNAL_ERROR, "Internal error", status=500)

    return add_gate(check, *methods, before=before)


def _leaves(value: Any, depth: int = 0) -> Iterator[tuple[Any, int]]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item, depth + 1)
    else:
        yield value, depth


def _client(call: Call, member: str) -> str:
    info = call.meta.get(CLIENT_INFO)
    return str(info.get(member, "")) if isinstance(info, dict) else ""


def _as_float32(number: int) -> int:
    return int(struct.unpack("f", struct.pack("f", number))[0]) if abs(number) < 2**31 else number


def _exit_on_long_line(call: Call, data: bytes) -> Iterable[Event]:
    return (Exit(2),) if len(call.raw) > 65_536 else (data,)


def _escape_unread(call: Call, raw: bytes) -> bytes:
    return re.sub(rb'"method":"[^"]*"', lambda found: found[0].replace(b"\\/", b"\\\\/"), raw)


def _first_id(call: Call, message: Json) -> None:
    found = re.search(rb'"id":(\d{1,9}[,}])?', call.raw)
    if found and found[1] and "result" in message:
        message["id"] = int(found[1][:-1])


def _cut_requested(call: Call, error: Json) -> None:
    error["data"]["requested"] = error["data"]["requested"][:10]


DECLARATIONS = (
    hidden_fault(
        "zero-id-dropped",
        "Takes a resources/read whose id is 0 for a notification, as `if (id)` does.",
        _dropped(lambda call: call.id == 0, "resources/read"),
        breaks="rpc.one-response",
        trips="one-response",
    ),
    hidden_fault(
        "id-wraps-at-32-bits",
        "Keeps the id of prompts/get in a 32-bit integer.",
        _id_becomes(lambda number: (number + 2**31) % 2**32 - 2**31, int, "prompts/get"),
        breaks="rpc.result-id",
        trips="result-id",
    ),
    hidden_fault(
        "id-in-single-precision",
        "Passes small ids through a 32-bit float.",
        _id_becomes(_as_float32, int),
        breaks="rpc.result-id",
        trips="result-id",
    ),
    hidden_fault(
        "id-read-as-date",
        "Reads a string id that looks like a time as one, and writes it back in its own format.",
        _id_becomes(lambda text: re.sub(r"^(\d{4}-\d\d-\d\dT[\d:]+)\.0+", r"\1", text), str),
        breaks="rpc.result-id",
        trips="result-id",
    ),
    hidden_fault(
        "id-cut-at-nul",
        "Keeps string ids in C strings.",
        _id_becomes(lambda text: text.partition("\0")[0], str),
        breaks="rpc.result-id",
        trips="result-id",
    ),
    hidden_fault(
        "id-trimmed",
        "Trims the spaces round a string id.",
        _id_becomes(lambda text: text.strip(" "), str),
        breaks="rpc.result-id",
        trips="result-id",
    ),
    hidden_fault(
        "id-found-by-pattern",
        'Takes the first `"id"` in the text, even one inside `params`.',
        on_send(_first_id),
        breaks="rpc.result-id",
        trips="result-id",
    ),
    hidden_fault(
        "id-shadows-prototype",
        "Keeps pending requests in a plain object, so `constructor` seems to be one already.",
        _dropped(lambda call: call.id in ("constructor", "toString")),
        breaks="rpc.one-response",
        trips="one-response",
    ),
    hidden_fault(
        "long-line-kills",
        "Exits at a line of more than 64 KiB, as a default line scanner does.",
        on_response(_exit_on_long_line),
        breaks="rpc.one-response",
        trips="one-response",
        transports="stdio",
    ),
    hidden_fault(
        "line-separator-splits",
        "Takes a raw U+2028 for the end of a line.",
        refuse(lambda call: "\u2028".encode() in call.raw, PARSE_ERROR, "Parse error"),
        breaks="rpc.valid-json-parsed",
        trips="valid-json-refused",
    ),
    hidden_fault(
        "escaped-method-unread",
        "Does not undo `\\/` in the method of prompts/list.",
        on_bytes(lambda call, raw: _escape_unread(call, raw) if b"prompts" in raw else raw),
        breaks="rpc.valid-json-parsed",
        trips="valid-json-refused",
        transports="stdio",
    ),
    hidden_fault(
        "exponent-unread",
        "Has a number parser that knows no `E+`.",
        refuse(lambda call: re.search(rb"[:\[,]\dE\+", call.raw), PARSE_ERROR, "Parse error"),
        breaks="rpc.valid-json-parsed",
        trips="valid-json-refused",
    ),
    hidden_fault(
        "shallow-meta-only",
        "Overflows its stack on a `_meta` that is nested more than ten deep.",
        _crash(lambda call: any(depth > 10 for _, depth in _leaves(call.meta))),
        breaks="meta.unknown-keys-tolerated",
        trips="unknown-keys-refused",
    ),
    hidden_fault(
        "null-in-meta-crashes",
        "Copies the `_meta` of completion/complete into a map that cannot hold null.",
        _crash(lambda call: None in call.meta.values(), "completion/complete"),
        breaks="meta.unknown-keys-tolerated",
        trips="unknown-keys-refused",
    ),
    hidden_fault(
        "empty-meta-name-refused",
        "Refuses a `_meta` key that has a prefix and no name.",
        refuse(lambda call: any(k.endswith("/") for k in call.meta), INVALID_PARAMS, "Bad key"),
        breaks="meta.unknown-keys-tolerated",
        trips="unknown-keys-refused",
    ),
    hidden_fault(
        "client-name-as-format",
        "Uses the client's name as the format of a log line.",
        _crash(lambda call: re.search("%[sdn]", _client(call, "name"))),
        breaks="meta.client-info-inert",
        trips="client-info-matters",
    ),
    hidden_fault(
        "client-version-overflows",
        "Parses the parts of the client's version as 32-bit integers.",
        _crash(lambda call: re.match(r"[0-9]{11}", _client(call, "version"))),
        breaks="meta.client-info-inert",
        trips="client-info-matters",
    ),
    hidden_fault(
        "rare-log-level-refused",
        "Knows only the log levels of its logging library, which has no `alert`.",
        refuse(lambda call: call.meta.get(LOG_LEVEL) == "alert", INVALID_PARAMS, "Bad level"),
        breaks="meta.envelope-accepted",
        trips="valid-request-refused",
    ),
    hidden_fault(
        "negative-token-refused",
        "Reads an integer progress token as unsigned.",
        refuse(
            lambda call: type(token := call.meta.get("progressToken")) is int and token < 0,
            *(INVALID_PARAMS, "Bad token"),
        ),
        breaks="meta.envelope-accepted",
        trips="valid-request-refused",
    ),
    hidden_fault(
        "version-read-as-time",
        "Parses the version as a time, and so accepts one with a time of day.",
        drop_gate(
            "version-supported", when=lambda c: str(c.meta.get(VERSION)).startswith("2026-07-28T")
        ),
        breaks="version.unsupported-error",
        trips="unsupported-version",
    ),
    hidden_fault(
        "requested-version-cut",
        "Reports only the first ten characters of an unsupported version.",
        on_error(_cut_requested, -32022),
        breaks="version.unsupported-shape",
        trips="unsupported-version-shape",
    ),
    hidden_fault(
        "method-on-prototype",
        "Looks methods up in a plain object, and so finds `toString`.",
        add_gate(lambda call: {} if call.method == "toString" else None, before="method-known"),
        breaks="rpc.unknown-method",
        trips="unknown-method",
    ),
    hidden_fault(
        "uri-decoding-crashes",
        "Percent-decodes a URI as UTF-8 before it looks it up, and fails on other bytes.",
        _crash(lambda call: "%FF" in call.params["uri"], "resources/read", before="resource-uri"),
        breaks="resources.not-found",
        trips="resource-not-found",
    ),
    hidden_fault(
        "prompt-read-as-latin-1",
        "Reads the body of prompts/get as Latin-1.",
        on_bytes(lambda _, raw: raw.decode("latin-1").encode() if b"prompts/get" in raw else raw),
        breaks="rpc.utf8",
        trips="utf8-misread",
        transports="stdio",
    ),
    hidden_fault(
        "traced-result-untyped",
        "Rebuilds the result of a traced resources/list, and forgets its resultType.",
        on_result(
            lambda call, result: "traceparent" in call.meta and result.pop("resultType", None),
            "resources/list",
        ),
        breaks="rpc.result-type-present",
        trips="MCP004",
    ),
)
