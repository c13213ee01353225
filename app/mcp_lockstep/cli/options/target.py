"""The options that name a target."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from lockstep_checker.settings import Settings, Tokens
from lockstep_checker.target import Target
from mcp_lockstep.cli.options.completion import fixture_names
from mcp_lockstep.cli.options.grouping import option, option_group
from mcp_lockstep.cli.options.talking import talking_options
from mcp_lockstep.cli.options.tokens import token_options
from mcp_lockstep.cli.options.values import FILE, claim
from mcp_lockstep.targets.fixtures import Transport, fixture, settings_for, transports_of
from mcp_lockstep.targets.servers import http, stdio

NO_TARGET = "Name a target: --stdio CMD, --http URL, --fixture FIXTURE or --config FILE."

_GOES_WITH = {
    "--cwd": ("--stdio", "--start", "--config"),
    "--env": ("--stdio", "--start", "--config"),
    "--header": ("--http", "--config"),
    "--start": ("--http",),
    "--transport": ("--fixture",),
    "--server": ("--config",),
}


def _target(
    stdio_command: str | None,
    cwd: str | None,
    env: Sequence[str],
    url: str | None,
    header: Sequence[str],
    start: str | None,
    fixture_name: str | None,
    transport: Transport | None,
    config: Path | None,
    server: str | None,
) -> Target | None:
    kinds = {"--stdio": stdio_command, "--http": url, "--fixture": fixture_name, "--config": config}
    chosen = [name for name, value in kinds.items() if value is not None]
    if len(chosen) > 1:
        raise click.UsageError(f"Name one target, not {' and '.join(chosen)}.")
    extras = dict(zip(_GOES_WITH, (cwd, env, header, start, transport, server), strict=True))
    given = {*chosen, *(name for name, value in extras.items() if value)}
    for name, partners in _GOES_WITH.items():
        if chosen and name in given and given.isdisjoint(partners):
            raise click.UsageError(f"{name} goes with {' or '.join(partners)}.")
    variables, headers = dict(map(_variable, env)), [*map(parse_header, header)]
    if stdio_command is not None:
        return stdio(stdio_command, cwd=cwd, env=variables)
    if url is not None:
        return http(url, headers=headers, start=start, cwd=cwd, env=variables)
    if config is not None:
        from mcp_lockstep.targets.client_config import from_config

        claim(config, "--config")
        return from_config(config, server, cwd=cwd, env=variables, headers=dict(headers))
    if fixture_name is None:
        return None
    if transport and transport not in (fitting := transports_of(fixture_name)):
        click.echo(f"Note: some of this fixture shows only over {fitting[0]}.", err=True)
    return fixture(fixture_name, transport)


def parse_header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise click.UsageError("A header is written 'Name: value', and one of them has no colon.")
    return name, value


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.strip() or not (equals or name in os.environ):
        raise click.UsageError("--env takes NAME=VALUE, or the NAME of a variable that is set.")
    return name.strip(), value if equals else os.environ[name]


_naming_options = option_group(
    "Target (name one)",
    "target",
    _target,
    option("--stdio", "stdio_command", metavar="CMD", help="The server that CMD starts."),
    option("--cwd", metavar="DIR", type=click.Path(), help="The folder to start it in."),
    option("--env", multiple=True, metavar="K=V", help="Add to its environment. Repeatable."),
    option("--http", "url", metavar="URL", help="The server at URL."),
    option("-H", "--header", multiple=True, metavar="K:V", help="Send this header. Repeatable."),
    option("--start", metavar="CMD", help="Launch it, wait for it, and restart it if it dies."),
    option(
        "--fixture",
        "fixture_name",
        metavar="FIXTURE",
        shell_complete=fixture_names,
        help="One of our fixtures, such as modern+ping-served.",
    ),
    option(
        "--transport",
        type=click.Choice(["stdio", "http"], case_sensitive=False),
        help="The fixture's transport.  [default: stdio, unless it needs http]",
    ),
    option(
        "--config", type=FILE, metavar="FILE", help="A server in a client's JSON configuration."
    ),
    option("--server", metavar="NAME", help="Its name there, if the file has several."),
)


def target_options(command: Callable[..., Any], *, required: bool = True) -> Callable[..., Any]:
    """Pass `target`, and the `settings` for it. Unless it is `required`, it may be None."""

    @functools.wraps(command)
    def aimed(*, target: Target | None, settings: Settings, tokens: Tokens, **values: Any) -> Any:
        settings = replace(settings, tokens=tokens)
        if target is not None:
            settings = settings_for(target, settings)
        elif required:
            raise click.UsageError(NO_TARGET)
        return command(target=target, settings=settings, **values)

    return _naming_options(talking_options(token_options(aimed)))
