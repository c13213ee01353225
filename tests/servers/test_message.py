"""Any bytes get an orderly answer."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstep_servers import codec
from lockstep_servers.config import Limits
from lockstep_servers.fixtures import load
from lockstep_servers.layout import lay_out
from lockstep_servers.protocol import CAPABILITIES, CLIENT_INFO, LOG_LEVEL, VERSION
from lockstep_servers.stdio import StdioConnection
from tests.servers.harness import LEGACY, MODERN, Pipe, legacy_request, note, request

seeded = settings(max_examples=150, derandomize=True, database=None, deadline=None)
TEXT = st.text(st.characters(exclude_categories=()), max_size=6) | st.sampled_from('["\\]{}')
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


def raw_answers(*chunks, config=None):
    written = []
    connection = StdioConnection(config or load("modern"), written.append, written.append)
    for chunk in chunks:
        connection.feed(chunk)
    return b"".join(written).splitlines()


def spelled(message, **replacements):
    data = json.dumps(message).encode()
    for placeholder, spelling in replacements.items():
        data = data.replace(f'"{placeholder}"'.encode(), spelling)
    return data + b"\n"


@pytest.mark.parametrize(
    "id",
    [b"0", b'""', b"-7", b"9007199254740993", b"1.0", b"1e2", b"1e400", b'"\\ud800"', b"9" * 5000],
    ids=lambda id: id[:16],
)
@pytest.mark.parametrize("method", ["server/discover", "no/such"])
def test_an_id_comes_back_as_it_was_spelled(id, method):
    [line] = raw_answers(spelled(request(method, "ID"), ID=id))
    assert line.startswith(b'{"jsonrpc":"2.0","id":%b,' % id)
    assert (b'"result"' in line) == (method == "server/discover")


@pytest.mark.parametrize(
    ("line", "code", "id"),
    [
        (b"{", -32700, None),
        (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700, None),
        (b'{"jsonrpc":"2.0","id":NaN,"method":"x"}', -32700, None),
        (b"[" * 100_000, -32700, None),
        (b"[]", -32600, None),
        (b'{"id":1,"method":"x"}', -32600, 1),
        (b'{"jsonrpc":"2.0","id":1}', -32600, 1),
        (b'{"jsonrpc":"2.0","id":1,"method":5}', -32600, 1),
        (b'{"jsonrpc":"2.0","id":null,"method":"x"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":true,"method":"x"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"x"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":1,"id":2,"method":"tools/list","params":[]}', -32602, 2),
        (
            b'{"jsonrpc":"2.0","method":"x","params":%b,"id":4}' % (b"[" * 9999 + b"]" * 9999),
            -32600,
            4,
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_malformed_input_is_refused(line, code, id):
    [reply] = Pipe().send(line)
    assert (reply["error"]["code"], reply.get("id")) == (code, id)


@pytest.mark.parametrize(
    ("meta", "code"),
    [
        ({VERSION: None}, -32602),
        ({CAPABILITIES: []}, -32602),
        ({CAPABILITIES: {"sampling": True}}, -32602),
        ({CLIENT_INFO: {"name": "x"}}, -32602),
        ({LOG_LEVEL: "loud"}, -32602),
        ({"progressToken": {}}, -32602),
        ({VERSION: LEGACY}, -32022),
        ({"com.example/x": None, CAPABILITIES: {"unheard-of": 1}}, None),
    ],
)
def test_the_envelope_is_checked_on_every_request(meta, code):
    pipe = Pipe()
    assert "tools" in pipe.ask(request("tools/list"))
    assert pipe.ask(request("tools/list", meta=meta)).get("code") == code


def test_a_modern_server_names_its_versions_to_initialize():
    assert MODERN in Pipe().ask(legacy_request("initialize"))["message"]
    assert MODERN in Pipe().ask(request("initialize"))["message"]


def test_notifications_responses_and_blank_lines_get_no_answer():
    pipe = Pipe()
    for silent in (
        note("x"),
        note("cancelled", requestId=[]),
        {"jsonrpc": "2.0", "id": 1, "result": {}},
        b" \r",
    ):
        assert pipe.send(silent) == []


def test_an_endless_line_is_refused_once_and_not_kept():
    config = replace(load("modern"), limits=Limits(message_bytes=1000))
    refusal, answer = raw_answers(
        *[b"x" * 600] * 50, b"\n" + spelled(request("prompts/list")), config=config
    )
    assert b"over the limit of 1000 bytes" in refusal
    assert b'"prompts"' in answer


@seeded
@given(st.integers(1, 40))
def test_lines_may_be_split_anywhere(size):
    data = spelled(request("server/discover", "é")).replace(b"\n", b"\r\n") * 2
    assert raw_answers(*(data[at : at + size] for at in range(0, len(data), size))) == raw_answers(
        data
    )


@seeded
@given(VALUES)
def test_json_survives_a_round_trip(value):
    data = json.dumps(value).encode()
    assert json.loads(codec.encode(codec.decode(data)).decode()) == json.loads(data)


def depth(value):
    inner = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, inner), default=0) if isinstance(value, dict | list) else 0


@seeded
@given(st.dictionaries(st.text(max_size=3), VALUES, max_size=4), st.integers(0, 4))
def test_depth_is_measured_without_parsing(value, limit):
    data = json.dumps(value).encode()
    assert codec.nested_beyond(data, limit) == (depth(value) > limit)
    emptied = {k: {} if isinstance(v, dict | list) else v for k, v in json.loads(data).items()}
    assert json.loads(codec.top_level(data)) == emptied


METHODS = sorted({name for table in lay_out(load("dual")).methods.values() for name in table})
KEYS = (
    "name uri cursor arguments ref argument notifications taskId inputResponses requestState level"
)
NAMES = ["add", "echo", "route", "test_prompt_with_embedded_resource", "test://input-required"]


@settings(seeded, max_examples=400)
@given(
    st.sampled_from(METHODS),
    st.dictionaries(st.sampled_from(KEYS.split()), VALUES | st.sampled_from(NAMES)),
    st.sampled_from([request, legacy_request]),
)
def test_no_params_cause_an_internal_error(method, params, make):
    greeting = spelled(
        legacy_request(
            "initialize",
            protocolVersion=LEGACY,
            capabilities={},
            clientInfo={"name": "", "version": ""},
        )
    )
    _, line = raw_answers(greeting, spelled(make(method, **params)), config=load("dual"))
    assert json.loads(line).get("error", {}).get("code") != -32603
