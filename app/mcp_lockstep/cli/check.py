"""`check`: is this server ready for 2026-07-28?"""

import functools

import click

from lockstep_checker.settings import Settings
from lockstep_checker.target import Target
from mcp_lockstep.cli.finish import finish, write
from mcp_lockstep.cli.options.gate import Gate, gate_options
from mcp_lockstep.cli.options.output import Output, output_options
from mcp_lockstep.cli.options.target import NO_TARGET, target_options
from mcp_lockstep.cli.progress import progress_line
from mcp_lockstep.loop import run

_EXAMPLES = """\b
Examples:
  mcp-lockstep check --stdio "node build/server.js"
  mcp-lockstep check --http localhost:3000/mcp --start "npm start"
  mcp-lockstep check --http "$URL" --header "Authorization: Bearer $TOKEN"
  mcp-lockstep check --config .mcp.json --server docs --emit sarif:mcp.sarif
  mcp-lockstep check --fixture modern+ping-served --only MCP006 --verbose
"""


@click.command(epilog=_EXAMPLES)
@functools.partial(target_options, required=False)
@output_options
@gate_options
@click.option("--list-rules", is_flag=True, help="List the rules, and check nothing.")
def check(
    target: Target | None, settings: Settings, output: Output, gate: Gate, list_rules: bool
) -> None:
    """Is this server ready for 2026-07-28?

    Finds out which eras the server speaks, then tries it by every rule that applies to it.
    None of its tools is run, unless --allow-tool names it.
    """
    if list_rules:
        _list_rules(output, gate)
        return
    if target is None:
        raise click.UsageError(NO_TARGET)
    from mcp_lockstep.checking import check_report

    with progress_line(f"Checking {target.label}"):
        report = run(check_report(target, settings, gate.rules()))
    finish(report, output, gate)


def _list_rules(output: Output, gate: Gate) -> None:
    from mcp_lockstep.report.rule_list import LIST_FORMATS, rule_entries

    places = [*output.files, *([(output.stdout, None)] if output.stdout else [])]
    if any(format not in LIST_FORMATS for format, _ in places):
        raise click.UsageError(f"--list-rules has these formats: {', '.join(LIST_FORMATS)}.")
    entries = rule_entries(gate.rules())
    for format, path in places:
        write(LIST_FORMATS[format](entries, output.file_style if path else output.style), path)
