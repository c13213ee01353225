"""Faults that take a short sequence: `diff` finds each, and its saved case fails in `replay`."""

import json

import pytest

from lockstep_checker.rules import RULES, select
from lockstep_checker.settings import Settings
from lockstep_diff import plan
from lockstep_diff.campaign import Budget
from lockstep_diff.case import Case
from lockstep_diff.reference import memory_target
from lockstep_diff.replay import run_replay
from lockstep_servers.catalogue import tool
from lockstep_servers.declaration import variant
from lockstep_servers.fixtures import BASES, declarations, load
from lockstep_servers.inputs import ask, form
from lockstep_servers.protocol import INTERNAL_ERROR, RpcError
from lockstep_servers.seams import offer, on_result
from mcp_lockstep.loop import run
from tests.diff.running import search

ASKERS = "test_input_required_result_*"
FAULTS = {
    ("lists", ""): "tool-order-varies tools-seldom-reordered tool-listed-twice"
    " tool-repeated-on-last-page cache-scope-by-page",
    ("clients", ""): "tools-by-client-name prompt-hidden-from-the-nameless",
    ("subscription", ""): "second-subscription-refused subscription-replaced",
    ("files", ""): "file-paths-unchecked",
    ("tool", "test_error_handling"): "tool-failure-as-rpc-error tool-names-in-any-case",
    ("tool", "*_basket"): "handles-in-sequence",
    ("tool", "test_simple_text"): "legacy-request-id-reused",
    ("tool", "test_tool_with_progress"): "legacy-progress-broadcast",
    ("cold start", ""): "prompts-loaded-by-list response-repeated-later",
    ("session", "slow_compute"): "tasks-old-tasks-unreachable",
    ("pairs", ""): "legacy-event-ids-restart",
    ("arguments", "p??"): "dependent-required-ignored",
    ("arguments", "plot"): "prefix-items-ignored",
    ("arguments", "ship"): "external-ref-allows-all",
    ("capabilities", "*_elicitation"): "missing-capability-as-internal-error",
    ("answers", "ask_name"): "any-answer-will-do form-answers-unchecked",
    (
        "answers",
        "*_elicitation",
    ): "extra-answers-refused missing-answers-refused crashes-when-declined",
    ("state", ASKERS): "request-state-unsigned request-state-unbound",
    ("state", "ask_name"): "request-state-spent-late",
    ("task", "failing_job"): "tasks-required-wrong-code tasks-required-unnamed tasks-ids-counted",
    ("task", "multi_input"): "tasks-stale-answer-refused tasks-resumes-on-partial-input"
    " tasks-cancelled-by-notification",
    ("task", "slow_compute"): "tasks-old-param-opts-in tasks-old-param-refused",
    (
        "handshake",
        "",
    ): "legacy-version-swapped legacy-oldest-version-offered legacy-roots-asked-early",
    ("session", ""): "legacy-session-ids-counted legacy-session-ids-from-clock"
    " legacy-ended-session-400 legacy-ended-session-served legacy-version-header-demanded"
    " legacy-replay-crosses-streams",
}


def only_flows(monkeypatch, *kinds):
    """Leaves the single requests out of a search, and the flows of other kinds."""

    async def no_singles(self, most):
        return []

    def chosen(make):
        return lambda *args: [recipe for recipe in make(*args) if recipe.flow in kinds]

    monkeypatch.setattr(plan.Plan, "singles", no_singles)
    monkeypatch.setattr(plan.Plan, "_random_flow", lambda self: plan.Recipe.of(self._bases.core[0]))
    monkeypatch.setattr("lockstep_diff.search._CASES_A_PROCESS", 10)
    monkeypatch.setattr(plan, "warm_flows", chosen(plan.warm_flows))
    monkeypatch.setattr(plan, "cold_flows", chosen(plan.cold_flows))


def replayed(fixture, case, settings):
    async def main():
        with memory_target(load(fixture), case.transport) as target:
            return await run_replay(target, Settings(**settings), RULES, {"case": case})

    return run(main()).cases["case"]


@pytest.mark.parametrize(
    ("name", "kind", "tools"),
    [(name, *key) for key, names in FAULTS.items() for name in names.split()],
)
def test_a_fault_is_found_and_its_case_fails_again(name, kind, tools, monkeypatch):
    only_flows(monkeypatch, kind)
    fault = declarations()[name]
    allowed = (tools, "test_simple_text") if tools else ()
    revision = BASES["legacy" if fault.base == "dual" else fault.base].revision
    settings = {"allow_tools": allowed, "revision": revision}
    # A cold start shows only the refusal, and `check` alone goes on to find its cause.
    rules = RULES if name == "prompts-loaded-by-list" else select(fault.trips)
    budget = Budget(300, findings=1)
    report = search(fault.fixture, fault.transports[-1], budget, rules, **settings)
    assert report.problems is None
    found = report.findings[0]
    assert rules is RULES or set(fault.breaks) <= set(found.requirements)
    again = replayed(fault.fixture, Case.from_json(json.loads(json.dumps(found.case))), settings)
    assert again.status == "fail"
    assert found.rule_id in [finding.rule_id for finding in again.findings]


def found_in(seam, monkeypatch, *kinds, allow_tools=()):
    only_flows(monkeypatch, *kinds)
    own = [variant("legal", "Is within its rights.", seam)]
    report = search("modern+legal", "http", Budget(120), own=own, allow_tools=allow_tools)
    assert report.problems is None
    assert all(report.coverage.mutations[f"sequence: {kind}"] for kind in kinds)
    return [*report.findings, *(report.flaky or ())]


@pytest.mark.parametrize("period", [2, 3, 4])
def test_a_list_that_changes_by_turns_is_not_said_to_follow_the_client(period, monkeypatch):
    def drop_now_and_then(call, result):
        call.server.state["lists"] = count = call.server.state.get("lists", 0) + 1
        if count % period == 0:
            result["prompts"].pop()

    found = found_in(on_result(drop_now_and_then, "prompts/list"), monkeypatch, "clients")
    assert "MCP148" not in [finding.rule_id for finding in found]


@pytest.mark.parametrize("period", [2, 3, 5])
def test_a_tool_that_fails_by_turns_is_not_accused(period, monkeypatch):
    def flaky(call):
        if "inputResponses" in call.params:
            call.server.state["retries"] = count = call.server.state.get("retries", 0) + 1
            if count % period == 0:
                raise RpcError(INTERNAL_ERROR, "Internal error")
        return str(ask(call, who=form("Who?", {"name": {"type": "string"}})))

    seam = offer(tool("flaky", "Fails by turns.", flaky))
    assert found_in(seam, monkeypatch, "answers", "state", allow_tools=("flaky",)) == []
