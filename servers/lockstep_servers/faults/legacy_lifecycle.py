"""Faults in the 2025-11-25 handshake, in what it settles, and in requests from the server."""

from collections.abc import Callable
from functools import partial

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault, variant
from lockstep_servers.protocol import INVALID_PARAMS, RpcError
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    configure,
    drop_method,
    handle,
    on_result,
    refuse_with,
    send_also,
)

_fault = partial(fault, base="legacy")
_variant = partial(variant, base="legacy")


def _answer_version(choose: Callable[[str, tuple[str, ...]], str]) -> Seam:
    """`choose(asked, supported)` gives the version that the handshake answers with."""

    def edit(call: Call, result: Json) -> None:
        supported = call.server.config.legacy_versions
        result["protocolVersion"] = choose(call.params["protocolVersion"], supported)

    return on_result(edit, "initialize")


def _request(request_id: object, method: str = "ping") -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "method": method}


def _early(method: str) -> Callable[[Call], Json | None]:
    def request(call: Call) -> Json | None:
        session = call.session
        if session is None or session.ready or not call.declares("roots"):
            return None
        return _request(session.next_number(), method)

    return request


def _assume_capabilities(call: Call) -> None:
    call.capabilities = {"elicitation": {}, "sampling": {}, "roots": {}, **call.capabilities}


def _forget_list_changed(call: Call, result: Json) -> None:
    result["capabilities"]["tools"] = {}


def _refuse_unknown_version(call: Call) -> None:
    supported, asked = call.server.config.legacy_versions, call.params.get("protocolVersion")
    if isinstance(asked, str) and asked not in supported:
        data = {"supported": supported, "requested": asked}
        raise RpcError(INVALID_PARAMS, "Unsupported protocol version", data)


def _refuse_sampling_tools(call: Call) -> None:
    if "'tools'" in str(call.params.get("capabilities")):
        raise RpcError(INVALID_PARAMS, "Unknown field `tools`")


DECLARATIONS = (
    _fault(
        "legacy-new-capability-refused",
        "Refuses an initialize that declares sampling with tools.",
        add_gate(_refuse_sampling_tools, "initialize"),
        breaks="legacy.initialize-result",
        trips="MCP609",
    ),
    _fault(
        "legacy-no-server-info",
        "Leaves serverInfo out of the result of initialize.",
        on_result(lambda call, result: result.pop("serverInfo"), "initialize"),
        breaks="legacy.initialize-result",
        trips="MCP600",
    ),
    _fault(
        "legacy-no-server-version",
        "Gives its name in initialize, and no version.",
        on_result(lambda call, result: result["serverInfo"].pop("version"), "initialize"),
        breaks="legacy.initialize-result",
        trips="MCP600",
    ),
    _fault(
        "legacy-version-swapped",
        "Answers each version that it supports with the other one.",
        _answer_version(lambda asked, supported: supported[asked == supported[0]]),
        breaks="legacy.version-echo",
        trips="MCP601",
    ),
    _fault(
        "legacy-oldest-version-offered",
        "Answers a version that it lacks with its oldest.",
        _answer_version(lambda asked, supported: asked if asked in supported else supported[-1]),
        breaks="legacy.version-latest",
        trips="MCP602",
    ),
    _fault(
        "legacy-any-version-accepted",
        "Returns whatever version it is asked for.",
        _answer_version(lambda asked, supported: asked),
        breaks="legacy.version-counteroffer",
        trips="MCP603",
    ),
    _fault(
        "legacy-roots-asked-early",
        "Asks for the client's roots without waiting for notifications/initialized.",
        send_also(_early("roots/list"), "ping"),
        breaks="legacy.no-early-requests",
        trips="MCP604",
    ),
    _fault(
        "legacy-capabilities-assumed",
        "Elicits, samples and asks for roots whatever the client declared.",
        before_gate("params-shape", _assume_capabilities, "tools/call"),
        breaks="legacy.negotiated-only",
        trips="MCP605",
    ),
    _fault(
        "legacy-changes-undeclared",
        "Announces changes to its tools without declaring listChanged.",
        on_result(_forget_list_changed, "initialize"),
        breaks="legacy.negotiated-only",
        trips="MCP605",
    ),
    _fault(
        "legacy-features-too-new",
        "Settles on 2025-03-26, and sends resource links and elicitations all the same.",
        configure(legacy_versions=("2025-03-26",)),
        breaks="legacy.negotiated-only",
        trips="MCP605",
    ),
    _fault(
        "legacy-no-ping",
        "Does not implement ping.",
        drop_method("ping"),
        breaks="legacy.ping",
        trips="MCP606",
    ),
    _fault(
        "legacy-ping-not-empty",
        "Answers ping with a status.",
        handle("ping", lambda call: {"status": "ok"}),
        breaks="legacy.ping",
        trips="MCP606",
    ),
    _fault(
        "legacy-null-request-id",
        "Pings its client with a null id during each call.",
        send_also(lambda call: _request(None), "tools/call"),
        breaks="legacy.request-ids",
        trips="MCP607",
    ),
    _fault(
        "legacy-request-id-reused",
        "Pings its client during each call, always with the same id.",
        send_also(lambda call: _request("keep-alive"), "tools/call"),
        breaks="legacy.request-ids",
        trips="MCP608",
    ),
    _fault(
        "legacy-not-found-new-code",
        "Answers a legacy read of a missing resource with -32602.",
        refuse_with("resource-known", INVALID_PARAMS),
        breaks="legacy.resource-not-found",
        trips="MCP239",
    ),
    _fault(
        "legacy-not-found-code-zero",
        "Answers a legacy read of a missing resource with the code 0.",
        refuse_with("resource-known", 0),
        breaks="legacy.resource-not-found",
        trips="MCP239",
    ),
    _variant(
        "legacy-older-version",
        "Speaks 2025-06-18 at most, and offers that.",
        configure(legacy_versions=("2025-06-18",)),
    ),
    _variant(
        "legacy-unknown-version-refused",
        "Refuses a version that it lacks with -32602, as the lifecycle page's example does.",
        add_gate(_refuse_unknown_version, "initialize"),
    ),
    _variant(
        "legacy-early-ping",
        "Pings its client before notifications/initialized.",
        send_also(_early("ping"), "ping"),
    ),
)
