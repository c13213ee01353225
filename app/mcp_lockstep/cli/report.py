"""`report`: merge JSON reports, and render them."""

from collections.abc import Sequence
from pathlib import Path

import click

from mcp_lockstep.cli.grouping import FILE
from mcp_lockstep.cli.output import Gate, Output, finish, gate_options, output_options
from mcp_lockstep.files import FileError
from mcp_lockstep.report.merge import merge, narrowed, read_reports

_EXAMPLES = """\b
Examples:
  mcp-lockstep report run.json --output run.html
  mcp-lockstep report shard-*.json --baseline known.json --emit sarif:mcp.sarif
  mcp-lockstep report python.json typescript.json --format markdown
"""


@click.command(epilog=_EXAMPLES)
@click.argument("files", nargs=-1, required=True, type=FILE, metavar="FILE...")
@click.option(
    "--same-target",
    is_flag=True,
    help="Merge the reports even where their targets differ, as in a port or a path.",
)
@output_options
@gate_options
def report(files: Sequence[Path], same_target: bool, output: Output, gate: Gate) -> None:
    """Merge JSON reports, and render them in any format.

    Reports of one command and target, such as the shards of a diff, become one, and so do
    their duplicate findings. Several targets get a comparison table. A folder stands for the
    .json files in it, at any depth. The exit code is that of the merged run.
    """
    paths = dict.fromkeys(path for file in files for path in _expanded(file))
    reports = merge(
        (each for path in paths for each in read_reports(path)), same_target=same_target
    )
    if gate.only or gate.skip:
        codes = {rule.code for rule in gate.rules()}
        reports = [narrowed(each, codes) for each in reports]
    finish(reports, output, gate)


def _expanded(path: Path) -> list[Path]:
    paths = sorted(path.rglob("*.json")) if path.is_dir() else [path]
    if not paths:
        raise FileError(f"{path} holds no .json file")
    return paths
