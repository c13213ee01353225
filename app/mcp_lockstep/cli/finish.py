"""The last step of every command that gives a report."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import click

from mcp_lockstep.baseline import Entry, apply_baseline, write_baseline
from mcp_lockstep.cli.options.gate import Gate
from mcp_lockstep.cli.options.output import Output
from mcp_lockstep.files import FileError, cannot_write
from mcp_lockstep.report import render, wording
from mcp_lockstep.report.assemble import exit_code
from mcp_lockstep.report.escape import log_line
from mcp_lockstep.report.model import Report


def finish(report: Report | Sequence[Report], output: Output, gate: Gate) -> NoReturn:
    """Apply the baseline, write the report everywhere that it was asked for, and exit."""
    reports = list(report) if isinstance(report, Sequence) else [report]
    entries = gate.baseline
    failures = []
    if gate.write_baseline:
        try:
            entries = _record(gate.write_baseline, reports)
        except FileError as error:
            failures.append(error)
    if entries is not None:
        reports = [apply_baseline(each, entries) for each in reports]
    output = replace(output, style=replace(output.style, fail_on=gate.fail_on))
    for format, path in output.files:
        try:
            write(render(reports, format, output.file_style), path)
        except FileError as error:
            failures.append(error)
    if output.stdout:
        write(render(reports, output.stdout, output.style))
    else:
        for each in reports:
            click.echo(log_line(wording.in_brief(each)), err=True)
    for failure in failures:
        click.echo(log_line(f"Error: {failure}"), err=True)
    code = 2 if failures else max(exit_code(each, gate.fail_on) for each in reports)
    raise click.exceptions.Exit(code)


def write(document: str, path: Path | None = None) -> None:
    """Write UTF-8, whatever the locale, to a file or else to stdout."""
    try:
        if path:
            path.write_bytes(document.encode())
        else:
            rest = memoryview(document.encode())
            while rest:  # An unbuffered stdout may take only a part.
                rest = rest[sys.stdout.buffer.write(rest) or 0 :]
            sys.stdout.flush()
    except OSError as error:
        if path is None and isinstance(error, BrokenPipeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # As with `| head`.
        else:
            raise cannot_write(path or Path("stdout"), error) from None


def _record(path: Path, reports: Sequence[Report]) -> list[Entry]:
    if any(report.problems for report in reports):
        raise FileError(f"{path} was left as it is, because the run did not finish")
    entries = write_baseline(path, *reports)
    click.echo(f"{path} now holds {wording.counted(len(entries), 'finding')}.", err=True)
    return entries
