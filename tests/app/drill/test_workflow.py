"""The drill file, and what is done with handles."""

import re
import secrets
import uuid

import pytest

from lockstep_checker.settings import Settings
from mcp_lockstep import FileError, TargetError
from mcp_lockstep.drilling.handles import Handle, Secrets, are_counted
from mcp_lockstep.drilling.paths import at
from mcp_lockstep.drilling.staging import set_stage
from mcp_lockstep.drilling.subject import choose
from mcp_lockstep.drilling.templates import filled
from mcp_lockstep.drilling.workflow import read_workflow
from tests.support import ROOT

SMALLEST = """
[open]
tool = "create"
handle = "structuredContent.id"

[[use]]
tool = "read"
arguments = { id = "{handle}" }
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "drill.toml"


def test_a_file_from_windows_reads_the_same(file):
    file.write_text(SMALLEST)
    clean = read_workflow(file, {})
    file.write_bytes(SMALLEST.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_workflow(file, {}) == clean


def test_the_example_in_the_manual_is_the_one_that_is_tested():
    example = re.search("```toml\n(.*?)```", (ROOT / "docs/drill.md").read_text(), re.DOTALL)[1]
    assert example == (ROOT / "tests/interop/drill/drill.toml").read_text()


def test_variables_are_filled_in_and_known_as_secrets(file):
    file.write_text(SMALLEST + '[[tenants]]\nheaders = { A = "x ${TOKEN} $${KEPT}" }')
    workflow, hidden = read_workflow(file, {"TOKEN": "abc"})
    assert (workflow.tenants[0].headers, hidden) == ({"A": "x abc ${KEPT}"}, ["abc"])


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("[open]", "[opne]", "unknown table 'opne'; the nearest is 'open'"),
        ("arguments", "argumets", "[[use]]: unknown key 'argumets'; the nearest is 'arguments'"),
        ("{handle}", "{handel}", "unknown placeholder 'handel'; the nearest is 'handle'"),
        ("{handle}", "{port}", "{port} has no value here"),
        ("{handle}", "basket", 'the arguments of read must hold "{handle}"'),
        ("[[use]]", "[use]", "use must be a table headed [[use]]"),
        ('tool = "create"', "", "[open]: tool is missing"),
        ('"create"', "7", "Expected `str`, got `int` - at `open.tool`"),
        ('"create"', "create", "is not valid TOML"),
        ('"create"', '"${TOOL}"', "the environment variable TOOL is not set"),
        ('"create"', '"a"\npattern = "("', "pattern is not a regular expression"),
        ('"create"', '"a"\narguments.a = nan', "nan"),
        ("[open]", "[[tenants]]\n[[tenants]]\n[open]", "the two have the same headers"),
        ("[open]", '[ask]\ntool = "a"\n[open]', "[ask]: answer is missing"),
        (SMALLEST, "", "the table [open] is missing"),
    ],
)
def test_a_mistake_in_the_file_is_named(file, old, new, told):
    file.write_text(SMALLEST.replace(old, new))
    with pytest.raises(FileError, match=re.escape(told)):
        read_workflow(file, {})


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, "name the replicas"),
        ({"design": "memory"}, "give one of"),
        ({"start": "server"}, "must hold {port}"),
        ({"start": "server {port}", "replicas": 0}, "2 to 16 replicas"),
        ({"urls": ["8001"]}, "2 to 16 replicas"),
        ({"urls": ["8001", "8002"], "replicas": 3}, "the number of URLs is 2"),
        ({"urls": ["8001", "http://127.0.0.1:8001/mcp"]}, "the same URL"),
        ({"urls": ["8001", "http://a:b@127.0.0.1:8002"]}, "credentials in [[tenants]]"),
    ],
)
def test_a_mistake_in_the_replicas_is_named(file, options, told):
    file.write_text(SMALLEST)
    with pytest.raises(TargetError, match=re.escape(told)):
        set_stage(choose(file, **options), Settings(), file.parent)


def test_a_placeholder_alone_keeps_its_type():
    arguments = {"a": ["{handle}", "id {handle}", "{other}"]}
    assert filled(arguments, handle=7) == {"a": [7, "id 7", "{other}"]}


def test_a_path_leads_through_lists_and_json_in_text():
    result = {"content": [{"text": '{"cart": {"id": 5}}'}]}
    assert at(result, "content.0.text.cart.id") == at(result, "content[0].text.cart.id") == 5
    assert at(result, "content.1.text") is None


@pytest.mark.parametrize(
    ("values", "is_counted"),
    [
        ([1, 2, 3], True),
        (["cart99", "cart100", "cart101"], True),
        (["b_09_x", "b_0a_x", "b_0b_x"], True),
        (["same", "same", "same"], False),
        (["bsk_a1b2c3", "bsk_a1f2c4", "bsk_b1b2c5"], False),
        ([str(uuid.uuid4()) for _ in range(3)], False),
        ([secrets.token_urlsafe() for _ in range(3)], False),
    ],
)
def test_counters_are_told_from_random_handles(values, is_counted):
    assert are_counted(values) is is_counted


def test_a_forgery_looks_like_its_model_and_short_handles_are_masked():
    hidden = Secrets([])
    real = uuid.uuid4()
    forged = uuid.UUID(hidden.forge(Handle(str(real), "")).value)
    assert (forged != real, forged.version) == (True, 4)
    assert hidden.forge(Handle(7, hidden.name(7))).value > 10**7
    assert hidden.mask("no cart 7 in 77") == "no cart <masked> in 77"
