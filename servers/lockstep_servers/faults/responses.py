"""Responses that are missing, repeated or misshapen."""

from collections.abc import Iterable

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.protocol import INVALID_PARAMS, METHOD_NOT_FOUND, PARSE_ERROR
from lockstep_servers.seams import on_error, on_response, on_result, on_send
from lockstep_servers.wire import Delay, Event


def _twice(call: Call, data: bytes) -> list[Event]:
    if call.status != 200:
        return [data]
    call.stream = True
    return [data, data]


def _round_id(call: Call, message: Json) -> None:
    if type(message.get("id")) is int and "result" in message:
        message["id"] = int(float(min(message["id"], 10**300)))


def _stringify_id(call: Call, message: Json) -> None:
    if "result" in message:
        message["id"] = str(message["id"])


def _error_edit(edit: Json, *codes: int) -> Seam:
    def change(call: Call, message: Json) -> None:
        if message.get("error", {}).get("code") in codes:
            message.update(edit)

    return on_send(change)


def _repeat_later(call: Call, data: bytes) -> Iterable[Event]:
    is_first = call.server.state.setdefault("repeated", call) is call
    return (data, Delay(0.02), data) if is_first else (data,)


DECLARATIONS = (
    fault(
        "no-jsonrpc-member",
        "Leaves the jsonrpc member out of its results.",
        on_send(lambda call, message: "result" in message and message.pop("jsonrpc")),
        breaks="rpc.version-field",
        trips="MCP110",
    ),
    fault(
        "latin-1-output",
        "Writes a description in Latin-1.",
        on_result(lambda call, result: result.update(note="caf#"), "tools/list"),
        on_response(lambda call, data: [data.replace(b'"caf#"', b'"caf\xe9"')], "tools/list"),
        breaks="rpc.utf8",
        trips="MCP111",
    ),
    fault(
        "answers-twice",
        "Sends the response to prompts/list twice.",
        on_response(_twice, "prompts/list"),
        breaks="rpc.one-response",
        trips="MCP112",
    ),
    fault(
        "silent-on-bad-meta",
        "Never answers a request whose `_meta` is not an object.",
        on_response(
            lambda call, data: [data] if type(call.params.get("_meta", {})) is dict else []
        ),
        breaks="rpc.one-response",
        trips="MCP112",
        transports="stdio",
    ),
    fault(
        "id-as-string",
        "Turns the id of each result into a string.",
        on_send(_stringify_id),
        breaks="rpc.result-id",
        trips="MCP113",
    ),
    fault(
        "id-rounded",
        "Keeps ids as floating-point numbers.",
        on_send(_round_id),
        breaks="rpc.result-id",
        trips="MCP113",
    ),
    fault(
        "error-id-dropped",
        "Sends -32601 with a null id.",
        _error_edit({"id": None}, METHOD_NOT_FOUND),
        breaks="rpc.error-id",
        trips="MCP114",
    ),
    fault(
        "error-id-invented",
        "Gives a parse error an id of its own making.",
        _error_edit({"id": "server-error"}, PARSE_ERROR),
        breaks="rpc.error-id",
        trips="MCP114",
    ),
    fault(
        "null-error-beside-result",
        "Puts a null error beside each result.",
        on_send(lambda call, message: "result" in message and message.update(error=None)),
        breaks="rpc.result-or-error",
        trips="MCP115",
    ),
    fault(
        "error-without-message",
        "Leaves the message out of -32601.",
        on_error(lambda call, error: error.pop("message"), METHOD_NOT_FOUND),
        breaks="rpc.error-shape",
        trips="MCP116",
    ),
    fault(
        "error-code-as-string",
        "Sends the code -32602 as a string.",
        on_error(lambda call, error: error.update(code=str(error["code"])), INVALID_PARAMS),
        breaks="rpc.error-shape",
        trips="MCP116",
    ),
    fault(
        "notification-with-id",
        "Puts a null id in its notifications.",
        on_send(lambda call, message: "method" in message and message.update(id=None)),
        breaks="rpc.notification-no-id",
        trips="MCP117",
    ),
    fault(
        "result-type-ok",
        "Gives lists the resultType `ok`.",
        on_result(lambda call, result: result.update(resultType="ok"), "prompts/list"),
        breaks="rpc.result-type-known",
        trips="MCP119",
    ),
    fault(
        "input-required-list",
        "Marks a list as input_required.",
        on_result(
            lambda call, result: result.update(resultType="input_required", requestState="more"),
            "resources/templates/list",
        ),
        breaks="mrtr.allowed-methods",
        trips="MCP119",
    ),
    fault(
        "response-repeated-later",
        "Sends its first answer to resources/list again, a moment later.",
        on_response(_repeat_later, "resources/list"),
        breaks="rpc.one-response",
        trips="MCP112",
        transports="stdio",
    ),
)
