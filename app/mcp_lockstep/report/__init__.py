"""One report model, and its renderings. A format's module is imported only when it is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from mcp_lockstep.report.assemble import FailOn
    from mcp_lockstep.report.model import Report

Format = Literal["text", "json", "sarif", "markdown", "junit", "html"]

FORMATS: tuple[Format, ...] = get_args(Format)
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
    if format not in FORMATS:
        raise ValueError(f"there is no format {format!r}; the formats are {', '.join(FORMATS)}")
    several = reports if isinstance(reports, Sequence) else [reports]
    document: str = import_module(f"{__name__}.as_{format}").render(several, style or Style())
    return document
