"""Typed message shapes. Parts with a rule of their own are `Any` in the shapes that hold them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, field

Integer = int | Annotated[float, Meta(multiple_of=1)]
Text = str | UnsetType
Flag = bool | UnsetType
Object = dict[str, Any] | UnsetType
Role = Literal["user", "assistant"]


class Shape(Struct, rename="camel", kw_only=True):
    """Unknown members are allowed everywhere; null is not the same as absent."""


def misfit(value: Any, shape: Any) -> str | None:
    """The first way in which a value departs from a shape."""
    try:
        msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeEncodeError, OverflowError) as error:
        return str(error).replace("`$.", "`")
    return None


class WithMeta(Shape, kw_only=True):
    meta: Object = field(default=UNSET, name="_meta")


class Icon(Shape):
    src: str
    mime_type: Text = UNSET
    sizes: list[str] | UnsetType = UNSET
    theme: Literal["light", "dark"] | UnsetType = UNSET


class Annotations(Shape):
    audience: list[Role] | UnsetType = UNSET
    priority: Annotated[float, Meta(ge=0, le=1)] | UnsetType = UNSET
    last_modified: Text = UNSET


class Described(Shape, kw_only=True):
    name: str
    title: Text = UNSET
    description: Text = UNSET
    icons: Any = UNSET


class Implementation(Described):
    version: str
    website_url: Text = UNSET


class Changing(Shape):
    list_changed: Flag = UNSET


class Subscribable(Changing):
    subscribe: Flag = UNSET


class ServerCapabilities(Shape):
    experimental: dict[str, dict[str, Any]] | UnsetType = UNSET
    logging: Object = UNSET
    completions: Object = UNSET
    prompts: Changing | UnsetType = UNSET
    resources: Subscribable | UnsetType = UNSET
    tools: Changing | UnsetType = UNSET
    extensions: Object = UNSET


class SamplingCapability(Shape):
    context: Object = UNSET
    tools: Object = UNSET


class ElicitationCapability(Shape):
    form: Object = UNSET
    url: Object = UNSET


class ClientCapabilities(Shape):
    experimental: dict[str, dict[str, Any]] | UnsetType = UNSET
    roots: Changing | UnsetType = UNSET
    sampling: SamplingCapability | UnsetType = UNSET
    elicitation: ElicitationCapability | UnsetType = UNSET
    extensions: dict[str, dict[str, Any]] | UnsetType = UNSET


class DiscoverResult(Shape):
    supported_versions: list[str]
    capabilities: ServerCapabilities
    instructions: Text = UNSET


class Page(Shape, kw_only=True):
    next_cursor: Text = UNSET


class ToolAnnotations(Shape):
    title: Text = UNSET
    read_only_hint: Flag = UNSET
    destructive_hint: Flag = UNSET
    idempotent_hint: Flag = UNSET
    open_world_hint: Flag = UNSET


class InputSchema(Shape):
    type: Literal["object"]


class Listed(Described, kw_only=True):
    meta: Object = field(default=UNSET, name="_meta")


class Tool(Listed):
    input_schema: InputSchema
    output_schema: Object = UNSET
    annotations: ToolAnnotations | UnsetType = UNSET


class ListToolsResult(Page):
    tools: list[Tool]


class Resource(Listed):
    uri: str
    mime_type: Text = UNSET
    size: Integer | UnsetType = UNSET
    annotations: Any = UNSET


class ListResourcesResult(Page):
    resources: list[Resource]


class ResourceTemplate(Listed):
    uri_template: str
    mime_type: Text = UNSET
    annotations: Any = UNSET


class ListResourceTemplatesResult(Page):
    resource_templates: list[ResourceTemplate]


class PromptArgument(Shape):
    name: str
    title: Text = UNSET
    description: Text = UNSET
    required: Flag = UNSET


class Prompt(Listed):
    arguments: list[PromptArgument] | UnsetType = UNSET


class ListPromptsResult(Page):
    prompts: list[Prompt]


class ResourceContents(WithMeta):
    uri: str
    mime_type: Text = UNSET
    text: Any = UNSET
    blob: Any = UNSET

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) and not isinstance(self.blob, str):
            raise ValueError("Object has no string `text` or `blob`")


class ReadResourceResult(Shape):
    contents: list[ResourceContents]


class Block(WithMeta, tag_field="type", kw_only=True):
    annotations: Any = UNSET


class TextContent(Block, tag="text"):
    text: str


class ImageContent(Block, tag="image"):
    data: str
    mime_type: str


class AudioContent(ImageContent, tag="audio"):
    pass


class ResourceLink(Resource, tag_field="type", tag="resource_link"):
    pass


class EmbeddedResource(Block, tag="resource"):
    resource: ResourceContents


ContentBlock = TextContent | ImageContent | AudioContent | ResourceLink | EmbeddedResource


class PromptMessage(Shape):
    role: Role
    content: dict[str, Any]


class GetPromptResult(Shape):
    messages: list[PromptMessage]
    description: Text = UNSET


class CallToolResult(Shape):
    content: list[dict[str, Any]]
    is_error: Flag = UNSET
    structured_content: Any = UNSET


class Completion(Shape):
    values: Annotated[list[str], Meta(max_length=100)]
    total: Integer | UnsetType = UNSET
    has_more: Flag = UNSET


class CompleteResult(Shape):
    completion: Completion
