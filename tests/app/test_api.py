import asyncio
import inspect
import re
import subprocess
import sys

import httpx
import pytest

import mcp_lockstep
from lockstep_checker.rules import RULES
from lockstep_checker.settings import Settings
from lockstep_servers.asgi import asgi_app
from lockstep_servers.fixtures import load
from mcp_lockstep import TargetError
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


def test_diff_saves_a_case_that_replay_runs_and_a_baseline_excuses(tmp_path):
    def app(name):
        return asgi_app(load(name))

    cases, known = tmp_path / "cases", tmp_path / "known.json"
    found = mcp_lockstep.diff(app(BROKEN), examples=300, seed=1, corpus=cases, only="MCP006")
    assert set(codes(found)) == {"MCP006"}
    mcp_lockstep.write_baseline(known, found)
    excused = mcp_lockstep.replay(app(BROKEN), cases, baseline=known)
    assert (excused.ready, mcp_lockstep.exit_code(excused)) == (False, 0)
    assert mcp_lockstep.replay(app("modern"), cases, baseline=known).stale


def test_a_callers_timeout_ends_diff():
    async def main():
        async with asyncio.timeout(0.2):
            await mcp_lockstep.diff_async(asgi_app(load("modern")), time=600)

    with pytest.raises(TimeoutError):
        asyncio.run(main())


def test_drill_stays_a_function_once_it_has_run():
    report = mcp_lockstep.drill(design="memory", replicas=2, only="spread")
    assert [(step.name, step.status) for step in report.steps] == [("spread", "fail")]
    assert callable(mcp_lockstep.drill)


def test_every_setting_has_a_keyword():
    assert set(vars(Settings())) <= set(mcp_lockstep.Options.__annotations__)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: mcp_lockstep.serve("modrn").__enter__(), TargetError, "modern"),
        (lambda: mcp_lockstep.fixture("modern", "sse"), TargetError, "stdio or http"),
        (lambda: mcp_lockstep.check("server", revision="2024"), TargetError, "revision"),
        (lambda: mcp_lockstep.check("server", timeout=0), TargetError, "timeout must be above"),
        (lambda: mcp_lockstep.check("server", allow_tool="a"), TypeError, "allow_tools"),
        (lambda: mcp_lockstep.diff("server", examples=0), TargetError, "examples must be above"),
        (lambda: mcp_lockstep.diff("server", jobs=2, rules=RULES[:1]), TargetError, "one job"),
        (lambda: mcp_lockstep.render([], "pdf"), ValueError, "the formats are"),
    ],
)
def test_the_callers_mistakes_raise(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()


def test_the_manuals_examples_run(tmp_path):
    manual = (ROOT / "docs" / "python.md").read_text()
    for number, example in enumerate(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)):
        (tmp_path / f"test_example_{number}.py").write_text(example)
    command = [sys.executable, "-m", "pytest", "-p", "mcp_lockstep.pytest_plugin"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
