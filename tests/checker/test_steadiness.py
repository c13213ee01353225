"""Whatever a server does, a run ends, says why, and leaves nothing behind."""

import asyncio
import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lockstep_checker.rule import RESULTS, watch
from lockstep_checker.rules import select
from lockstep_checker.runner import run_check
from lockstep_checker.settings import Settings
from lockstep_diff.reference import memory_target
from lockstep_servers.declaration import fault
from lockstep_servers.fixtures import declarations, load
from lockstep_servers.seams import on_error, on_response
from lockstep_servers.wire import Delay
from tests.support import LOCKSTEP

# These break no rule, however unpleasant they are.
HARMLESS = {"floods-stderr", "huge-numbers", "slow-schema", "ten-thousand-tools"}
SILENT = {"never-answers", "trickles", "endless-stream", "stops-reading"}
HOSTILE = [
    pytest.param(each.name, transport, id=f"{each.name}-{transport}")
    for each in declarations().values()
    if each.kind == "hostile"
    for transport in each.transports
]
# A child's peak starts at its parent's, so the parent has to be small.
TELLS_PEAK_MEMORY = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stderr=subprocess.STDOUT)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(code)
"""


@pytest.mark.parametrize(("name", "transport"), HOSTILE)
def test_a_hostile_server_gets_a_verdict_in_bounded_memory(name, transport, tmp_path):
    command = [*LOCKSTEP, "check", "--fixture", f"modern+{name}", "--transport", transport]
    command += ["--timeout", "500"] if name in SILENT else []
    done = subprocess.run(
        [sys.executable, "-c", TELLS_PEAK_MEMORY, *command, "--format", "json"],
        capture_output=True,
        cwd=tmp_path,
    )
    report = json.loads(done.stdout)
    assert report["ready"] is (name in HARMLESS), report.get("problems")
    assert (done.returncode == 0) is report["ready"]
    assert "crashed" not in str(report.get("problems"))
    assert sys.platform != "linux" or int(done.stderr) < 300 * 1024
    assert list(tmp_path.iterdir()) == []


def test_a_rule_that_crashes_makes_the_run_incomplete():
    @watch("ACME001", "crashes", on=RESULTS, title="Crashes", fix="None.")
    def crashes(exchange):
        yield exchange.result["no such member"]

    async def check():
        with memory_target(load("modern"), "http") as target:
            return await run_check(target, Settings(), [crashes])

    (problem,) = asyncio.run(check()).problems
    assert "crashed" in problem


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("command", ["check", "diff"])
@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM])
def test_no_grandchild_is_left_behind(command, ending, tmp_path):
    pids = tmp_path / "pids"
    server = [*LOCKSTEP, "serve", "modern+never-answers" if ending else "modern", "--stdio"]
    script = f"trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $! >> {pids}; {shlex.join(server)}"
    options = ["--examples", "10"] if command == "diff" else []
    with subprocess.Popen(
        [*LOCKSTEP, command, *options, "--stdio", shlex.join(["sh", "-c", script])],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        assert eventually(lambda: pids.exists() and len(pids.read_text().split()) >= 2)
        if ending:
            process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode == 0) is (ending is None)
    assert eventually(lambda: not any(map(is_running, pids.read_text().split())))


def test_a_swallowed_request_is_not_taken_for_a_hang():
    def answer(call, data):
        is_lost = call.id is not None and call.server.state.pop("is_upset", False)
        return () if is_lost else (Delay(0.001), data)

    upset = on_error(lambda call, _: call.server.state.update(is_upset=True), -32700)
    own = [fault("swallows", "Loses what follows broken JSON.", upset, on_response(answer))]

    async def check():
        with memory_target(load("modern+swallows", own), "stdio") as target:
            return await run_check(target, Settings(timeout=1.5), select(["MCP101", "MCP112"]))

    result = asyncio.run(check())
    assert [f.observed for f in result.findings] == ["A server/discover request got no answer."]
