"""Faults behind a value that only one kind of case holds, and lawful things that resemble them."""

import pytest

from lockstep_diff.budget import Budget
from lockstep_servers.declaration import fault
from lockstep_servers.seams import (
    before_gate,
    drop_gate,
    on_response,
    on_result,
    refuse,
)
from lockstep_servers.wire import Delay
from tests.diff.running import search

TASKS = "io.modelcontextprotocol/tasks"


def found_with(*seams, transport="stdio", cases=4000, most=1, tools=()):
    own = [fault("planted", "Is under test.", *seams)]
    budget = Budget(cases, findings=most)
    return search("modern+planted", transport, budget, own=own, timeout=1.5, allow_tools=tools)


def argument(call, name):
    arguments = call.params.get("arguments")
    return arguments.get(name) if isinstance(arguments, dict) else None


def watches_twice(call):
    uris = call.params.get("notifications", {})
    return (
        isinstance(uris, dict) and uris.get("resourceSubscriptions") == ["test://static-text"] * 2
    )


def null_for_no_values(call, result):
    if call.params["ref"]["type"] == "ref/resource" and not result["completion"]["values"]:
        result["completion"]["values"] = None


def decode_uri(_, result):
    for each in result.get("contents", ()):
        each["uri"] = each["uri"].replace("%20", " ")


def any_extension_will_do(call):
    if isinstance(extensions := call.capabilities.get("extensions"), dict) and extensions:
        extensions[TASKS] = {}


def silent_when(when):
    return on_response(lambda call, data: () if when(call) else (data,))


FAULTS = {
    "valid-request-refused.error-32603.filter-resources.one-twice": {
        "seams": [refuse(watches_twice, -32603, "Duplicate key")]
    },
    "completion-shape": {"seams": [on_result(null_for_no_values, "completion/complete")]},
    "uri-syntax": {"seams": [on_result(decode_uri, "resources/read")]},
    "param-header-required.served": {
        "seams": [
            drop_gate("param-header-present", when=lambda c: argument(c, "dry_run") is False)
        ],
        "transport": "http",
        "tools": ("route",),
    },
    "task-unasked": {
        "seams": [before_gate("params-shape", any_extension_will_do, "tools/call")],
        "tools": ("slow_compute",),
    },
    "one-response.unanswered.tool-text.control": {
        "seams": [silent_when(lambda call: argument(call, "text") == "a\nb")],
        "tools": ("echo",),
    },
}


@pytest.mark.parametrize("cause", FAULTS)
def test_it_is_found(cause):
    how = dict(FAULTS[cause])
    report = found_with(*how.pop("seams"), **how)
    assert [finding.cause for finding in report.findings] == [cause]


def test_an_answer_that_is_thousands_of_messages_late_is_not_taken_for_another():
    def late_if_negative(call, data):
        return (Delay(0.3), data) if type(call.id) is int and call.id < 0 else (data,)

    report = found_with(on_response(late_if_negative), cases=1500, most=None)
    assert (report.findings, report.flaky) == ([], None)


def test_a_tool_may_take_any_time_over_a_large_number():
    def is_large(call):
        return call.params.get("name") == "add" and argument(call, "a") == 2**31

    report = found_with(silent_when(is_large), cases=1500, most=None, tools=("add",))
    assert (report.findings, report.flaky) == ([], None)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_what_a_tool_has_removed_is_not_missed(transport):
    def remove(call, _):
        call.server.state["is_removed"] |= argument(call, "text") == ""

    def is_removed(call):
        return call.server.state.setdefault("is_removed", False) and call.method == "prompts/get"

    seams = refuse(is_removed, -32602, "No such prompt"), on_result(remove, "tools/call")
    report = found_with(*seams, transport=transport, cases=1500, most=None, tools=("echo",))
    assert (report.findings, report.flaky) == ([], None)
