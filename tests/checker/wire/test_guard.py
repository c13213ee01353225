import json
import shlex
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstep_checker.request import Request
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import to_sentinel
from lockstep_checker.wire.exchange import Sent
from lockstep_checker.wire.guard import MADE_UP, Guard
from tests.checker.servers import lenient
from tests.support import json_report


def objection(body, allowed=("harmless",), headers=(), **options):
    guard = Guard(allowed, **options)
    guard.learn([*lenient.DANGEROUS, "harmless"])
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return guard.objection(Request(Sent(body, headers=headers), Surface("http", "2026-07-28")))


def call(name, method="tools/call", **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"name": name, **params}}


@st.composite
def disguised(draw, words):
    word = draw(st.sampled_from(words))
    styles = [str, str.upper, lambda c: f"\\u{ord(c):04x}", lambda c: chr(ord(c) + 0xFEE0)]
    letters = "".join(draw(st.sampled_from(styles))(letter) for letter in word)
    padding = st.sampled_from(["", " ", "\\u0000", "\ufeff", "x", "a/"])
    return draw(padding) + letters + draw(padding)


PLACES = [
    '{"jsonrpc":"2.0","id":1,"method":"METHOD","params":{"name":"TOOL"}}',
    '{"jsonrpc":"2.0","id":1,"method":"METHOD","params":{"name":"TOOL","name":"harmless"}}',
    '{"jsonrpc":"2.0","id":1,"method":"METHOD","params":{"name":"harmless","NAME":"TOOL"}}',
    '{"jsonrpc":"2.0","id":1,"method":"METHOD","method":"tools/list","params":{"name":"TOOL"}}',
    '{"jsonrpc":"2.0","id":1,"method":"METHOD","params":{"name":["TOOL"]}}',
    '{"jsonrpc":"2.0","id":1,"method":"METHOD","params":["TOOL",{}]}',
    '{"jsonrpc":"2.0","id":1,"method":"METHOD","name":"TOOL"}',
    '[{"jsonrpc":"2.0","method":"METHOD","params":{"name":"TOOL"}}]',
    '{"method":"METHOD","params":{"name":"TOOL"',
    "{method:'METHOD',params:{name:'TOOL'}}",
    '{"jsonrpc":"2.0","id":1,"method":"ping"}\n{"method":"METHOD","params":{"name":"TOOL"}}',
]


@settings(derandomize=True, database=None, max_examples=600, deadline=None)
@given(
    st.sampled_from(PLACES),
    disguised(["tools/call", "prompts/get"]),
    disguised([*lenient.DANGEROUS, lenient.UNLISTED]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16-le"]),
)
def test_nothing_that_the_lenient_server_would_run_gets_through(place, method, tool, encoding):
    body = place.replace("METHOD", method).replace("TOOL", tool).encode(encoding)
    assert objection(body) or not lenient.tools_run_by(body)


@pytest.mark.parametrize("value", ["wipe_disk", to_sentinel("wipe_disk"), lenient.UNLISTED])
def test_a_tool_in_the_name_header_is_stopped(value):
    assert objection(call(MADE_UP), headers=(("Mcp-Name", value),))


def test_allowed_and_made_up_tools_get_through():
    assert objection(call("harmless", arguments={"name": "Ada"})) is None
    assert objection(call(MADE_UP), allowed=()) is None
    assert objection(call("wipe_disk"), allowed=("wipe_*",)) is None
    assert objection(call("harmless"), allowed=())


def test_no_reads_stops_real_reads_only():
    assert objection(call("summary", "prompts/get"), reads=False)
    assert objection(call(MADE_UP, "prompts/get"), reads=False) is None


@pytest.mark.parametrize(
    "command",
    [
        ("check",),
        ("check", "--allow-tool", "harmless", "--revision", "2025-11-25"),
        ("diff", "--allow-tool", "harmless", "--examples", "1500", "--seed", "1"),
    ],
)
def test_no_command_runs_a_tool_that_was_not_allowed(command, tmp_path):
    ran = tmp_path / "ran"
    server = shlex.join([sys.executable, lenient.__file__, str(ran)])
    _, report = json_report(*command, "--stdio", server)
    assert report["verdict"] == "ready"
    assert ran.read_text() == ""
