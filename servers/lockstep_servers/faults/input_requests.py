"""Asking the client in the wrong way, or for what it did not declare."""

from collections.abc import Callable, Iterable

from lockstep_servers.call import Call
from lockstep_servers.catalogue import tool
from lockstep_servers.codec import Json, encode
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.inputs import roots
from lockstep_servers.protocol import INTERNAL_ERROR, MISSING_CAPABILITY, TASKS
from lockstep_servers.seams import (
    before_gate,
    change_capabilities,
    offer,
    on_error,
    on_result,
    on_wire,
    send_also,
)
from lockstep_servers.wire import Event

_CALL = "tools/call"


def _on_interim(edit: Callable[[Json], object], *methods: str) -> Seam:
    return on_result(lambda call, r: r["resultType"] == "input_required" and edit(r), *methods)


def on_asking(member: str, edit: Callable[[Json], object]) -> Seam:
    """Edit the params of each input request that has this member."""

    def edit_each(call: Call, result: Json) -> None:
        for request in result.get("inputRequests", {}).values():
            if member in request.get("params", ()):
                edit(request["params"])

    return on_result(edit_each, _CALL)


def _assuming(widen: Callable[[Json], Json], *methods: str) -> Seam:
    def assume(call: Call) -> None:
        call.capabilities = {**call.capabilities, **widen(call.capabilities)}

    return before_gate("retry-shape", assume, *methods)


def _elicitation(declared: Json) -> Json:
    return {"elicitation": declared.get("elicitation", {})}


def widened(family: str, **features: Json) -> Seam:
    return _assuming(lambda has: {family: features} if family in has else {}, _CALL)


def _repeat_key(call: Call, message: Json, data: bytes) -> Iterable[Event]:
    opening = b'"inputRequests":{'
    asked = message.get("result", {}).get("inputRequests", {})
    return (data.replace(opening, opening + encode(asked)[1:-1] + b",") if asked else data,)


def _ask_directly(call: Call) -> Json | None:
    is_asker = "elicitation" in str(call.params.get("name"))
    return {"jsonrpc": "2.0", "id": "ask-1", **roots()} if is_asker else None


def _as_internal_error(call: Call, error: Json) -> None:
    if TASKS not in str(error):
        error.update(code=INTERNAL_ERROR, message="The client cannot do that", data=None)


def _list_capabilities(call: Call, error: Json) -> None:
    if TASKS not in str(error):
        error["data"]["requiredCapabilities"] = list(error["data"]["requiredCapabilities"])


DECLARATIONS = (
    fault(
        "asks-with-own-request",
        "Sends a roots/list request of its own during a call, as in 2025-11-25.",
        send_also(_ask_directly, _CALL),
        breaks="rpc.no-server-requests",
        trips="MCP118",
    ),
    fault(
        "missing-capability-with-200",
        "Sends error -32021 with HTTP 200.",
        on_error(lambda call, error: setattr(call, "status", 200), MISSING_CAPABILITY),
        breaks="http.missing-capability-400",
        trips="MCP168",
        transports="http",
    ),
    fault(
        "input-required-asks-nothing",
        "Answers input_required with neither inputRequests nor requestState.",
        offer(tool("wait", "Asks for nothing.", {"resultType": "input_required"})),
        breaks="mrtr.result-shape",
        trips="MCP370",
    ),
    fault(
        "input-requests-as-array",
        "Sends inputRequests as an array.",
        _on_interim(lambda r: r.update(inputRequests=[*r["inputRequests"].values()])),
        breaks="mrtr.result-shape",
        trips="MCP370",
    ),
    fault(
        "asks-for-ping",
        "Puts a ping among its input requests.",
        _on_interim(lambda result: result["inputRequests"].update(alive={"method": "ping"})),
        breaks="mrtr.request-kinds",
        trips="MCP371",
    ),
    fault(
        "input-keys-repeated",
        "Writes each key of inputRequests twice.",
        on_wire(_repeat_key, _CALL),
        breaks="mrtr.unique-keys",
        trips="MCP372",
    ),
    fault(
        "elicits-from-any-client",
        "Shows forms to a client that declared no elicitation.",
        _assuming(_elicitation, _CALL),
        breaks="mrtr.declared-capabilities",
        trips="MCP373",
    ),
    fault(
        "read-elicits-from-any-client",
        "Shows a form for a read, to a client that declared no elicitation.",
        _assuming(_elicitation, "resources/read"),
        breaks="mrtr.declared-capabilities",
        trips="MCP373",
    ),
    fault(
        "interim-results-cacheable",
        "Puts cache hints on input_required results.",
        _on_interim(lambda result: result.update(ttlMs=0, cacheScope="private")),
        breaks="cache.no-hints-on-interim",
        trips="MCP374",
    ),
    fault(
        "missing-capability-as-internal-error",
        "Reports a missing client capability as -32603.",
        on_error(_as_internal_error, MISSING_CAPABILITY),
        breaks="caps.missing-capability-error",
        trips="MCP375",
    ),
    fault(
        "required-capabilities-as-array",
        "Lists the missing capabilities by name, and not as an object.",
        on_error(_list_capabilities, MISSING_CAPABILITY),
        breaks="caps.missing-capability-shape",
        trips="MCP376",
    ),
    fault(
        "extension-for-every-client",
        "Answers with its own extension's resultType, whatever the client declared.",
        change_capabilities(lambda c: c.setdefault("extensions", {}).update({"com.example/x": {}})),
        offer(tool("render", "Uses an extension.", {"resultType": "com.example/x", "scene": {}})),
        breaks="caps.extension-fallback",
        trips="MCP377",
    ),
)
