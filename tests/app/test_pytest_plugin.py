import shlex
import subprocess
import sys

import pytest

from tests.support import LOCKSTEP

CLIENT_TESTS = """
import httpx, pytest

def test_each_era(mcp_server):
    pass

@pytest.mark.mcp_server(faults="ping-serve?", transport=["stdio", "http"])
def test_faults(mcp_server):
    assert mcp_server.name == "modern+ping-served"
    if mcp_server.transport == "http":
        assert httpx.get(mcp_server.url).status_code == 405
    else:
        assert mcp_server.command[-1] == "--stdio"
"""
SERVER_TESTS = """
import pytest
from lockstep_servers.asgi import asgi_app
from lockstep_servers.fixtures import load

@pytest.fixture(scope="session")
def mcp_target():
    app = asgi_app(load("modern+ping-served"))

    async def counted(scope, receive, send):
        if scope["type"] == "lifespan":
            with open("runs", "a") as runs:
                runs.write("x")
        await app(scope, receive, send)

    return counted

@pytest.fixture(scope="session")
def mcp_options():
    return {"only": ["MCP001", "MCP006"]}

def test_mcp(mcp_rule):
    mcp_rule.verify()
"""


def run_pytest(folder, *arguments, tests=None):
    if tests:
        (folder / "test_it.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "mcp_lockstep.pytest_plugin"]
    return subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True).stdout


def test_a_clients_tests_get_each_era_and_the_named_faults(tmp_path):
    output = run_pytest(tmp_path, "-rp", "-k", "faults or legacy", tests=CLIENT_TESTS)
    assert "3 passed, 2 deselected" in output
    assert "test_each_era[legacy-http]" in output
    assert "test_faults[modern+ping-served-stdio]" in output


def test_workers_share_one_run_and_each_rule_is_a_test(tmp_path):
    output = run_pytest(tmp_path, "-n2", "-k", "MCP00 or complete", tests=SERVER_TESTS)
    assert "1 failed, 2 passed" in output
    assert "FAILED test_it.py::test_mcp[MCP006-" in output
    assert (tmp_path / "runs").read_text() == "x"


def test_a_target_on_the_command_line_needs_no_test_file(tmp_path):
    command = shlex.join([*LOCKSTEP, "serve", "modern+ping-served", "--stdio"])
    output = run_pytest(tmp_path, f"--mcp-stdio={command}", "--mcp-args=--only MCP001,MCP006")
    assert "1 failed, 2 passed" in output
    assert "reproduce" in output


def test_an_unreachable_server_fails_one_test(tmp_path):
    output = run_pytest(tmp_path, f"--mcp-stdio={shlex.quote(sys.executable)} -c pass")
    assert "1 failed, " in output
    assert "UNREACHABLE" in output
    assert "passed" not in output


@pytest.mark.parametrize("words", ["--only 'MCP006", "--stdio a --fail-on=warning"])
def test_options_that_cannot_be_honoured_are_wrong_usage(words, tmp_path):
    command = [sys.executable, "-m", "pytest", f"--mcp-args={words}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr[:17]) == (pytest.ExitCode.USAGE_ERROR, "ERROR: --mcp-args")
