"""The shape of `params` for each request, less `_meta`."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from lockstep_checker.spec.facts import DISCOVER, LIST_MEMBERS, LISTEN
from lockstep_checker.spec.shapes import (
    ClientCapabilities,
    Flag,
    Implementation,
    Object,
    Shape,
    Text,
)


class PaginatedRequestParams(Shape):
    cursor: Text = UNSET


class CallToolRequestParams(Shape):
    name: str
    arguments: Object = UNSET


class GetPromptRequestParams(Shape):
    name: str
    arguments: dict[str, str] | UnsetType = UNSET


class ResourceRequestParams(Shape):
    uri: str


class PromptReference(Shape, tag_field="type", tag="ref/prompt"):
    name: str
    title: Text = UNSET


class ResourceTemplateReference(Shape, tag_field="type", tag="ref/resource"):
    uri: str


class CompletedArgument(Shape):
    name: str
    value: str


class CompletionContext(Shape):
    arguments: dict[str, str] | UnsetType = UNSET


class CompleteRequestParams(Shape):
    ref: PromptReference | ResourceTemplateReference
    argument: CompletedArgument
    context: CompletionContext | UnsetType = UNSET


class SubscriptionFilter(Shape):
    tools_list_changed: Flag = UNSET
    prompts_list_changed: Flag = UNSET
    resources_list_changed: Flag = UNSET
    resource_subscriptions: list[str] | UnsetType = UNSET


class SubscriptionsListenRequestParams(Shape):
    notifications: dict[str, Any]


class TaskParams(Shape):
    task_id: str


class UpdateTaskParams(TaskParams):
    input_responses: dict[str, Any]


class InitializeRequestParams(Shape):
    protocol_version: str
    capabilities: ClientCapabilities
    client_info: Implementation


class SetLevelRequestParams(Shape):
    level: Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]


_SHARED: dict[str, type[Shape]] = {
    **dict.fromkeys(LIST_MEMBERS, PaginatedRequestParams),
    "tools/call": CallToolRequestParams,
    "prompts/get": GetPromptRequestParams,
    "resources/read": ResourceRequestParams,
    "completion/complete": CompleteRequestParams,
}
MODERN_PARAMS: dict[str, type[Shape]] = {
    **_SHARED,
    DISCOVER: Shape,
    LISTEN: SubscriptionsListenRequestParams,
    "tasks/get": TaskParams,
    "tasks/cancel": TaskParams,
    "tasks/update": UpdateTaskParams,
}
LEGACY_PARAMS: dict[str, type[Shape]] = {
    **_SHARED,
    "initialize": InitializeRequestParams,
    "ping": Shape,
    "logging/setLevel": SetLevelRequestParams,
    "resources/subscribe": ResourceRequestParams,
    "resources/unsubscribe": ResourceRequestParams,
}
