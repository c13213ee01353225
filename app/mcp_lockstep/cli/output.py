"""Where a report goes, what fails the run, and the last step of every command."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, cast, get_args

import click

from mcp_lockstep.baseline import (
    Entry,
    apply_baseline,
    existing_entries,
    read_baseline,
    write_baseline,
)
from mcp_lockstep.cli.completion import rule_ids
from mcp_lockstep.cli.grouping import FILE, claim, option, option_group
from mcp_lockstep.files import FileError, cannot_write, check_writable
from mcp_lockstep.report import EXTENSIONS, Format, Style, render, wording
from mcp_lockstep.report.assemble import FailOn, exit_code
from mcp_lockstep.report.escape import one_line
from mcp_lockstep.report.model import Report

if TYPE_CHECKING:
    from lockstep_checker.rule import Rule

_FORMATS = get_args(Format)
_WIDEST = 110


@dataclass(frozen=True)
class Output:
    stdout: Format | None
    """The format to print, or None if the report goes only to files."""
    files: Sequence[tuple[Format, Path]]
    style: Style

    @property
    def file_style(self) -> Style:
        return Style(self.style.verbose, fail_on=self.style.fail_on)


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


def _output(
    format: Format | None, output: Path | None, emit: Sequence[str], verbose: bool, no_color: bool
) -> Output:
    files = [_emitted(text) for text in emit]
    for _, path in files:
        claim(path, "--emit")
    stdout: Format | None = format or "text"
    if output and output != Path("-"):
        claim(output, "--output")
        files.append((format or EXTENSIONS.get(output.suffix.lower(), "text"), output))
        stdout = None
    for _, path in files:
        check_writable(path)
    terminal = sys.stdout.isatty()
    plain = no_color or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    width = min(max(shutil.get_terminal_size().columns, 60), _WIDEST) if terminal else 80
    return Output(stdout, files, Style(verbose, color=terminal and not plain, width=width))


def _emitted(text: str) -> tuple[Format, Path]:
    format, _, file = text.partition(":")
    if format.lower() not in _FORMATS or file in ("", "-"):
        raise click.UsageError(
            f"--emit takes FORMAT:FILE, such as sarif:mcp.sarif, not {text!r}. "
            f"The formats are {', '.join(_FORMATS)}."
        )
    return cast(Format, format.lower()), Path(file).expanduser()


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
    return Gate(split_ids(only), split_ids(skip), fail_on, entries, write_baseline)


def split_ids(texts: Sequence[str]) -> list[str]:
    return " ".join(texts).replace(",", " ").split()


output_options = option_group(
    "Output",
    "output",
    _output,
    option(
        "--format",
        type=click.Choice(_FORMATS, case_sensitive=False),
        help="The report's format.  [default: text, or what --output's extension says]",
    ),
    option("-o", "--output", type=FILE, metavar="FILE", help="Write it here, not to stdout."),
    option(
        "--emit", multiple=True, metavar="FORMAT:FILE", help="Also write this file. Repeatable."
    ),
    option("-v", "--verbose", is_flag=True, help="Show the wire traffic, and every rule."),
    option("--no-color", is_flag=True, help="Use no colour; so does NO_COLOR."),
)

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
    option(
        "--fail-on",
        type=click.Choice(get_args(FailOn), case_sensitive=False),
        default="error",
        show_default=True,
        help="The least severity that gives exit code 1.",
    ),
    option(
        "--baseline", type=FILE, metavar="FILE", help="Fail only on findings that are not in it."
    ),
    option("--write-baseline", type=FILE, metavar="FILE", help="Record today's findings in it."),
)


def finish(report: Report | Sequence[Report], output: Output, gate: Gate | None = None) -> NoReturn:
    """Apply the baseline, write the report everywhere that it was asked for, and exit."""
    gate = gate or Gate()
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
            line = " ".join([wording.verdict_line(each) + ".", *(each.problems or ())])
            click.echo(one_line(line), err=True)
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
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
