"""What a client may send, as small patterns that follow schema.ts. Unknown members are allowed.

A pattern is a type, a set of strings, `[item]`, a predicate, or a dict of members, in which a
trailing `?` marks an optional member and `*` stands for every member.
"""

from collections.abc import Callable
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


# Says where and how a value departs from its pattern, such as `.name must be a string`.
Shape = Callable[[Any], str | None]


def shape(pattern: Any) -> Shape:
    if isinstance(pattern, type):
        wrong_type = f" must be {_TYPE_NAMES[pattern]}"
        return lambda value: None if type(value) is pattern else wrong_type
    if isinstance(pattern, frozenset):
        unknown = f" must be one of {', '.join(sorted(pattern))}"
        return lambda value: None if type(value) is str and value in pattern else unknown
    if isinstance(pattern, list):
        return _collection(list, pattern[0])
    if isinstance(pattern, dict):
        return _collection(dict, pattern["*"]) if "*" in pattern else _members(pattern)
    return lambda value: None if pattern(value) else " has the wrong type"


def _members(pattern: dict[str, Any]) -> Shape:
    members = [(key.removesuffix("?"), key[-1] != "?", shape(pattern[key])) for key in pattern]

    def flaw(value: Any) -> str | None:
        if type(value) is not dict:
            return " must be an object"
        for name, is_required, member_flaw in members:
            if name in value:
                if found := member_flaw(value[name]):
                    return f".{name}{found}"
            elif is_required:
                return f".{name} is missing"
        return None

    return flaw


def _collection(kind: type, item_pattern: Any) -> Shape:
    kind_flaw, item_flaw = shape(kind), shape(item_pattern)

    def flaw(value: Any) -> str | None:
        if found := kind_flaw(value):
            return found
        items = value.values() if kind is dict else value
        return next((f"[]{found}" for found in map(item_flaw, items) if found), None)

    return flaw


def insist(value: Any, flaw: Shape, place: str, status: int = 200) -> None:
    if found := flaw(value):
        raise RpcError(INVALID_PARAMS, f"Invalid params: {place}{found}", status=status)


def is_identifier(value: object) -> bool:
    """Fit to be a request id or a progress token."""
    return type(value) is int or type(value) is str or is_integer(value)


_BLOCKS = shape([{"type": str}])


def _is_sampled(content: object) -> bool:
    return not _BLOCKS(content if isinstance(content, list) else [content])


_LEVELS = frozenset(LOG_LEVELS)
_IMPLEMENTATION = {"name": str, "version": str}
_CLIENT_CAPABILITIES = {
    "roots?": dict,
    "sampling?": {"context?": dict, "tools?": dict},
    "elicitation?": {"form?": dict, "url?": dict},
    "extensions?": {"*": dict},
    "experimental?": {"*": dict},
}
_LEGACY_META = {"progressToken?": is_identifier}
_MODERN_META = {f"{CAPABILITIES}?": _CLIENT_CAPABILITIES, f"{CLIENT_INFO}?": _IMPLEMENTATION}

_PARAMS: dict[str, dict[str, Any]] = {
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
    "logging/setLevel": {"level": _LEVELS},
    "resources/subscribe": {"uri": str},
    "resources/unsubscribe": {"uri": str},
}

_ANSWERS: dict[str, dict[str, Any]] = {
    "elicitation/create": {"action": frozenset({"accept", "decline", "cancel"}), "content?": dict},
    "sampling/createMessage": {
        "role": frozenset({"user", "assistant"}),
        "content": _is_sampled,
        "model": str,
    },
    "roots/list": {"roots": [{"uri": str}]},
}

META = {"legacy": shape(_LEGACY_META), "modern": shape(_LEGACY_META | _MODERN_META)}
LEVEL = shape(_LEVELS)
RETRY = shape({"inputResponses?": dict, "requestState?": str})
PARAMS = {method: shape(pattern) for method, pattern in _PARAMS.items()}
ANSWERS = {method: shape(pattern) for method, pattern in _ANSWERS.items()}
