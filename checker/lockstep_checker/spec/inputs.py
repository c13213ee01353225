"""The shapes of what a server asks of its client, and of what it tells it on the way."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from lockstep_checker.spec.shapes import (
    AudioContent,
    ClientCapabilities,
    ContentBlock,
    Flag,
    ImageContent,
    Integer,
    Object,
    Role,
    Shape,
    Text,
    TextContent,
    Tool,
    WithMeta,
)

Priority = Annotated[float, Meta(ge=0, le=1)] | UnsetType


class InputRequiredResult(Shape):
    input_requests: Object = UNSET
    request_state: Text = UNSET


class MissingCapabilityData(Shape):
    required_capabilities: ClientCapabilities


class RequestedSchema(Shape):
    type: Literal["object"]
    properties: dict[str, Any]
    required: list[str] | UnsetType = UNSET


class ElicitRequestFormParams(Shape):
    message: str
    requested_schema: RequestedSchema
    mode: Literal["form"] | UnsetType = UNSET


class ElicitRequestURLParams(Shape):
    mode: Literal["url"]
    message: str
    url: str


class ToolUseContent(WithMeta, tag_field="type", tag="tool_use"):
    id: str
    name: str
    input: dict[str, Any]


class ToolResultContent(WithMeta, tag_field="type", tag="tool_result"):
    tool_use_id: str
    content: list[ContentBlock]
    is_error: Flag = UNSET


SamplingBlock = TextContent | ImageContent | AudioContent | ToolUseContent | ToolResultContent


class SamplingMessage(WithMeta):
    role: Role
    content: SamplingBlock | list[SamplingBlock]


class ModelHint(Shape):
    name: Text = UNSET


class ModelPreferences(Shape):
    hints: list[ModelHint] | UnsetType = UNSET
    cost_priority: Priority = UNSET
    speed_priority: Priority = UNSET
    intelligence_priority: Priority = UNSET


class ToolChoice(Shape):
    mode: Literal["auto", "required", "none"] | UnsetType = UNSET


class CreateMessageRequestParams(Shape):
    messages: list[SamplingMessage]
    max_tokens: Integer
    model_preferences: ModelPreferences | UnsetType = UNSET
    system_prompt: Text = UNSET
    include_context: Literal["none", "thisServer", "allServers"] | UnsetType = UNSET
    temperature: float | UnsetType = UNSET
    stop_sequences: list[str] | UnsetType = UNSET
    metadata: Object = UNSET
    tools: list[Tool] | UnsetType = UNSET
    tool_choice: ToolChoice | UnsetType = UNSET


class ProgressNotificationParams(Shape):
    progress_token: str | Integer
    progress: float
    total: float | UnsetType = UNSET
    message: Text = UNSET


class LoggingMessageNotificationParams(Shape):
    level: Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
    data: Any
    logger: Text = UNSET
