"""The options that say how to talk to a target."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from lockstep_checker.settings import Settings
from lockstep_checker.spec.facts import LEGACY_VERSION, MODERN_VERSION
from mcp_lockstep.cli.options.grouping import option, option_group
from mcp_lockstep.cli.options.values import MILLISECONDS, NUMBER


def _timeouts(timeout: int, start_timeout: int | None) -> Settings:
    return Settings(timeout / 1000, start_timeout and start_timeout / 1000)


def _settings(
    timeout: int,
    start_timeout: int | None,
    revision: str,
    allow_tool: Sequence[str],
    tool_args: Sequence[str],
    no_reads: bool,
    rate: float | None,
) -> Settings:
    return replace(
        _timeouts(timeout, start_timeout),
        revision=revision,
        allow_tools=tuple(allow_tool),
        tool_arguments=dict(map(_tool_arguments, tool_args)),
        reads=not no_reads,
        rate=rate,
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


_TIMEOUTS = (
    option(
        "--timeout",
        type=MILLISECONDS,
        default=round(Settings.timeout * 1000),
        metavar="MS",
        show_default=True,
        help="How long a request may take.",
    ),
    option(
        "--start-timeout",
        type=MILLISECONDS,
        metavar="MS",
        help="The same for the first answer.  [default: three times that]",
    ),
)

timeout_options = option_group("Talking to it", "settings", _timeouts, *_TIMEOUTS)

talking_options = option_group(
    "Talking to it",
    "settings",
    _settings,
    *_TIMEOUTS,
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
    option("--rate", type=NUMBER, metavar="N", help="Send at most N HTTP requests a second."),
)
