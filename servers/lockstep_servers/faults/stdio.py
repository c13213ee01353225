"""The stdio transport: noise, framing, the end of input, and cancellation."""

import json
from collections import deque
from functools import partial

from lockstep_servers.call import Call
from lockstep_servers.declaration import fault
from lockstep_servers.methods.cancellation import cancelled
from lockstep_servers.protocol import notification
from lockstep_servers.seams import on_frame, on_response, on_result, react, send_also
from lockstep_servers.wire import Raw

_stdio_fault = partial(fault, transports="stdio")


def _indented(call: Call, line: bytes) -> bytes:
    return json.dumps(json.loads(line), indent=2).encode() + b"\n"


def _note_answered(call: Call, result: object) -> None:
    call.server.state.setdefault("answered", deque(maxlen=1000)).append(call.id)


def _die_if_answered(call: Call) -> None:
    if call.params.get("requestId") in call.server.state.get("answered", ()):
        call.channel.exit(1)
    cancelled(call)


def _die_if_malformed(call: Call) -> None:
    if "requestId" not in call.params:
        call.channel.exit(1)
    cancelled(call)


DECLARATIONS = (
    _stdio_fault(
        "banner-on-stdout",
        "Prints a greeting on stdout as it starts.",
        react("connect", lambda call: call.play([Raw(b"Server listening on stdio\n")])),
        breaks="stdio.stdout-only-messages",
        trips="MCP150",
    ),
    _stdio_fault(
        "json-logs-on-stdout",
        "Logs each list on stdout, as JSON.",
        on_response(lambda call, data: [b'{"level":30,"msg":"listed"}', data], "tools/list"),
        breaks="stdio.stdout-only-messages",
        trips="MCP150",
    ),
    _stdio_fault(
        "pretty-printed",
        "Indents its messages over several lines.",
        on_frame(_indented),
        breaks="stdio.one-line",
        trips="MCP151",
    ),
    _stdio_fault(
        "no-newline",
        "Writes no newline after its messages.",
        on_frame(lambda call, line: line.rstrip(b"\n")),
        breaks="stdio.one-line",
        trips="MCP151",
    ),
    _stdio_fault(
        "outlives-stdin",
        "Keeps running when stdin closes.",
        react("eof", lambda call: None),
        breaks="stdio.exit-on-eof",
        trips="MCP152",
    ),
    _stdio_fault(
        "late-cancel-kills",
        "Exits when a list that it has answered is cancelled.",
        on_result(_note_answered, "tools/list"),
        react("notifications/cancelled", _die_if_answered),
        breaks="cancel.late-is-harmless",
        trips="MCP153",
    ),
    _stdio_fault(
        "malformed-cancel-kills",
        "Exits when a cancellation has no requestId.",
        react("notifications/cancelled", _die_if_malformed),
        breaks="cancel.invalid-ignored",
        trips="MCP154",
    ),
    fault(
        "cancels-own-requests",
        "Sends notifications/cancelled for a list before it answers it.",
        send_also(
            lambda call: notification("notifications/cancelled", {"requestId": call.id}),
            "prompts/list",
        ),
        breaks="cancel.server-only-for-listen",
        trips="MCP155",
    ),
)
