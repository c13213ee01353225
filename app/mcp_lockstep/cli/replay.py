"""`replay`: do these saved cases still fail?"""

from pathlib import Path

import click

from lockstep_checker.settings import Settings
from lockstep_checker.target import Target
from mcp_lockstep.cli.finish import finish
from mcp_lockstep.cli.options.gate import Gate, gate_options
from mcp_lockstep.cli.options.output import Output, output_options
from mcp_lockstep.cli.options.target import target_options
from mcp_lockstep.cli.options.values import FILE, claim
from mcp_lockstep.cli.progress import progress_line
from mcp_lockstep.loop import run
from mcp_lockstep.report.wording import counted

_EXAMPLES = """\b
Examples:
  mcp-lockstep replay --stdio "node build/server.js" cases/
  mcp-lockstep replay --http localhost:3000/mcp --allow-tool echo
"""


@click.command(epilog=_EXAMPLES)
@click.argument("paths", nargs=-1, type=FILE, metavar="[PATH]...")
@click.option(
    "--case",
    "words",
    multiple=True,
    metavar="WORD",
    help="A case packed into one word, as in a finding's reproduce command. Repeatable.",
)
@target_options
@output_options
@gate_options
def replay(
    target: Target,
    settings: Settings,
    output: Output,
    gate: Gate,
    paths: tuple[Path, ...],
    words: tuple[str, ...],
) -> None:
    """Do these saved cases still fail?

    A PATH is a case file, or a folder of them. With none, the cases that come with mcp-lockstep
    are run. A case that would run a tool is skipped, unless --allow-tool names it.
    """
    from lockstep_diff.case import Case, CaseError
    from mcp_lockstep.corpus import read_cases, shipped_cases
    from mcp_lockstep.differential import replay_report

    cases = read_cases(paths) if paths or words else shipped_cases()
    for name in cases if paths else ():
        claim(Path(name), "PATH")
    for number, word in enumerate(words, 1):
        try:
            cases[f"--case {number}"] = Case.unpack(word)
        except CaseError as error:
            raise click.UsageError(f"--case {error}") from None
    with progress_line(f"Replaying {counted(len(cases), 'case')} on {target.label}"):
        report = run(replay_report(target, settings, gate.rules(), cases))
    finish(report, output, gate)
