"""Habits of 2025-11-25 that a server may carry into 2026-07-28."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import tool
from lockstep_servers.codec import Json
from lockstep_servers.declaration import fault
from lockstep_servers.faults.old_sse import with_old_transport
from lockstep_servers.inputs import ask, roots, sample
from lockstep_servers.methods import legacy
from lockstep_servers.protocol import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    INVALID_REQUEST,
    LEGACY_NOT_FOUND,
    LISTS,
    SERVER_INFO,
    UNSUPPORTED_VERSION,
    VERSION,
    RpcError,
)
from lockstep_servers.seams import (
    add_gate,
    change_capabilities,
    configure,
    drop_gate,
    drop_method,
    handle,
    handle_verb,
    offer,
    on_error,
    on_head,
    on_result,
    refuse,
    refuse_with,
    wrap_app,
)


def _needs_handshake(call: Call) -> None:
    sessions = call.server.sessions
    greeted = call.headers.get("mcp-session-id") in sessions if call.http else bool(sessions)
    if call.modern and not greeted and call.method != "server/discover":
        raise RpcError(INVALID_REQUEST, "The server is not initialized", status=400)


def _rotate_tools(call: Call, result: Json) -> None:
    turn = call.server.count("turn")
    if tools := result["tools"]:
        turn %= len(tools)
        result["tools"] = tools[turn:] + tools[:turn]


def _refuse_ping(call: Call) -> None:
    if call.method == "ping":
        raise RpcError(INVALID_REQUEST, "ping has been removed", status=400)


def _needs_handshake_of_its_own(call: Call) -> None:
    if call.modern and call.method != "server/discover":
        raise RpcError(INVALID_REQUEST, "The server is not initialized")


DECLARATIONS = (
    fault(
        "no-discover",
        "Does not implement server/discover.",
        drop_method("server/discover"),
        breaks="discover.implemented",
        trips="MCP001",
    ),
    fault(
        "handshake-required",
        "Advertises 2026-07-28, but serves nothing else before initialize.",
        configure(era="dual"),
        add_gate(_needs_handshake),
        breaks="stateless.no-handshake",
        trips="MCP002",
    ),
    fault(
        "session-id-issued",
        "Puts Mcp-Session-Id on its responses.",
        on_head(lambda call, head: head.headers.update({"mcp-session-id": "5f0c1e7a9b3d4e62"})),
        breaks="http.no-session-id",
        trips="MCP003",
        transports="http",
    ),
    fault(
        "no-result-type",
        "Leaves resultType out of complete results.",
        on_result(lambda call, r: r.get("resultType") == "complete" and r.pop("resultType")),
        breaks="rpc.result-type-present",
        trips="MCP004",
    ),
    fault(
        "no-list-cache-hints",
        "Leaves ttlMs and cacheScope out of lists.",
        on_result(lambda call, r: (r.pop("ttlMs", None), r.pop("cacheScope", None)), *LISTS),
        breaks="cache.hints-on-lists",
        trips="MCP005",
    ),
    fault(
        "ping-served",
        "Still answers ping.",
        handle("ping", lambda call: {}),
        breaks="removed.ping",
        trips="MCP006",
    ),
    fault(
        "set-level-served",
        "Still answers logging/setLevel.",
        handle("logging/setLevel", legacy.set_level),
        breaks="removed.set-level",
        trips="MCP007",
    ),
    fault(
        "subscribe-served",
        "Still answers resources/subscribe and resources/unsubscribe.",
        handle("resources/subscribe", legacy.subscribe),
        handle("resources/unsubscribe", legacy.unsubscribe),
        breaks="removed.resource-subscribe",
        trips="MCP008",
    ),
    fault(
        "no-listen",
        "Declares listChanged, but does not implement subscriptions/listen.",
        drop_method("subscriptions/listen"),
        breaks="subscribe.supported",
        trips="MCP009",
    ),
    fault(
        "get-stream-served",
        "Still opens a stream on GET.",
        handle_verb("GET", legacy.open_stream),
        breaks="http.get-405",
        trips="MCP010",
        transports="http",
    ),
    fault(
        "old-not-found-code",
        "Answers -32002 for a resource that does not exist.",
        refuse_with("resource-uri", LEGACY_NOT_FOUND),
        refuse_with("resource-known", LEGACY_NOT_FOUND),
        breaks="resources.not-found error.no-retired-codes",
        trips="MCP011",
    ),
    fault(
        "old-version-code",
        "Answers the draft's -32004 for an unsupported version.",
        on_error(lambda call, error: error.update(code=-32004), UNSUPPORTED_VERSION),
        breaks="version.unsupported-error",
        trips="MCP012",
    ),
    fault(
        "old-header-code",
        "Answers the draft's -32001 for a header mismatch.",
        on_error(lambda call, error: error.update(code=-32001), HEADER_MISMATCH),
        breaks="header.method-mismatch",
        trips="MCP012",
        transports="http",
    ),
    fault(
        "meta-refused",
        "Refuses requests that carry the _meta envelope, and serves those without it.",
        drop_gate("meta-version", "meta-capabilities"),
        refuse(lambda call: VERSION in call.meta, INVALID_PARAMS, "Unrecognized key: _meta"),
        breaks="meta.envelope-accepted",
        trips="MCP013",
    ),
    fault(
        "routing-headers-refused",
        "Refuses requests that carry Mcp-Method or Mcp-Name, and serves those without them.",
        drop_gate("method-header-present", "name-header-present"),
        refuse(
            lambda call: call.headers.keys() & {"mcp-method", "mcp-name"},
            INVALID_REQUEST,
            "Unexpected header",
        ),
        breaks="header.accepted",
        trips="MCP014",
        transports="http",
    ),
    fault(
        "logging-declared",
        "Declares the deprecated Logging capability.",
        change_capabilities(lambda declared: declared.update(logging={})),
        breaks="deprecated.logging",
        trips="MCP015",
        needs="no-deprecated",
    ),
    fault(
        "sampling-used",
        "Has a tool that asks for deprecated Sampling.",
        offer(tool("summarise", "Asks the model.", lambda call: str(ask(call, a=sample("Hi"))))),
        breaks="deprecated.sampling-roots",
        trips="MCP015",
        needs="no-deprecated",
    ),
    fault(
        "roots-used",
        "Has a tool that asks for deprecated Roots.",
        offer(tool("list_roots", "Asks for the roots.", lambda call: str(ask(call, a=roots())))),
        breaks="deprecated.sampling-roots",
        trips="MCP015",
        needs="no-deprecated",
    ),
    fault(
        "http-sse-transport",
        "Also serves the HTTP+SSE transport of 2024-11-05.",
        wrap_app(with_old_transport),
        breaks="deprecated.http-sse",
        trips="MCP016",
        transports="http",
    ),
    fault(
        "tool-order-varies",
        "Lists the same tools in another order each time.",
        on_result(_rotate_tools, "tools/list"),
        breaks="tools.list-order",
        trips="MCP017",
    ),
    fault(
        "no-server-info",
        "Leaves serverInfo out of each result's _meta.",
        on_result(lambda call, result: result.get("_meta", {}).pop(SERVER_INFO, None)),
        breaks="meta.server-info",
        trips="MCP018",
    ),
    fault(
        "removed-method-invalid-request",
        "Answers ping with -32600.",
        add_gate(_refuse_ping, before="method-known"),
        breaks="removed.ping",
        trips="MCP022",
    ),
    fault(
        "handshake-turns-legacy",
        "Advertises 2026-07-28, but wants initialize first, and is legacy after it.",
        add_gate(_needs_handshake_of_its_own, before="method-known"),
        base="dual",
        needs="era-pinned",
        breaks="stateless.no-handshake",
        trips="MCP002",
        transports="stdio",
    ),
)
