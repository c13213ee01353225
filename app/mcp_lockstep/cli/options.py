"""The options that name a target and say how to talk to it.

@click.command()
@target_options  # passes `target` and `settings`; `talking_options` passes `settings` alone
@output_options  # passes `output`
@gate_options  # passes `gate`
def command(target: Target, settings: Settings, output: Output, gate: Gate) -> None:
    finish(run(work(target, settings, gate.rules())), output, gate)
"""

import functools
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from lockstep_checker.settings import Settings, Tokens
from lockstep_checker.spec.facts import LEGACY_VERSION, MODERN_VERSION
from lockstep_checker.target import Target
from mcp_lockstep.cli.completion import fixture_names
from mcp_lockstep.cli.grouping import FILE, Member, claim, option, option_group
from mcp_lockstep.targets.fixtures import Transport, fixture, settings_for
from mcp_lockstep.targets.servers import http, stdio

NO_TARGET = "Name a target: --stdio CMD, --http URL, --fixture FIXTURE or --config FILE."

_MILLISECONDS = click.IntRange(min=1)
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
    return None if fixture_name is None else fixture(fixture_name, transport)


def parse_header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise click.UsageError("--header takes 'Name: value', and one of them has no colon.")
    return name, value


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.strip() or not (equals or name in os.environ):
        raise click.UsageError("--env takes NAME=VALUE, or the NAME of a variable that is set.")
    return name.strip(), value if equals else os.environ[name]


def _settings(
    timeout: int,
    start_timeout: int | None,
    revision: str,
    allow_tool: Sequence[str],
    tool_args: Sequence[str],
    no_reads: bool,
    rate: float | None,
    other_user_token: str | None,
    expired_token: str | None,
    wrong_audience_token: str | None,
    low_scope_token: str | None,
    mid_scope_token: str | None,
    broad_scope_token: str | None,
    uppercase_audience_token: str | None,
    private: Sequence[str],
    oauth_client: tuple[str, str] | None,
) -> Settings:
    return Settings(
        timeout=timeout / 1000,
        start_timeout=start_timeout and start_timeout / 1000,
        revision=revision,
        allow_tools=tuple(allow_tool),
        tool_arguments=dict(map(_tool_arguments, tool_args)),
        reads=not no_reads,
        rate=rate,
        tokens=Tokens(
            other_user=other_user_token,
            expired=expired_token,
            wrong_audience=wrong_audience_token,
            low_scope=low_scope_token,
            mid_scope=mid_scope_token,
            broad_scope=broad_scope_token,
            uppercase_audience=uppercase_audience_token,
            private=tuple(private),
            client=oauth_client,
        ),
    )


def _tool_arguments(text: str) -> tuple[str, dict[str, Any]]:
    name, _, document = text.partition("=")
    try:
        arguments = json.loads(document)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise click.UsageError("""--tool-args takes a name and a JSON object: 'add={"a": 1}'.""")
    return name.strip(), arguments


def _token_option(kind: str, help: str) -> Member:
    def bare(_context: click.Context, _option: click.Parameter, token: str | None) -> str | None:
        words = (token or "").split()
        if len(words) > 1 and words[0].lower() == "bearer":
            del words[0]
        if len(words) > 1 or not "".join(words).isascii():
            raise click.BadParameter("a token is one word of ASCII.")
        return words[0] if words else None

    variable = f"MCP_LOCKSTEP_{kind.upper().replace('-', '_')}_TOKEN"
    return option(
        f"--{kind}-token",
        metavar="TOKEN",
        envvar=variable,
        callback=bare,
        help=f"{help} Or set {variable}.",
    )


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

talking_options = option_group(
    "Talking to it",
    "settings",
    _settings,
    option(
        "--timeout",
        type=_MILLISECONDS,
        default=round(Settings.timeout * 1000),
        metavar="MS",
        show_default=True,
        help="How long a request may take.",
    ),
    option(
        "--start-timeout",
        type=_MILLISECONDS,
        metavar="MS",
        help="The same for the first answer; by default three times --timeout.",
    ),
    option(
        "--revision",
        type=click.Choice([MODERN_VERSION, LEGACY_VERSION]),
        default=MODERN_VERSION,
        show_default=True,
        help="The revision to judge by.",
    ),
    option(
        "--allow-tool",
        multiple=True,
        metavar="NAME",
        help="Let this tool run; no other does. Takes globs. Repeatable.",
    ),
    option(
        "--tool-args",
        multiple=True,
        metavar="NAME=JSON",
        help="Arguments for an allowed tool, in place of those made from its schema. Repeatable.",
    ),
    option("--no-reads", is_flag=True, help="Read none of its resources and prompts."),
    option(
        "--rate",
        type=click.FloatRange(0, min_open=True),
        metavar="N",
        help="Send at most N HTTP requests a second.",
    ),
    _token_option("other-user", "A good token of a second user."),
    _token_option("expired", "A token that has expired."),
    _token_option("wrong-audience", "A token of the same issuer for another resource."),
    _token_option("low-scope", "A token with too little scope."),
    _token_option("mid-scope", "A token with more scope than that, but still too little."),
    _token_option("broad-scope", "A token with one scope that implies the main token's."),
    _token_option("uppercase-audience", "A good token for the URL with its host in capitals."),
    option(
        "--private",
        multiple=True,
        metavar="NAME",
        help="A tool, prompt or resource URI that the second user may not use; repeatable.",
    ),
    option(
        "--oauth-client",
        nargs=2,
        metavar="ID REDIRECT_URI",
        help="A client that the authorization server knows.",
    ),
)


def target_options(command: Callable[..., Any], *, required: bool = True) -> Callable[..., Any]:
    """Pass `target`, and the `settings` for it. Unless it is `required`, it may be None."""

    @functools.wraps(command)
    def aimed(*arguments: Any, target: Target | None, settings: Settings, **values: Any) -> Any:
        if target is not None:
            settings = settings_for(target, settings)
        elif required:
            raise click.UsageError(NO_TARGET)
        return command(*arguments, target=target, settings=settings, **values)

    return _naming_options(talking_options(aimed))
