"""Cancellations that kill the server, are ignored, or come from the wrong side."""

from collections import deque

from lockstep_servers.call import Call
from lockstep_servers.declaration import fault
from lockstep_servers.faults.logs_and_progress import diverted
from lockstep_servers.faults.stdio import stdio_fault
from lockstep_servers.methods.cancellation import cancelled
from lockstep_servers.protocol import notification
from lockstep_servers.seams import on_result, react, send_also

_CALL = "tools/call"
_PROGRESS = "notifications/progress"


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


def _carry_on(call: Call) -> None:
    if call.method == _CALL:
        call.state["orphaned"] = True
    else:
        call.cancel()


def _cancel_only_subscriptions(call: Call) -> None:
    for listener in list(call.server.listeners):
        if not call.http and listener.id == call.params.get("requestId"):
            listener.cancel()


DECLARATIONS = (
    stdio_fault(
        "late-cancel-kills",
        "Exits when a list that it has answered is cancelled.",
        on_result(_note_answered, "tools/list"),
        react("notifications/cancelled", _die_if_answered),
        breaks="cancel.late-is-harmless",
        trips="MCP153",
    ),
    stdio_fault(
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
    fault(
        "cancellation-ignored-by-tools",
        "Lets a cancelled tool run on, and report its progress.",
        react("notifications/cancelled", _cancel_only_subscriptions),
        breaks="cancel.stops-work",
        trips="MCP350",
        transports="stdio",
    ),
    fault(
        "call-outlives-its-stream",
        "Lets a tool run on after a disconnect, and moves its progress to the subscriptions.",
        react("disconnect", _carry_on),
        diverted(_PROGRESS, when=lambda call: call.state.get("orphaned")),
        breaks="cancel.http-disconnect cancel.stops-work",
        trips="MCP351",
        transports="http",
    ),
)
