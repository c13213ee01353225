"""tools/call."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Tool, text, tool_failure
from lockstep_servers.codec import Json
from lockstep_servers.methods.rounds import Answer, perform
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_PARAMS, RpcError, quoted


def known(call: Call) -> None:
    name = str(call.params.get("name"))
    call.entry = call.server.catalogue.tool_named.get(name)
    if call.entry is None:
        raise RpcError(INVALID_PARAMS, f"Unknown tool: {quoted(name)}")


def arguments(call: Call) -> Json | None:
    """Invalid arguments are the model's to correct, so they get a result and not an error."""
    if not isinstance(call.entry, Tool):
        return None
    try:
        first_flaw = call.entry.argument_flaw
    except ValueError as error:
        raise RpcError(INTERNAL_ERROR, f"The tool's inputSchema is unusable: {error}") from error
    flaw = first_flaw(call.arguments)
    return tool_failure(f"Invalid arguments: {flaw}") if flaw else None


def run(call: Call) -> Answer:
    return perform(call, _result)


def _result(call: Call, words: str) -> Json:
    return {"content": [text(words)]}
