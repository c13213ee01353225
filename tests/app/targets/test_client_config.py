import json

import pytest

from mcp_lockstep import FileError, TargetError, from_config

VS_CODE = """\ufeff{
  // Comments, trailing commas and variables, as the editor leaves them.
  "inputs": [{"id": "docs-token", "type": "promptString"}],
  "servers": {
    "local": {
      "type": "stdio", "command": "node", /* built first */
      "args": ["${workspaceFolder}/a.js", "//not-a-comment,]", 8080,],
      "env": {"KEY": "${env:MY_KEY}", "LEVEL": "${LEVEL:-info}", "ON": true, "OFF": null},
      "envFile": "${workspaceFolder}/.env",
    },
    "remote": {"url": "https://example.com/mcp", "headers": {"X-Key": "${input:docs-token}"}},
  },
}
"""


@pytest.fixture
def editor_config(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "key-from-the-shell")
    path = tmp_path / ".vscode" / "mcp.json"
    path.parent.mkdir()
    path.write_text(VS_CODE, encoding="utf-8", newline="\r\n")
    (tmp_path / ".env").write_bytes(b'# note\r\nexport A="b # c"\r\nD=e # why\r\n')
    return path


def written(tmp_path, document):
    (tmp_path / "config.json").write_text(json.dumps(document))
    return tmp_path / "config.json"


def test_a_stdio_server_reads_as_the_editor_would(editor_config, tmp_path):
    target = from_config(editor_config, "local")
    assert target.command == ("node", f"{tmp_path}/a.js", "//not-a-comment,]", "8080")
    own = {"KEY": "key-from-the-shell", "LEVEL": "info", "ON": "true"}
    assert target.env == {"A": "b # c", "D": "e", **own}
    assert target.arguments == f"--config {editor_config} --server local"


def test_an_env_file_may_have_values_of_several_lines(editor_config, tmp_path):
    (tmp_path / ".env").write_text('A="one\nB=two"\nC="3\\n4" # "why"\nD=\'\\n\'\nE=\nF=a#b')
    env = from_config(editor_config, "local").env
    assert [env.get(name) for name in "ABCDEF"] == ["one\nB=two", None, "3\n4", "\\n", "", "a#b"]


def test_an_input_comes_from_the_environment(editor_config, monkeypatch):
    with pytest.raises(TargetError, match="set DOCS_TOKEN"):
        from_config(editor_config, "remote")
    assert from_config(editor_config, "remote", headers={"x-key": "a"}).headers == (("x-key", "a"),)
    monkeypatch.setenv("DOCS_TOKEN", "b")
    assert from_config(editor_config, "remote").headers == (("X-Key", "b"),)


@pytest.mark.parametrize(("name", "message"), [(None, "local, remote"), ("locl", "mean local")])
def test_a_missing_name_gets_the_choices(editor_config, name, message):
    with pytest.raises(TargetError, match=message):
        from_config(editor_config, name)


@pytest.mark.parametrize(
    "document",
    [
        {"mcpServers": {"only": {"command": "npx", "args": ["-y", "thing"]}}},
        {"mcpServers": {"only": {"command": "npx -y thing"}}},
        {"mcpServers": {"only": {"command": "cmd", "args": ["/c", "npx", "-y", "thing"]}}},
        {"mcp": {"servers": {"only": {"command": "npx", "args": ["-y", "thing"]}}}},
    ],
)
def test_each_clients_layout_gives_the_same_command(document, tmp_path):
    assert from_config(written(tmp_path, document)).command == ("npx", "-y", "thing")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "no server under"),
        ({"mcpServers": {"a": {}}}, "neither a command nor a url"),
        ({"mcpServers": {"a": {"command": "x", "args": "-y"}}}, r"\$\.args"),
    ],
)
def test_a_wrong_entry_is_told_why(document, message, tmp_path):
    with pytest.raises(TargetError, match=message):
        from_config(written(tmp_path, document))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'/* a\nb */ {\n"a" 1}', "line 3"), ("{}".encode("utf-16"), "save it as UTF-8")],
)
def test_an_unreadable_file_is_told_why(content, message, tmp_path):
    (tmp_path / "config.json").write_bytes(content)
    with pytest.raises(FileError, match=message):
        from_config(tmp_path / "config.json")
