import json
import os
import shlex
import subprocess
import sys

import pytest

from mcp_lockstep import TargetError, http, stdio

SECRET = "s3cret-$(value)-0123"


def as_the_shell_reads(target, **variables):
    show = shlex.join([sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"])
    done = subprocess.run(
        f"{show} {target.arguments}", shell=True, env=os.environ | variables, capture_output=True
    )
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("  node   server.js ", ["node", "server.js"]),
        (
            """node "my dir/a.js" --name 'it is' a\\ b""",
            ["node", "my dir/a.js", "--name", "it is", "a b"],
        ),
        (
            r'"C:\Program Files\node.exe" C:\src\a.js',
            [r"C:\Program Files\node.exe", r"C:\src\a.js"],
        ),
        ("run --colour #fff '&&'", ["run", "--colour", "#fff", "&&"]),
        ("cmd /c sh.cmd -c x", ["sh", "-c", "x"]),
        ("DEBUG=1 node a.js", ["node", "a.js"]),
    ],
)
def test_a_command_is_split_as_it_was_meant(typed, words):
    assert list(stdio(typed).command) == words


def test_an_unquoted_path_with_spaces_is_rejoined(tmp_path):
    script = tmp_path / "My Servers" / "main one.py"
    script.parent.mkdir()
    script.touch()
    assert stdio(f"sh {script} --fast").command == ("sh", str(script), "--fast")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "empty"),
        ("node 'a.js", "quote"),
        ("node \u201ca b.js\u201d", "curly"),
        ("node \ud800.js", "encoding"),
        ("cd app && node a.js", "no shell"),
        ("http://localhost:3000/mcp", "--http"),
    ],
)
def test_a_command_that_cannot_work_is_told_why(typed, message):
    with pytest.raises(TargetError, match=message):
        stdio(typed)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" http://localhost:3000/mcp/ ", "http://localhost:3000/mcp/"),
        ("localhost:3000/mcp", "http://localhost:3000/mcp"),
        ("[::1]:3000/mcp", "http://[::1]:3000/mcp"),
        ("mcp.example.com/mcp", "https://mcp.example.com/mcp"),
        ("3000", "http://127.0.0.1:3000/mcp"),
    ],
)
def test_a_url_is_completed(typed, url):
    assert http(typed).url == url


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("node server.js", "--stdio"),
        ("ws://localhost/mcp", "http://"),
        ("http:/localhost/mcp", "both slashes"),
        ("localhost:port/mcp", "not valid"),
    ],
)
def test_a_url_that_cannot_work_is_told_why(typed, message):
    with pytest.raises(TargetError, match=message):
        http(typed)


@pytest.mark.parametrize("header", [(f"Bearer {SECRET}", "x"), ("A", f"{SECRET}\r\nB: c")])
def test_a_bad_header_is_refused_without_being_repeated(header):
    with pytest.raises(TargetError) as refusal:
        http("3000", headers=[header])
    assert SECRET not in str(refusal.value)


def test_the_words_of_an_http_target_have_placeholders_and_fill_again():
    url = f"https://me:{SECRET}@example.com/it's$/mcp?key={SECRET}2"
    target = http(url, headers={"Authorization": f"Bearer {SECRET}"})
    assert "s3cret" not in target.label + target.arguments
    assert as_the_shell_reads(
        target,
        MCP_USER_INFO=f"me:{SECRET}",
        MCP_QUERY_KEY=f"{SECRET}2",
        MCP_AUTHORIZATION=f"Bearer {SECRET}",
    ) == ["--http", url, "--header", f"Authorization: Bearer {SECRET}"]


def test_the_words_of_a_stdio_target_have_placeholders_and_fill_again(tmp_path):
    words = [
        "run",
        "a b",
        "`x` $y!",
        "--api-key",
        SECRET,
        f"pg://u:{SECRET}@db",
        "--max-tokens",
        "9",
    ]
    target = stdio(words, cwd=tmp_path, env={"ROOT": str(tmp_path)})
    assert "s3cret" not in target.label + target.arguments
    assert SECRET in target.secrets
    assert target.env == {"ROOT": str(tmp_path)}
    option, command, *rest = as_the_shell_reads(
        target, MCP_API_KEY=SECRET, MCP_USER_INFO=f"u:{SECRET}", ROOT=str(tmp_path)
    )
    assert (option, list(stdio(command).command)) == ("--stdio", words)
    assert rest == ["--env", f"ROOT={tmp_path}", "--cwd", str(tmp_path)]
