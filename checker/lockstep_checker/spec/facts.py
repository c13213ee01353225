"""Names and numbers that the specification fixes."""

from enum import Enum

MODERN_VERSION = "2026-07-28"
LEGACY_VERSION = "2025-11-25"
LEGACY_VERSIONS = (LEGACY_VERSION, "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07")


class Era(Enum):
    """Which revision governs one exchange."""

    MODERN = MODERN_VERSION
    LEGACY = LEGACY_VERSION
    UNSETTLED = "either"
    """The server may read the message either way, so only JSON-RPC binds it."""


VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"
LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"
TASKS_EXTENSION = "io.modelcontextprotocol/tasks"

VERSION_HEADER = "MCP-Protocol-Version"
METHOD_HEADER = "Mcp-Method"
NAME_HEADER = "Mcp-Name"
SESSION_HEADER = "Mcp-Session-Id"
PARAM_HEADER_PREFIX = "Mcp-Param-"
JSON_TYPE = "application/json"
SSE_TYPE = "text/event-stream"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
LEGACY_NOT_FOUND = -32002

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
MAX_SAFE_INTEGER = 2**53 - 1

DISCOVER = "server/discover"
LISTEN = "subscriptions/listen"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
CANCELLED = "notifications/cancelled"

LIST_MEMBERS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
ROUND_TRIP_METHODS = ("tools/call", "prompts/get", "resources/read")
TASK_METHODS = ("tasks/get", "tasks/update", "tasks/cancel")
REMOVED_METHODS = ("ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")

NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    **dict.fromkeys(TASK_METHODS, "taskId"),
}
"""The parameter that `Mcp-Name` mirrors, by method."""

CAPABILITY_OF = {
    "tools/list": "tools",
    "tools/call": "tools",
    "prompts/list": "prompts",
    "prompts/get": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resources",
    "resources/read": "resources",
    "completion/complete": "completions",
}

KNOWN_METHODS = frozenset(
    {
        *(DISCOVER, LISTEN, "initialize", "tasks/list", "tasks/result"),
        *CAPABILITY_OF,
        *TASK_METHODS,
        *REMOVED_METHODS,
    }
)
"""The requests that a client may send in some revision."""
