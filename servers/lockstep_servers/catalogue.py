"""What a server offers. Each entry is its JSON as listed, and a reply.

A reply is a whole result, a text in which `{name}` stands for an argument, or a function (plain
or async) from the call to a result or a text.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lockstep_servers.codec import Json, encode
from lockstep_servers.schemas import Validator, validator
from lockstep_servers.uri_template import UriTemplate

if TYPE_CHECKING:
    from lockstep_servers.call import Call

Reply = Json | str | Callable[["Call"], Json | str | Awaitable[Json | str]]


class ToolError(Exception):
    """Raised by a tool to end in a result with `isError`."""


@dataclass(frozen=True)
class Entry:
    listing: Json
    reply: Reply = "ok"
    # Values to offer for each argument of a prompt or variable of a template.
    completions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Whether it relies on Logging, Sampling or Roots.
    deprecated: bool = False

    @property
    def name(self) -> str:
        return str(self.listing.get("name"))

    @property
    def key(self) -> tuple[type, str]:
        return type(self), getattr(self, "uri", self.name)


class Tool(Entry):
    @cached_property
    def argument_flaw(self) -> Validator:
        return validator(self.listing.get("inputSchema", {}))

    @cached_property
    def mirrored(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Each `Mcp-Param-*` header in lower case, with the path to its argument."""
        return tuple(_annotated(self.listing.get("inputSchema"), ()))


def _annotated(schema: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    if not isinstance(schema, dict):
        return
    if path and isinstance(name := schema.get("x-mcp-header"), str):
        yield f"mcp-param-{name.lower()}", path
    if isinstance(properties := schema.get("properties"), dict):
        for key, member in properties.items():
            yield from _annotated(member, (*path, key))


class Resource(Entry):
    @property
    def uri(self) -> str:
        return str(self.listing.get("uri"))


class Template(Entry):
    @property
    def uri(self) -> str:
        return str(self.listing.get("uriTemplate"))

    @cached_property
    def match(self) -> Callable[[str], dict[str, str] | None]:
        """Gives the variables in a URI, or None if the template does not expand to it."""
        return UriTemplate(self.uri).match


class Prompt(Entry):
    @property
    def required(self) -> list[str]:
        return [
            item["name"] for item in self.listing.get("arguments") or () if item.get("required")
        ]


@dataclass(frozen=True)
class Catalogue:
    tools: tuple[Tool, ...] = ()
    resources: tuple[Resource, ...] = ()
    templates: tuple[Template, ...] = ()
    prompts: tuple[Prompt, ...] = ()

    @cached_property
    def tool_named(self) -> dict[str, Tool]:
        return {entry.name: entry for entry in self.tools}

    @cached_property
    def prompt_named(self) -> dict[str, Prompt]:
        return {entry.name: entry for entry in self.prompts}

    @cached_property
    def resource_at(self) -> dict[str, Resource]:
        return {entry.uri: entry for entry in self.resources}

    @cached_property
    def listed_by(self) -> dict[str, tuple[Entry, ...]]:
        return {
            "tools/list": self.tools,
            "resources/list": self.resources,
            "resources/templates/list": self.templates,
            "prompts/list": self.prompts,
        }

    def plus(self, *entries: Entry) -> "Catalogue":
        return Catalogue(
            (*self.tools, *(entry for entry in entries if isinstance(entry, Tool))),
            (*self.resources, *(entry for entry in entries if isinstance(entry, Resource))),
            (*self.templates, *(entry for entry in entries if isinstance(entry, Template))),
            (*self.prompts, *(entry for entry in entries if isinstance(entry, Prompt))),
        )

    def merged(self, *entries: Entry) -> "Catalogue":
        """As `plus`, but each entry takes the place of any that it would clash with."""
        taken = {entry.key for entry in entries}
        return self.without(lambda entry: entry.key in taken).plus(*entries)

    def without(self, unwanted: Callable[[Entry], bool]) -> "Catalogue":
        entries = (*self.tools, *self.resources, *self.templates, *self.prompts)
        return Catalogue().plus(*(entry for entry in entries if not unwanted(entry)))


def tool(
    name: str,
    description: str,
    reply: Reply = "ok",
    properties: Json | None = None,
    required: Sequence[str] = (),
    *,
    deprecated: bool = False,
    **listed: Any,
) -> Tool:
    """Further keywords, such as `outputSchema`, go into the listing as they are."""
    schema: Json = {"type": "object"}
    if properties:
        schema["properties"] = properties
    if required:
        schema["required"] = list(required)
    listing = {"name": name, "description": description, "inputSchema": schema, **listed}
    return Tool(listing, reply, deprecated=deprecated)


def resource(uri: str, description: str, reply: Reply = "ok", **listed: Any) -> Resource:
    listing = {"uri": uri, "name": uri.rpartition("/")[2], "description": description}
    return Resource({**listing, "mimeType": "text/plain", **listed}, reply)


def prompt(
    name: str, description: str, reply: Reply = "ok", **completions: Sequence[str]
) -> Prompt:
    """Each keyword is a required argument, with the values that completion offers for it."""
    listing: Json = {"name": name, "description": description}
    if completions:
        listing["arguments"] = [{"name": argument, "required": True} for argument in completions]
    return Prompt(listing, reply, completions)


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def structured(value: object) -> Json:
    return {"content": [text(encode(value).decode())], "structuredContent": value}


def tool_failure(message: str) -> Json:
    return {"content": [text(message)], "isError": True}
