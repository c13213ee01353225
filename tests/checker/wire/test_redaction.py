import json
import shlex

import pytest

from lockstep_checker.wire.redaction import MASK, Redactor, mask_url
from tests.support import LOCKSTEP, lockstep, served

TOKEN = "sk-live/4f9a+77c2e0b1"
FORMATS = ["text", "json", "sarif", "markdown", "junit", "html"]
COMMANDS = pytest.mark.parametrize("command", [("check",), ("diff", "--examples", "200")])


def all_written_by(tmp_path, command, *options):
    emits = [word for each in FORMATS for word in ("--emit", f"{each}:{tmp_path / each}")]
    corpus = ["--corpus", tmp_path / "corpus"] if command[0] == "diff" else []
    done = lockstep(*command, *options, *emits, *corpus, "--verbose")
    assert done.returncode == 1, done.stdout + done.stderr
    files = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    return "\n".join([done.stdout, done.stderr, *files])


@COMMANDS
def test_echoed_headers_and_url_secrets_appear_nowhere(command, tmp_path):
    with served("modern+echoes-credentials") as url:
        url = url.replace("//", "//ada:hunter2hunter2@") + "?key=query-secret-1"
        headers = [
            "--header",
            f"X-Api-Key: {TOKEN}",
            "--header",
            "Cookie: a=1; sid=cookie-secret-1",
        ]
        written = all_written_by(tmp_path, command, "--http", url, *headers)
    assert "x-api-key" in written
    for secret in ("4f9a", "hunter2", "query-secret", "cookie-secret", "YWRhOmh1bnRlcjJ"):
        assert secret not in written


@COMMANDS
def test_an_echoed_variable_is_masked_and_a_short_one_rewrites_nothing(command, tmp_path):
    server = shlex.join([*LOCKSTEP, "serve", "modern+echoes-credentials", "--stdio"])
    variables = ["--env", f"FIXTURE_KEY={TOKEN}", "--env", "DEBUG=1"]
    written = all_written_by(tmp_path, command, "--stdio", server, *variables)
    assert "FIXTURE_KEY" in written and "4f9a" not in written
    assert "-32601" in written


def test_contents_of_resources_stay_out():
    done = lockstep("check", "--fixture", "modern+no-read-cache-hints", "--format", "json")
    (finding,) = (f for f in json.loads(done.stdout)["findings"] if f["ruleId"] == "MCP286")
    for evidence in finding["evidence"]:
        for item in json.loads(evidence["response"]["body"])["result"]["contents"]:
            assert item.get("text", item.get("blob")) == MASK


@pytest.mark.parametrize(
    "echo",
    [TOKEN, TOKEN.replace("/", "\\/"), "sk-live%2F4f9a%2B77c2e0b1", "c2stbGl2ZS80ZjlhKzc3YzJlMGIx"],
)
def test_an_echo_is_found_in_other_spellings(echo):
    assert Redactor([f"Bearer {TOKEN}"]).text(f"bad token {echo}.") == f"bad token {MASK}."


def test_urls_are_masked_by_position():
    assert mask_url("https://a:b@host/mcp?k=1&x=2") == f"https://{MASK}@host/mcp?k={MASK}&x={MASK}"
