"""Tool definitions: their names, schemas and header annotations."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Tool, tool_failure
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Declaration, fault
from lockstep_servers.protocol import METHOD_NOT_FOUND
from lockstep_servers.seams import configure, offer, on_refusal, on_result, refuse_with

_OBJECT = {"type": "object"}


def _listing(name: str, summary: str, listed: Json, breaks: str, trips: str) -> Declaration:
    """One more tool, which is listed as given."""
    tool = Tool({"name": "lookup", "description": "Looks up.", "inputSchema": _OBJECT, **listed})
    return fault(name, f"Lists a tool {summary}.", offer(tool), breaks=breaks, trips=trips)


def _mirroring(name: str, summary: str, properties: Json, code: str) -> Declaration:
    schema = {"inputSchema": {"type": "object", "properties": properties}}
    return _listing(f"header-annotation-{name}", summary, schema, f"header.annotation-{name}", code)


def _header(name: str, kind: str = "string") -> Json:
    return {"type": kind, "x-mcp-header": name}


def _reverse_now_and_then(call: Call, result: Json) -> None:
    if call.server.count("listed") % 7 == 0:
        result["tools"].reverse()


def _repeat_first_tool(call: Call, result: Json) -> None:
    if "nextCursor" not in result:
        result["tools"].append(call.server.catalogue.listed_by[call.method][0].listing)


DECLARATIONS = (
    _listing(
        *("input-schema-untyped", "whose inputSchema has no type", {"inputSchema": {}}),
        *("tools.list-shape", "MCP202"),
    ),
    fault(
        "null-next-cursor",
        "Ends its list of tools with a null nextCursor.",
        on_result(lambda call, result: result.setdefault("nextCursor", None), "tools/list"),
        breaks="tools.list-shape",
        trips="MCP202",
    ),
    _listing(
        *("tool-name-too-long", "whose name has 129 characters", {"name": "x" * 129}),
        *("tools.name-length", "MCP203"),
    ),
    _listing(
        *("tool-name-with-space", "with a space in its name", {"name": "look up"}),
        *("tools.name-characters", "MCP204"),
    ),
    fault(
        "tool-listed-twice",
        "Lists its first tool twice.",
        on_result(lambda call, result: result["tools"].append(result["tools"][0]), "tools/list"),
        breaks="tools.name-unique",
        trips="MCP205",
    ),
    fault(
        "unknown-tool-is-error",
        "Answers an unknown tool with a result that has isError.",
        on_refusal("tool-known", lambda call, error: tool_failure("Unknown tool")),
        breaks="tools.unknown-tool",
        trips="MCP207",
    ),
    fault(
        "unknown-tool-method-not-found",
        "Answers an unknown tool with -32601.",
        refuse_with("tool-known", METHOD_NOT_FOUND),
        breaks="tools.unknown-tool",
        trips="MCP207",
    ),
    _listing(
        "schema-invalid",
        "whose schema has `required: true` on a property",
        {"inputSchema": {**_OBJECT, "properties": {"key": {"type": "string", "required": True}}}},
        *("jsonschema.valid", "MCP220"),
    ),
    _listing(
        "schema-draft-07",
        "whose schema is in draft-07",
        {"inputSchema": {**_OBJECT, "$schema": "http://json-schema.org/draft-07/schema#"}},
        *("jsonschema.prefer-2020-12", "MCP221"),
    ),
    _mirroring("token", "with a space in an x-mcp-header", {"a": _header("My Region")}, "MCP222"),
    _mirroring(
        "unique",
        "with two x-mcp-header values that differ only in case",
        {"a": _header("Region"), "b": _header("REGION")},
        "MCP223",
    ),
    _mirroring("type", "that mirrors a number", {"a": _header("Price", "number")}, "MCP224"),
    _mirroring(
        "reachable",
        "that mirrors the items of an array",
        {"a": {"type": "array", "items": _header("Region")}},
        "MCP225",
    ),
    fault(
        "tools-seldom-reordered",
        "Lists its tools backwards every seventh time.",
        configure(page_size=1000),
        on_result(_reverse_now_and_then, "tools/list"),
        breaks="tools.list-order",
        trips="MCP017",
    ),
    fault(
        "tool-repeated-on-last-page",
        "Lists its first tool again at the end of the last page.",
        configure(page_size=10),
        on_result(_repeat_first_tool, "tools/list"),
        breaks="tools.name-unique",
        trips="MCP205",
    ),
)
