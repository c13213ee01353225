"""The drill on real processes."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time

import pytest

from mcp_lockstep.drilling.steps import STEPS
from mcp_lockstep.drilling.subject import ATLAS
from tests.support import LOCKSTEP, json_report, lockstep

LOST = {"spread", "kill-replica"}


def with_status(report, status):
    return {step["name"] for step in report["steps"] if step["status"] == status}


@pytest.mark.parametrize(
    ("design", "failing", "cure"),
    [("handles", set(), ""), ("memory", LOST, "shares"), ("session", LOST, "Mcp-Session-Id")],
)
def test_the_designs_are_told_apart(tmp_path, design, failing, cure):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = {**os.environ, "TMPDIR": str(scratch)}
    emit = ("--emit", "html:drill.html", "--emit", "text:drill.txt", "--verbose")
    choice = () if design == "handles" else ("--design", design)  # That is the default.
    code, report = json_report("drill", *choice, *emit, cwd=tmp_path, env=env)
    assert (code, with_status(report, "fail")) == (int(bool(failing)), failing)
    assert with_status(report, "pass") == {step.name for step in STEPS} - failing
    assert all(cure in step["fix"] for step in report["steps"] if step["name"] in failing)
    if not failing:
        assert len({entry["replica"] for entry in report["steps"][0]["evidence"]}) == 3
    for shown in (str(report), *(path.read_text() for path in tmp_path.glob("drill.*"))):
        assert "SIGKILL" in shown
        assert not re.search(r"snap[_-]\w{6}|eyJ", shown)
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        "drill.html",
        "drill.txt",
        "scratch",
    ]


def own_file(folder, fixture, *changes):
    """The built-in drill file as a user's own, for a fixture that needs no token."""
    text = (ATLAS / "drill.toml").read_text()
    text = re.sub(r"\[\[tenants]]\n.*\n.*\n", "", text)
    text = text.replace("${SERVE_ATLAS}", shlex.join([*LOCKSTEP, "serve", fixture]))
    for old, new in changes:
        text = text.replace(old, new)
    (folder / "drill.toml").write_text(text)
    return folder / "drill.toml"


@pytest.mark.parametrize(
    ("fault", "sooner", "reason"),
    [
        ("store-reset-on-start", (", seconds = 0.5", ", seconds = 0"), "was started again"),
        ("tasks-orphaned", ("task_seconds = 10", "task_seconds = 3"), "still unfinished"),
    ],
)
def test_what_a_kill_loses_is_named(tmp_path, fault, sooner, reason):
    file = own_file(tmp_path, f"atlas+{fault}", sooner)
    code, report = json_report("drill", file, "--replicas", 2, "--only", "kill-replica")
    assert code == 1
    assert reason in report["steps"][0]["reason"]


def test_a_replica_that_cannot_start_is_reported_with_its_stderr(tmp_path):
    start = shlex.join([sys.executable, "-c", "raise SystemExit('port {port} is cursed')"])
    file = own_file(tmp_path, "atlas")
    code, report = json_report("drill", file, "--start", start, "--replicas", 2)
    assert (code, report["verdict"]) == (2, "unreachable")
    assert "exit code 1" in report["problems"][0]
    assert "is cursed" in report["stderr"]


def test_a_command_that_does_not_exist_still_gets_a_report(tmp_path):
    code, report = json_report("drill", own_file(tmp_path, "atlas"), "--start", "no-such {port}")
    assert (code, report["verdict"]) == (2, "unreachable")
    assert "cannot start no-such" in report["problems"][0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind(tmp_path, number):
    script = 'echo {port} > port{replica}; exec "$@" --http {port}'
    start = shlex.join(["sh", "-c", script, "sh", *LOCKSTEP, "serve", "atlas"])
    file = own_file(tmp_path, "atlas", ("seconds = 0.5 }", "seconds = 50 }"), ("= 10", "= 60"))
    command = [*LOCKSTEP, "drill", file, "--start", start, "--replicas", "2"]
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE) as process:
        while not any(path.stat().st_size for path in tmp_path.glob("*/trace.jsonl")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait(60) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["drill.toml", "port1", "port2"]
    for path in tmp_path.glob("port?"):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(path.read_text())))


def test_a_mistake_in_the_options_is_one_line():
    done = lockstep("drill", "--only", "kill-replicas")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "Error: unknown step 'kill-replicas'; the nearest is 'kill-replica'\n"
