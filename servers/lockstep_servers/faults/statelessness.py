"""Requests that lean on earlier ones, on their connection or on their process."""

import asyncio
import secrets

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.methods.rounds import settled
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import (
    CAPABILITIES,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    LISTS,
    VERSION,
    RpcError,
)
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    configure,
    on_result,
    wrap_gate,
    wrap_handler,
)


def _only_until_it_passes(call: Call, check: Handler) -> Outcome:
    if not call.channel.state.get("checked"):
        check(call)
        call.channel.state["checked"] = True
    return None


def _remember_capabilities(call: Call) -> None:
    if CAPABILITIES in call.meta:
        call.channel.state["capabilities"] = call.meta[CAPABILITIES]
    elif "capabilities" in call.channel.state and VERSION in call.meta:
        call.meta[CAPABILITIES] = call.channel.state["capabilities"]


def _needs_discovery(call: Call) -> None:
    if call.method == "server/discover":
        call.channel.state["discovered"] = True
    elif not call.channel.state.get("discovered"):
        raise RpcError(INVALID_REQUEST, "Call server/discover first")


async def _slowly(call: Call, handler: Handler) -> Json:
    await asyncio.sleep(0.005)
    return await settled(handler(call) or {})


def _refuse_while_reading(call: Call) -> None:
    if any(other.method == "resources/read" for other in call.server.running):
        raise RpcError(INTERNAL_ERROR, "Another request is in progress")


def _own_cursors(call: Call) -> str:
    prefix: str = call.server.state.setdefault("cursors", secrets.token_hex(4))
    return prefix


def _mark_cursor(call: Call, result: Json) -> None:
    if "nextCursor" in result:
        result["nextCursor"] = _own_cursors(call) + result["nextCursor"]


def _unmark_cursor(call: Call) -> None:
    if isinstance(cursor := call.params.get("cursor"), str):
        call.params["cursor"] = cursor.removeprefix(_own_cursors(call))


def _needs_first(method: str, *dependants: str, is_global: bool) -> Seam:
    def check(call: Call) -> None:
        state = call.server.state if is_global else call.channel.state
        if call.method == method:
            state["prepared"] = True
        elif not state.get("prepared"):
            raise RpcError(INVALID_REQUEST, f"Call {method} first")

    return add_gate(check, method, *dependants)


def _keep_capabilities(call: Call) -> None:
    kept = call.channel.state.setdefault("capabilities", {})
    kept.update((key, call.capabilities[key]) for key in call.capabilities.keys() & {"elicitation"})
    call.capabilities = {**call.capabilities, **kept}


DECLARATIONS = (
    fault(
        "discover-required",
        "Serves nothing until server/discover has been called.",
        add_gate(_needs_discovery),
        breaks="stateless.no-handshake",
        trips="MCP137",
        transports="stdio",
    ),
    fault(
        "version-checked-once",
        "Checks the version only until one request has passed.",
        wrap_gate("version-supported", _only_until_it_passes),
        breaks="stateless.no-carried-context version.unsupported-error",
        trips="MCP138",
        transports="stdio",
    ),
    fault(
        "capabilities-remembered",
        "Fills in missing capabilities from an earlier request on the connection.",
        before_gate("meta-capabilities", _remember_capabilities),
        breaks="stateless.no-carried-context meta.required-fields",
        trips="MCP138",
    ),
    fault(
        "one-request-at-a-time",
        "Takes a moment over a read, and refuses lists until it is done.",
        wrap_handler("resources/read", _slowly),
        add_gate(_refuse_while_reading, *LISTS),
        breaks="stateless.interleaving",
        trips="MCP139",
        transports="stdio",
    ),
    fault(
        "cursors-bound-to-process",
        "Gives out cursors that no other process can follow.",
        configure(page_size=20),
        on_result(_mark_cursor, *LISTS),
        before_gate("cursor", _unmark_cursor, *LISTS),
        breaks="stateless.no-affinity",
        trips="MCP420",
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
)
