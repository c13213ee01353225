"""Log messages and progress that are malformed, not asked for, late or on the wrong stream."""

from collections.abc import Callable, Iterable

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.methods.subscriptions import deliver
from lockstep_servers.protocol import LOG_LEVEL, SUBSCRIPTION_ID, notification
from lockstep_servers.seams import before_gate, on_notification, on_result, on_wire, send_also
from lockstep_servers.wire import Event

_CALL = "tools/call"
_LOG = "notifications/message"
_PROGRESS = "notifications/progress"


def _before_tool(edit: Callable[[Call], object]) -> Seam:
    return before_gate("tool-known", edit, _CALL)


def _remember_level(call: Call) -> None:
    if level := call.meta.get(LOG_LEVEL, call.server.state.get(LOG_LEVEL)):
        call.meta[LOG_LEVEL] = call.server.state[LOG_LEVEL] = level


def _last_words(call: Call) -> Json | None:
    params = {"level": "emergency", "data": "Done."}
    return notification(_LOG, params) if LOG_LEVEL in call.meta else None


def _last_progress(call: Call) -> Json | None:
    if "progressToken" not in call.meta or call.params.get("name") != "test_tool_with_progress":
        return None
    return notification(_PROGRESS, {"progressToken": call.meta["progressToken"], "progress": 101})


def diverted(method: str, when: Callable[[Call], object] = lambda call: True) -> Seam:
    """A tool's notifications go to every subscription instead."""

    def divert(call: Call, message: Json, data: bytes) -> Iterable[Event]:
        if message.get("method") != method or not when(call):
            return (data,)
        for listener, granted in list(call.server.listeners.items()):
            if "taskIds" not in granted:
                deliver(listener, method, message["params"])
        return ()

    return on_wire(divert, _CALL)


def _hoard_progress(call: Call, params: Json) -> None:
    if call.method == _CALL:
        call.server.state["progress"] = dict(params)


def _hoarded_progress(call: Call) -> Json | None:
    params = call.server.state.pop("progress", None)
    return params and notification(_PROGRESS, params)


DECLARATIONS = (
    fault(
        "logs-without-capability",
        "Sends log messages, and does not declare logging.",
        on_result(lambda call, result: result["capabilities"].pop("logging"), "server/discover"),
        breaks="logging.capability-declared",
        trips="MCP330",
    ),
    fault(
        "logs-by-default",
        "Logs at info for a call that sets no level.",
        _before_tool(lambda call: call.meta.setdefault(LOG_LEVEL, "info")),
        breaks="logging.only-on-request",
        trips="MCP331",
    ),
    fault(
        "log-level-remembered",
        "Keeps a call's log level for later calls, as logging/setLevel did.",
        _before_tool(_remember_level),
        breaks="logging.only-on-request",
        trips="MCP331",
    ),
    fault(
        "logs-every-level",
        "Sends every log message to a call that asks for any.",
        _before_tool(
            lambda call: LOG_LEVEL in call.meta and call.meta.update({LOG_LEVEL: "debug"})
        ),
        breaks="logging.threshold",
        trips="MCP332",
    ),
    fault(
        "logs-after-response",
        "Sends one more log message after a call's response.",
        send_also(_last_words, _CALL, after=True),
        breaks="logging.threshold",
        trips="MCP332",
        transports="http",
    ),
    fault(
        "logs-to-subscriptions",
        "Sends a tool's log messages on every subscription.",
        diverted(_LOG),
        breaks="logging.request-scoped",
        trips="MCP333",
    ),
    fault(
        "log-level-in-capitals",
        "Writes the level of a log message in capitals.",
        on_notification(lambda call, params: params.update(level=params["level"].upper()), _LOG),
        breaks="logging.message-shape",
        trips="MCP334",
    ),
    fault(
        "log-without-data",
        "Puts a log message's text in `message` and not in `data`.",
        on_notification(lambda call, params: params.update(message=params.pop("data")), _LOG),
        breaks="logging.message-shape",
        trips="MCP334",
    ),
    fault(
        "progress-not-asked-for",
        "Reports progress under the request's id when it has no token.",
        _before_tool(lambda call: call.meta.setdefault("progressToken", call.id)),
        breaks="progress.known-token",
        trips="MCP340",
    ),
    fault(
        "progress-token-as-text",
        "Turns an integer progressToken into a string.",
        on_notification(lambda call, p: p.update(progressToken=str(p["progressToken"])), _PROGRESS),
        breaks="progress.known-token",
        trips="MCP340",
    ),
    fault(
        "progress-stands-still",
        "Reports the same progress again and again.",
        on_notification(lambda call, params: params.update(progress=1), _PROGRESS),
        breaks="progress.increases",
        trips="MCP341",
    ),
    fault(
        "progress-counts-down",
        "Reports what is left, and not what is done.",
        on_notification(lambda call, p: p.update(progress=p["total"] - p["progress"]), _PROGRESS),
        breaks="progress.increases",
        trips="MCP341",
    ),
    fault(
        "progress-after-result",
        "Reports progress once more after the response.",
        send_also(_last_progress, _CALL, after=True),
        breaks="progress.stops",
        trips="MCP342",
    ),
    fault(
        "progress-as-percent-text",
        'Reports progress as a string such as "50%".',
        on_notification(lambda call, p: p.update(progress=f"{p['progress']}%"), _PROGRESS),
        breaks="progress.shape",
        trips="MCP343",
    ),
    fault(
        "progress-total-null",
        "Sends null for an unknown total.",
        on_notification(lambda call, params: params.update(total=None), _PROGRESS),
        breaks="progress.shape",
        trips="MCP343",
    ),
    fault(
        "progress-on-next-stream",
        "Repeats a call's latest progress on the stream of the next tools/list.",
        on_notification(_hoard_progress, _PROGRESS),
        send_also(_hoarded_progress, "tools/list"),
        breaks="http.sse-related-only",
        trips="MCP344",
        transports="http",
    ),
    fault(
        "progress-to-subscriptions",
        "Sends a tool's progress on every subscription.",
        diverted(_PROGRESS),
        breaks="subscribe.filter",
        trips="MCP360",
    ),
    fault(
        "progress-tagged-as-subscription",
        "Puts the request's id in its progress as a subscriptionId.",
        on_notification(lambda call, p: p.update(_meta={SUBSCRIPTION_ID: call.id}), _PROGRESS),
        breaks="subscribe.id-only-on-listen",
        trips="MCP362",
    ),
)
