"""Servers that refuse in another order, in other words, or more than they must."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import variant
from lockstep_servers.plan import Handler
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, RpcError
from lockstep_servers.seams import add_gate, move_gates, on_error, on_send, wrap_gate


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


DECLARATIONS = (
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
)
