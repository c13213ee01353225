"""One report model, and its renderings. A format's module is imported only when it is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from mcp_lockstep.report.assemble import FailOn
    from mcp_lockstep.report.model import Report

Format = Literal["text", "json", "sarif", "markdown", "junit", "html"]

EXTENSIONS: dict[str, Format] = {
    ".json": "json",
    ".sarif": "sarif",
    ".md": "markdown",
    ".xml": "junit",
    ".html": "html",
}


@dataclass(frozen=True)
class Style:
    verbose: bool = False
    color: bool = False
    width: int = 80
    fail_on: "FailOn" = "error"
    """Which findings JUnit calls failures."""


def render(
    reports: "Report | Sequence[Report]", format: Format = "text", style: Style | None = None
) -> str:
    """Write out one report, or several side by side, in any format."""
    several = reports if isinstance(reports, Sequence) else [reports]
    document: str = import_module(f"{__name__}.as_{format}").render(several, style or Style())
    return document
