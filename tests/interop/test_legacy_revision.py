"""`check --revision 2025-11-25` on the zoo. Each finding has been read against that revision."""

import shlex
from pathlib import Path

import pytest

from tests.support import ZOO, json_report, zoo_served

MORE_SERVERS = Path(__file__).with_name("servers") / "zoo.toml"
HAS_SIDE_EFFECTS = ("everything", "memory", "filesystem", "sequential-thinking")

NOT_FOUND_CODE, NOT_PRIMED, UNKNOWN_TOOL_IS_RESULT = "MCP239", "MCP632", "MCP207"
SILENT_ON_INVALID, REQUEST_DROPPED, PARAMS_CODE = "MCP101", "MCP112", "MCP105"
PYTHON = {UNKNOWN_TOOL_IS_RESULT, NOT_FOUND_CODE}
OLD_PYTHON = PYTHON | {"MCP255", "MCP256"}
DROPS_INPUT = {SILENT_ON_INVALID, REQUEST_DROPPED}
TYPESCRIPT_HTTP = {"MCP114", NOT_FOUND_CODE, NOT_PRIMED}
TYPESCRIPT_1 = DROPS_INPUT | {PARAMS_CODE, UNKNOWN_TOOL_IS_RESULT, "MCP221"}
FINDINGS = [
    ("python-2.4.1", "stdio", PYTHON | {SILENT_ON_INVALID}),
    ("python-2.4.1", "http", PYTHON | {NOT_PRIMED}),
    ("python-2.0.0", "stdio", OLD_PYTHON | DROPS_INPUT),
    ("python-2.0.0", "http", OLD_PYTHON | {"MCP103", NOT_PRIMED}),
    ("python-1.30.0", "stdio", OLD_PYTHON | {"MCP104", REQUEST_DROPPED, "MCP330"}),
    ("python-1.30.0", "http", OLD_PYTHON | {"MCP103", "MCP104", "MCP114", NOT_PRIMED}),
    ("fastmcp-4.2.12", "stdio", PYTHON | {SILENT_ON_INVALID}),
    ("fastmcp-4.2.12", "http", PYTHON | {NOT_PRIMED}),
    ("typescript-2.6.0", "stdio", DROPS_INPUT | {NOT_FOUND_CODE}),
    ("typescript-2.6.0", "http", TYPESCRIPT_HTTP),
    ("typescript-2.0.0", "stdio", DROPS_INPUT | {NOT_FOUND_CODE, PARAMS_CODE}),
    ("typescript-2.0.0", "http", TYPESCRIPT_HTTP | {PARAMS_CODE}),
    ("everything", "stdio", TYPESCRIPT_1 | {NOT_FOUND_CODE}),
    ("memory", "stdio", TYPESCRIPT_1 | {NOT_FOUND_CODE}),
    ("filesystem", "stdio", TYPESCRIPT_1),
    ("sequential-thinking", "stdio", TYPESCRIPT_1),
]


def check(name, transport, revision="2025-11-25"):
    tools = () if name in HAS_SIDE_EFFECTS else ("--allow-tool", "*")
    command = ("check", "--revision", revision, *tools)
    if transport == "stdio":
        return json_report(*command, "--stdio", shlex.join([*ZOO, "stdio", name]))[1]
    with zoo_served(name) as url:
        return json_report(*command, "--http", url)[1]


def with_status(report, status, prefix):
    codes = {result["ruleId"] for result in report["results"] if result["status"] == status}
    return {code for code in codes if code.startswith(prefix)}


@pytest.mark.parametrize(("name", "transport", "expected"), FINDINGS)
def test_an_sdk_gets_its_true_findings_and_no_other(name, transport, expected):
    report = check(name, transport)
    found = {finding["ruleId"] for finding in report["findings"] if finding["severity"] != "note"}
    assert (report.get("problems"), found) == (None, expected)


def test_a_modern_only_server_is_not_judged_by_a_revision_that_it_lacks():
    report = check("typescript-2.6.0-modern", "http")
    assert (report["verdict"], report["findings"]) == ("incomplete", [])
    assert report["problems"] == ["the server does not speak 2025-11-25: it refused initialize"]


def test_resumable_streams_of_a_real_sdk_keep_the_stream_rules(monkeypatch):
    monkeypatch.setenv("ZOO_TABLE", str(MORE_SERVERS))
    report = check("python-resumable", "http")
    assert with_status(report, "fail", "MCP6") == set()
    assert with_status(report, "pass", "MCP6") >= {NOT_PRIMED, "MCP636", "MCP637", "MCP638"}


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_tasks_of_a_real_sdk_are_followed_to_their_end(transport, monkeypatch):
    monkeypatch.setenv("ZOO_TABLE", str(MORE_SERVERS))
    report = check("typescript-tasks", transport, "2026-07-28")
    # It acknowledges a listen for tasks from a client without the extension.
    assert with_status(report, "fail", "MCP5") == {"MCP503"}
    assert with_status(report, "pass", "MCP5") >= {f"MCP{n}" for n in (*range(520, 526), 534, 535)}
