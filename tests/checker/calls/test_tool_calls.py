"""Which tools run, how often, and what is never held against them."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from lockstep_checker.mirroring import Mirror, mirrors_of
from lockstep_checker.request import Request
from lockstep_checker.rules import RULES, select
from lockstep_checker.rules.tool_inputs import has_invalid_arguments
from lockstep_checker.runner import run_check
from lockstep_checker.scenarios.calls import MOST_ROUNDS, MOST_TOOLS
from lockstep_checker.settings import Settings
from lockstep_checker.surface import Listing, Surface
from lockstep_checker.wire.codec import ABSENT, dump
from lockstep_checker.wire.exchange import Sent
from lockstep_diff.reference import memory_target
from lockstep_servers.catalogue import Catalogue, tool
from lockstep_servers.declaration import variant
from lockstep_servers.fixtures import load
from lockstep_servers.inputs import ask, form
from lockstep_servers.protocol import INTERNAL_ERROR, RpcError
from lockstep_servers.seams import on_result

TRANSPORTS = pytest.mark.parametrize("transport", ["stdio", "http"])
TEXT = {"text": {"type": "string"}}


def check(config, transport="stdio", rules=RULES, **settings):
    async def run():
        with memory_target(config, transport) as target:
            return await run_check(target, Settings(**{"allow_tools": ("*",), **settings}), rules)

    return asyncio.run(run())


def offering(*tools):
    return replace(load("modern+no-deprecated+no-tasks"), catalogue=Catalogue().plus(*tools))


def counted(calls):
    return lambda call: calls.update([call.params["name"]]) or "ok"


def fired(result):
    assert result.problems == []
    return [finding.rule_id for finding in result.findings]


@TRANSPORTS
def test_only_allowed_tools_run(transport):
    calls = Counter()
    config = offering(
        *(tool(name, "", counted(calls), TEXT) for name in ("get", "get_all", "drop"))
    )
    assert fired(check(config, transport, allow_tools=("get",))) == []
    assert calls.keys() == {"get"}


def test_a_tool_gets_the_users_arguments():
    seen = []
    config = offering(tool("t", "", lambda call: seen.append(call.arguments) or "ok", TEXT))
    check(config, tool_arguments={"t": {"text": "mine"}})
    assert seen and all(arguments == {"text": "mine"} for arguments in seen)


def test_the_number_of_tools_called_is_bounded_and_named_ones_come_first():
    calls = Counter()
    config = offering(*(tool(f"t{n}", "", counted(calls)) for n in range(3 * MOST_TOOLS)))
    assert fired(check(config, allow_tools=("*", "t299"))) == []
    assert len(calls) == MOST_TOOLS and calls["t299"]


def test_a_tool_that_asks_for_ever_is_left_alone():
    calls = Counter()

    def nag(call):
        calls["nag"] += 1
        return {"resultType": "input_required", "requestState": "again"}

    assert fired(check(offering(tool("nag", "", nag)))) == []
    assert 0 < calls["nag"] <= 6 * MOST_ROUNDS


@TRANSPORTS
def test_a_tool_that_outlasts_the_timeout_is_called_once_and_not_accused(transport):
    calls = Counter()

    async def sleep(call):
        calls["slow"] += 1
        await asyncio.sleep(60)

    assert fired(check(offering(tool("slow", "", sleep)), transport, timeout=2)) == []
    assert calls["slow"] == 1


@pytest.mark.parametrize("period", [2, 3, 5])
def test_a_tool_that_fails_by_turns_is_not_accused(period):
    calls = Counter()

    def flaky(call):
        if call.params.get("inputResponses") is not None:
            calls["retries"] += 1
            if calls["retries"] % period == 0:
                raise RpcError(INTERNAL_ERROR, "Internal error")
        return str(ask(call, who=form("Who?", TEXT)))

    assert fired(check(offering(tool("flaky", "", flaky)), "http")) == []


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("asks-with-own-request", "MCP118"),
        ("name-header-optional-for-real-tools", "MCP185"),
        ("missing-answers-refused", "MCP382"),
    ],
)
def test_a_finding_comes_back_when_its_rule_runs_alone(fault, code):
    assert fired(check(load(f"modern+{fault}"), "http", select([code]))) == [code]


def test_a_read_that_asks_an_unable_client_is_found_with_no_tool_allowed():
    config = load("modern+no-deprecated+read-elicits-from-any-client")
    assert fired(check(config, allow_tools=())) == ["MCP373"]


def test_no_reads_keeps_the_file_rule_from_reading():
    assert fired(check(load("modern+no-deprecated+file-paths-unchecked"), reads=False)) == []


def call_of(schema, value, header=None):
    listed = {"name": "t", "inputSchema": {"properties": {"a": schema}, "required": ["a"]}}
    surface = Surface(
        "http", "2026-07-28", listings={"tools/list": Listing("name", items=[listed])}
    )
    params = {"name": "t", "arguments": {} if value is ABSENT else {"a": value}}
    body = dump({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return Request(
        Sent(body, headers=() if header is None else (("mcp-param-a", header),)), surface
    )


@pytest.mark.parametrize(
    ("kind", "value", "header", "mirror"),
    [
        ("string", "eu", " eu\t", Mirror.EQUAL),
        ("string", "eu", "EU", Mirror.DIFFERENT),
        ("string", "é", "=?base64?w6k=?=", Mirror.ENCODED),
        ("string", "é", "é", Mirror.INVALID),
        ("string", "", "", Mirror.UNSPECIFIED),
        ("string", None, None, Mirror.UNUSED),
        ("string", ABSENT, "eu", Mirror.UNSPECIFIED),
        ("string", 1, None, Mirror.UNSPECIFIED),
        ("integer", 0, None, Mirror.MISSING),
        ("integer", -42, "-42.0", Mirror.SAME_NUMBER),
        ("integer", 42, "4.2e1", Mirror.UNSPECIFIED),
        ("integer", 42, "43", Mirror.DIFFERENT),
        ("integer", 2**60, None, Mirror.UNSPECIFIED),
        ("boolean", True, "True", Mirror.UNSPECIFIED),
        ("boolean", True, "false", Mirror.DIFFERENT),
        ("number", 1.5, None, Mirror.UNSPECIFIED),
    ],
)
def test_how_a_header_stands_to_its_argument(kind, value, header, mirror):
    assert mirrors_of(call_of({"type": kind, "x-mcp-header": "A"}, value, header)) == {mirror}


@pytest.mark.parametrize(
    ("schema", "value", "is_invalid"),
    [
        ({"type": "string"}, ABSENT, True),
        ({"type": "string", "default": "x"}, ABSENT, False),
        ({"type": ["string", "null"]}, ABSENT, False),
        ({"type": "string"}, {"k": 1}, True),
        ({"type": "string"}, 1, False),
        ({"type": "integer"}, "seven", True),
        ({"type": "integer"}, " 7 ", False),
        ({"type": "integer", "maximum": 5}, 9, False),
        ({"enum": ["a", "b"]}, "c", True),
        ({"enum": ["a", "b"]}, "B", False),
    ],
)
def test_only_mistakes_that_no_coercion_mends_must_be_refused(schema, value, is_invalid):
    assert has_invalid_arguments(call_of(schema, value)) is is_invalid


def test_a_list_that_shrinks_after_the_survey_is_not_accused():
    def shrink(call, result):
        if call.server.state.setdefault("first list", call) is not call:
            result["prompts"].pop()

    own = [variant("shrinks", "Loses a prompt with time.", on_result(shrink, "prompts/list"))]
    assert fired(check(load("modern+shrinks", own), rules=select(["MCP148", "MCP801"]))) == []
