"""Lays out lines for a terminal. All text passes through here, and is made safe on the way."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

import click

from mcp_lockstep.report import Style
from mcp_lockstep.report.escape import one_line, visible, without_ci_commands

_LABEL_WIDTH = 11
_COLOURS = {
    "error": "red",
    "fail": "red",
    "not-ready": "red",
    "unreachable": "red",
    "warning": "yellow",
    "inconclusive": "yellow",
    "incomplete": "yellow",
    "note": "cyan",
    "pass": "green",
    "ready": "green",
}


class Page:
    def __init__(self, style: Style) -> None:
        self.style = style
        self._lines: list[str] = []

    def __str__(self) -> str:
        return without_ci_commands("\n".join(self._lines).strip("\n") + "\n")

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, text: str, *, tag: str = "", tone: str = "") -> None:
        """A bold line after a gap, led by a tag in the colour of `tone`."""
        self.gap()
        lead = f"{tag} " if tag else ""
        lines = self._wrap(text, len(lead))
        self._hang(self._paint(lead, tone), len(lead), [self._paint(line, "") for line in lines])

    def prose(self, text: str, indent: int = 2) -> None:
        self._hang(" " * indent, indent, self._wrap(text, indent))

    def field(self, label: str, text: str, *, width: int = _LABEL_WIDTH, tone: str = "dim") -> None:
        """A label, and beside it prose that wraps between words."""
        self._beside(label, width, tone, self._wrap(text, width + 2))

    def unbroken(self, label: str, text: str) -> None:
        """A label, and beside it what must stay on one line to be copied or clicked."""
        self._beside(label, _LABEL_WIDTH, "dim", [one_line(text)])

    def traffic(self, label: str, text: str, most_lines: int) -> None:
        """A label, and beside it text whose every character counts."""
        room = self.style.width - _LABEL_WIDTH - 2
        self._beside(label, _LABEL_WIDTH, "dim", _fold(text, room, most_lines))

    def columns(self, left: Sequence[str], right: Sequence[str], most_lines: int) -> None:
        """Two answers side by side, each as its name, its outcome and its text."""
        room = (self.style.width - 7) // 2
        (left_name, left_outcome, left_text), (right_name, right_outcome, right_text) = left, right
        differ = left_outcome != right_outcome
        bar = self._paint("|", "dim")
        names = f"{left_name} ".ljust(room, "-") + "-+-" + f"{right_name} ".ljust(room, "-")
        self._lines.append("    " + self._paint(names, "dim"))
        outcomes = zip_longest(
            self._wrap(left_outcome, self.style.width - room),
            self._wrap(right_outcome, self.style.width - room),
            fillvalue="",
        )
        for first, second in outcomes:
            first = self._paint(first.ljust(room), "pass" if differ else "")
            self._lines.append(f"    {first} {bar} {self._paint(second, 'fail' if differ else '')}")
        texts = _fold(left_text, room, most_lines), _fold(right_text, room, most_lines)
        for first, second in zip_longest(*texts, fillvalue=""):
            self._lines.append(f"    {first.ljust(room)} {bar} {second}".rstrip())

    def _beside(self, label: str, width: int, tone: str, lines: list[str]) -> None:
        if len(label) >= width:
            self.prose(label)
            label = ""
        lead = "  " + self._paint(one_line(label).ljust(width), tone)
        self._hang(lead, width + 2, lines)

    def _hang(self, lead: str, indent: int, lines: list[str]) -> None:
        self._lines.append((lead + "".join(lines[:1])).rstrip())
        self._lines.extend(" " * indent + line for line in lines[1:])

    def _wrap(self, text: str, indent: int) -> list[str]:
        room = max(self.style.width - indent, 20)
        return [
            line
            for paragraph in visible(text).split("\n")
            for line in textwrap.wrap(paragraph, room, break_on_hyphens=False)
        ]

    def _paint(self, text: str, tone: str) -> str:
        if not (self.style.color and text):
            return text
        if tone in ("dim", "skip"):
            return click.style(text, dim=True)
        return click.style(text, fg=_COLOURS.get(tone), bold=True)


def _fold(text: str, room: int, most_lines: int) -> list[str]:
    """Cut into lines of `room` characters, between tokens where that can be done."""
    lines = []
    for whole in visible(text[: room * (most_lines + 1)]).rstrip("\n").split("\n"):
        while len(whole) > room:
            cut = _last_break(whole, room)
            lines.append(whole[:cut])
            whole = whole[cut:]
        lines.append(whole)
    if len(lines) > most_lines:
        return [*lines[: most_lines - 1], f"... ({len(text):,} characters)"]
    return lines if text else []


def _last_break(line: str, room: int) -> int:
    for mark in (",", '":', "{", " "):
        if (place := line.rfind(mark, room // 3, room)) >= 0:
            return place + len(mark)
    return room
