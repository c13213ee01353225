"""Prompts, and the completion of their arguments."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.faults.resources import editing_first
from lockstep_servers.protocol import INTERNAL_ERROR, RpcError
from lockstep_servers.seams import on_refusal, on_result, refuse_with

_NO_VALUES: Json = {"completion": {"values": []}}


def _with_content(block: Json) -> Seam:
    return editing_first("prompts/get", "messages", content=block)


def _lenient_completion(call: Call, error: RpcError) -> Json:
    if call.method == "completion/complete" and "argument" not in call.params:
        return _NO_VALUES
    raise error


DECLARATIONS = (
    fault(
        "argument-without-name",
        "Lists a prompt with an argument that has no name.",
        editing_first("prompts/list", "prompts", arguments=[{"description": "A topic."}]),
        breaks="prompts.list-shape",
        trips="MCP252",
    ),
    fault(
        "system-role",
        "Gives a prompt's message the role `system`.",
        editing_first("prompts/get", "messages", role="system"),
        breaks="prompts.get-shape",
        trips="MCP253",
    ),
    fault(
        "image-type-png",
        "Gives an image in a prompt the mimeType `png`.",
        _with_content({"type": "image", "data": "AA==", "mimeType": "png"}),
        breaks="prompts.media-mime-type",
        trips="MCP254",
    ),
    fault(
        "embedded-path",
        "Embeds a resource under a bare path.",
        _with_content({"type": "resource", "resource": {"uri": "notes.txt", "text": "Notes."}}),
        breaks="prompts.embedded-resource",
        trips="MCP258",
    ),
    fault(
        "block-type-markdown",
        "Sends a content block of the type `markdown`.",
        _with_content({"type": "markdown", "text": "Hello."}),
        breaks="content.block-shape",
        trips="MCP270",
    ),
    fault(
        "unknown-prompt-internal-error",
        "Answers an unknown prompt with -32603.",
        refuse_with("prompt-known", INTERNAL_ERROR),
        breaks="prompts.unknown-prompt",
        trips="MCP255",
    ),
    fault(
        "missing-argument-internal-error",
        "Answers a prompt that lacks an argument with -32603.",
        refuse_with("prompt-arguments", INTERNAL_ERROR),
        breaks="prompts.missing-argument",
        trips="MCP256",
    ),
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
