"""`check` on the zoo. Each finding here has been read against the specification."""

import shlex

import pytest

from tests.support import ZOO, json_report, zoo_served

SILENT_ON_INVALID, UNKNOWN_TOOL_IS_RESULT = "MCP101", "MCP207"
TYPESCRIPT_STDIO = {"MCP112", "MCP138", SILENT_ON_INVALID}
TYPESCRIPT_HTTP = {"MCP114", "MCP180", "MCP186"}
PYTHON_STDIO = {SILENT_ON_INVALID, UNKNOWN_TOOL_IS_RESULT}
PYTHON_HTTP = {"MCP180", "MCP182", UNKNOWN_TOOL_IS_RESULT}
CURRENT = [
    ("python-2.4.1", "stdio", "dual", PYTHON_STDIO),
    ("python-2.4.1", "http", "dual", PYTHON_HTTP),
    ("python-2.0.0", "stdio", "dual", PYTHON_STDIO | {"MCP112", "MCP255", "MCP256"}),
    ("python-2.0.0", "http", "dual", PYTHON_HTTP | {"MCP255", "MCP256"}),
    ("fastmcp-4.2.12", "stdio", "dual", PYTHON_STDIO | {"MCP015"}),
    ("fastmcp-4.2.12", "http", "dual", PYTHON_HTTP | {"MCP015"}),
    ("typescript-2.6.0", "stdio", "dual", TYPESCRIPT_STDIO),
    ("typescript-2.6.0", "http", "dual", TYPESCRIPT_HTTP),
    ("typescript-2.6.0-modern", "stdio", "modern", TYPESCRIPT_STDIO),
    ("typescript-2.6.0-modern", "http", "modern", TYPESCRIPT_HTTP),
    ("typescript-2.0.0", "stdio", "dual", TYPESCRIPT_STDIO | {"MCP105"}),
    ("typescript-2.0.0", "http", "dual", TYPESCRIPT_HTTP | {"MCP105"}),
]
EVERY_LEGACY = {"MCP001", "MCP004", "MCP005", "MCP006", "MCP018"}
LEGACY = [
    ("python-1.30.0", "stdio", {"MCP002"}),
    ("python-1.30.0", "http", {"MCP002", "MCP003", "MCP010"}),
    ("everything", "stdio", {"MCP007", "MCP008", "MCP009", "MCP015"}),
    ("memory", "stdio", {"MCP008", "MCP009"}),
    ("filesystem", "stdio", {"MCP009"}),
    ("sequential-thinking", "stdio", {"MCP009"}),
]


def check(name, transport):
    if transport == "stdio":
        _, report = json_report("check", "--stdio", shlex.join([*ZOO, "stdio", name]))
    else:
        with zoo_served(name) as url:
            _, report = json_report("check", "--http", url)
    return report, {f["ruleId"] for f in report["findings"] if f["severity"] != "note"}


@pytest.mark.parametrize(("name", "transport", "era", "expected"), CURRENT)
def test_a_current_sdk_gets_its_true_findings_and_no_other(name, transport, era, expected):
    report, found = check(name, transport)
    assert (report["era"], report.get("problems"), found) == (era, None, expected)


@pytest.mark.parametrize(("name", "transport", "expected"), LEGACY)
def test_a_legacy_server_gets_its_migration_findings(name, transport, expected):
    report, found = check(name, transport)
    assert (report["era"], report["verdict"]) == ("legacy", "not-ready")
    assert found == EVERY_LEGACY | expected
