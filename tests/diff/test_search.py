import json

import pytest

from lockstep_checker.rules import RULES
from lockstep_checker.settings import Settings
from lockstep_checker.target import HttpTarget
from lockstep_diff.budget import Budget
from lockstep_diff.rig import REMOTE_RATE, paced
from lockstep_servers.declaration import fault
from lockstep_servers.protocol import CLIENT_INFO
from lockstep_servers.seams import on_response, on_result, refuse
from lockstep_servers.wire import Delay
from tests.diff.running import HIDDEN, first_finding, search


def bodies(finding):
    return [json.loads(step["body"]) for step in finding.case["steps"]]


@pytest.mark.parametrize(
    ("fixture", "transport"), [("modern", "http"), ("dual", "stdio"), ("legacy", "http")]
)
def test_a_compliant_server_gets_no_finding(fixture, transport):
    report = search(fixture, transport, Budget(900), allow_tools=("*",))
    assert (report.findings, report.flaky, report.problems) == ([], None, None)
    assert report.cases == 900
    assert {"tools/call", "prompts/get", "resources/read"} <= report.coverage.methods.keys()


def test_an_allowed_difference_is_counted_with_its_reason():
    report = search("modern+other-error-statuses", "http", Budget(200))
    (difference,) = [each for each in report.differences if each.name == "error-status"]
    assert report.ready
    assert (difference.target.response.status, difference.reference.response.status) == (422, 200)


def test_there_are_enough_hidden_faults():
    assert len(HIDDEN) >= 25


def test_a_value_is_shrunk_to_its_boundary():
    (request,) = bodies(first_finding("id-wraps-at-32-bits"))
    assert (request["method"], request["id"]) == ("prompts/get", 2**31)


def test_a_sequence_is_shrunk_to_the_steps_that_matter():
    finding = first_finding("hints-lost-after-read")
    assert [body["method"] for body in bodies(finding)] == ["resources/read", "prompts/list"]
    assert len(finding.evidence) == len(finding.reference) == 2


@pytest.mark.parametrize(
    "name",
    [
        *("tasks-result-served", "tasks-capability-wrong-code", "tasks-logs-on-subscription"),
        *("tasks-not-durable", "invalid-arguments-as-internal-error", "cursor-in-a-circle"),
        *("unserved-version-advertised", "legacy-stream-left-open", "legacy-any-version-accepted"),
    ],
)
def test_a_short_sequence_shows_a_fault_of_the_checker(name):
    assert first_finding(name, allow_tools=("*",)).case["steps"]


def test_a_step_can_go_without_the_session():
    (step,) = first_finding("legacy-missing-session-404").case["steps"]
    assert step["sessionless"] is True


def test_a_death_is_tied_to_its_case_and_the_search_goes_on():
    report = search("modern+long-line-kills", "stdio", Budget(700))
    assert report.cases == 700
    assert "one-response.died.long" in [finding.cause for finding in report.findings]
    assert all(len(f.case["steps"][-1]["body"]) > 65_536 for f in report.findings)


def test_one_fault_gives_one_finding_and_hides_no_other():
    fixture = "modern+no-list-cache-hints+shallow-meta-only+negative-token-refused"
    causes = [
        sorted(
            finding.cause for finding in search(fixture, "http", Budget(700, seed=seed)).findings
        )
        for seed in (1, 2)
    ]
    assert (
        causes[0]
        == causes[1]
        == [
            "cache-hints-missing",
            "unknown-keys-refused.error-32603.nested",
            "valid-request-refused.error-32602.progress-integer.negative",
        ]
    )


def test_a_hanging_case_does_not_use_up_the_budget():
    hang = on_response(lambda call, data: (Delay(60), data) if call.id == -1 else (data,))
    own = [fault("hangs", "Sits on the id -1.", hang)]
    report = search("modern+hangs", "http", Budget(600), own=own, timeout=1.5)
    (finding,) = report.findings
    assert (report.cases, finding.name, bodies(finding)[-1]["id"]) == (600, "one-response", -1)


def test_a_slow_answer_is_not_called_silence():
    wait = on_response(lambda call, data: (Delay(0.8), data) if call.id == -1 else (data,))
    report = search("modern+slow", "stdio", Budget(300), own=[fault("slow", "Is slow.", wait)])
    assert (report.findings, report.flaky) == ([], None)


def test_what_does_not_repeat_is_flaky():
    def lose_once(call, result):
        if CLIENT_INFO not in call.meta and call.server.state.setdefault("once", call) is call:
            del result["resultType"]

    own = [fault("once", "Loses one resultType.", on_result(lose_once))]
    report = search("modern+once", "http", Budget(300), own=own)
    assert report.findings == []
    assert [finding.rule_id for finding in report.flaky] == ["MCP004"]


def test_shards_share_no_case():
    def sent(index):
        seen = []
        own = [fault("spy", "Notes each body.", refuse(lambda c: seen.append(c.params), 0, ""))]
        search("modern+spy", "http", Budget(250, shard=(index, 2)), own=own)
        return {json.dumps(each) for each in seen if "com.example/value" in each["_meta"]}

    first, second = sent(0), sent(1)
    assert first and second and first.isdisjoint(second)


def test_only_the_chosen_rules_are_reported():
    rules = [rule for rule in RULES if rule.name != "valid-request-refused"]
    assert search("modern+negative-token-refused", "http", Budget(300), rules).findings == []


@pytest.mark.parametrize(
    ("url", "given", "rate"),
    [
        ("https://mcp.invalid/", None, REMOTE_RATE),
        ("https://mcp.invalid/", 3, 3),
        ("http://localhost:1/", None, None),
    ],
)
def test_only_a_remote_host_is_paced(url, given, rate):
    assert paced(HttpTarget(url), Settings(rate=given)).rate == rate


def test_a_crash_of_ours_keeps_what_was_found(monkeypatch):
    async def crash(self):
        raise KeyError("a bug")

    monkeypatch.setattr("lockstep_diff.search.Search.finish", crash)
    report = search("modern+id-as-string", "http", Budget(100))
    assert report.verdict == "incomplete" and "crashed" in report.problems[0]
    assert "MCP113" in {finding.rule_id for finding in report.findings}
