"""Gates that turn bytes into a JSON-RPC message, and find its era."""

from lockstep_servers.call import Call
from lockstep_servers.codec import decode, nested_beyond, top_level
from lockstep_servers.protocol import CAPABILITIES, INVALID_REQUEST, PARSE_ERROR, VERSION, RpcError
from lockstep_servers.shapes import is_identifier


def _invalid(reason: str, status: int = 400) -> RpcError:
    return RpcError(INVALID_REQUEST, f"Invalid request: {reason}", status=status)


def size(call: Call) -> None:
    limit = call.server.config.limits.message_bytes
    if len(call.raw) > limit:
        raise _invalid(f"the message is over the limit of {limit} bytes", 413)


def nesting(call: Call) -> None:
    limit = call.server.config.limits.nesting
    if not nested_beyond(call.raw, limit):
        return
    call.raw = top_level(call.raw)
    parse(call)
    is_object(call)
    read(call)
    if "method" in call.message and "id" not in call.message and not call.http:
        call.end()  # A notification is not answered, even to refuse it.
    raise _invalid(f"the message is nested over the limit of {limit} levels")


def parse(call: Call) -> None:
    try:
        call.message = decode(call.raw)
    except (ValueError, RecursionError):
        message = "Parse error: the message is not JSON in UTF-8"
        raise RpcError(PARSE_ERROR, message, status=400) from None


def is_object(call: Call) -> None:
    if type(call.message) is not dict:
        raise _invalid("a message is one JSON object, and batches are not supported")


def read(call: Call) -> None:
    """Refuses nothing: it takes what is usable, and leaves the rest to later gates."""
    message = call.message
    if type(method := message.get("method")) is str:
        call.method = method
    if is_identifier(message.get("id")) and (call.method or not _is_response(call)):
        call.id = message["id"]
    if type(params := message.get("params")) is dict:
        call.params = params
        if type(meta := params.get("_meta")) is dict:
            call.meta = meta
        if type(arguments := params.get("arguments")) is dict:
            call.arguments = arguments


def _is_response(call: Call) -> bool:
    return "method" not in call.message and ("result" in call.message or "error" in call.message)


def jsonrpc(call: Call) -> None:
    if call.message.get("jsonrpc") != "2.0":
        raise _invalid('jsonrpc must be "2.0"')


def method_type(call: Call) -> None:
    if type(call.message.get("method")) is not str and not _is_response(call):
        raise _invalid("method must be a string")


def id_type(call: Call) -> None:
    if call.id is None and "id" in call.message and not _is_response(call):
        raise _invalid("id must be a string or an integer")


def era(call: Call) -> None:
    if call.server.config.era == "dual" and not _is_modern(call):
        call.era = "legacy"
    if call.era == "modern" and type(declared := call.meta.get(CAPABILITIES)) is dict:
        call.capabilities = declared


def _is_modern(call: Call) -> bool:
    if VERSION in call.meta or CAPABILITIES in call.meta:
        return True
    if call.http:
        return call.headers.get("mcp-protocol-version") in call.server.config.versions
    return call.method not in ("initialize", "ping") and not call.server.sessions
