"""The commands about the fixture library."""

import base64
import json

from tests.app.command import invoke


def test_a_search_matches_the_starts_of_words():
    rows = json.loads(invoke("fixtures", "SSE", "--format=json").stdout)["fixtures"]
    names = [row["name"] for row in rows]
    assert "sse-replies" in names
    assert not any("passes" in name for name in names)


def test_a_token_takes_the_short_forms_of_a_url():
    claims = invoke("token", "8000").stdout.split(".")[1]
    assert json.loads(base64.urlsafe_b64decode(claims + "=="))["aud"] == "http://127.0.0.1:8000/mcp"


def test_a_mistyped_fixture_is_one_line():
    done = invoke("serve", "modrn", "--stdio")
    assert (done.exit_code, done.stderr.count("\n"), "'modern'" in done.stderr) == (2, 1, True)


def test_prove_takes_fail_on():
    assert invoke("prove", "--only=ping-served", "--fail-on=never").exit_code == 0
