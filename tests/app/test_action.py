import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support import LOCKSTEP, ROOT

SCRIPTS = ROOT / ".github" / "action"
ACTION = (ROOT / "action.yml").read_text()
BROKEN = shlex.join([*LOCKSTEP, "serve", "modern+ping-served", "--stdio"])


def run_action(folder, **inputs):
    """Run the script with the environment that action.yml would give it."""
    variables = dict(re.findall(r"(INPUT_\w+): \$\{\{ inputs\.([\w-]+) \}\}", ACTION))
    env = {name: inputs.pop(key.replace("-", "_"), "") for name, key in variables.items()}
    assert not inputs, "action.yml does not pass these on"
    outputs, summary = folder / "outputs", folder / "summary"
    summary.touch()
    env |= {"GITHUB_OUTPUT": outputs, "GITHUB_STEP_SUMMARY": summary, "RUNNER_TEMP": folder}
    done = subprocess.run([sys.executable, SCRIPTS / "run.py"], env=os.environ | env, cwd=folder)
    lines = outputs.read_text().splitlines()
    return done.returncode, dict(line.split("=", 1) for line in lines), summary.read_text()


def test_a_finding_fails_the_step_and_fills_the_outputs(tmp_path):
    code, outputs, summary = run_action(tmp_path, stdio=BROKEN, args="--only MCP006", sarif="a b")
    assert (code, outputs["ready"], outputs["errors"], outputs["warnings"]) == (
        1,
        "false",
        "1",
        "0",
    )
    assert set(outputs) == set(re.findall(r"steps\.run\.outputs\.(\w+)", ACTION))
    assert "NOT READY" in summary
    assert "MCP006" in (tmp_path / "a b").read_text()


def test_the_gate_and_the_summary_can_be_switched_off(tmp_path):
    inputs = {"fail_on": "never", "step_summary": "false", "args": "--only MCP006"}
    code, outputs, summary = run_action(tmp_path, stdio=BROKEN, **inputs)
    assert (code, outputs["ready"], summary) == (0, "false", "")


def test_no_shell_reads_an_input(tmp_path):
    code, outputs, _ = run_action(
        tmp_path, stdio="x", baseline="$(touch made)", args="; touch made"
    )
    assert (code, outputs) == (2, {"ready": "false"})
    assert not (tmp_path / "made").exists()
    assert not re.search(r"run: .*\$\{\{", ACTION)


def test_the_action_installs_its_own_ref_unless_given_a_version():
    requirement = runpy.run_path(str(SCRIPTS / "install.py"))["requirement"]
    assert requirement("") == str(ROOT)
    assert requirement("v0.2.0") == "mcp-lockstep==0.2.0"
    with pytest.raises(SystemExit):
        requirement("1 --index-url x")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflows_pass_actionlint():
    workflows = sorted((ROOT / ".github" / "workflows").glob("*.yml"))
    done = subprocess.run(["actionlint", *workflows], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
