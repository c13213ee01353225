"""Versions, discovery, and the meeting of the two eras."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import fault
from lockstep_servers.protocol import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    UNSUPPORTED_VERSION,
    VERSION,
    RpcError,
)
from lockstep_servers.seams import drop_gate, on_error, on_refusal, on_result, refuse, refuse_with


def _vague(call: Call, error: RpcError) -> None:
    raise RpcError(INVALID_PARAMS, "Invalid params", status=400)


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
)
