"""The `mcp-lockstep` command. A subcommand's module is imported only when it is run."""

from importlib import import_module
from typing import Any

import click

from mcp_lockstep import __version__
from mcp_lockstep.tuning import collect_seldom

# Each is the click command of that name, in the module of that name.
COMMANDS = {
    "check": "Is this server ready for 2026-07-28?",
    "diff": "Where does it differ from the reference, and is that a fault?",
    "replay": "Do these saved cases still fail?",
    "drill": "Does a workflow survive three replicas and their failures?",
    "serve": "Run a fixture server.",
    "fixtures": "List the base fixtures, faults and legal variants.",
    "token": "Mint a test token for a fixture that needs one.",
    "prove": "Does each rule fire on its broken fixtures, and on nothing else?",
    "report": "Merge JSON reports, and render them in any format.",
}

_EXAMPLES = """\b
Examples:
  mcp-lockstep check --stdio "node server.js"
  mcp-lockstep diff --http http://localhost:3000/mcp --time 30
  mcp-lockstep serve modern+ping-served --http 8000

\b
Shell completion (bash; for zsh or fish, write that in its place):
  eval "$(_MCP_LOCKSTEP_COMPLETE=bash_source mcp-lockstep)"
"""

_version_option = click.version_option(__version__, message="mcp-lockstep %(version)s")


class CannotRun(click.ClickException):
    """Ends a command with a message and exit code 2, since 1 means findings."""

    exit_code = 2


class SectionOption(click.Option):
    """An option that several commands share, which their help lists under a heading."""

    def __init__(self, *arguments: Any, section: str, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.section = section


class _Command(click.Command):
    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click would repeat the words, and those of an unquoted header are a credential.
        if super().parse_args(ctx, args) and not ctx.resilient_parsing:
            ctx.fail(
                "Some words belong to no option. Quote a value that has spaces, "
                'as in --stdio "node server.js".'
            )
        return []

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=22)


class _LazyGroup(click.Group):
    """Holds a stand-in for each command, which is all that help and completion need."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        if name is None:
            return None, None, rest
        command: click.Command = getattr(import_module(f"{__name__}.{name}"), name)
        dressed = _Command(
            name,
            command.context_settings,
            command.callback,
            [*command.params],
            command.help,
            command.epilog,
        )
        return name, _version_option(dressed), rest

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        collect_seldom()
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (KeyboardInterrupt, click.Abort):
            raise CannotRun("interrupted") from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader of stdout has gone.
        except Exception as error:
            raise CannotRun(_explain(error)) from error


def _explain(error: Exception) -> str:
    import traceback

    from lockstep_checker.target import TargetError
    from lockstep_servers.config import FixtureError
    from mcp_lockstep.files import FileError
    from mcp_lockstep.report.escape import log_line

    if isinstance(error, TargetError | FileError | FixtureError):
        return log_line(str(error))
    traceback.print_exception(error)
    return "that is a bug in mcp-lockstep; please report it"


@click.group(
    "mcp-lockstep",
    cls=_LazyGroup,
    commands=[click.Command(name, short_help=text) for name, text in COMMANDS.items()],
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@_version_option
def main() -> None:
    """Test MCP servers, clients and checkers against revision 2026-07-28.

    Exit code 0: nothing at or above --fail-on. 1: findings, or a stale baseline entry.
    2: wrong usage, an unreachable server, an incomplete run or an unwritten report.
    """
