"""Gates on any request: its `_meta`, its version, its method and the shape of its params."""

from lockstep_servers import shapes
from lockstep_servers.call import Call
from lockstep_servers.protocol import (
    CAPABILITIES,
    INVALID_PARAMS,
    LOG_LEVEL,
    METHOD_NOT_FOUND,
    UNSUPPORTED_VERSION,
    VERSION,
    RpcError,
    limit_reached,
    quoted,
)

# The server capability behind each family of methods.
_CAPABILITY = {
    "tools": "tools",
    "resources": "resources",
    "prompts": "prompts",
    "completion": "completions",
    "logging": "logging",
}


def _refused(call: Call, code: int, message: str, data: object = None) -> RpcError:
    """A legacy client would take a 404 for the end of its session, so it gets a 200."""
    status = 404 if code == METHOD_NOT_FOUND else 400
    if call.method == "initialize" and call.modern:
        message += f"; this server supports {', '.join(call.server.config.versions)}"
    return RpcError(code, message, data, status=status if call.modern else 200)


def initialize_refused(call: Call) -> None:
    if call.method == "initialize" and VERSION not in call.meta:
        data = {"supported": call.server.config.versions}
        raise _refused(call, INVALID_PARAMS, "Each request needs _meta, not a handshake", data)


def params_object(call: Call) -> None:
    if type(call.message.get("params", call.params)) is not dict:
        raise _refused(call, INVALID_PARAMS, "Invalid params: params must be an object")


def version_present(call: Call) -> None:
    if type(call.meta.get(VERSION)) is not str:
        raise _refused(call, INVALID_PARAMS, f"Invalid params: _meta needs the string {VERSION}")


def capabilities_present(call: Call) -> None:
    if type(call.meta.get(CAPABILITIES)) is not dict:
        message = f"Invalid params: _meta needs the object {CAPABILITIES}"
        raise _refused(call, INVALID_PARAMS, message)


def version_supported(call: Call) -> None:
    supported = call.server.config.versions
    requested = call.meta.get(VERSION)
    if type(requested) is str and requested not in supported:
        data = {"supported": supported, "requested": requested}
        raise _refused(call, UNSUPPORTED_VERSION, "Unsupported protocol version", data)


def meta_shape(call: Call) -> None:
    if flaw := shapes.META[call.era](call.params.get("_meta", call.meta)):
        raise _refused(call, INVALID_PARAMS, f"Invalid params: _meta{flaw}")


def log_level(call: Call) -> None:
    if LOG_LEVEL in call.meta:
        shapes.insist(call.meta[LOG_LEVEL], shapes.LEVEL, LOG_LEVEL, 400)


def method_known(call: Call) -> None:
    if call.method not in call.server.plan.methods[call.era]:
        raise _refused(call, METHOD_NOT_FOUND, f"Method not found: {quoted(call.method)}")


def capability_declared(call: Call) -> None:
    config = call.server.config
    family = call.method.partition("/")[0]
    if family == "tasks":
        served = config.offers_tasks
    elif call.method in ("resources/subscribe", "resources/unsubscribe"):
        served = config.offers("resources", "subscribe")
    else:
        served = family not in _CAPABILITY or _CAPABILITY[family] in config.capabilities
    if not served:
        message = f"Method not found: this server lacks the capability for {quoted(call.method)}"
        raise _refused(call, METHOD_NOT_FOUND, message)


def params_shape(call: Call) -> None:
    if shape := shapes.PARAMS.get(call.method):
        shapes.insist(call.params, shape, "params")


def capacity(call: Call) -> None:
    limit = call.server.config.limits.running
    if len(call.server.running) >= limit:
        raise limit_reached("requests in progress", limit)
