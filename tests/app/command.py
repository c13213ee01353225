"""The command, run in this process."""

from click.testing import CliRunner

from mcp_lockstep.cli import main


def invoke(*arguments, **options):
    return CliRunner().invoke(main, [*map(str, arguments)], prog_name="mcp-lockstep", **options)
