"""`prove`: does each rule fire on its broken fixtures, and on nothing else?"""

from collections.abc import Sequence

import click

from mcp_lockstep.cli.finish import finish
from mcp_lockstep.cli.options.gate import Gate, fail_on_option
from mcp_lockstep.cli.options.output import Output, output_options
from mcp_lockstep.cli.options.values import NUMBER, split_names
from mcp_lockstep.cli.progress import progress_line
from mcp_lockstep.loop import run
from mcp_lockstep.targets.fixtures import Transport

_EXAMPLES = """\b
Examples:
  mcp-lockstep prove
  mcp-lockstep prove --only MCP006,sse-replies --transport http
  mcp-lockstep prove --checker "my-checker --url {url}" --emit html:score.html
"""


@click.command(epilog=_EXAMPLES)
@click.option(
    "--only",
    multiple=True,
    metavar="NAMES",
    help="Only these, by commas: fixtures, families of faults, or the faults of a rule.",
)
@click.option(
    "--transport",
    type=click.Choice(["stdio", "http"], case_sensitive=False),
    help="Run every fixture as a real process, on this transport.  [default: in memory]",
)
@click.option(
    "--checker",
    metavar="CMD",
    help="Score this checker instead. {url} or {stdio} stands for the fixture, and {revision}"
    " for the revision that it speaks.",
)
@click.option(
    "--finding-line",
    metavar="REGEX",
    help="Which lines of that checker's output are findings.  [default: those that say fail,"
    " error, warning or violation]",
)
@click.option(
    "--checker-timeout",
    type=NUMBER,
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="How long that checker may take on one fixture.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    default=2,
    show_default=True,
    metavar="N",
    help="How many copies of that checker run at once.",
)
@output_options
@fail_on_option
def prove(
    only: Sequence[str],
    transport: Transport | None,
    checker: str | None,
    finding_line: str | None,
    checker_timeout: float,
    jobs: int,
    output: Output,
    gate: Gate,
) -> None:
    """Does each rule fire on its broken fixtures, and on nothing else?

    Checks every fixture. A fault has to trip exactly the rules that it declares; a base or a
    legal variant no error, and only its declared warnings.
    """
    if checker is not None and transport is not None:
        raise click.UsageError("With --checker, {url} or {stdio} chooses the transport.")
    if checker is None and finding_line is not None:
        raise click.UsageError("--finding-line goes with --checker.")
    names = split_names(only)
    with progress_line("Proving") as progress:
        if checker is None:
            from mcp_lockstep.proving.matrix import prove_report

            report = run(prove_report(names, transport, progress=progress))
        else:
            from mcp_lockstep.proving.rival import FINDING_LINE, Rival, score_report

            rival = Rival(checker, finding_line or FINDING_LINE, checker_timeout, jobs)
            report = run(score_report(rival, names, progress))
    finish(report, output, gate)
