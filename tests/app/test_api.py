import asyncio
import inspect
import re
import subprocess
import sys

import httpx
import pytest

import mcp_lockstep
from lockstep_servers.asgi import asgi_app
from lockstep_servers.fixtures import load
from tests.support import ROOT

BROKEN = "modern+ping-served"


def codes(report):
    return [finding.rule_id for finding in report.findings]


def test_importing_the_package_imports_nothing_else():
    code = "import sys, mcp_lockstep.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = sorted(name for name in loaded if name.startswith(("mcp_lockstep", "lockstep_")))
    assert ours == ["mcp_lockstep", "mcp_lockstep.pytest_plugin"]


def test_every_public_name_exists_and_is_known_to_type_checkers():
    source = inspect.getsource(mcp_lockstep)
    for name in mcp_lockstep.__all__:
        assert getattr(mcp_lockstep, name) is not None
        assert f" {name} as {name}" in source


def test_an_asgi_application_is_checked_with_no_port():
    report = mcp_lockstep.check(asgi_app(load(BROKEN)), only="MCP006")
    assert (report.ready, report.transport, codes(report)) == (False, "http", ["MCP006"])


def test_both_forms_work_inside_a_running_loop():
    async def main():
        async with mcp_lockstep.serve_async(BROKEN) as server:
            plain = mcp_lockstep.check(server.url, only=["MCP006"], timeout=30)
            return plain, await mcp_lockstep.check_async(server.url, only=["MCP006"])

    assert [codes(report) for report in asyncio.run(main())] == [["MCP006"]] * 2


def test_a_served_command_is_a_target():
    with mcp_lockstep.serve(BROKEN, "stdio") as server:
        assert codes(mcp_lockstep.check(server.command, only="MCP006")) == ["MCP006"]


def test_a_config_is_served_until_the_block_ends():
    with mcp_lockstep.serve(load("modern")) as server:
        assert httpx.get(server.url).status_code == 405
    with pytest.raises(httpx.ConnectError):
        httpx.get(server.url)


def test_the_callers_mistakes_raise():
    with pytest.raises(mcp_lockstep.TargetError, match="modern"), mcp_lockstep.serve("modrn"):
        pass
    with pytest.raises(mcp_lockstep.TargetError, match="revision"):
        mcp_lockstep.check("server", revision="2024")


EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_run(example, tmp_path):
    (tmp_path / "test_example.py").write_text(example)
    runner = ["-m", "pytest", "-p", "mcp_lockstep.pytest_plugin"] if "def test_" in example else []
    command = [sys.executable, *runner, "test_example.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
