"""One HTML file that works offline. It has no script, and its policy allows none."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from lockstep_checker.finding import RequestRecord, ResponseRecord
from mcp_lockstep.report import Style, wording
from mcp_lockstep.report.areas import areas
from mcp_lockstep.report.compare import compare
from mcp_lockstep.report.escape import clip, markup_without_ci_commands, visible
from mcp_lockstep.report.model import Report

_MOST_LINES = 150
_LONGEST_LINE = 2000
# Indenting a deeply nested body would multiply its size.
_MOST_BRACKETS = 200
# These differ between any two answers.
_ROUTINE_HEADER = re.compile(
    r"(date|server|content-length|transfer-encoding|connection|keep-alive):", re.IGNORECASE
)


def render(reports: Sequence[Report], style: Style) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("html")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, areas=areas, lines=_lines, marked=_marked)
    environment.filters["prose"] = _prose
    page = environment.get_template("page.html").render(reports=reports, rows=compare(reports))
    return markup_without_ci_commands(visible(page)) + "\n"


def _prose(text: str) -> Markup:
    """Text whose `code spans` are set as code."""
    pieces = re.split(r"`([^`]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if index % 2 else piece
        for index, piece in enumerate(pieces)
    )


def _lines(message: RequestRecord | ResponseRecord) -> list[str]:
    head = wording.head_lines(message)
    body = [line for piece in message.body.splitlines() for line in _indented(piece)]
    lines = [*head, "", *body] if head and body else head + body
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... ({len(lines) - _MOST_LINES:,} more lines)"]
    return [clip(line, _LONGEST_LINE) for line in lines]


def _indented(line: str) -> list[str]:
    """A line of JSON, or the data of an event, spread out with every token as it was."""
    document = line.removeprefix("data: ")
    if document.count("[") + document.count("{") > _MOST_BRACKETS:
        return [line]
    try:
        return (line.removesuffix(document) + msgspec.json.format(document)).split("\n")
    except ValueError:
        return [line]


def _marked(response: ResponseRecord, other: ResponseRecord | None) -> list[tuple[str, bool]]:
    """Each line, and whether the other answer lacks it."""

    def gist(line: str) -> str:
        line = line.removeprefix("data: ").strip(" ,")
        if _ROUTINE_HEADER.match(line) or not line.strip("{}[]"):
            return ""
        return line if line[0] == '"' else line.lower()  # Case counts in JSON, not in a header.

    lines = _lines(response)
    shared = {"", *map(gist, _lines(other) if other and other.body else lines)}
    return [(line, gist(line) not in shared) for line in lines]
