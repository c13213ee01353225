import asyncio
import signal
import subprocess
import sys

import pytest

from mcp_lockstep.loop import run

PROGRAM = """
import asyncio, sys
from mcp_lockstep.loop import run

async def work():
    try:
        print("running", flush=True)
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        await asyncio.sleep(0.01)
        print("cleaned", flush=True)
        if "keep" not in sys.argv:
            raise
        return "partial"

def main():
    print(run(work(), pass_on_signal="pass" in sys.argv))

async def nested():
    main()

try:
    asyncio.run(nested()) if "nested" in sys.argv else main()
except KeyboardInterrupt:
    print("interrupted")
"""


def test_it_runs_inside_a_running_loop():
    async def outer():
        return run(asyncio.sleep(0, "done"))

    assert asyncio.run(outer()) == "done"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize(
    ("number", "mode", "after", "code"),
    [
        (signal.SIGINT, "", "interrupted", 0),
        (signal.SIGTERM, "nested", "interrupted", 0),
        (signal.SIGTERM, "keep", "partial", 0),
        (signal.SIGTERM, "keep pass", "", -signal.SIGTERM),
    ],
)
def test_a_signal_lets_cleanup_run(number, mode, after, code):
    command = [sys.executable, "-c", PROGRAM, *mode.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "running\n"
        process.send_signal(number)
        assert process.stdout.read().split() == ["cleaned", *after.split()]
    assert process.returncode == code
