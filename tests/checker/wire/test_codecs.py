import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstep_checker.spec.syntax import is_header_safe
from lockstep_checker.wire.codec import decode_header_value, encode_header_value, same_id, show
from lockstep_checker.wire.exchange import Flaw, Frame
from lockstep_checker.wire.lines import LineReader
from lockstep_checker.wire.sse import SseParser

seeded = settings(derandomize=True, database=None, max_examples=150, deadline=None)
cuts = st.lists(st.integers(0, 400), max_size=8)
messages = st.builds(
    lambda id, text: {"jsonrpc": "2.0", "id": id, "result": {"text": text}},
    st.integers(),
    st.text(max_size=20),
)


def in_pieces(parser, data, places):
    edges = [0, *sorted(places), len(data) + 400]
    return [item for a, b in pairwise(edges) for item in parser.feed(data[a:b])]


@seeded
@given(
    st.lists(
        st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n")), min_size=1)
    ),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    cuts,
)
def test_events_survive_any_line_ending_and_any_cut(events, newline, places):
    stream = b"\xef\xbb\xbf"
    for lines in events:
        fields = [b": comment", *(b"data: " + line.encode() for line in lines), b""]
        stream += b"".join(field + newline for field in fields)
    parsed = in_pieces(SseParser(), stream, places)
    assert [event.data.decode() for event in parsed] == ["\n".join(lines) for lines in events]


@seeded
@given(st.lists(st.sampled_from([b"data", b"id", b":", b" ", b"\r", b"\n", b"\xff", b"x"])), cuts)
def test_where_a_stream_is_cut_never_matters(parts, places):
    stream = b"".join(parts)
    assert in_pieces(SseParser(), stream, places) == SseParser().feed(stream)


@seeded
@given(st.lists(messages), st.sampled_from([b"\n", b"\r\n"]), st.booleans(), cuts)
def test_lines_survive_any_cut(sent, newline, is_ascii, places):
    stream = b"".join(json.dumps(each, ensure_ascii=is_ascii).encode() + newline for each in sent)
    frames = in_pieces(LineReader(), stream, places)
    assert [(frame.value, frame.flaw) for frame in frames] == [(each, None) for each in sent]


@seeded
@given(messages, st.binary(max_size=30))
def test_no_junk_hides_the_message_after_it(message, junk):
    frames = LineReader().feed(junk + b"\n" + json.dumps(message).encode() + b"\n")
    assert frames[-1].value == message


def test_a_message_is_found_after_a_prompt_with_no_newline():
    junk, message = LineReader().feed(b'ready> {"jsonrpc":"2.0","id":1,"result":{}}\n')
    assert (junk.raw, junk.flaw) == (b"ready> ", Flaw.NOT_JSON)
    assert (message.value["id"], message.flaw) == (1, None)


@seeded
@given(st.text() | st.text().map("=?base64?{}?=".format))
def test_any_text_travels_in_a_header(text):
    value = encode_header_value(text)
    assert is_header_safe(value) and value == value.strip()
    assert decode_header_value(value) == text


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (1, 1.0, True),
        (10**23, 1e23, True),
        (2**53 + 1, float(2**53), False),
        (1, True, False),
        (1, "1", False),
        (0, None, False),
    ],
)
def test_ids_are_compared_as_json_values(one, other, is_same):
    assert same_id(one, other) is is_same


def test_a_shortened_value_holds_no_part_of_a_word():
    assert show(f"{'a ' * 35}sk-live-0123456789") == f'"{"a " * 35}…'
    assert (show("x" * 300), show(10**99)) == (
        '"…" (300 characters)',
        "… (100 characters)",
    )


def test_json_that_would_swell_is_not_parsed():
    assert Frame.read(b"[" + b"{}," * 500_000 + b"0]").flaw is Flaw.TOO_DENSE
