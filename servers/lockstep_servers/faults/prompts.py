"""Prompts and their messages."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.faults.resources import editing_first
from lockstep_servers.protocol import INTERNAL_ERROR
from lockstep_servers.seams import on_result, refuse_with


def _with_content(block: Json) -> Seam:
    return editing_first("prompts/get", "messages", content=block)


def _link_badly(call: Call, result: Json) -> None:
    link = {"type": "resource_link", "name": "notes", "uri": "my notes.txt"}
    result.get("messages", []).append({"role": "user", "content": link})


def _add_broken_blocks(call: Call, result: Json) -> None:
    for block in ({"type": "audio", "data": ""}, {"type": "resource", "resource": {"uri": "a:b"}}):
        result.get("messages", []).append({"role": "user", "content": block})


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
        "prompt-blocks-incomplete",
        "Ends its prompts with audio that has no mimeType, and a resource that has no body.",
        on_result(_add_broken_blocks, "prompts/get"),
        breaks="content.block-shape prompts.media-mime-type prompts.embedded-resource",
        trips="MCP270",
    ),
    fault(
        "link-without-scheme",
        "Puts a resource link whose URI has no scheme in its prompts.",
        on_result(_link_badly, "prompts/get"),
        breaks="resources.uri-syntax",
        trips="MCP235",
    ),
)
