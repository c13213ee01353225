"""What a client may send, as small patterns that follow schema.ts. Unknown members are allowed.

A shape is a type, a set of strings, `[item]`, a predicate, or a dict of members, in which a
trailing `?` marks an optional member and `*` stands for every member.
"""

from typing import Any

from lockstep_servers.codec import is_integer
from lockstep_servers.protocol import (
    CAPABILITIES,
    CLIENT_INFO,
    INVALID_PARAMS,
    LISTS,
    LOG_LEVELS,
    RpcError,
)

_TYPE_NAMES = {str: "a string", bool: "a boolean", dict: "an object", list: "an array"}


def flaw(value: Any, shape: Any) -> str | None:
    """Where and how the value departs from the shape, such as `.name must be a string`."""
    kind = type(shape)
    if kind is type:
        return None if type(value) is shape else f" must be {_TYPE_NAMES[shape]}"
    if kind is dict:
        return _member_flaw(value, shape) if type(value) is dict else " must be an object"
    if kind is list:
        return flaw(value, list) or _item_flaw(value, shape[0])
    if kind is frozenset:
        known = type(value) is str and value in shape
        return None if known else f" must be one of {', '.join(sorted(shape))}"
    return None if shape(value) else " has the wrong type"


def _member_flaw(value: dict[str, Any], shape: dict[str, Any]) -> str | None:
    for key, member in shape.items():
        name = key.removesuffix("?")
        if name in value and key != "*":
            if found := flaw(value[name], member):
                return f".{name}{found}"
        elif key == "*":
            return _item_flaw(value.values(), member)
        elif name == key:
            return f".{name} is missing"
    return None


def _item_flaw(items: Any, shape: Any) -> str | None:
    return next((f"[]{found}" for item in items if (found := flaw(item, shape))), None)


def insist(value: Any, shape: Any, place: str, status: int = 200) -> None:
    if found := flaw(value, shape):
        raise RpcError(INVALID_PARAMS, f"Invalid params: {place}{found}", status=status)


def is_identifier(value: object) -> bool:
    """Fit to be a request id or a progress token."""
    return type(value) is str or is_integer(value)


def _is_sampled(content: object) -> bool:
    return not flaw(content if isinstance(content, list) else [content], [{"type": str}])


LEVEL = frozenset(LOG_LEVELS)
_IMPLEMENTATION = {"name": str, "version": str}
_CLIENT_CAPABILITIES = {
    "roots?": dict,
    "sampling?": {"context?": dict, "tools?": dict},
    "elicitation?": {"form?": dict, "url?": dict},
    "extensions?": {"*": dict},
    "experimental?": {"*": dict},
}
LEGACY_META = {"progressToken?": is_identifier}
META = {**LEGACY_META, f"{CAPABILITIES}?": _CLIENT_CAPABILITIES, f"{CLIENT_INFO}?": _IMPLEMENTATION}
RETRY = {"inputResponses?": dict, "requestState?": str}

PARAMS: dict[str, dict[str, Any]] = {
    **{method: {"cursor?": str} for method in LISTS},
    "tools/call": {"name": str, "arguments?": dict},
    "prompts/get": {"name": str, "arguments?": {"*": str}},
    "resources/read": {"uri": str},
    "completion/complete": {
        "ref": {"type": frozenset({"ref/prompt", "ref/resource"})},
        "argument": {"name": str, "value": str},
        "context?": {"arguments?": {"*": str}},
    },
    "subscriptions/listen": {
        "notifications": {
            "toolsListChanged?": bool,
            "promptsListChanged?": bool,
            "resourcesListChanged?": bool,
            "resourceSubscriptions?": [str],
            "taskIds?": [str],
        }
    },
    "tasks/get": {"taskId": str},
    "tasks/update": {"taskId": str, "inputResponses": dict},
    "tasks/cancel": {"taskId": str},
    "initialize": {
        "protocolVersion": str,
        "capabilities": _CLIENT_CAPABILITIES,
        "clientInfo": _IMPLEMENTATION,
    },
    "logging/setLevel": {"level": LEVEL},
    "resources/subscribe": {"uri": str},
    "resources/unsubscribe": {"uri": str},
}

ANSWERS: dict[str, dict[str, Any]] = {
    "elicitation/create": {"action": frozenset({"accept", "decline", "cancel"}), "content?": dict},
    "sampling/createMessage": {
        "role": frozenset({"user", "assistant"}),
        "content": _is_sampled,
        "model": str,
    },
    "roots/list": {"roots": [{"uri": str}]},
}
