"""`_meta`: required fields let pass, optional ones demanded, and malformed ones sent."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.protocol import (
    CAPABILITIES,
    CLIENT_INFO,
    INVALID_PARAMS,
    INVALID_REQUEST,
    LOG_LEVEL,
    SERVER_INFO,
    VERSION,
)
from lockstep_servers.seams import drop_gate, on_result, refuse, refuse_with

_KNOWN_KEYS = {VERSION, CAPABILITIES, CLIENT_INFO, LOG_LEVEL, "progressToken"}
_KNOWN_CAPABILITIES = {"elicitation", "sampling", "roots", "extensions", "experimental", "tasks"}


def _adding(meta: Json) -> Seam:
    return on_result(lambda call, result: result["_meta"].update(meta))


def _client_name(call: Call) -> str:
    info = call.meta.get(CLIENT_INFO)
    return str(info.get("name")) if isinstance(info, dict) else ""


def _hide_a_tool(call: Call, result: Json) -> None:
    if "client" in _client_name(call):
        del result["tools"][-1:]


def _spoil_block_keys(call: Call, result: Json) -> None:
    for message in result.get("messages", ()):
        message["content"]["_meta"] = {"com.example/ends-": True}


def _hide_from_the_nameless(call: Call, result: Json) -> None:
    if CLIENT_INFO not in call.meta:
        del result["prompts"][:1]


DECLARATIONS = (
    fault(
        "capabilities-optional",
        "Serves a request with no clientCapabilities.",
        drop_gate("meta-capabilities"),
        drop_gate("meta-shape", when=lambda call: CAPABILITIES not in call.meta),
        breaks="meta.required-fields",
        trips="MCP140",
    ),
    fault(
        "missing-meta-invalid-request",
        "Answers a request with no protocolVersion with -32600.",
        refuse_with("meta-version", INVALID_REQUEST),
        breaks="meta.required-fields",
        trips="MCP140",
    ),
    fault(
        "client-info-required",
        "Refuses a request with no clientInfo.",
        refuse(lambda call: CLIENT_INFO not in call.meta, INVALID_PARAMS, "clientInfo is missing"),
        breaks="meta.client-info-optional",
        trips="MCP141",
    ),
    fault(
        "unknown-meta-refused",
        "Refuses `_meta` keys that it does not know.",
        refuse(lambda call: call.meta.keys() - _KNOWN_KEYS, INVALID_PARAMS, "Unknown key"),
        breaks="meta.unknown-keys-tolerated",
        trips="MCP142",
    ),
    fault(
        "unknown-capability-refused",
        "Refuses client capabilities that it does not know.",
        refuse(
            lambda call: call.capabilities.keys() - _KNOWN_CAPABILITIES,
            INVALID_PARAMS,
            "Unknown capability",
        ),
        breaks="meta.unknown-keys-tolerated",
        trips="MCP142",
    ),
    fault(
        "client-name-ascii-only",
        "Refuses a client whose name is not ASCII.",
        refuse(lambda call: not _client_name(call).isascii(), INVALID_PARAMS, "Unknown client"),
        breaks="meta.client-info-inert",
        trips="MCP143",
    ),
    fault(
        "tools-by-client-name",
        "Hides a tool from some clients, by their name.",
        on_result(_hide_a_tool, "tools/list"),
        breaks="meta.client-info-inert",
        trips="MCP148",
    ),
    fault(
        "server-info-without-version",
        "Leaves the version out of serverInfo.",
        _adding({SERVER_INFO: {"name": "fixture"}}),
        breaks="meta.server-info-shape",
        trips="MCP144",
    ),
    fault(
        "meta-key-malformed",
        "Puts a key with a space in `_meta`.",
        _adding({"com.example/trace id": "1"}),
        breaks="meta.key-format",
        trips="MCP145",
    ),
    fault(
        "traceparent-malformed",
        "Puts a bare trace id in traceparent.",
        _adding({"traceparent": "0af7651916cd43dd8448eb211c80319c"}),
        breaks="meta.trace-context",
        trips="MCP146",
    ),
    fault(
        "log-level-unchecked",
        "Serves a request whose logLevel is no level.",
        drop_gate("log-level"),
        breaks="logging.invalid-level",
        trips="MCP147",
    ),
    fault(
        "prompt-hidden-from-the-nameless",
        "Lists one prompt fewer to a client that sends no clientInfo.",
        on_result(_hide_from_the_nameless, "prompts/list"),
        breaks="meta.client-info-inert",
        trips="MCP148",
    ),
    fault(
        "bad-meta-key-in-prompt",
        "Puts a malformed `_meta` key on the content of prompt messages.",
        on_result(_spoil_block_keys, "prompts/get"),
        breaks="meta.key-format",
        trips="MCP145",
    ),
)
