"""A fixture as a TOML file. Its keys are the fields of `Config`, and tables for the catalogue."""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from lockstep_servers.catalogue import (
    Entry,
    Prompt,
    Reply,
    Resource,
    Template,
    Tool,
    structured,
    tool_failure,
)
from lockstep_servers.codec import Json
from lockstep_servers.config import Config, FixtureError, Limits, every_capability, unknown_name
from lockstep_servers.fixtures import base_named, extend
from lockstep_servers.methods.resources import is_uri
from lockstep_servers.schemas import validator

_MOST_BYTES = 16 * 2**20
_Positive = Annotated[int, msgspec.Meta(ge=1)]
_Natural = Annotated[int, msgspec.Meta(ge=0)]
_Versions = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]

# A tuple stands for a choice of words.
_SETTINGS: dict[str, Any] = {
    "era": ("modern", "legacy", "dual"),
    "versions": _Versions,
    "legacy_versions": _Versions,
    "name": str,
    "version": str,
    "instructions": str,
    "page_size": _Positive,
    "ttl_ms": _Natural,
    "cache_scope": ("public", "private"),
    "latency_ms": _Natural,
    "sse_replies": bool,
    "allowed_origins": tuple[str, ...],
    "state_key": str,
    "state_ttl_ms": _Positive,
    "task_ttl_ms": _Positive,
    "task_poll_ms": _Positive,
}
# Tables that are handed, as `Config.options`, to the base or variant of the same name.
_OPTIONS = ("auth", "atlas")
_FILE = {
    **_SETTINGS,
    **dict.fromkeys(("capabilities", "limits", *_OPTIONS), Json),
    **dict.fromkeys(("tools", "resources", "templates", "prompts"), list[Json]),
    **dict.fromkeys(("faults", "variants"), list[str]),
    "base": str,
}
_FLAGS = {"listChanged": bool}
_CAPABILITIES = {"tools": _FLAGS, "prompts": _FLAGS, "resources": {**_FLAGS, "subscribe": bool}}
_NAMED = {"name": str, "title": str, "description": str}
_ENTRY = {**_NAMED, "icons": list[Json], "_meta": Json, "text": str, "result": Json}
_CONTENTS = {**_ENTRY, "mimeType": str, "annotations": Json}
_COMPLETIONS = {"completions": dict[str, list[str]]}
_SCHEMAS = {"inputSchema": Json, "outputSchema": Json}
_ENTRIES: dict[str, tuple[type[Entry], str, dict[str, Any]]] = {
    "tools": (
        Tool,
        "name",
        {**_ENTRY, **_SCHEMAS, "annotations": Json, "structured": Any, "error": str},
    ),
    "resources": (Resource, "uri", {**_CONTENTS, "uri": str, "size": _Natural, "blob": str}),
    "templates": (Template, "uriTemplate", {**_CONTENTS, **_COMPLETIONS, "uriTemplate": str}),
    "prompts": (Prompt, "name", {**_ENTRY, **_COMPLETIONS, "arguments": list[Json]}),
}
_REPLIES = ("text", "result", "structured", "error", "blob")


@contextmanager
def _at(place: object) -> Iterator[None]:
    """Says where in the file a mistake is."""
    try:
        yield
    except ValueError as error:
        raise FixtureError(f"{place}: {error}") from None


