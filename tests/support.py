"""What several test modules need: real processes, free ports and the published schemas."""

import contextlib
import json
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PUBLISHED = ROOT.parent / "shared" / "spec"
LOCKSTEP = [sys.executable, "-m", "mcp_lockstep"]
ZOO = [sys.executable, str(ROOT / "tests" / "zoo" / "zoo")]

needs_published = pytest.mark.skipif(
    not PUBLISHED.is_dir(), reason="the published MCP schemas are not beside this checkout"
)


def lockstep(*arguments, timeout=180, **options):
    """Run the command as a user would."""
    command = [*LOCKSTEP, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def json_report(*arguments, **options):
    done = lockstep(*arguments, "--format", "json", **options)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def listening(*command, **options):
    """Run a command whose last argument is a port, and give its MCP URL once it listens."""
    port = free_port()
    with subprocess.Popen([*command, str(port)], stdout=subprocess.DEVNULL, **options) as process:
        try:
            for _ in range(3000):
                assert process.poll() is None, f"{command} exited"
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


def served(fixture, *arguments):
    return listening(*LOCKSTEP, "serve", fixture, *arguments, "--http")


def zoo_served(name):
    return listening(*ZOO, "http", name, stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def zoo_target(name, transport):
    """The options that name a zoo server as a target."""
    if transport == "stdio":
        yield ["--stdio", shlex.join([*ZOO, "stdio", name])]
    else:
        with zoo_served(name) as url:
            yield ["--http", url]
