"""Responses that are missing, repeated or misshapen, and error codes that may not be used."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Declaration, Seam, fault
from lockstep_servers.protocol import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    UNSUPPORTED_VERSION,
)
from lockstep_servers.seams import (
    on_error,
    on_response,
    on_result,
    on_send,
    refuse_with,
)
from lockstep_servers.wire import Event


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


def _cursor_error(name: str, code: int, breaks: str, trips: str) -> Declaration:
    """These use a code for a bad cursor, where -32602 is only a SHOULD."""
    summary = f"Answers a cursor that it does not know with {code}."
    return fault(name, summary, refuse_with("cursor", code), breaks=breaks, trips=trips)


def _meta_error(name: str, code: int, breaks: str, trips: str) -> Declaration:
    """These use a code where the specification sets none."""
    summary = f"Answers an ill-formed `_meta` value with {code}."
    return fault(name, summary, refuse_with("meta-shape", code), breaks=breaks, trips=trips)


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
    _cursor_error("reserved-error-code", -32050, "error.no-undefined-reserved", "MCP120"),
    _cursor_error("retired-error-code", -32042, "error.no-retired-codes", "MCP121"),
    _meta_error("legacy-range-code", -32000, "error.avoid-legacy-range", "MCP122"),
    _meta_error("invented-error-code", -32500, "error.app-codes-outside-reserved", "MCP123"),
    fault(
        "version-code-misused",
        "Answers an unknown prompt with -32022.",
        refuse_with("prompt-known", UNSUPPORTED_VERSION, 400),
        breaks="error.defined-meaning",
        trips="MCP124",
    ),
    fault(
        "header-code-on-stdio",
        "Answers a cursor that it does not know with -32020.",
        refuse_with("cursor", HEADER_MISMATCH),
        breaks="error.defined-meaning",
        trips="MCP124",
        transports="stdio",
    ),
)
