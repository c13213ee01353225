"""`diff`: where does a server differ from the reference, and which differences are faults?"""

import re
import secrets
import time
from pathlib import Path

import click

from lockstep_checker.settings import Settings
from lockstep_checker.target import Target
from mcp_lockstep.cli.finish import finish
from mcp_lockstep.cli.options.gate import Gate, gate_options
from mcp_lockstep.cli.options.output import Output, output_options
from mcp_lockstep.cli.options.target import parse_header, target_options
from mcp_lockstep.cli.options.values import FOLDER, NUMBER
from mcp_lockstep.cli.progress import progress_line
from mcp_lockstep.loop import run
from mcp_lockstep.report.wording import counted
from mcp_lockstep.targets.servers import http, stdio

_MOST_JOBS = 64
_EXAMPLES = """\b
Examples:
  mcp-lockstep diff --stdio "node build/server.js" --time 30
  mcp-lockstep diff --http localhost:3000/mcp --allow-tool echo --corpus cases
  mcp-lockstep diff --stdio "new/bin/server" --reference-stdio "old/bin/server"
  mcp-lockstep diff --fixture modern+zero-id-dropped --examples 500
"""


def _shard(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if found is None or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("write it as I/N, with I from 1 to N, such as 2/4.")
    return int(found[1]) - 1, int(found[2])


@click.command(epilog=_EXAMPLES)
@click.option("--examples", type=click.IntRange(1), metavar="N", help="Stop after N cases.")
@click.option(
    "--time",
    "seconds",
    type=NUMBER,
    metavar="SECONDS",
    help="Search for this long.  [default: 20, unless --examples is given]",
)
@click.option(
    "--max-findings", type=click.IntRange(1), metavar="N", help="Stop once N are confirmed."
)
@click.option("--seed", type=int, metavar="N", help="For the random cases.  [default: a new one]")
@click.option(
    "--corpus",
    type=FOLDER,
    metavar="DIR",
    help="Replay the cases here first, and save new findings here.",
)
@click.option(
    "--jobs", type=click.IntRange(1, _MOST_JOBS), default=1, metavar="N", help="Use N processes."
)
@click.option(
    "--shard", default="1/1", callback=_shard, metavar="I/N", help="Run only part I of N."
)
@click.option("--reference-stdio", metavar="CMD", help="Compare with the server that CMD starts.")
@click.option("--reference-http", metavar="URL", help="Compare with the server at URL.")
@click.option(
    "--reference-header", multiple=True, metavar="K:V", help="Send it this header. Repeatable."
)
@target_options
@output_options
@gate_options
def diff(
    target: Target,
    settings: Settings,
    output: Output,
    gate: Gate,
    examples: int | None,
    seconds: float | None,
    max_findings: int | None,
    seed: int | None,
    corpus: Path | None,
    jobs: int,
    shard: tuple[int, int],
    reference_stdio: str | None,
    reference_http: str | None,
    reference_header: tuple[str, ...],
) -> None:
    """Where does a server differ from the reference, and which differences are faults?

    Sends both the same unusual and invalid requests, and judges each answer by the specification.
    Each fault is shrunk and confirmed. None of the server's tools is run, unless --allow-tool
    names it. A host that is not loopback gets 10 requests a second, unless --rate is given.
    """
    from lockstep_diff.budget import Budget
    from mcp_lockstep.differential import Job, diff_report

    reference = _reference(reference_stdio, reference_http, reference_header)
    seed = secrets.randbelow(10**9) if seed is None else seed
    budget = Budget(examples, seconds, seed, shard, max_findings)
    job = Job(target, settings, gate.rules(), budget, reference, str(corpus) if corpus else None)
    started = time.monotonic()
    with progress_line(f"Starting {target.label}") as show:

        def progress(cases: int, causes: int) -> None:
            spent = time.monotonic() - started
            found = counted(causes, "finding")
            show(f"{spent:.0f} s, {counted(cases, 'case')} ({cases / spent:,.0f}/s), {found}")

        report = run(diff_report(job, jobs, progress))
    finish(report, output, gate)


def _reference(command: str | None, url: str | None, headers: tuple[str, ...]) -> Target | None:
    if command is not None and url is not None:
        raise click.UsageError("Name one reference, not --reference-stdio and --reference-http.")
    if headers and url is None:
        raise click.UsageError("--reference-header goes with --reference-http.")
    if url is not None:
        return http(url, headers=[*map(parse_header, headers)])
    return None if command is None else stdio(command)
