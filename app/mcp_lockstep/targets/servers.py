"""A user's own server, by its command, its URL or its ASGI application."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from lockstep_checker.spec.syntax import is_token
from lockstep_checker.target import (
    AsgiApp,
    AsgiTarget,
    Headers,
    HttpTarget,
    StdioTarget,
    TargetError,
)
from lockstep_checker.wire.address import Address
from mcp_lockstep.targets.command import for_this_system, leading_assignments, split_command
from mcp_lockstep.targets.placeholders import Placeholders, masked, shell_words

Command = str | Sequence[str | os.PathLike[str]]
GivenHeaders = Mapping[str, str] | Iterable[tuple[str, str]]


def stdio(
    command: Command,
    *,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
) -> StdioTarget:
    """A server that this command starts, as one string or as its words.

    `env` is added to our own environment, and its values are kept out of reports.
    """
    return _process("--stdio", command, cwd, env)


def _process(
    option: str, command: Command, cwd: str | os.PathLike[str] | None, env: Mapping[str, str] | None
) -> StdioTarget:
    folder = None if cwd is None else str(Path(cwd).expanduser())
    if folder is not None and not Path(folder).is_dir():
        raise TargetError(f"the working folder {folder} does not exist")
    words = split_command(command, folder) if isinstance(command, str) else [*map(str, command)]
    assigned, words = leading_assignments(words)
    env = {**assigned, **(env or {})}
    if not words or not words[0]:
        raise TargetError("the command is empty")
    _check_passable(words, env)
    placeholders = Placeholders()
    named = placeholders.env_options(env)
    named += ["--cwd", placeholders.in_text(folder)] if folder else []
    hidden = [*map(placeholders.in_argument, words, ["", *words])]
    return StdioTarget(
        tuple(for_this_system(words)),
        cwd=folder,
        env=env,
        secrets=tuple(placeholders.values()),
        label=masked(shlex.join(hidden)),
        arguments=shell_words(option, shlex.join(hidden), *named),
    )


def _check_passable(words: Sequence[str], env: Mapping[str, str]) -> None:
    try:
        everything = os.fsencode("".join([*words, *env, *env.values()]))
    except UnicodeEncodeError as error:
        cause = f"a character that this system's encoding, {error.encoding}, lacks"
        raise TargetError(f"the command or its environment has {cause}") from None
    if b"\0" in everything or any("=" in name for name in env):
        raise TargetError("the command or its environment holds what no process can be given")


def http(
    url: str,
    *,
    headers: GivenHeaders = (),
    start: Command | None = None,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
) -> HttpTarget:
    """A server at this URL. The values of `headers` are kept out of reports.

    `start`, with `cwd` and `env`, launches the server, and launches it again if it dies.
    """
    url = _whole_url(url)
    pairs = _checked(headers)
    launcher = None if start is None else _process("--start", start, cwd, env)
    placeholders = Placeholders()
    named = placeholders.header_options(pairs)
    hidden = placeholders.in_url(url)
    arguments = [shell_words("--http", hidden, *named), *([launcher.arguments] if launcher else [])]
    # Servers that take turns on one port differ only in what starts them.
    label = masked(hidden) + (f" ({launcher.label})" if launcher else "")
    return HttpTarget(url, pairs, launcher, label=label, arguments=" ".join(arguments))


def asgi(
    app: AsgiApp, path: str = "/mcp", *, headers: GivenHeaders = (), lifespan: bool = True
) -> AsgiTarget:
    """An ASGI application, called in this process with no port. `path` is its MCP endpoint."""
    url = f"http://127.0.0.1:8000/{path.removeprefix('/')}"
    once_served = http(url, headers=headers)
    return AsgiTarget(
        app,
        url,
        once_served.headers,
        lifespan,
        label=f"{getattr(app, '__name__', type(app).__name__)} (ASGI)",
        arguments=once_served.arguments,
    )


def _whole_url(text: str) -> str:
    """A port alone is a local server. With no scheme, only loopback goes unencrypted."""
    text = text.strip()
    if re.match(r"[^/?#]*\s", text):
        raise TargetError("that is not a URL; give a command to --stdio")
    if port := re.fullmatch(r":?(\d+)(/.*)?", text):
        text = f"127.0.0.1:{port[1]}{port[2] or '/mcp'}"
    if re.match(r"https?:?/(?!/)|https?//", text, re.IGNORECASE):
        raise TargetError("the URL must start with http:// or https://, with both slashes")
    if not re.match(r"[A-Za-z][\w+.-]*://", text):
        text = f"{'http' if Address.parse(f'http://{text}').is_loopback else 'https'}://{text}"
    Address.parse(text)
    return text


def _checked(headers: GivenHeaders) -> Headers:
    given = headers.items() if isinstance(headers, Mapping) else headers
    pairs = tuple((name.strip(), value.strip()) for name, value in given)
    for number, (name, value) in enumerate(pairs, 1):
        # A malformed name may be a pasted credential, so the message does not repeat it.
        if not is_token(name):
            raise TargetError(f"header {number} has no valid name; write it as 'Name: value'")
        if not value.replace("\t", " ").isprintable():
            raise TargetError(f"the {name} header has a character that HTTP cannot carry")
    return pairs
