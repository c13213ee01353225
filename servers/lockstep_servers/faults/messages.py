"""Mishandled input: broken JSON, invalid requests, unknown methods and notifications."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.protocol import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    LISTS,
    LOG_LEVEL,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    RpcError,
)
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    drop_gate,
    on_message,
    on_refusal,
    refuse,
    refuse_with,
)

_EARLIER_METHODS = (
    *("ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"),
    *("tasks/list", "tasks/result"),
)


def _crash(call: Call, error: RpcError) -> None:
    call.channel.exit(1)
    raise error


def _bare_500(call: Call, error: RpcError) -> None:
    call.end(500)
    raise error


def _answer_notifications(call: Call) -> None:
    if "id" not in call.message and call.method and call.method not in call.server.plan.reactions:
        raise RpcError(METHOD_NOT_FOUND, "Method not found")


def _as_invalid_params(call: Call, error: RpcError) -> None:
    """As when the method is one more field of a union of the requests that were ever defined."""
    was_defined = call.method in _EARLIER_METHODS
    raise error if was_defined else RpcError(INVALID_PARAMS, "Invalid request parameters")


def _lower_method(call: Call, message: Json) -> None:
    if str(message.get("method")).isupper():
        message["method"] = message["method"].lower()


def _as_internal_error(call: Call, error: RpcError) -> None:
    raise RpcError(INTERNAL_ERROR, "Internal error") if call.method in LISTS else error


def _answer_anyway(method: str) -> Seam:
    def answer(call: Call) -> None:
        if call.message.get("method") == method:
            call.send({"jsonrpc": "2.0", "id": None, "result": {}})

    return before_gate("era", answer)


DECLARATIONS = (
    fault(
        "jsonrpc-unchecked",
        "Serves a request whatever its jsonrpc member says.",
        drop_gate("jsonrpc"),
        breaks="rpc.malformed-refused",
        trips="MCP101",
    ),
    fault(
        "broken-json-500",
        "Answers broken JSON with a bare HTTP 500.",
        on_refusal("json", _bare_500),
        breaks="rpc.malformed-refused",
        trips="MCP101",
        transports="http",
    ),
    fault(
        "broken-json-kills",
        "Exits when a line is not JSON.",
        on_refusal("json", _crash),
        breaks="rpc.malformed-refused",
        trips="MCP101",
        transports="stdio",
    ),
    fault(
        "wrong-parse-error-code",
        "Answers broken JSON with -32600.",
        refuse_with("json", INVALID_REQUEST),
        breaks="rpc.parse-error-code",
        trips="MCP102",
    ),
    fault(
        "wrong-invalid-request-code",
        "Answers a message whose jsonrpc is wrong with -32602.",
        refuse_with("jsonrpc", INVALID_PARAMS),
        breaks="rpc.invalid-request-code",
        trips="MCP103",
    ),
    fault(
        "unknown-method-invalid-params",
        "Answers an unknown method with -32602.",
        on_refusal("method-known", _as_invalid_params),
        breaks="rpc.unknown-method",
        trips="MCP104",
    ),
    fault(
        "method-case-ignored",
        "Finds a method whatever its case.",
        on_message(_lower_method),
        breaks="rpc.unknown-method",
        trips="MCP104",
        transports="stdio",
    ),
    fault(
        "invalid-params-internal-error",
        "Reports params that break the schema as an internal error.",
        on_refusal("params-shape", _as_internal_error),
        breaks="rpc.invalid-params",
        trips="MCP105",
    ),
    fault(
        "notifications-answered",
        "Answers an unknown notification with an error.",
        add_gate(_answer_notifications, before="era"),
        breaks="rpc.no-reply-to-notification",
        trips="MCP106",
    ),
    fault(
        "escaped-slash-refused",
        "Cannot parse an escaped solidus.",
        refuse(lambda call: b"\\/" in call.raw, PARSE_ERROR, "Parse error"),
        breaks="rpc.valid-json-parsed",
        trips="MCP107",
    ),
    fault(
        "leading-space-refused",
        "Takes a message that starts with white space for an invalid request.",
        refuse(lambda call: call.raw[:1].isspace(), INVALID_REQUEST, "Invalid request"),
        breaks="rpc.valid-json-parsed",
        trips="MCP107",
    ),
    fault(
        "log-level-refused-on-reads",
        "Refuses a read that asks for a log level.",
        refuse(
            lambda call: call.method == "resources/read" and LOG_LEVEL in call.meta,
            INVALID_PARAMS,
            "Unexpected field in _meta",
        ),
        breaks="meta.envelope-accepted",
        trips="MCP108",
    ),
    fault(
        "initialized-answered",
        "Answers notifications/initialized with a result.",
        _answer_anyway("notifications/initialized"),
        base="legacy",
        breaks="rpc.no-reply-to-notification",
        trips="MCP106",
        transports="stdio",
    ),
    fault(
        "cancellations-answered",
        "Answers notifications/cancelled with a result.",
        _answer_anyway("notifications/cancelled"),
        needs="no-tools",
        breaks="rpc.no-reply-to-notification cancel.invalid-ignored",
        trips="MCP106 MCP154",
        transports="stdio",
    ),
)
