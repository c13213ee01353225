"""Streamable HTTP in both eras."""

import base64
from dataclasses import replace

import pytest

from lockstep_servers.config import Limits
from lockstep_servers.fixtures import load
from tests.servers.harness import (
    LEGACY,
    MODERN,
    Http,
    Pipe,
    initialize,
    legacy_request,
    note,
    on_a_loop,
    request,
    until,
)

SLOW = {"name": "slow_progress", "arguments": {"seconds": 60}}


def wrapped(text):
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost:5173", "mcp-session-id": "x", "last-event-id": "1"}, 200),
        ({"origin": "http://localhost.example.com"}, 403),
        ({"origin": "null"}, 403),
        ({"mcp-protocol-version": None}, 400),
        ({"mcp-protocol-version": LEGACY}, 400),
        ({"mcp-method": None}, 400),
        ({"mcp-method": "Tools/Call"}, 400),
        ({"mcp-name": None}, 400),
        ({"mcp-name": " route\t"}, 200),
        ({"mcp-name": wrapped("route")}, 200),
        ({"mcp-name": wrapped("\ufeffroute")}, 400),
        ({"mcp-name": wrapped("route").replace("base", "BASE")}, 400),
        ({"mcp-param-region": None}, 400),
        ({"mcp-param-region": "Zürich"}, 400),
        ({"mcp-param-region": "=?base64?!?="}, 400),
        ({"mcp-param-priority": "42.0"}, 200),
        ({"mcp-param-priority": "4_2"}, 400),
        ({"mcp-param-dry-run": "true"}, 400),
        ({"mcp-param-unknown": "x"}, 200),
    ],
)
@pytest.mark.parametrize("fixture", ["modern", "dual"])
@on_a_loop
async def test_headers(fixture, headers, status):
    message = request("tools/call", name="route", arguments={"region": "Zürich", "priority": 42})
    right = {"mcp-param-region": wrapped("Zürich"), "mcp-param-priority": "42"}
    exchange = await Http(fixture).post(message, right | headers)
    assert exchange.status == status
    assert "mcp-session-id" not in exchange.headers
    if status == 400:
        assert (exchange.json["id"], exchange.json["error"]["code"]) == (1, -32020)


@on_a_loop
async def test_statuses():
    http = Http(replace(load("modern"), limits=Limits(message_bytes=500)))
    assert (await http.post(request("ping"))).status == 404
    assert (await http.post(initialize())).status == 400
    assert (await http.post(request("tools/call", name="failing_job"))).status == 400
    streaming = request("tools/call", meta={"progressToken": 1}, name="test_streaming_elicitation")
    assert (await http.post(streaming)).status == 400
    assert (await http.post(note("anything"))).status == 202
    assert (await http.post(b'{"jsonrpc":"2.0","id":1,"result":{}}')).status == 400
    assert (await http.post(b" " * 501)).status == 413
    assert (await http.post(request("tools/list"), path="/other")).status == 404
    for verb in ("GET", "DELETE", "PUT"):
        refused = await http.post(verb=verb)
        assert (refused.status, refused.headers["allow"]) == (405, "POST")


@on_a_loop
async def test_a_disconnect_cancels_a_modern_request():
    http = Http()
    exchange = http.start(request("tools/call", meta={"progressToken": 1}, **SLOW))
    await until(lambda: exchange.messages)
    assert exchange.headers["x-accel-buffering"] == "no"
    await http.post(note("cancelled", requestId=1))
    [call] = http.app.server.running
    exchange.gone.set()
    await until(call.work.cancelled)
    assert not http.app.server.running


@on_a_loop
async def test_subscriptions_are_limited_and_closed_gracefully():
    http = Http(replace(load("modern"), limits=Limits(subscriptions=1)))
    listen = request("subscriptions/listen", notifications={})
    stream = http.start(listen)
    await until(lambda: stream.messages)
    assert (await http.post(listen)).status == 429
    http.app.close()
    await stream.finished
    assert stream.messages[-1]["result"]["resultType"] == "complete"


@pytest.mark.parametrize(("asked", "offered"), [("2025-06-18", "2025-06-18"), (MODERN, LEGACY)])
def test_versions_are_echoed_or_countered(asked, offered):
    assert Pipe("legacy", LEGACY).ask(initialize(asked))["protocolVersion"] == offered


def test_a_dual_process_serves_both_eras_at_once():
    assert Pipe("dual").ask(legacy_request("tools/list"))["code"] == -32602
    pipe = Pipe("dual", LEGACY)
    assert pipe.ask(legacy_request("resources/read", uri="x:y"))["code"] == -32002
    assert pipe.ask(request("resources/read", uri="x:y"))["code"] == -32602


@pytest.mark.parametrize("fixture", ["legacy", "dual"])
@on_a_loop
async def test_the_life_of_a_session(fixture):
    http, ping = Http(replace(load(fixture), limits=Limits(sessions=2))), legacy_request("ping")
    oldest, session = await http.session(), await http.session()
    assert (await http.post(ping, session)).json["result"] == {}
    assert (await http.post(ping)).status == 400
    assert (await http.post(ping, session | {"mcp-protocol-version": "1"})).status == 400
    assert (await http.post(ping, session, principal="eve")).status == 404
    await http.session()
    assert (await http.post(ping, oldest)).status == 404
    assert (await http.post(None, session, "DELETE")).status == 200
    assert (await http.post(ping, session)).status == 404


@on_a_loop
async def test_changes_go_to_the_standing_stream_only():
    http = Http("legacy")
    session = await http.session()
    stream = http.start(None, session, "GET")
    await http.post(legacy_request("resources/subscribe", uri="test://watched-resource"), session)
    update = legacy_request("tools/call", name="test_trigger_resource_update")
    assert "result" in (await http.post(update, session)).json
    await http.post(None, session, "DELETE")
    await stream.finished
    assert [sent["method"] for sent in stream.messages] == ["notifications/resources/updated"]


@on_a_loop
async def test_a_dropped_legacy_stream_resumes_where_it_stopped():
    http = Http("legacy")
    session = await http.session()
    first = http.start(legacy_request("tools/call", "c", name="test_elicitation"), session)
    [asked] = await until(lambda: first.messages)
    first.gone.set()
    await first.finished
    await http.post(legacy_request("tools/call", name="test_tool_with_logging"), session)
    answer = b'{"jsonrpc":"2.0","id":%d,"result":{"action":"cancel"}}' % asked["id"]
    assert (await http.post(answer, session)).status == 202
    resumed = await http.post(None, session | {"last-event-id": first.events[-1]["id"]}, "GET")
    assert [(sent["id"], sent["result"]["isError"]) for sent in resumed.messages] == [("c", True)]
    assert first.events[0]["data"] == ""