def read(path: Path) -> Config:
    with _at(path):
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(_MOST_BYTES + 1)
        except OSError as error:
            raise FixtureError(f"cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise FixtureError("is not UTF-8 text; save it as UTF-8") from None
        if len(text) > _MOST_BYTES:
            raise FixtureError(f"is larger than the limit of {_MOST_BYTES // 2**20} MB")
        try:
            # TOML's dates become the strings that JSON would hold.
            return _config(msgspec.to_builtins(tomllib.loads(text)))
        except RecursionError:
            raise FixtureError("is nested too deeply") from None


def _checked(table: Json, kinds: dict[str, Any], required: Iterable[str] = ()) -> Json:
    checked = {}
    for key, value in table.items():
        if key not in kinds:
            raise unknown_name("key", key, kinds)
        with _at(key):
            if isinstance(kinds[key], tuple) and value not in kinds[key]:
                raise unknown_name("value", str(value), kinds[key])
            kind = str if isinstance(kinds[key], tuple) else kinds[key]
            checked[key] = msgspec.convert(value, kind)
    for key in required:
        if key not in table:
            raise FixtureError(f"{key} is missing")
    return checked


def _config(document: Json) -> Config:
    if not document:
        raise FixtureError("is empty")
    table = _checked(document, _FILE)
    with _at("base"):
        config = base_named(table["base"]).build() if "base" in table else _bare()
    with _at("limits"):
        kinds = {field.name: _Positive for field in fields(Limits)}
        limits = replace(config.limits, **_checked(table.get("limits", {}), kinds))
    with _at("capabilities"):
        capabilities = _capabilities(table.get("capabilities", config.capabilities))
    config = replace(
        config,
        **{key: table[key] for key in _SETTINGS if key in table},
        limits=limits,
        capabilities=capabilities,
        options=config.options | {key: table[key] for key in _OPTIONS if key in table},
        catalogue=config.catalogue.merged(*_entries(table)),
    )
    for key in ("variants", "faults"):
        with _at(key):
            config = extend(config, *table.get(key, ()))
    return extend(config, "auth") if "auth" in table else config


def _bare() -> Config:
    capabilities = every_capability()
    del capabilities["logging"], capabilities["extensions"]
    return Config(capabilities=capabilities)


def _capabilities(table: Json) -> Json:
    declared = _checked(table, dict.fromkeys((*every_capability(), "experimental"), Json))
    for name, flags in _CAPABILITIES.items():
        with _at(name):
            _checked(declared.get(name, {}), flags)
    return declared


def _entries(table: Json) -> Iterator[Entry]:
    for section, (kind, identity, kinds) in _ENTRIES.items():
        seen = set()
        for number, item in enumerate(table.get(section, ()), 1):
            with _at(f"[[{section}]] number {number}"):
                listing = _checked(item, kinds, [identity])
                if listing[identity] in seen:
                    raise FixtureError(f"{listing[identity]!r} is declared twice")
                seen.add(listing[identity])
                listing.setdefault("name", listing[identity])
                _complete(listing, kind)
                reply, completions = _reply(listing), listing.pop("completions", {})
                yield kind(listing, reply, completions)


def _reply(listing: Json) -> Reply:
    given = {key: listing.pop(key) for key in _REPLIES if key in listing}
    if len(given) > 1:
        raise FixtureError(f"give one reply, not {' and '.join(given)}")
    if "outputSchema" in listing and not given.keys() & {"result", "error"}:
        if "structured" not in given:
            raise FixtureError("a tool with an outputSchema needs a structured reply")
        if flaw := validator(listing["outputSchema"])(given["structured"]):
            raise FixtureError(f"structured does not fit outputSchema: {flaw}")
    if "structured" in given:
        return structured(given["structured"])
    if "error" in given:
        return tool_failure(given["error"])
    if "blob" in given:
        with _at("blob"):
            msgspec.convert(given["blob"], bytes)
        mime_type = listing.get("mimeType", "application/octet-stream")
        return {"contents": [{"uri": listing["uri"], "mimeType": mime_type, **given}]}
    reply: Reply = next(iter(given.values()), "ok")
    return reply


def _complete(listing: Json, kind: type[Entry]) -> None:
    """Fill in what the protocol requires, and refuse what would make the server break it."""
    if kind is Tool:
        listing["inputSchema"] = {"type": "object", **listing.get("inputSchema", {})}
        if listing["inputSchema"]["type"] != "object":
            raise FixtureError('inputSchema: type must be "object"')
    for key in _SCHEMAS.keys() & listing.keys():
        with _at(key):
            validator(listing[key])
    if "uri" in listing and not is_uri(listing["uri"]):
        raise FixtureError(f"uri: {listing['uri']!r} is not a URI with a scheme")
    for argument in listing.get("arguments", ()):
        with _at("arguments"):
            _checked(argument, {**_NAMED, "required": bool}, ["name"])
