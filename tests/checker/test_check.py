"""`check` from the command line, on real processes."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support import LOCKSTEP, free_port, json_report, lockstep, served

TRANSPORTS = pytest.mark.parametrize("transport", ["stdio", "http"])


def check(fixture, transport, *options):
    return json_report("check", "--fixture", fixture, "--transport", transport, *options)


def codes(report, *severities):
    return [f["ruleId"] for f in report["findings"] if f["severity"] in (severities or ["error"])]


def python(source):
    return shlex.join([sys.executable, "-c", source])


def stdio_of(fixture):
    return shlex.join([*LOCKSTEP, "serve", fixture, "--stdio"])


@TRANSPORTS
def test_a_legacy_server_is_not_ready_by_the_migration_rules_alone(transport):
    code, report = check("legacy", transport)
    assert (code, report["era"], report["verdict"]) == (1, "legacy", "not-ready")
    over_http = ["MCP003", "MCP010"] if transport == "http" else []
    always = ["MCP001", "MCP002", "MCP004", "MCP005", "MCP006", "MCP007", "MCP008", "MCP009"]
    assert codes(report) == sorted([*always, "MCP011", *over_http])


@TRANSPORTS
def test_a_dual_era_server_gets_a_note_and_nothing_for_its_legacy_side(transport):
    code, report = check("dual+no-deprecated", transport)
    assert (code, report["era"], report["ready"]) == (0, "dual", True)
    assert [(f["name"], f["severity"]) for f in report["findings"]] == [("dual-era", "note")]


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("handshake-required", "MCP002"),
        ("meta-refused", "MCP013"),
        ("routing-headers-refused", "MCP014"),
    ],
)
def test_the_three_ways_of_being_shut_out_are_told_apart(fault, rule):
    _, report = check(f"modern+no-deprecated+{fault}", "http")
    assert codes(report, "error", "warning") == [rule]


def test_a_server_with_only_the_old_transport_is_checked_through_it():
    with served("legacy+http-sse-transport") as url:
        _, report = json_report("check", "--http", url)
    assert "MCP016" in codes(report, "warning")
    assert "MCP001" in codes(report)


def test_a_server_that_never_answers_is_unreachable_with_its_stderr():
    code, report = json_report("check", "--stdio", python("raise SystemExit('no DATABASE_URL')"))
    assert (code, report["verdict"], report["findings"]) == (2, "unreachable", [])
    assert "no DATABASE_URL" in report["stderr"]


def test_a_closed_port_is_unreachable():
    code, report = json_report("check", "--http", f"http://127.0.0.1:{free_port()}/mcp")
    assert (code, report["verdict"]) == (2, "unreachable")


def test_a_modern_server_cannot_be_checked_by_the_legacy_revision():
    code, report = check("modern", "stdio", "--revision", "2025-11-25")
    assert (code, report["verdict"], report["findings"]) == (2, "incomplete", [])


def test_a_server_that_holds_a_lock_is_not_blamed_for_its_second_copy(tmp_path):
    wrapper = f"""
import fcntl, os, sys
lock = os.open({str(tmp_path / "lock")!r}, os.O_CREAT)
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
os.set_inheritable(lock, True)
os.execv(sys.executable, {[*LOCKSTEP, "serve", "dual+no-deprecated", "--stdio"]!r})
"""
    code, report = json_report("check", "--stdio", python(wrapper))
    assert (code, report["era"], codes(report, "error", "warning")) == (0, "dual", [])


def test_the_reproduce_command_gives_the_same_finding_alone():
    _, report = json_report("check", "--stdio", stdio_of("modern+ping-served+id-as-string"))
    assert codes(report) == ["MCP006", "MCP113"]
    for finding in report["findings"][:2]:
        _, again = json_report(*shlex.split(finding["reproduce"])[1:])
        assert [f["ruleId"] for f in again["findings"]] == [finding["ruleId"]]


@pytest.mark.parametrize(
    ("options", "code"),
    [((), 0), (("--fail-on", "warning"), 1), (("--fail-on", "warning", "--skip", "mcp015"), 0)],
)
def test_the_gate_sets_the_exit_code(options, code):
    assert lockstep("check", "--stdio", stdio_of("modern"), *options).returncode == code


def test_skipped_rules_say_what_would_let_them_run():
    _, report = json_report("check", "--stdio", stdio_of("modern"))
    skipped = [result for result in report["results"] if result["status"] == "skip"]
    assert any("--allow-tool" in result["reason"] for result in skipped)
    assert all(result["reason"] for result in skipped)


def test_a_long_report_reaches_a_slow_pipe_whole():
    command = [*LOCKSTEP, "check", "--fixture", "legacy", "--format", "json"]
    unbuffered = {**os.environ, "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, env=unbuffered) as process:
        first = process.stdout.read(1)
        # Stopping a process that waits on a full pipe cuts its write short.
        process.send_signal(signal.SIGSTOP)
        process.send_signal(signal.SIGCONT)
        document = first + process.stdout.readall()
    assert len(document) > 2**16
    assert json.loads(document)["verdict"] == "not-ready"


def test_a_server_with_no_discovery_need_not_have_every_feature():
    _, report = check("modern+no-discover+no-tools", "stdio")
    assert codes(report) == ["MCP001"]
    assert "MCP105" not in codes(report, "warning")


def test_a_server_that_wants_credentials_gets_a_short_report_that_says_so():
    with served("modern+auth") as url:
        done = lockstep("check", "--http", url)
    assert done.returncode == 2
    assert "--header" in done.stdout and len(done.stdout.splitlines()) < 30


def test_a_pattern_that_matches_no_tool_is_noted():
    allowed = ("--allow-tool", "add,echo", "--allow-tool", "ech*")
    with served("modern+no-deprecated") as url:
        code, report = json_report("check", "--http", url, *allowed)
    (note,) = report["findings"]
    assert (code, note["severity"], "add,echo" in note["observed"]) == (0, "note", True)
