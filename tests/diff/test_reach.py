"""Faults behind a value that only one kind of case holds, and lawful things that resemble them."""

import re

import pytest

from lockstep_diff.budget import Budget
from lockstep_servers.asgi import respond
from lockstep_servers.declaration import fault
from lockstep_servers.seams import (
    before_gate,
    drop_gate,
    on_headers,
    on_response,
    on_result,
    refuse,
    wrap_app,
)
from lockstep_servers.wire import Delay, Head
from tests.diff.running import search

TASKS = "io.modelcontextprotocol/tasks"


def found_with(*seams, transport="stdio", cases=5000, most=1, tools=(), base="modern"):
    own = [fault("planted", "Is under test.", *seams, base=base)]
    budget = Budget(cases, findings=most)
    return search(f"{base}+planted", transport, budget, own=own, timeout=1.5, allow_tools=tools)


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


def read_like_parse_int(_, headers):
    if digits := re.match(r"-?\d+", headers.get("mcp-param-priority", "")):
        headers["mcp-param-priority"] = digits[0]


def read_like_cgi(_, headers):
    if "mcp_method" in headers:
        headers["mcp-method"] = headers["mcp_method"]


def trust_a_retry(call):
    if "inputResponses" in call.params:
        call.capabilities["elicitation"] = {}


def cut_fraction(call):
    if argument(call, "priority") == 1.5:
        call.params["arguments"]["priority"] = 1


def drop_address(call):
    if isinstance(argument(call, "address"), dict):
        del call.params["arguments"]["address"]


def bad_gateway_for_zero(app, _):
    async def gateway(scope, receive, send):
        event = await receive()
        if b'"id":0,' in event.get("body", b""):
            return await respond(send, Head(502, {"content-type": "text/html"}), b"Bad gateway")
        events = [event]

        async def receive_again():
            return events.pop() if events else await receive()

        return await app(scope, receive_again, send)

    return gateway


def mangle_id_in_version_error(call, data):
    return (data.replace(b'\\"', b"'") if b"-32022" in data else data,)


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
    "param-header-required.served.param-header-falsy.empty-and-absent": {
        "seams": [drop_gate("param-header-present", when=lambda c: argument(c, "region") == "")],
        "transport": "http",
        "tools": ("route",),
    },
    "error-id.id-string.version.punctuation": {
        "seams": [on_response(mangle_id_in_version_error)],
        "transport": "http",
        "cases": 1500,
    },
    "param-header-mismatch.served.param-header-2.with-a-fraction": {
        "seams": [on_headers(read_like_parse_int)],
        "transport": "http",
        "tools": ("route",),
    },
    "method-header-required.served": {
        "seams": [on_headers(read_like_cgi)],
        "transport": "http",
    },
    "input-capability-undeclared.after-another": {
        "seams": [before_gate("params-shape", trust_a_retry, "tools/call")],
        "tools": ("*_multi_round",),
    },
    "arguments-not-validated.served.tool-number.number": {
        "seams": [before_gate("params-shape", cut_fraction, "tools/call")],
        "tools": ("route",),
    },
    "arguments-not-validated.served": {
        "seams": [before_gate("params-shape", drop_address, "tools/call")],
        "tools": ("json_schema_2020_12_tool",),
    },
    "one-response.http-502.id-integer.zero": {
        "seams": [wrap_app(bad_gateway_for_zero)],
        "transport": "http",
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
    assert cause in [finding.cause for finding in report.findings]
    assert len({finding.rule_id for finding in report.findings}) == 1
    assert report.problems is None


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


def test_an_item_may_come_and_go_by_itself():
    def is_away(call):
        return call.method == "resources/read" and call.server.count("reads") % 40 > 20

    report = found_with(refuse(is_away, -32602, "No such resource"), cases=1200, most=None)
    assert (report.findings, report.flaky) == ([], None)


@pytest.mark.parametrize(("code", "message"), [(429, "No"), (-32603, "Rate limit exceeded")])
def test_a_rate_limit_is_no_refusal_of_how_a_request_is_written(code, message):
    def is_past_limit(call):
        return call.method == "prompts/get" and call.server.count("gets") > 20

    report = found_with(refuse(is_past_limit, code, message), cases=600, most=None)
    assert (report.findings, report.flaky) == ([], None)


def test_a_legacy_server_may_end_a_session_at_any_time():
    def end_some(call, _):
        if call.session and call.server.count("results") % 25 == 0:
            call.server.sessions.clear()

    report = found_with(on_result(end_some), base="legacy", transport="http", cases=900, most=None)
    assert (report.findings, report.flaky, report.problems) == ([], None, None)
    assert report.cases == 900


def test_a_tool_that_is_slow_now_and_then_is_neither_silent_nor_the_end_of_the_run():
    def late_by_turns(call, data):
        is_late = "progressToken" in call.meta and call.server.count("calls") == 5
        return (Delay(1.2), data) if is_late else (data,)

    slow = on_response(late_by_turns, "tools/call")
    report = found_with(slow, cases=600, most=None, tools=("echo",))
    assert (report.findings, report.problems) == ([], None)
