"""The drill file: the replicas, the tenants, and the tool calls that make up a workflow."""

import math
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from lockstep_checker.wire.codec import Json
from lockstep_servers.config import unknown_name
from mcp_lockstep.drilling.templates import each_string, placeholders_in
from mcp_lockstep.files import FileError, read_text

FEWEST_REPLICAS, MOST_REPLICAS = 2, 16

_Words = Annotated[str, Meta(min_length=1)]
_Seconds = Annotated[float, Meta(gt=0, le=3600)]
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")


class Replicas(Struct, frozen=True):
    urls: list[_Words] = []
    start: _Words | list[str] | None = None
    count: Annotated[int, Meta(ge=FEWEST_REPLICAS, le=MOST_REPLICAS)] = 3
    path: Annotated[str, Meta(pattern="^/")] = "/mcp"
    cwd: str = "."
    env: dict[str, str | int] = {}


class Tenant(Struct, frozen=True):
    name: str = ""
    headers: dict[str, str] = {}


class ToolCall(Struct, frozen=True, kw_only=True):
    tool: _Words
    arguments: Json = {}
    expect: Json = {}
    effect: _Words | None = None
    answer: Json | None = None
    task_seconds: _Seconds = 60

    def takes(self, placeholder: str) -> bool:
        return placeholder in placeholders_in(self.arguments)


class Opening(ToolCall, frozen=True, kw_only=True):
    handle: _Words
    pattern: _Words | None = None


class Expiry(Struct, frozen=True):
    after_seconds: _Seconds
    arguments: Json = {}


class Traces(Struct, frozen=True):
    logs: list[_Words] = []
    stores: list[_Words] = []
    trace_ids: bool = False


class Workflow(Struct, frozen=True):
    open: Opening
    use: Annotated[list[ToolCall], Meta(min_length=1, max_length=50)]
    replicas: Replicas = Replicas()
    tenants: Annotated[list[Tenant], Meta(max_length=2)] = []
    revoke: ToolCall | None = None
    expire: Expiry | None = None
    ask: ToolCall | None = None
    trace: Traces = Traces()

    @property
    def calls(self) -> list[ToolCall]:
        return [call for call in (self.open, *self.use, self.revoke, self.ask) if call]


_OF_CALLS = ("handle", "key")
# Each table's type, and the placeholders that its strings may hold.
_TABLES: dict[str, tuple[type[Struct], tuple[str, ...]]] = {
    "replicas": (Replicas, ("port", "replica", "dir", "secret")),
    "tenants": (Tenant, ()),
    "open": (Opening, ("key",)),
    "use": (ToolCall, _OF_CALLS),
    "revoke": (ToolCall, _OF_CALLS),
    "expire": (Expiry, ("key",)),
    "ask": (ToolCall, _OF_CALLS),
    "trace": (Traces, ("dir",)),
}
_REPEATED = ("tenants", "use")
_EVERY_PLACEHOLDER = {name for _, names in _TABLES.values() for name in names}


def read_workflow(path: Path, variables: Mapping[str, str]) -> tuple[Workflow, list[str]]:
    """The workflow, and the values that took the place of each `${VARIABLE}`."""
    text, used = read_text(path, most_megabytes=1), []

    def value_of(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if not variables.get(found[2]):
            raise ValueError(f"the environment variable {found[2]} is not set")
        used.append(variables[found[2]])
        return used[-1]

    try:
        # TOML's dates become the strings that JSON would hold.
        document = msgspec.to_builtins(tomllib.loads(text, parse_float=_finite))
        _check_names(document)
        document = each_string(document, lambda string: _VARIABLE.sub(value_of, string))
        workflow = msgspec.convert(document, Workflow)
        _check_sense(workflow)
    except tomllib.TOMLDecodeError as error:
        raise FileError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise FileError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise FileError(f"{path}: {str(error).replace('`$.', '`')}") from None
    return workflow, used


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON can hold")
    return number


def _check_names(document: Json) -> None:
    for name, tables in document.items():
        if name not in _TABLES:
            raise unknown_name("table", name, _TABLES)
        heading = f"[[{name}]]" if name in _REPEATED else f"[{name}]"
        tables = tables if name in _REPEATED else [tables]
        if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
            raise ValueError(f"{name} must be a table headed {heading}")
        for table in tables:
            _check_table(heading, table, *_TABLES[name])
    for heading in ("[open]", "[[use]]"):
        if heading.strip("[]") not in document:
            raise ValueError(f"the table {heading} is missing")


def _check_table(heading: str, table: Json, kind: type[Struct], allowed: tuple[str, ...]) -> None:
    for key in table:
        if key not in kind.__struct_fields__:
            raise ValueError(f"{heading}: {unknown_name('key', key, kind.__struct_fields__)}")
    for field in msgspec.structs.fields(kind):
        if field.required and field.name not in table:
            raise ValueError(f"{heading}: {field.name} is missing")
    # Other words in braces may be meant for the server, as in a template or a query.
    for name in sorted(placeholders_in(table) - set(allowed)):
        if name in _EVERY_PLACEHOLDER:
            raise ValueError(f"{heading}: {{{name}}} has no value here")
        if get_close_matches(name.lower(), allowed):
            raise ValueError(f"{heading}: {unknown_name('placeholder', name, allowed)}")


def _check_sense(workflow: Workflow) -> None:
    if workflow.replicas.urls and workflow.replicas.start:
        raise ValueError("[replicas]: give urls or start, not both")
    for call in (*workflow.use, workflow.revoke):
        if call and not call.takes("handle"):
            raise ValueError(f'the arguments of {call.tool} must hold "{{handle}}"')
    if workflow.ask and workflow.ask.answer is None:
        raise ValueError("[ask]: answer is missing")
    if len(workflow.tenants) == 2 and workflow.tenants[0].headers == workflow.tenants[1].headers:
        raise ValueError("[[tenants]]: the two have the same headers")
    try:
        groups = re.compile(workflow.open.pattern or "").groups
    except re.error as error:
        raise ValueError(f"[open]: pattern is not a regular expression: {error}") from None
    if groups > 1:
        raise ValueError("[open]: pattern may have one group, round the handle")
