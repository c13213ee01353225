"""Versions, discovery, and requests that lean on earlier ones."""

import asyncio

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import fault
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import (
    CAPABILITIES,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    LISTS,
    UNSUPPORTED_VERSION,
    VERSION,
    RpcError,
)
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    drop_gate,
    on_error,
    on_refusal,
    on_result,
    refuse,
    refuse_with,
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


def _vague(call: Call, error: RpcError) -> None:
    raise RpcError(INVALID_PARAMS, "Invalid params", status=400)


async def _slowly(call: Call, handler: Handler) -> Json:
    await asyncio.sleep(0.005)
    outcome = handler(call)
    return outcome if isinstance(outcome, dict) else await outcome if outcome else {}


def _refuse_while_reading(call: Call) -> None:
    if any(other.method == "resources/read" for other in call.server.running):
        raise RpcError(INTERNAL_ERROR, "Another request is in progress")


def _advertise_next_version(call: Call, result: Json) -> None:
    result["supportedVersions"] = [*result["supportedVersions"], "2027-01-15"]


DECLARATIONS = (
    fault(
        "version-unchecked",
        "Serves any protocol version.",
        drop_gate("version-supported"),
        breaks="version.unsupported-error",
        trips="MCP130",
        transports="stdio",
    ),
    fault(
        "version-by-prefix",
        "Serves any version that starts like its own.",
        drop_gate("version-supported", when=lambda call: call.meta[VERSION].startswith("2026-07")),
        breaks="version.unsupported-error",
        trips="MCP130",
    ),
    fault(
        "version-invalid-params",
        "Answers an unsupported version with -32602.",
        refuse_with("version-supported", INVALID_PARAMS),
        breaks="version.unsupported-error",
        trips="MCP130",
    ),
    fault(
        "version-error-without-data",
        "Leaves `data` out of -32022.",
        on_error(lambda call, error: error.pop("data"), UNSUPPORTED_VERSION),
        breaks="version.unsupported-shape",
        trips="MCP131",
    ),
    fault(
        "unserved-version-advertised",
        "Lists a version that it then refuses.",
        on_result(_advertise_next_version, "server/discover"),
        breaks="version.advertised-are-served",
        trips="MCP132",
    ),
    fault(
        "initialize-status-200",
        "Refuses a legacy initialize with HTTP 200.",
        refuse_with("initialize-refused", status=200),
        breaks="version.initialize-refused",
        trips="MCP133",
        transports="http",
    ),
    fault(
        "initialize-error-vague",
        "Refuses a legacy initialize without naming a version.",
        on_refusal("initialize-refused", _vague),
        breaks="version.initialize-error-names-versions",
        trips="MCP134",
    ),
    fault(
        "era-shared-by-all-clients",
        "Refuses modern clients while any legacy session is open.",
        refuse(lambda call: call.modern and call.server.sessions, INVALID_REQUEST, "No session"),
        base="dual",
        breaks="version.dual-era-modern-request",
        trips="MCP135",
        transports="http",
    ),
    fault(
        "discover-without-versions",
        "Leaves supportedVersions out of server/discover.",
        on_result(lambda call, result: result.pop("supportedVersions"), "server/discover"),
        breaks="discover.result-shape",
        trips="MCP136",
    ),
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
)
