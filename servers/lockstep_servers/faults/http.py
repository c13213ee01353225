"""Streamable HTTP: wrong statuses, content types and streams."""

from functools import partial

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import fault
from lockstep_servers.protocol import INVALID_REQUEST, METHOD_NOT_FOUND
from lockstep_servers.seams import (
    add_gate,
    drop_gate,
    handle_verb,
    on_error,
    on_head,
    on_response,
    refuse,
    refuse_with,
    send_also,
)
from lockstep_servers.wire import Delay, Event, Head

http_fault = partial(fault, transports="http")


def _as_plain_text(call: Call, head: Head) -> None:
    if head.headers.get("content-type", "").startswith("application/json"):
        head.headers["content-type"] = "text/plain"


def _notification_status(call: Call, head: Head) -> None:
    if head.status == 202:
        head.status = 204


def _then_wait(call: Call, data: bytes) -> list[Event]:
    return [data, Delay(60)] if call.status == 200 else [data]


def _redirect(call: Call) -> None:
    call.reply_headers["location"] = "/mcp/completions"
    call.end(307)


def _replay(call: Call) -> Json | None:
    return {"jsonrpc": "2.0", "id": 1, "result": {}} if "last-event-id" in call.headers else None


DECLARATIONS = (
    http_fault(
        "origin-unchecked",
        "Serves any Origin.",
        drop_gate("origin"),
        breaks="http.origin-403",
        trips="MCP160",
    ),
    http_fault(
        "origin-by-prefix",
        "Trusts any Origin that starts with http://localhost.",
        drop_gate(
            "origin",
            when=lambda call: call.headers.get("origin", "").startswith("http://localhost"),
        ),
        breaks="http.origin-403",
        trips="MCP160",
    ),
    http_fault(
        "origin-status-400",
        "Refuses a foreign Origin with HTTP 400.",
        refuse_with("origin", status=400),
        breaks="http.origin-403",
        trips="MCP160",
    ),
    http_fault(
        "json-as-plain-text",
        "Labels its JSON as text/plain.",
        on_head(_as_plain_text),
        breaks="http.response-content-type",
        trips="MCP161",
    ),
    http_fault(
        "notification-status-204",
        "Accepts a notification with HTTP 204.",
        on_head(_notification_status),
        breaks="http.notification-status",
        trips="MCP162",
    ),
    fault(
        "stream-left-open",
        "Keeps the event stream of a list open after the response.",
        on_response(_then_wait, "prompts/list"),
        needs="sse-replies",
        breaks="http.sse-ends-after-response",
        trips="MCP163",
        transports="http",
    ),
    http_fault(
        "no-accel-buffering-header",
        "Leaves X-Accel-Buffering off its event streams.",
        on_head(lambda call, head: head.headers.pop("x-accel-buffering", None)),
        breaks="http.sse-no-buffering",
        trips="MCP164",
    ),
    http_fault(
        "unknown-method-status-200",
        "Sends -32601 with HTTP 200.",
        on_error(lambda call, error: setattr(call, "status", 200), METHOD_NOT_FOUND),
        breaks="http.unknown-method-404",
        trips="MCP165",
    ),
    http_fault(
        "unsupported-version-status-200",
        "Sends -32022 with HTTP 200.",
        refuse_with("version-supported", status=200),
        breaks="http.unsupported-version-400",
        trips="MCP166",
    ),
    http_fault(
        "missing-meta-status-200",
        "Sends -32602 for missing capabilities with HTTP 200.",
        refuse_with("meta-capabilities", status=200),
        breaks="http.missing-meta-400",
        trips="MCP167",
    ),
    http_fault(
        "get-status-404",
        "Answers GET with HTTP 404.",
        handle_verb("GET", lambda call: call.end(404)),
        breaks="http.get-405",
        trips="MCP169",
    ),
    http_fault(
        "delete-accepted",
        "Answers DELETE with HTTP 200.",
        handle_verb("DELETE", lambda call: call.end(200)),
        breaks="http.delete-405",
        trips="MCP170",
    ),
    http_fault(
        "session-id-refused",
        "Refuses a request that carries Mcp-Session-Id.",
        refuse(lambda call: "mcp-session-id" in call.headers, INVALID_REQUEST, "No session", 404),
        breaks="http.session-id-ignored",
        trips="MCP171",
    ),
    http_fault(
        "last-event-id-refused",
        "Refuses a request that carries Last-Event-ID.",
        refuse(lambda call: "last-event-id" in call.headers, INVALID_REQUEST, "No such event"),
        breaks="http.last-event-id-ignored",
        trips="MCP172",
    ),
    http_fault(
        "completions-elsewhere",
        "Redirects completion/complete to another path.",
        add_gate(_redirect, "completion/complete"),
        breaks="http.single-endpoint",
        trips="MCP173",
    ),
    fault(
        "notifications-skip-origin",
        "Accepts a notification from any Origin.",
        drop_gate("origin", when=lambda call: b'"id"' not in call.raw),
        breaks="http.origin-403",
        trips="MCP160",
        transports="http",
    ),
    fault(
        "calls-skip-origin",
        "Lets a tool call through from any Origin.",
        drop_gate("origin", when=lambda call: call.headers.get("mcp-method") == "tools/call"),
        breaks="http.origin-403",
        trips="MCP160",
        transports="http",
    ),
    fault(
        "old-response-replayed",
        "Adds the response to an earlier request when it sees Last-Event-ID.",
        send_also(_replay, after=True),
        breaks="http.last-event-id-ignored",
        trips="MCP172",
        transports="http",
    ),
)
