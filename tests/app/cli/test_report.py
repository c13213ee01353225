import json
import re

import pytest

from mcp_lockstep import render
from tests.app.command import invoke
from tests.app.samples import cause, check_report, diff_report, finding, report, result


@pytest.fixture(autouse=True)
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, sample: (tmp_path / name).write_text(render(sample, "json"))


def test_a_folder_is_merged_with_each_file_once_and_the_result_is_gated(save, tmp_path):
    save("a.json", diff_report(cause("a")))
    save("b.JSON", diff_report(cause("b")))
    (tmp_path / "._a.json").write_bytes(b"\0\5\26\7")
    done = invoke("report", tmp_path, "a.json", "--format=json")
    merged = json.loads(done.stdout)
    assert (done.exit_code, merged["cases"], len(merged["findings"])) == (1, 200, 2)


def test_several_targets_are_compared(save):
    save("a.json", check_report())
    save("b.json", report(target="other"))
    done = invoke("report", ".", "--format", "markdown", "--fail-on", "never")
    assert done.exit_code == 0
    assert "| Verdict | NOT READY | READY |" in done.stdout
    assert re.search(r"\| MCP006 \S+ \| error \| - \|", done.stdout)


@pytest.mark.parametrize("option", ["--skip=MCP006", "--only=acme001"])
def test_the_findings_of_ones_own_rules_are_selected_like_any_other(save, option):
    save("a.json", report("check", finding(), finding("ACME001")))
    done = invoke("report", "a.json", option, "--format=json")
    kept = [each["ruleId"] for each in json.loads(done.stdout)["findings"]]
    assert (done.exit_code, kept) == (1, ["ACME001"])


@pytest.mark.parametrize("command", ["report", "replay --fixture modern"])
def test_an_input_is_not_overwritten(command, tmp_path):
    case = {"transport": "stdio", "revision": "2026-07-28", "steps": [{"body": "{}"}]}
    text = (
        render(report(), "json")
        if command == "report"
        else json.dumps({"schemaVersion": 1, **case})
    )
    (tmp_path / "a.json").write_text(text)
    done = invoke(*command.split(), ".", "--emit=html:a.json")
    assert (done.exit_code, (tmp_path / "a.json").read_text()) == (2, text)
    assert "both name" in done.stderr


def test_with_the_report_in_a_file_stderr_explains_the_exit_code(save, tmp_path):
    save("a.json", report(results=[result("MCP006", "pass")]))
    (tmp_path / "known").write_text('{"schemaVersion": 1, "entries": [{"ruleId": "MCP006"}]}')
    done = invoke("report", "a.json", "--baseline=known", "--output=a.html")
    assert done.exit_code == 1
    assert "remove from the baseline: MCP006" in done.stderr


def test_stderr_gives_a_ci_runner_no_command(save):
    save("a.json", report(problems=["it said ##[error]forged"]))
    assert "# #[error]forged" in invoke("report", "a.json", "--output=a.html").stderr
