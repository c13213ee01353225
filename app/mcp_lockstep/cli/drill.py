"""`drill`: does a workflow survive three replicas and their failures?"""

from collections.abc import Sequence
from pathlib import Path

import click

from lockstep_checker.settings import Settings
from mcp_lockstep.cli.finish import finish
from mcp_lockstep.cli.options.gate import Gate, fail_on_option
from mcp_lockstep.cli.options.output import Output, output_options
from mcp_lockstep.cli.options.talking import timeout_options
from mcp_lockstep.cli.options.values import FILE, claim, split_names
from mcp_lockstep.cli.progress import progress_line
from mcp_lockstep.drilling.subject import DESIGNS, choose
from mcp_lockstep.loop import run

_EXAMPLES = """\b
Examples:
  mcp-lockstep drill
  mcp-lockstep drill --design memory --output drill.html
  mcp-lockstep drill --fixture atlas+tenant-unchecked --only cross-tenant
  mcp-lockstep drill drill.toml --start "python server.py --port {port}"
  mcp-lockstep drill drill.toml --http localhost:8001/mcp --http localhost:8002/mcp
"""


def _names(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> list[str]:
    return [name.lower() for name in split_names(texts)]


@click.command(epilog=_EXAMPLES)
@click.argument("file", type=FILE, required=False)
@click.option(
    "--design",
    type=click.Choice(list(DESIGNS), case_sensitive=False),
    help="A built-in design.  [default: handles]",
)
@click.option(
    "--fixture", metavar="FIXTURE", help="atlas with faults, such as atlas+expiry-ignored."
)
@click.option("--replicas", type=int, metavar="N", help="How many to start.  [default: 3]")
@click.option("--start", metavar="CMD", help="Start each replica with this; it must hold {port}.")
@click.option("--http", "urls", multiple=True, metavar="URL", help="A running replica. Repeatable.")
@click.option("--only", multiple=True, metavar="STEPS", callback=_names, help="Only these steps.")
@click.option("--skip", multiple=True, metavar="STEPS", callback=_names, help="All but these.")
@timeout_options
@output_options
@fail_on_option
def drill(
    file: Path | None,
    design: str | None,
    fixture: str | None,
    replicas: int | None,
    start: str | None,
    urls: Sequence[str],
    only: list[str],
    skip: list[str],
    settings: Settings,
    output: Output,
    gate: Gate,
) -> None:
    """Does a workflow survive three replicas and their failures?

    Drills the atlas fixture, or your own server as FILE describes it. It runs only the tools that
    FILE names, and kills only processes that it started.
    """
    from mcp_lockstep.drilling.run import drill_report

    if file:
        claim(file, "FILE")
    subject = choose(
        file, design=design, fixture=fixture, urls=urls, start=start, replicas=replicas
    )
    with progress_line(f"Starting {subject.label}") as show:
        report = run(drill_report(subject, settings, only, skip, show))
    finish(report, output, gate)
