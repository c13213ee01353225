"""Each shipped case gets its right answer from the real servers that its note names."""

import functools
import json

import pytest

from tests.support import ROOT, json_report, zoo_target

CORPUS = ROOT / "corpus"
CASES = {path: json.loads(path.read_bytes()) for path in sorted(CORPUS.glob("*/*.json"))}


def servers_of(case):
    note = case["note"]
    groups = [[note["server"]]] if "server" in note else note["answers"].values()
    return [server for group in groups for server in group]


def runs(is_allowed):
    return [
        pytest.param(path, server, id=f"{path.stem}-{server}")
        for path, case in CASES.items()
        if (path.parent.name == "allowed") == is_allowed
        for server in servers_of(case)
    ]


@functools.cache
def replayed(server, transport):
    """The findings of each case for this server, from one run."""
    paths = [
        path
        for path, case in CASES.items()
        if server in servers_of(case) and case["transport"] == transport
    ]
    tools = {tool for path in paths for tool in CASES[path]["note"]["allowTools"]}
    with zoo_target(server, transport) as target:
        _, report = json_report("replay", *target, *(f"--allow-tool={t}" for t in tools), *paths)
    assert "problems" not in report
    by_rule = {}
    for finding in report["findings"]:
        by_rule.setdefault(finding["ruleId"], []).append(finding)
    return {
        case["path"]: (
            case["status"],
            [f for rule, found in by_rule.items() if rule in case["reason"] for f in found],
        )
        for case in report["replayed"]
    }


@pytest.mark.parametrize(("path", "server"), runs(is_allowed=False))
def test_a_violation_fails_and_cites_its_requirement(path, server):
    status, findings = replayed(server, CASES[path]["transport"])[str(path)]
    cited = {name for finding in findings for name in finding["requirements"]}
    assert status == "fail"
    assert cited & set(CASES[path]["note"]["requirements"])


@pytest.mark.parametrize(("path", "server"), runs(is_allowed=True))
def test_an_allowed_answer_is_no_error(path, server):
    status, findings = replayed(server, CASES[path]["transport"])[str(path)]
    assert status != "skip"
    assert [finding["observed"] for finding in findings if finding["severity"] == "error"] == []
