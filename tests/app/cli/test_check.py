import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mcp_lockstep.cli import COMMANDS
from tests.app.command import invoke
from tests.support import LOCKSTEP, json_report, listening, lockstep, served

BROKEN = "modern+ping-served"
SERVE = [*LOCKSTEP, "serve", BROKEN, "--stdio"]
SECRET = "s3cret-0123456789"


def reproduced(report, **variables):
    """Run the printed command in a shell, and give the rules that it finds."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        report["findings"][0]["reproduce"] + " --format json",
        shell=True,
        env=os.environ | variables | {"PATH": path},
        capture_output=True,
    )
    assert done.returncode == 1, done.stderr
    return [finding["ruleId"] for finding in json.loads(done.stdout)["findings"]]


def test_the_groups_help_imports_no_command():
    done = subprocess.run(
        [sys.executable, "-v", *LOCKSTEP[1:], "--help"], capture_output=True, text=True
    )
    assert all(name in done.stdout for name in COMMANDS)
    assert "import 'mcp_lockstep.cli'" in done.stderr
    assert "import 'mcp_lockstep.cli." not in done.stderr
    assert "import 'lockstep_" not in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_examples_and_a_version(command):
    assert f"mcp-lockstep {command}" in invoke(command, "--help").output.partition("--help")[2]
    assert invoke(command, "--version").output == invoke("--version").output


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ch", "check"),
        ("check --form", "--format"),
        ("check --format sa", "sarif"),
        ("check --fixture modern+ping-s", "modern+ping-served"),
        ("check --only MCP001,MCP00", "MCP001,MCP006"),
    ],
)
def test_the_shell_completes(typed, offered):
    env = {
        "_MCP_LOCKSTEP_COMPLETE": "bash_complete",
        "COMP_WORDS": f"mcp-lockstep {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert f"plain,{offered}" in invoke(env=env).output.splitlines()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a target"),
        ("--stdio a --http b", "not --stdio and --http"),
        ("--stdio a --header a:b", "--header goes with"),
        ("--http 1 --header oops", "no colon"),
        ("--stdio a --env NOT_SET_ANYWHERE", "NAME=VALUE"),
        ("--stdio a --cwd nowhere", "nowhere does not exist"),
        ("--stdio a --tool-args add=[]", "JSON object"),
        ("--stdio a --only MCP0006", "did you mean"),
        ("--stdio node server.js", "Quote a value"),
        ("--stdio a --timeout 2.5", "whole number of milliseconds"),
        ("--stdio a --rate nan", "above 0"),
        ("--stdio a --emit pdf:x", "FORMAT:FILE"),
        ("--stdio a --output nowhere/x.json", "folder nowhere does not exist"),
        ("--stdio a --output .", "cannot write"),
        ("--stdio a --output x --emit json:./x", "both name"),
        ("--stdio a --baseline missing.json", "cannot read missing.json"),
        ("--fixture modern+ping-serve", "ping-served"),
        ("--list-rules --format sarif", "has these formats"),
    ],
)
def test_wrong_usage_is_told_before_the_run(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = invoke("check", *arguments.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not any(tmp_path.iterdir())


def test_an_unquoted_header_is_not_repeated():
    done = invoke("check", "--http", "1", "--header", "Authorization:", "Bearer", SECRET)
    assert (done.exit_code, SECRET in done.output) == (2, False)


def test_a_secret_in_the_path_of_a_configured_url_is_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCS_KEY", BROKEN)
    with listening(*LOCKSTEP, "serve", "--all", "--http") as url:
        entry = {"url": url.replace("/mcp", "/${DOCS_KEY}/mcp")}
        (tmp_path / "mcp.json").write_text(json.dumps({"servers": {"docs": entry}}))
        done = invoke("check", "--config", tmp_path / "mcp.json", "--only=MCP006", "--verbose")
    assert "/<masked>/mcp" in done.stdout
    assert BROKEN not in done.stdout


def test_a_fault_that_cannot_show_on_the_transport_is_pointed_out():
    done = invoke("check", "--fixture=modern+get-status-404", "--transport=stdio", "--list-rules")
    assert "shows only over http" in done.stderr


def test_the_list_of_rules_names_the_faults_that_prove_them():
    done = invoke("check", "--list-rules", "--only", "mcp006, MCP001", "--format", "json")
    rules = json.loads(done.stdout)["rules"]
    assert [rule["ruleId"] for rule in rules] == ["MCP001", "MCP006"]
    assert "ping-served" in rules[1]["provedBy"]


def test_one_run_writes_every_format_and_its_command_reproduces(tmp_path):
    emits = [f"--emit={each}:{each}.out" for each in ("sarif", "junit", "markdown", "html")]
    done = lockstep(
        "check", "--fixture", BROKEN, "--only=mcp006", "-o", "a.json", *emits, cwd=tmp_path
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("NOT READY for 2026-07-28: 1 error")
    assert all("MCP006" in path.read_text() for path in tmp_path.iterdir())
    assert ElementTree.parse(tmp_path / "junit.out").getroot().get("failures") == "1"
    assert reproduced(json.loads((tmp_path / "a.json").read_text())) == ["MCP006"]


def test_a_configured_server_reproduces(tmp_path):
    config = tmp_path / "my config.json"
    entry = {"command": SERVE[0], "args": SERVE[1:], "env": {"KEY": SECRET}}
    config.write_text(json.dumps({"mcpServers": {"it's mine": entry}}))
    _, report = json_report("check", "--config", config, "--only", "MCP006")
    assert SECRET not in json.dumps(report)
    assert reproduced(report) == ["MCP006"]


def test_a_url_with_no_scheme_and_a_header_reproduces():
    with served(BROKEN) as url:
        typed = url.removeprefix("http://")
        _, report = json_report("check", "--http", typed, "-H", f"X-Key:{SECRET}", "--only=MCP006")
        assert SECRET not in json.dumps(report)
        assert reproduced(report, MCP_X_KEY=SECRET) == ["MCP006"]


def test_a_baseline_excuses_a_finding_until_it_is_fixed(tmp_path):
    def check(fixture, option):
        return invoke("check", "--fixture", fixture, "--only", "MCP006", option, tmp_path / "known")

    assert check(BROKEN, "--write-baseline").exit_code == 0
    assert check(BROKEN, "--baseline").exit_code == 0
    fixed = check("modern", "--baseline")
    assert fixed.exit_code == 1
    assert "remove from the baseline" in fixed.stdout


def test_a_server_that_dies_is_unreachable_and_gets_no_baseline(tmp_path):
    command = shlex.join([sys.executable, "-c", "raise SystemExit('no \\x1b[2J database')"])
    done = invoke("check", "--stdio", command, "--write-baseline", tmp_path / "known")
    assert done.exit_code == 2
    assert "UNREACHABLE" in done.stdout
    assert "| no \\x1b[2J database" in done.stdout
    assert not any(tmp_path.iterdir())


def test_a_command_that_cannot_start_still_gets_a_report():
    done = invoke("check", "--stdio", "no-such-program", "--format", "json")
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (2, "unreachable")
    assert "cannot start no-such-program" in done.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_disk_is_exit_2_and_the_other_reports_survive():
    done = invoke("check", "--fixture", BROKEN, "--only", "MCP006", "--emit", "json:/dev/full")
    assert done.exit_code == 2
    assert "MCP006" in done.stdout
    assert "No space left" in done.stderr
