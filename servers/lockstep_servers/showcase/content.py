"""Tools, resources and prompts that answer at once: each content type, schemas and headers."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import (
    Template,
    prompt,
    resource,
    structured,
    text,
    tool,
    tool_failure,
)
from lockstep_servers.codec import Json
from lockstep_servers.methods.prompts import messages
from lockstep_servers.methods.resources import is_uri
from lockstep_servers.protocol import LOG_LEVELS

# One black pixel, and four samples of silence.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
WAV = "UklGRigAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQQAAACAgICA"

STRING = {"type": "string"}
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": WAV, "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "test://static-text", "name": "static-text"}
ICON = {"src": f"data:image/png;base64,{PNG}", "mimeType": "image/png", "sizes": ["1x1"]}
ANNOTATIONS = {"audience": ["user"], "priority": 0.5, "lastModified": "2026-07-28T00:00:00Z"}
_SAFE_INTEGER = {"type": "integer", "minimum": 1 - 2**53, "maximum": 2**53 - 1}
_OPERAND = {"type": "number", "minimum": -1e300, "maximum": 1e300}

_CONTACT = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {
        "address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": {"street": STRING, "city": STRING},
        }
    },
    "properties": {
        "name": STRING,
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": {"type": "string", "enum": ["phone", "email"]},
        "phone": STRING,
        "email": STRING,
    },
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


def embedded(uri: str) -> Json:
    contents = {"uri": uri, "mimeType": "text/plain", "text": "The text of an embedded resource."}
    return {"type": "resource", "resource": contents}


def _embedding_prompt(call: Call) -> Json:
    # Any string is a legal argument, but only a URI may be sent as one.
    uri = call.arguments.get("resourceUri", "")
    return messages(embedded(uri if is_uri(uri) else "test://embedded"), text("Summarise this."))


def _log_each_level(call: Call) -> str:
    for level in LOG_LEVELS[:5]:
        call.log(level, f"A message at level {level}.")
    return "Logged from debug to error."


def _blocks(*blocks: Json) -> Json:
    return {"content": list(blocks)}


ENTRIES = (
    tool("test_simple_text", "Returns a text block.", "A simple text reply.", icons=[ICON]),
    tool("echo", "Returns its text.", "{text}", {"text": STRING}, ["text"]),
    tool(
        "add",
        "Adds two numbers, with structured output.",
        lambda call: structured({"sum": call.arguments["a"] + call.arguments["b"]}),
        {"a": _OPERAND, "b": _OPERAND},
        ["a", "b"],
        outputSchema={
            "type": "object",
            "properties": {"sum": {"type": "number"}},
            "required": ["sum"],
        },
        annotations={"readOnlyHint": True},
    ),
    tool("greet", "Greets by name.", "Hello, {name}!", {"name": STRING}, ["name"]),
    tool(
        "route",
        "Has a string, an integer and a boolean that are mirrored in headers.",
        "Routed to {region}.",
        {
            "region": {**STRING, "x-mcp-header": "Region"},
            "priority": {**_SAFE_INTEGER, "x-mcp-header": "Priority"},
            "dry_run": {"type": "boolean", "x-mcp-header": "Dry-Run"},
        },
        ["region"],
    ),
    tool("test_image_content", "Returns an image.", _blocks({**IMAGE, "annotations": ANNOTATIONS})),
    tool("test_audio_content", "Returns audio.", _blocks(AUDIO)),
    tool("test_embedded_resource", "Embeds a resource.", _blocks(embedded("test://embedded"))),
    tool("test_resource_link", "Links to a resource.", _blocks(LINK)),
    tool(
        "test_multiple_content_types",
        "Returns text, an image and a resource.",
        _blocks(text("Three kinds of content."), IMAGE, embedded("test://embedded")),
    ),
    tool("test_error_handling", "Always fails.", tool_failure("This tool always fails.")),
    tool("json_schema_2020_12_tool", "Uses JSON Schema 2020-12.", "Valid.", inputSchema=_CONTACT),
    tool("test_tool_with_logging", "Logs at five levels.", _log_each_level, deprecated=True),
    tool("test_logging_tool", "Logs if asked to.", _log_each_level, deprecated=True),
    resource("test://static-text", "Fixed text.", "Static text.", annotations=ANNOTATIONS),
    resource(
        "test://static-binary",
        "A fixed image.",
        {"contents": [{"uri": "test://static-binary", "mimeType": "image/png", "blob": PNG}]},
        mimeType="image/png",
    ),
    Template(
        {
            "uriTemplate": "test://template/{id}/data",
            "name": "data-by-id",
            "description": "Text that names the id.",
            "mimeType": "text/plain",
        },
        "Data for id {id}.",
        completions={"id": ("123", "456")},
    ),
    prompt("test_simple_prompt", "Takes no arguments.", "A simple prompt."),
    prompt(
        "test_prompt_with_arguments",
        "Repeats its two arguments.",
        "arg1 is {arg1} and arg2 is {arg2}.",
        arg1=("paris", "park", "party", "test"),
        arg2=("hello", "world"),
    ),
    prompt(
        "test_prompt_with_embedded_resource",
        "Embeds a resource.",
        _embedding_prompt,
        resourceUri=("test://static-text",),
    ),
    prompt("test_prompt_with_image", "Holds an image.", messages(IMAGE, text("Describe this."))),
)
