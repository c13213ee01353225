"""A server as an MCP client's own configuration file describes it."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from lockstep_checker.target import HttpTarget, StdioTarget, TargetError
from mcp_lockstep.files import read_json, read_text
from mcp_lockstep.targets.command import split_command
from mcp_lockstep.targets.placeholders import SECRET_VARIABLE, Placeholders, shell_words
from mcp_lockstep.targets.servers import http, stdio

_VARIABLE = re.compile(r"\$\{(?:(env|input):(?!-))?([^{}:]+)(?::-([^{}]*))?\}")
_ENV_LINE = re.compile(
    r"""^[ \t]*+(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*+"""
    r"""(?:"((?:\\.|[^"\\])*+)"|'([^']*+)'|(.*?))(?:[ \t]++#.*)?[ \t]*+$""",
    re.MULTILINE,
)
_CLIENT_FOLDERS = (".vscode", ".cursor", ".gemini", ".roo", ".zed")

_Scalar = str | int | float | bool


class _Entry(msgspec.Struct, rename="camel"):
    command: str | None = None
    args: list[_Scalar] | None = None
    cwd: str | None = None
    env: dict[str, _Scalar | None] | None = None
    env_file: str | None = None
    url: str | None = None
    server_url: str | None = None
    http_url: str | None = None
    headers: dict[str, _Scalar | None] | None = None


def from_config(
    file: str | os.PathLike[str],
    server: str | None = None,
    *,
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
) -> StdioTarget | HttpTarget:
    """The server of this name in a client's `mcpServers` or `servers` JSON.

    The name may be left out if there is only one. `cwd`, `env` and `headers` win over the file's.
    """
    path = Path(file).expanduser()
    server, entry = _entry(path, server)
    env, headers = env or {}, headers or {}
    fill = _Variables(path, env)
    url = entry.url or entry.http_url or entry.server_url
    target: StdioTarget | HttpTarget
    if entry.command:
        if headers:
            raise TargetError(f"{server} in {path} is a stdio server, so it takes no headers")
        folder = cwd or (str(fill.workspace / fill(entry.cwd)) if entry.cwd else None)
        words = [fill(entry.command), *map(fill, entry.args or ())]
        if not entry.args:
            words = split_command(words[0], folder)
        own = _env_file(fill.workspace / fill(entry.env_file)) if entry.env_file else {}
        own |= fill.each({key: value for key, value in (entry.env or {}).items() if key not in env})
        target = stdio(words, cwd=folder, env={**own, **env})
    elif url:
        given = {name.lower() for name in headers}
        kept = {k: v for k, v in (entry.headers or {}).items() if k.lower() not in given}
        target = http(fill(url), headers={**fill.each(kept), **headers})
    else:
        raise TargetError(f"{server} in {path} has neither a command nor a url")
    placeholders = Placeholders()
    named = ["--config", str(path), "--server", server, *(["--cwd", cwd] if cwd else [])]
    named += [*placeholders.env_options(env), *placeholders.header_options(headers.items())]
    return replace(
        target,
        label=f"{server} in {path}",
        arguments=shell_words(*named),
        secrets=(*target.secrets, *fill.secrets),
    )


def _entry(path: Path, name: str | None) -> tuple[str, _Entry]:
    servers = _servers(read_json(path))
    if not servers:
        raise TargetError(f'{path} has no server under "mcpServers" or "servers"')
    if name is None and len(servers) == 1:
        [name] = servers
    if name is None:
        raise TargetError(f"{path} has several servers; give --server one of: {', '.join(servers)}")
    if name not in servers:
        nearest = difflib.get_close_matches(name, servers, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"it has: {', '.join(servers)}"
        raise TargetError(f"{path} has no server named {name}; {hint}")
    try:
        return name, msgspec.convert(servers[name], _Entry)
    except msgspec.ValidationError as error:
        raise TargetError(f"{name} in {path} is not a valid server: {error}") from None


def _servers(document: Any) -> dict[str, Any]:
    places = [
        ("mcpServers",),
        ("servers",),
        ("mcp", "servers"),  # The settings of VS Code.
        ("context_servers",),  # Zed.
        ("projects", str(Path.cwd()), "mcpServers"),  # Claude Code, for this folder.
    ]
    servers: dict[str, Any] = {}
    for place in places:
        found = document
        for key in place:
            found = found.get(key) if isinstance(found, dict) else None
        if isinstance(found, dict):
            servers |= found
    return servers


def _env_file(path: Path) -> dict[str, str]:
    """As dotenv reads it: a quoted value may span lines, and `\\n` in double quotes is a break."""
    return {
        name: double.replace(r"\n", "\n") or single or bare
        for name, double, single, bare in _ENV_LINE.findall(read_text(path, most_megabytes=1))
    }


class _Variables:
    """Fills in `${VAR}`, `${VAR:-default}`, `${env:VAR}`, `${input:id}` and the editors' own."""

    def __init__(self, path: Path, env: Mapping[str, str]) -> None:
        folder = path.absolute().parent
        self.workspace = folder.parent if folder.name in _CLIENT_FOLDERS else folder
        self.secrets: list[str] = [*env.values()]
        self._path = path
        self._known = {
            **os.environ,
            **env,
            "workspaceFolder": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def __call__(self, value: _Scalar) -> str:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return _VARIABLE.sub(self._value, text)

    def each(self, values: Mapping[str, _Scalar | None]) -> dict[str, str]:
        return {name: self(value) for name, value in values.items() if value is not None}

    def _value(self, found: re.Match[str]) -> str:
        kind, name, default = found.groups()
        if kind == "input":
            name = re.sub(r"\W", "_", name).upper()
        value = self._known.get(name)
        if not value and default is not None:
            return default
        if value is None:
            raise TargetError(f"{self._path} uses {found[0]}; set {name} in the environment")
        if kind == "input" or SECRET_VARIABLE.search(name):
            self.secrets.append(value)
        return value
