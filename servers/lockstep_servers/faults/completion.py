"""The completion of arguments."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import fault
from lockstep_servers.protocol import RpcError
from lockstep_servers.seams import on_refusal, on_result

_NO_VALUES: Json = {"completion": {"values": []}}


def _lenient_completion(call: Call, error: RpcError) -> Json:
    if call.method == "completion/complete" and "argument" not in call.params:
        return _NO_VALUES
    raise error


DECLARATIONS = (
    fault(
        "too-many-completions",
        "Suggests 101 values.",
        on_result(
            lambda call, result: result["completion"].update(values=list(map(str, range(101)))),
            "completion/complete",
        ),
        breaks="completion.result-shape",
        trips="MCP262",
    ),
    fault(
        "completes-unknown-prompt",
        "Completes for a prompt that does not exist.",
        on_refusal("completion-ref", lambda call, error: _NO_VALUES),
        breaks="completion.unknown-prompt",
        trips="MCP263",
    ),
    fault(
        "completes-without-argument",
        "Completes though the request names no argument.",
        on_refusal("params-shape", _lenient_completion),
        breaks="completion.missing-argument",
        trips="MCP264",
    ),
)
