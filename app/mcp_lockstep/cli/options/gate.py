"""The options that say what fails a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from mcp_lockstep.baseline import Entry, existing_entries, read_baseline
from mcp_lockstep.cli.options.completion import rule_ids
from mcp_lockstep.cli.options.grouping import option, option_group
from mcp_lockstep.cli.options.values import FILE, claim, split_names
from mcp_lockstep.files import check_writable
from mcp_lockstep.report.assemble import FailOn

if TYPE_CHECKING:
    from lockstep_checker.rule import Rule


@dataclass(frozen=True)
class Gate:
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    fail_on: FailOn = "error"
    baseline: Sequence[Entry] | None = None
    write_baseline: Path | None = None

    def rules(self) -> "Sequence[Rule]":
        """The rules that --only and --skip leave."""
        from lockstep_checker.rules import select

        return select(self.only, self.skip)


def _gate(
    only: Sequence[str],
    skip: Sequence[str],
    fail_on: FailOn,
    baseline: Path | None,
    write_baseline: Path | None,
) -> Gate:
    if baseline:
        claim(baseline, "--baseline")
    if write_baseline:
        if not baseline or baseline.resolve() != write_baseline.resolve():
            claim(write_baseline, "--write-baseline")
        existing_entries(write_baseline)
        check_writable(write_baseline)
    entries = read_baseline(baseline) if baseline else None
    return Gate(split_names(only), split_names(skip), fail_on, entries, write_baseline)


_FAIL_ON = option(
    "--fail-on",
    type=click.Choice(get_args(FailOn), case_sensitive=False),
    default="error",
    show_default=True,
    help="The least severity that gives exit code 1.",
)

# For the commands that have steps or rows, and no findings to select or excuse.
fail_on_option = option_group("Gate", "gate", lambda fail_on: Gate(fail_on=fail_on), _FAIL_ON)

gate_options = option_group(
    "Gate",
    "gate",
    _gate,
    option(
        "--only",
        multiple=True,
        metavar="IDS",
        shell_complete=rule_ids,
        help="Only these rules: codes or names, by commas.",
    ),
    option(
        "--skip", multiple=True, metavar="IDS", shell_complete=rule_ids, help="All rules but these."
    ),
    _FAIL_ON,
    option(
        "--baseline", type=FILE, metavar="FILE", help="Fail only on findings that are not in it."
    ),
    option("--write-baseline", type=FILE, metavar="FILE", help="Record today's findings in it."),
)
