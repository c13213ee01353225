"""The JSON report, and its published schema."""

from collections.abc import Sequence

import msgspec

from mcp_lockstep.report import Style
from mcp_lockstep.report.escape import json_document
from mcp_lockstep.report.model import SCHEMA_VERSION, Report


def render(reports: Sequence[Report], style: Style) -> str:
    whole = reports[0] if len(reports) == 1 else list(reports)
    return json_document(msgspec.to_builtins(whole))


def schema() -> str:
    return json_document(
        {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": f"mcp-lockstep report, schemaVersion {SCHEMA_VERSION}",
            **msgspec.json.schema(Report),
        }
    )


if __name__ == "__main__":
    print(schema(), end="")
