"""The stdio transport: noise, framing, and the end of input."""

import json
from functools import partial

from lockstep_servers.call import Call
from lockstep_servers.declaration import fault
from lockstep_servers.seams import on_frame, on_response, react
from lockstep_servers.wire import Raw

stdio_fault = partial(fault, transports="stdio")


def _indented(call: Call, line: bytes) -> bytes:
    return json.dumps(json.loads(line), indent=2).encode() + b"\n"


DECLARATIONS = (
    stdio_fault(
        "banner-on-stdout",
        "Prints a greeting on stdout as it starts.",
        react("connect", lambda call: call.play([Raw(b"Server listening on stdio\n")])),
        breaks="stdio.stdout-only-messages",
        trips="MCP150",
    ),
    stdio_fault(
        "json-logs-on-stdout",
        "Logs each list on stdout, as JSON.",
        on_response(lambda call, data: [b'{"level":30,"msg":"listed"}', data], "tools/list"),
        breaks="stdio.stdout-only-messages",
        trips="MCP150",
    ),
    stdio_fault(
        "pretty-printed",
        "Indents its messages over several lines.",
        on_frame(_indented),
        breaks="stdio.one-line",
        trips="MCP151",
    ),
    stdio_fault(
        "no-newline",
        "Writes no newline after its messages.",
        on_frame(lambda call, line: line.rstrip(b"\n")),
        breaks="stdio.one-line",
        trips="MCP151",
    ),
    stdio_fault(
        "outlives-stdin",
        "Keeps running when stdin closes.",
        react("eof", lambda call: None),
        breaks="stdio.exit-on-eof",
        trips="MCP152",
    ),
)
