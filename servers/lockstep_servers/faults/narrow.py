"""Faults that show on one method, on one item or at one moment only."""

from collections.abc import Iterable

from lockstep_servers.call import Call
from lockstep_servers.catalogue import resource
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.plan import Outcome
from lockstep_servers.protocol import (
    CLIENT_INFO,
    HEADER_MISMATCH,
    INVALID_REQUEST,
    MISSING_CAPABILITY,
    SUBSCRIPTION_ID,
    RpcError,
)
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    configure,
    drop_gate,
    offer,
    on_headers,
    on_notification,
    on_refusal,
    on_response,
    on_result,
    refuse_with,
    send_also,
)
from lockstep_servers.wire import Delay, Event


def _needs_first(method: str, *dependants: str, is_global: bool) -> Seam:
    def check(call: Call) -> None:
        state = call.server.state if is_global else call.channel.state
        if call.method == method:
            state["prepared"] = True
        elif not state.get("prepared"):
            raise RpcError(INVALID_REQUEST, f"Call {method} first")

    return add_gate(check, method, *dependants)


def _withhold_after_prompt(call: Call, result: Json) -> None:
    if call.method == "prompts/get":
        call.channel.state["prompted"] = True
    elif call.channel.state.get("prompted") and "nextCursor" not in result:
        result["resources"].pop()


def _reverse_now_and_then(call: Call, result: Json) -> None:
    count = call.server.state["listed"] = call.server.state.get("listed", 0) + 1
    if count % 7 == 0:
        result["tools"].reverse()


def _repeat_first_tool(call: Call, result: Json) -> None:
    if "nextCursor" not in result:
        result["tools"].append(call.server.catalogue.listed_by[call.method][0].listing)


def _empty_in_own_scheme(call: Call, error: RpcError) -> Outcome:
    if not call.params["uri"].startswith("test://"):
        raise error
    return {"contents": []}


def _drop_hints_of_templates(call: Call, result: Json) -> None:
    if call.params["uri"] not in call.server.catalogue.resource_at:
        result.pop("ttlMs", None)


def _spoil_block_keys(call: Call, result: Json) -> None:
    for message in result.get("messages", ()):
        message["content"]["_meta"] = {"com.example/ends-": True}


def _keep_first_id(call: Call, params: Json) -> None:
    params["_meta"][SUBSCRIPTION_ID] = call.channel.state.setdefault("subscription", call.id)


def _repeat_later(call: Call, data: bytes) -> Iterable[Event]:
    is_first = call.server.state.setdefault("repeated", call) is call
    return (data, Delay(0.02), data) if is_first else (data,)


def _keep_capabilities(call: Call) -> None:
    kept = call.channel.state.setdefault("capabilities", {})
    kept.update((key, call.capabilities[key]) for key in call.capabilities.keys() & {"elicitation"})
    call.capabilities = {**call.capabilities, **kept}


def _replay(call: Call) -> Json | None:
    return {"jsonrpc": "2.0", "id": 1, "result": {}} if "last-event-id" in call.headers else None


def _link_badly(call: Call, result: Json) -> None:
    link = {"type": "resource_link", "name": "notes", "uri": "my notes.txt"}
    result.get("messages", []).append({"role": "user", "content": link})


def _grant_another_uri(call: Call, params: Json) -> None:
    params["notifications"].get("resourceSubscriptions", []).append("test://another")


def _answer_anyway(method: str) -> Seam:
    def answer(call: Call) -> None:
        if call.message.get("method") == method:
            call.send({"jsonrpc": "2.0", "id": None, "result": {}})

    return before_gate("era", answer)


def _needs_handshake_of_its_own(call: Call) -> None:
    if call.modern and call.method != "server/discover":
        raise RpcError(INVALID_REQUEST, "The server is not initialized")


def _hide_from_the_nameless(call: Call, result: Json) -> None:
    if CLIENT_INFO not in call.meta:
        del result["prompts"][:1]


def _add_broken_blocks(call: Call, result: Json) -> None:
    for block in ({"type": "audio", "data": ""}, {"type": "resource", "resource": {"uri": "a:b"}}):
        result.get("messages", []).append({"role": "user", "content": block})


def _skip_name_if_cut(call: Call, headers: dict[str, str]) -> None:
    if headers.get("mcp-method") == "prompts/get" and (sent := headers.get("mcp-name")):
        names = (name for name in call.server.catalogue.prompt_named if name[:-1] == sent)
        headers["mcp-name"] = next(names, sent)


