"""The names and numbers that the specification fixes, and the error that refuses a message."""

from collections.abc import Mapping
from typing import Literal

from lockstep_servers.codec import Json

Era = Literal["modern", "legacy"]

VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
TASKS = "io.modelcontextprotocol/tasks"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
LEGACY_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
LIMIT_REACHED = -31000  # Our own, so outside the range that JSON-RPC reserves.

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

# Each list method, with the key of its items in the result.
LISTS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
CACHEABLE = frozenset({"server/discover", "resources/read", *LISTS})
ROUND_TRIPS = ("tools/call", "prompts/get", "resources/read")
TASK_METHODS = ("tasks/get", "tasks/update", "tasks/cancel")

# The parameter that the Mcp-Name header mirrors.
NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    **dict.fromkeys(TASK_METHODS, "taskId"),
}


class RpcError(Exception):
    """Raised by a gate or a handler; `status` and `headers` apply over HTTP."""

    def __init__(
        self,
        code: int,
        message: str,
        data: object = None,
        *,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data
        self.status = status
        self.headers = headers or {}

    def as_json(self) -> Json:
        error: Json = {"code": self.code, "message": self.message}
        if self.data is not None:
            error["data"] = self.data
        return error


def limit_reached(what: str, limit: int) -> RpcError:
    message = f"The server is at its limit of {limit} {what}"
    return RpcError(LIMIT_REACHED, message, status=429, headers={"retry-after": "1"})


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def quoted(value: object) -> str:
    """The client's text, short and inert enough for a one-sentence message."""
    text = str(value)
    return ascii(text if len(text) <= 80 else text[:77] + "...")
