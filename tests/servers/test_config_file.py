import re

import pytest

from lockstep_servers.config import FixtureError
from lockstep_servers.fixtures import load
from tests.servers.harness import Pipe, request
from tests.support import ROOT


def documented_example():
    return re.search(r"```toml\n(.*?)```", (ROOT / "docs/servers.md").read_text(), re.S)[1]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_documented_file_is_served(tmp_path, encoding, newline):
    path = tmp_path / "c++.toml"
    path.write_text(documented_example(), encoding=encoding, newline=newline)
    pipe = Pipe(f"{path}+ping-served")
    assert pipe.call("forecast", arguments={"city": "Oslo"})["content"][0]["text"] == "Sun in Oslo."
    assert pipe.call("forecast")["isError"]
    assert pipe.call("stations")["structuredContent"] == {"count": 3}
    read = pipe.ask(request("resources/read", uri="weather://city/Rome"))
    assert (read["contents"][0]["text"], read["ttlMs"]) == ("All about Rome.", 60000)
    assert pipe.ask(request("prompts/get", name="pack"))["code"] == -32602
    assert "code" not in pipe.ask(request("ping"))


def test_a_file_can_build_on_a_base(tmp_path):
    path = tmp_path / "A.TOML"
    path.write_text('base = "modern"\n[[tools]]\nname = "echo"\nerror = "No."\n')
    assert len(load(str(path)).catalogue.tools) == len(load("modern").catalogue.tools)
    assert Pipe(str(path)).call("echo")["isError"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"page_sise = 1", "unknown key 'page_sise'; the nearest is 'page_size'"),
        (b"", "is empty"),
        (b"page_size = 0", "page_size: Expected `int` >= 1"),
        (b"era = 'moden'", "era: unknown value 'moden'; the nearest is 'modern'"),
        (
            b"faults = ['ping-serve']",
            "faults: unknown fault or variant 'ping-serve'; the nearest is 'ping-served'",
        ),
        (b"[limits]\ntask = 1", "limits: unknown key 'task'; the nearest is 'tasks'"),
        (b"[capabilities]\ntools = true", "capabilities: tools: Expected `object`"),
        (b"[[tools]]\nname = 'a'\n[[tools]]\nnme = 'b'", "[[tools]] number 2: unknown key 'nme'"),
        (b"[[tools]]\nname = 'a'\n[[tools]]\nname = 'a'", "'a' is declared twice"),
        (b"[[tools]]\nname = 'a'\ntext = 'b'\nerror = 'c'", "give one reply, not text and error"),
        (b"[[tools]]\nname = 'a'\ninputSchema.required = 1", "number 1: inputSchema: "),
        (b"[[tools]]\nname = 'a'\ninputSchema.type = 'array'", 'type must be "object"'),
        (b"[[tools]]\nname = 'a'\noutputSchema = {}\ntext = 'b'", "needs a structured reply"),
        (
            b"[[tools]]\nname = 'a'\noutputSchema.required = ['b']\nstructured.c = 1",
            'does not fit outputSchema: at /, "b" is a required property',
        ),
        (b"[[resources]]\nuri = 'a b'", "is not a URI"),
        (b"[[prompts]]\ntext = ''", "name is missing"),
        (b"\n\nname = ", "at end of document"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        ("name = 'x'".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_with_its_place(tmp_path, content, message):
    path = tmp_path / "bad.toml"
    path.write_bytes(content)
    with pytest.raises(FixtureError, match=re.escape(message)) as raised:
        load(str(path))
    assert str(raised.value).startswith(f"{path}: ")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("Modrn", "the nearest is 'modern'"),
        ("modern+sse-replys", "the nearest is 'sse-replies'"),
        ("ping-served", "as in 'modern+ping-served'"),
        ("absent.toml", "absent.toml: cannot be read"),
    ],
)
def test_a_wrong_fixture_name_gets_a_hint(spec, message):
    with pytest.raises(FixtureError, match=re.escape(message)):
        load(spec)
