import json
import shlex
import sys

import pytest

from lockstep_checker.wire.codec import show
from lockstep_diff.brakes import Brakes
from lockstep_diff.budget import Budget
from lockstep_diff.causes import _template
from lockstep_diff.recipe import Base, Recipe
from lockstep_servers.declaration import fault
from lockstep_servers.seams import drop_gate, on_result, refuse
from tests.diff.running import search
from tests.support import free_port, json_report

DIES_ON_A_NEGATIVE_ID = """
import os, sys, uvicorn
from lockstep_servers.asgi import asgi_app
from lockstep_servers.declaration import fault
from lockstep_servers.fixtures import load
from lockstep_servers.seams import refuse

dies = fault("dies", "Exits.", refuse(lambda call: call.id == -1 and os._exit(3), 0, ""))
uvicorn.run(asgi_app(load("modern+dies", [dies])), port=int(sys.argv[1]), log_level="error")
"""


def test_a_fence_does_not_take_the_harm_meant_for_the_next_request():
    (finding,) = search("modern+parse-error-spoils-next", "stdio", Budget(700)).findings
    _, spoilt = finding.case["steps"]
    assert "-32700" in finding.evidence[0].response.summary
    assert json.loads(spoilt["body"])["method"] == "server/discover"


def test_a_known_cause_does_not_hide_the_same_value_on_another_method():
    def is_odd(call):
        return call.meta.get("com.example/value") is True

    def lose_type(call, result):
        if is_odd(call) and call.method == "completion/complete":
            del result["resultType"]

    refusal = refuse(lambda c: is_odd(c) and c.method != "completion/complete", -32603, "Failed")
    own = [fault("both", "Has two faults behind one value.", refusal, on_result(lose_type))]
    report = search("modern+both", "http", Budget(1500), own=own)
    assert sorted(f.name for f in report.findings) == [
        "result-type-missing",
        "unknown-keys-refused",
    ]


def test_jobs_that_lose_their_server_hand_over_to_one_that_can_restart_it():
    port = str(free_port())
    start = shlex.join([sys.executable, "-c", DIES_ON_A_NEGATIVE_ID, port])
    code, report = json_report(
        *("diff", "--http", f"127.0.0.1:{port}/mcp", "--start", start),
        *("--jobs", 2, "--examples", 900),
    )
    assert (code, report.get("problems"), report["cases"]) == (1, None, 900)
    assert [each["cause"] for each in report["findings"]] == [
        "one-response.died.id-integer.negative"
    ]


def test_a_check_that_is_missing_is_one_finding_whatever_gets_through():
    gates = (drop_gate(f"{header}-header-match") for header in ("name", "method"))
    own = [fault("blind", "Compares no header.", *gates, drop_gate("header-characters"))]
    causes = {f.cause for f in search("modern+blind", "http", Budget(2500), own=own).findings}
    assert {cause for cause in causes if "-raw" not in cause} == {
        "method-header-mismatch.served",
        "name-header-mismatch.served",
    }


def test_one_lax_comparison_is_one_finding_night_after_night(tmp_path):
    def starts_right(call):
        return call.headers.get("mcp-method", "").startswith(call.method)

    lax = drop_gate("method-header-match", when=starts_right)
    own = [fault("lax", "Compares only the start of a header.", lax)]
    for _ in range(2):
        report = search("modern+lax", "http", Budget(4000), own=own, corpus=str(tmp_path))
        assert [f.cause for f in report.findings] == [
            "method-header-mismatch.served.method-header-wrong"
        ]


def test_a_stall_that_was_not_its_doing_does_not_cost_a_method_its_cases():
    brakes, plain = Brakes(), Recipe.of(Base("tools/list"))
    brakes.strike(plain.moves[0])
    assert brakes.applied(plain) is None
    brakes.pardon(plain.moves[0])
    assert brakes.applied(plain) == plain


def test_a_value_that_is_cut_short_in_the_finding_makes_no_cause_of_its_own():
    values = ("a", 7, "x" * 300, "two words " * 30, 'a"b,' * 40)
    observed = (f'The id {show(value)} came back as "other".' for value in values)
    assert set(map(_template, observed)) == {"The id came back as ."}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("answered-id-still-taken", "valid-request-refused.error-32600"),
        ("id-cut-at-nul", "result-id.id-string.control"),
    ],
)
def test_what_does_not_repeat_as_it_was_seen_still_leads_to_its_cause(name, cause):
    target = "--fixture", f"modern+{name}", "--transport", "stdio"
    _, report = json_report("diff", *target, "--examples", 5000, "--seed", 1)
    assert any(each["cause"].startswith(cause) for each in report["findings"])
