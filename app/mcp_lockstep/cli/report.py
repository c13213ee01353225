"""`report`: merge JSON reports, and render them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from mcp_lockstep.cli.finish import finish
from mcp_lockstep.cli.options.gate import Gate, gate_options
from mcp_lockstep.cli.options.output import Output, output_options
from mcp_lockstep.cli.options.values import FILE, claim
from mcp_lockstep.files import json_files
from mcp_lockstep.report.as_json import read_reports
from mcp_lockstep.report.assemble import narrowed
from mcp_lockstep.report.merge import merge
from mcp_lockstep.report.model import Report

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
    paths = json_files(files)
    for path in paths:
        claim(path, "FILE")
    reports = merge(
        (each for path in paths for each in read_reports(path)), same_target=same_target
    )
    finish(_selected(reports, gate) if gate.only or gate.skip else reports, output, gate)


def _selected(reports: Sequence[Report], gate: Gate) -> list[Report]:
    """A report may hold someone's own rules, of which it tells all that there is to know."""
    from lockstep_checker.rules import RULES, select

    ours = {rule.code for rule in RULES}
    theirs = [
        replace(RULES[0], code=each.rule_id, name=each.name)
        for report in reports
        for each in (*report.findings, *(report.flaky or ()), *(report.results or ()))
        if each.rule_id not in ours
    ]
    codes = {rule.code for rule in select(gate.only, gate.skip, [*RULES, *theirs])}
    return [narrowed(each, codes) for each in reports]
