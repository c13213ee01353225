"""An official client signs in to `+auth`, and the checker judges real protected servers."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.loopback import certificate, site
from tests.support import LOCKSTEP, ZOO, free_port, json_report, listening, served

TABLE = {"ZOO_TABLE": str(Path(__file__).with_name("oauth") / "peers.toml")}


def sign_in(urls, **variables):
    environment = {**os.environ, **TABLE, "TARGETS": json.dumps(urls), **variables}
    command = [*ZOO, "stdio", "oauth-client"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    visits = [json.loads(line) for line in done.stdout.splitlines()]
    assert [visit["sum"] for visit in visits] == [3] * len(urls)
    return [visit["authorizations"] for visit in visits]


def protected(name, **variables):
    environment = {**os.environ, **TABLE, **variables}
    return listening(*ZOO, "http", name, env=environment, stderr=subprocess.DEVNULL)


def about_authorization(report):
    codes = (finding["ruleId"] for finding in report["findings"])
    return [code for code in codes if code in ("MCP019", "MCP020") or code.startswith("MCP7")]


def test_the_official_client_registers_signs_in_and_steps_up():
    fixtures = ["modern+auth", "legacy+auth", "modern+openid-discovery+metadata-only-well-known"]
    with served("--all") as url:
        visits = sign_in([url.replace("/mcp", f"/{fixture}/mcp") for fixture in fixtures])
    for authorizations in visits:
        scopes = [set(each["scope"].split()) for each in authorizations]
        assert scopes == [{"mcp:read"}, {"mcp:read", "mcp:call"}]


def test_the_official_client_signs_in_with_a_metadata_document(tmp_path):
    authority, tls = certificate(tmp_path)
    pages, redirect = {}, f"http://127.0.0.1:{free_port()}/callback"
    trusting = {**os.environ, "SSL_CERT_FILE": str(authority)}
    with (
        site(pages, tls) as (origin, _),
        listening(*LOCKSTEP, "serve", "modern+auth", "--http", env=trusting) as url,
    ):
        client_id = f"{origin}/client.json"
        pages["/client.json"] = {
            "client_id": client_id,
            "client_name": "interop",
            "redirect_uris": [redirect],
        }
        (authorizations,) = sign_in([url], CLIENT_DOCUMENT=client_id, REDIRECT_URI=redirect)
    assert {each["client_id"] for each in authorizations} == {client_id}


@pytest.fixture(scope="module")
def python_server():
    with (
        served("modern+auth") as issuer,
        protected("protected-python", ISSUER=issuer.removesuffix("/mcp")) as url,
    ):
        yield url


def test_the_official_server_with_every_token(python_server):
    tokens = {
        "other-user": "bob",
        "low-scope": "weak",
        "expired": "stale",
        "wrong-audience": "foreign",
    }
    options = [f"--{kind}-token={name}-token" for kind, name in tokens.items()]
    options += ["--header", "Authorization: Bearer alice-token", "--allow-tool", "*"]
    _, report = json_report("check", "--http", python_server, *options)
    assert about_authorization(report) == []
    passed = {each["ruleId"] for each in report["results"] if each["status"] == "pass"}
    assert passed >= {"MCP019", "MCP702", "MCP721", "MCP726", "MCP730", "MCP731", "MCP745"}


def test_a_server_that_is_its_own_issuer_with_no_token():
    with protected("protected-fastmcp") as url:
        code, report = json_report("check", "--http", url)
    assert (code, report["verdict"]) == (2, "incomplete")
    assert about_authorization(report) == ["MCP019", "MCP020"]
