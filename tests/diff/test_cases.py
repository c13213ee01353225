import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstep_checker.judge import Judge
from lockstep_checker.request import Request
from lockstep_checker.rules import RULES
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import dump
from lockstep_checker.wire.exchange import Exchange, Frame, Sent
from lockstep_diff import strategies
from lockstep_diff.case import Case, CaseError, Step
from lockstep_diff.mutation import Edit
from lockstep_diff.mutations import MUTATIONS
from lockstep_diff.recipe import Base, Move
from mcp_lockstep.corpus import read_cases, shipped_cases
from mcp_lockstep.files import FileError

QUICK = settings(max_examples=60, derandomize=True, database=None, deadline=None)
STDIO = Surface("stdio", "2026-07-28", era="modern", capabilities={})
GOOD = {"schemaVersion": 1, "transport": "http", "revision": "2026-07-28", "steps": [{"body": ""}]}

latin1 = st.text(st.characters(max_codepoint=255))
steps = st.builds(
    Step,
    st.builds(Sent, st.binary(), st.just("POST"), st.lists(st.tuples(latin1, latin1)).map(tuple)),
    st.sampled_from([(), ("taskId", "requestState:shorter")]),
    st.sampled_from(["wait", "overlap", "cancel"]),
)


@QUICK
@given(st.lists(steps, min_size=1, max_size=3))
def test_a_case_survives_its_file_and_its_packed_word(steps):
    case = Case("http", "2025-11-25", tuple(steps))
    assert Case.from_json(json.loads(json.dumps(case.to_json()))) == case
    assert Case.unpack(case.packed()) == case


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"schemaVersion": 2}, "upgrade"),
        ({"steps": []}, "steps"),
        ({"steps": [{}]}, "bodyBase64"),
        ({"steps": [{"bodyBase64": "!"}]}, "is not a case"),
        ({"steps": [{"body": "\ud800"}]}, "is not a case"),
        ({"steps": [{"body": "", "uses": ["taskId:eaten"]}]}, "eaten"),
        ({"transport": "pigeon"}, "transport"),
    ],
)
def test_a_damaged_file_is_named(change, said, tmp_path):
    (path := tmp_path / "broken.json").write_text(json.dumps(GOOD | change))
    with pytest.raises(FileError, match=f"broken.json.*{said}"):
        read_cases([path.parent])


def test_a_cut_word_is_refused():
    with pytest.raises(CaseError, match="damaged"):
        Case.unpack(Case.from_json(GOOD).packed()[:-12])


def test_a_file_from_another_editor_reads_the_same(tmp_path):
    text = json.dumps(GOOD, indent=2).replace("\n", "\r\n")
    (path := tmp_path / "case.json").write_bytes(text.encode("utf-8-sig"))
    assert [*read_cases([path]).values()] == [Case.from_json(GOOD)]


def test_a_step_uses_the_latest_answer_that_has_the_member():
    earlier = [Exchange(Request(Sent(b""), STDIO)) for _ in range(3)]
    for exchange, result in zip(earlier, [{"taskId": "old"}, {"taskId": 'n"ew'}, {}], strict=True):
        exchange.receive(Frame.read(dump({"jsonrpc": "2.0", "id": 1, "result": result})))
    mark = "{{taskId:shorter}}"
    step = Step(Sent(dump([mark]), headers=(("Mcp-Name", mark),)), ("taskId:shorter",))
    assert step.filled(earlier) == Sent(b'["n\\"e"]', headers=(("Mcp-Name", 'n"e'),))
    assert step.filled(earlier[2:]) is None


def test_the_shipped_corpus_is_whole():
    assert len(shipped_cases()) >= 64


@pytest.mark.parametrize("name", ["whitespace", "escapes", "line-breaks", "raw-utf8"])
def test_a_spelling_keeps_the_value(name):
    (mutation,) = [each for each in MUTATIONS if each.name == name]
    base = Base("prompts/get", {"name": 'a/b: {"é😀\ud800", \\u0041\n'})
    plain = json.loads(Move(base).step(STDIO, 1).sent.body)
    for value in mutation.values:
        assert json.loads(Move(base, (Edit(mutation, value),)).step(STDIO, 1).sent.body) == plain


@QUICK
@given(strategies.requests())
def test_the_strategies_make_only_valid_requests(message):
    defects, latitudes = Judge(RULES, STDIO).read(Request(Sent(dump(message)), STDIO))
    assert defects == []
    assert {latitude.name for latitude in latitudes} <= {"parser-limit"}