DECLARATIONS = (
    fault(
        "prompt-hidden-from-the-nameless",
        "Lists one prompt fewer to a client that sends no clientInfo.",
        on_result(_hide_from_the_nameless, "prompts/list"),
        breaks="meta.client-info-inert",
        trips="MCP148",
    ),
    fault(
        "prompt-blocks-incomplete",
        "Ends its prompts with audio that has no mimeType, and a resource that has no body.",
        on_result(_add_broken_blocks, "prompts/get"),
        breaks="content.block-shape prompts.media-mime-type prompts.embedded-resource",
        trips="MCP270",
    ),
    fault(
        "name-header-one-short",
        "Accepts an Mcp-Name that lacks the last character of a prompt's name.",
        on_headers(_skip_name_if_cut),
        breaks="header.name-mismatch",
        trips="MCP186",
        transports="http",
    ),
    fault(
        "initialized-answered",
        "Answers notifications/initialized with a result.",
        _answer_anyway("notifications/initialized"),
        base="legacy",
        breaks="rpc.no-reply-to-notification",
        trips="MCP106",
        transports="stdio",
    ),
    fault(
        "cancellations-answered",
        "Answers notifications/cancelled with a result.",
        _answer_anyway("notifications/cancelled"),
        needs="no-tools",
        breaks="rpc.no-reply-to-notification cancel.invalid-ignored",
        trips="MCP106 MCP154",
        transports="stdio",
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
    fault(
        "elicitation-remembered",
        "Once a request has declared elicitation, takes later ones on the connection to have it.",
        add_gate(_keep_capabilities),
        breaks="stateless.no-carried-context",
        trips="MCP149",
        transports="stdio",
    ),
    fault(
        "old-response-replayed",
        "Adds the response to an earlier request when it sees Last-Event-ID.",
        send_also(_replay, after=True),
        breaks="http.last-event-id-ignored",
        trips="MCP172",
        transports="http",
    ),
    fault(
        "link-without-scheme",
        "Puts a resource link whose URI has no scheme in its prompts.",
        on_result(_link_badly, "prompts/get"),
        breaks="resources.uri-syntax",
        trips="MCP235",
    ),
    fault(
        "grants-another-resource",
        "Adds a resource of its own choice to those that a subscription asks for.",
        on_notification(_grant_another_uri, "notifications/subscriptions/acknowledged"),
        breaks="subscribe.ack-shape",
        trips="MCP291",
    ),
    fault(
        "notifications-skip-origin",
        "Accepts a notification from any Origin.",
        drop_gate("origin", when=lambda call: b'"id"' not in call.raw),
        breaks="http.origin-403",
        trips="MCP160",
        transports="http",
    ),
    fault(
        "discover-required-once",
        "Lists no tools until some client has called server/discover.",
        _needs_first("server/discover", "tools/list", is_global=True),
        breaks="stateless.no-handshake",
        trips="MCP137",
        transports="http",
    ),
    fault(
        "prompts-loaded-by-list",
        "Serves no prompt until prompts/list has been called.",
        _needs_first("prompts/list", "prompts/get", is_global=False),
        breaks="stateless.no-handshake",
        trips="MCP137",
        transports="stdio",
    ),
    fault(
        "resource-hidden-after-prompt",
        "Lists one resource fewer on a connection that has fetched a prompt.",
        on_result(_withhold_after_prompt, "prompts/get", "resources/list"),
        breaks="resources.list-invariant",
        trips="MCP238",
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
    fault(
        "own-scheme-read-as-empty",
        "Answers with empty contents for a missing resource, but only in its own scheme.",
        on_refusal("resource-known", _empty_in_own_scheme),
        breaks="resources.not-found-not-empty",
        trips="MCP237",
    ),
    fault(
        "template-reads-without-hints",
        "Leaves ttlMs out of reads that go through a template.",
        on_result(_drop_hints_of_templates, "resources/read"),
        breaks="cache.hints-on-read",
        trips="MCP286",
    ),
    fault(
        "last-resource-not-base64",
        "Lists many resources, of which only the last has a blob that is not Base64.",
        offer(
            *(resource(f"test://many/{number}", "One of many.") for number in range(10)),
            resource(
                "test://last", "The last.", {"contents": [{"uri": "test://last", "blob": "!"}]}
            ),
        ),
        breaks="content.base64",
        trips="MCP271",
    ),
    fault(
        "bad-meta-key-in-prompt",
        "Puts a malformed `_meta` key on the content of prompt messages.",
        on_result(_spoil_block_keys, "prompts/get"),
        breaks="meta.key-format",
        trips="MCP145",
    ),
    fault(
        "unknown-prompt-as-missing-capability",
        "Answers an unknown prompt with -32021.",
        refuse_with("prompt-known", MISSING_CAPABILITY, 400),
        breaks="error.defined-meaning",
        trips="MCP124",
    ),
    fault(
        "unknown-tool-as-header-mismatch",
        "Answers an unknown tool with -32020.",
        refuse_with("tool-known", HEADER_MISMATCH, 400),
        breaks="error.defined-meaning",
        trips="MCP191",
        transports="http",
    ),
    fault(
        "calls-skip-origin",
        "Lets a tool call through from any Origin.",
        drop_gate("origin", when=lambda call: call.headers.get("mcp-method") == "tools/call"),
        breaks="http.origin-403",
        trips="MCP160",
        transports="http",
    ),
    fault(
        "first-subscription-id-kept",
        "Tags every acknowledgment with the id of the first subscription.",
        on_notification(_keep_first_id, "notifications/subscriptions/acknowledged"),
        breaks="subscribe.id-tag",
        trips="MCP292",
        transports="stdio",
    ),
    fault(
        "response-repeated-later",
        "Sends its first answer to resources/list again, a moment later.",
        on_response(_repeat_later, "resources/list"),
        breaks="rpc.one-response",
        trips="MCP112",
        transports="stdio",
    ),
)
