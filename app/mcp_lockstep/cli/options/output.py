"""The options that say where a report goes."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import click

from mcp_lockstep.cli.options.grouping import option, option_group
from mcp_lockstep.cli.options.values import FILE, claim
from mcp_lockstep.files import check_writable
from mcp_lockstep.report import EXTENSIONS, FORMATS, Format, Style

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
    if format.lower() not in FORMATS or file in ("", "-"):
        raise click.UsageError(
            f"--emit takes FORMAT:FILE, such as sarif:mcp.sarif, not {text!r}. "
            f"The formats are {', '.join(FORMATS)}."
        )
    return cast(Format, format.lower()), cast(Path, FILE(file))


output_options = option_group(
    "Output",
    "output",
    _output,
    option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="The report's format.  [default: text, or what --output's extension says]",
    ),
    option("-o", "--output", type=FILE, metavar="FILE", help="Write it here, not to stdout."),
    option(
        "--emit", multiple=True, metavar="FORMAT:FILE", help="Also write this file. Repeatable."
    ),
    option("-v", "--verbose", is_flag=True, help="Show the wire traffic, and every rule."),
    option("--no-color", is_flag=True, help="Use no colour; so does NO_COLOR."),
)
