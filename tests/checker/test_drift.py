"""Lawful things that happen to a server in the middle of a run, for `check` and `diff` alike."""

import asyncio

import pytest

from lockstep_checker.rules import RULES
from lockstep_checker.runner import run_check
from lockstep_checker.settings import Settings
from lockstep_diff.budget import Budget
from lockstep_diff.reference import memory_target
from lockstep_servers.asgi import respond
from lockstep_servers.declaration import fault
from lockstep_servers.fixtures import load
from lockstep_servers.seams import on_result, refuse, wrap_app
from lockstep_servers.wire import Head
from tests.diff.running import search


def backend_is_down(call):
    return call.method == "prompts/get" and 10 < call.server.count("gets") < 18


def deploy(call, result):
    """From the twentieth result on, `add` calls its sum a total."""
    if call.server.count("results") < 20:
        return
    for tool in result.get("tools", ()):
        if tool["name"] == "add":
            tool["outputSchema"] = {"type": "object", "required": ["total"]}
    if "sum" in result.get("structuredContent", ()):
        result["structuredContent"] = {"total": result["structuredContent"]["sum"]}


def unavailable_for_a_moment(app, server):
    async def gateway(scope, receive, send):
        if server.count("requests") in (30, 31):
            return await respond(send, Head(503, {"content-type": "text/html"}), b"Restarting")
        return await app(scope, receive, send)

    return gateway


HAPPENINGS = {
    "outage": ("http", refuse(backend_is_down, -32603, "No database")),
    "deploy": ("http", on_result(deploy)),
    "restart": ("http", wrap_app(unavailable_for_a_moment)),
    "line-limit": ("stdio", refuse(lambda call: len(call.raw) > 32_000, -32600, "No")),
}


def errors_in(findings):
    return [each.observed for each in findings if each.severity == "error"]


@pytest.mark.parametrize("name", HAPPENINGS)
def test_it_is_no_error(name):
    transport, seam = HAPPENINGS[name]
    own = [fault(name, "Is lawful.", seam)]

    async def check():
        with memory_target(load(f"modern+{name}", own), transport) as target:
            return await run_check(target, Settings(allow_tools=("add",)), RULES)

    result = asyncio.run(check())
    assert (errors_in(result.findings), result.problems) == ([], [])
    report = search(f"modern+{name}", transport, Budget(900), own=own, allow_tools=("add",))
    assert (errors_in(report.findings), report.problems) == ([], None)
