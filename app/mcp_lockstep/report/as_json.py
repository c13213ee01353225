"""The JSON report: writing it, reading it back, and its published schema."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from mcp_lockstep.files import FileError, read_versioned
from mcp_lockstep.report import Style
from mcp_lockstep.report.escape import json_document
from mcp_lockstep.report.model import SCHEMA_VERSION, Report


def render(reports: Sequence[Report], style: Style) -> str:
    whole = reports[0] if len(reports) == 1 else list(reports)
    return json_document(msgspec.to_builtins(whole))


def read_reports(path: str | os.PathLike[str]) -> list[Report]:
    """Read a file that `--format json` wrote. Raises `FileError` for anything else."""
    content = read_versioned(Path(path), SCHEMA_VERSION, most_megabytes=256)
    documents = content if isinstance(content, list) and content else [content]
    try:
        return [msgspec.convert(document, Report) for document in documents]
    except msgspec.ValidationError as error:
        raise FileError(f"{path} is not a JSON report of mcp-lockstep: {error}") from None


def schema() -> str:
    return json_document(
        {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": f"mcp-lockstep report, schemaVersion {SCHEMA_VERSION}",
            **msgspec.json.schema(Report),
        }
    )
