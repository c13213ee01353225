"""Each kind of seam does what it says, and the library's declarations are sound."""

import asyncio
import csv
import json

import pytest

from lockstep_servers import seams
from lockstep_servers.config import FixtureError
from lockstep_servers.core import Server
from lockstep_servers.declaration import fault
from lockstep_servers.fixtures import declarations, extend, load
from lockstep_servers.stdio import StdioConnection
from lockstep_servers.wire import Close, Delay, Exit, Raw
from tests.servers.harness import (
    LEGACY,
    MODERN,
    VARIANTS,
    Http,
    Pipe,
    legacy_request,
    note,
    on_a_loop,
    request,
    until,
)
from tests.support import ROOT

DISCOVER = request("server/discover")


def broken(*parts):
    return extend(load("modern"), fault("mine", "A fault.", *parts))


def written(config, *messages):
    output = []
    connection = StdioConnection(config, output.append, lambda code: output.append(b"<%d>" % code))
    for message in messages:
        connection.feed(json.dumps(message).encode() + b"\n")
    return output


def test_gates_can_be_dropped_replaced_and_moved():
    old = request("no/such", meta={"io.modelcontextprotocol/protocolVersion": "1"})
    assert Pipe().ask(old)["code"] == -32022
    assert Pipe(broken(seams.drop_gate("version-supported"))).ask(old)["code"] == -32601
    assert Pipe(broken(seams.refuse_with("version-supported", 7))).ask(old)["code"] == 7
    assert Pipe("modern+method-checked-first").ask(old)["code"] == -32601
    lenient = seams.on_refusal("tool-known", lambda call, error: {"content": [], "isError": True})
    assert Pipe(broken(lenient)).call("nope")["isError"]
    with pytest.raises(FixtureError, match="nearest is 'tool-known'"):
        Server(broken(seams.drop_gate("tool-know")))


@on_a_loop
async def test_input_and_the_http_head_can_be_rewritten():
    config = broken(
        seams.on_bytes(lambda call, data: data.replace(b"no/such", b"prompts/list")),
        seams.on_headers(lambda call, headers: headers.update({"mcp-method": "prompts/list"})),
        seams.on_message(lambda call, message: message.update(id=2)),
        seams.on_head(lambda call, head: setattr(head, "status", 201)),
    )
    exchange = await Http(config).post(request("no/such"))
    assert (exchange.status, exchange.json["id"]) == (201, 2)
    assert exchange.json["result"]["prompts"]


def test_an_edit_never_reaches_the_shared_catalogue():
    rename = seams.on_result(lambda call, result: result["tools"][0].update(name="x"), "tools/list")
    assert Pipe(broken(rename)).ask(request("tools/list"))["tools"][0]["name"] == "x"
    assert Pipe().ask(request("tools/list"))["tools"][0]["name"] != "x"


@on_a_loop
async def test_wire_events_play_in_order():
    events = [Raw(b"a"), b"b", Delay(0.001), {"method": "c"}, Exit(3), Raw(b"never")]
    output = written(broken(seams.on_response(lambda call, data: events)), DISCOVER)
    assert output == [b"ab\n"]
    await until(lambda: len(output) > 1)
    assert output[1:] == [b'{"method":"c"}\n', b"<3>"]
    assert written(broken(seams.on_response(lambda call, data: [Close(), data])), DISCOVER) == []


@on_a_loop
async def test_an_extra_message_turns_the_response_into_a_stream():
    exchange = await Http(broken(seams.send_also(lambda call: note("x"), after=True))).post(
        DISCOVER
    )
    assert [message.get("method") for message in exchange.messages] == [None, "notifications/x"]


def test_faults_combine_and_bring_what_they_need():
    config = load("modern+ping-served+logging-declared+ping-served")
    assert [d.name for d in config.declarations] == [
        "ping-served",
        "no-deprecated",
        "logging-declared",
    ]
    assert "code" not in Pipe(config).ask(request("ping"))
    assert load("modern+mine", own=[fault("mine", "A fault.")]).declarations[0].name == "mine"


def test_every_declaration_builds_and_cites_real_requirements():
    with (ROOT / "checker/lockstep_checker/spec/requirements.tsv").open() as table:
        known = {row[0] for row in csv.reader(table, delimiter="\t", quoting=csv.QUOTE_NONE)}
    for declared in declarations().values():
        assert set(declared.breaks) <= known, declared.name
        assert declared in Server(load(declared.fixture)).config.declarations


@pytest.mark.parametrize("declared", VARIANTS, ids=lambda declared: declared.name)
@on_a_loop
async def test_a_legal_variant_stays_within_the_published_schema(declared):
    legacy = declared.base == "legacy"
    pipe = Pipe(declared.fixture, LEGACY if legacy else MODERN)
    make = legacy_request if legacy else request
    asked = [make("prompts/list", 1), make("resources/read", 2, uri="test://static-text")]
    asked += [make("tools/call", 3, name="add", arguments={}), make("no/such", 4)]
    replies = [reply for message in asked for reply in pipe.send(message)]
    while len(replies) < len(asked):
        replies += await pipe.more()
    assert sorted(reply["id"] for reply in replies) == [1, 2, 3, 4]
    assert "result" in next(reply for reply in replies if reply["id"] == 1)


@on_a_loop
async def test_an_endless_reply_stops_when_the_client_goes():
    http = Http("modern+endless-reply")
    exchange = http.start(DISCOVER)
    await until(lambda: len(exchange.body) > 2**20)
    exchange.gone.set()
    await exchange.finished
    await asyncio.gather(*http.app.server.sending, return_exceptions=True)
    assert not http.app.server.sending
