"""`+auth` as a client meets it."""

import base64
import hashlib
import random
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

import mcp_lockstep
from lockstep_servers.asgi import asgi_app
from lockstep_servers.auth import protect
from lockstep_servers.auth.clients import may_fetch
from lockstep_servers.auth.options import KEY_VARIABLE, Options
from lockstep_servers.auth.tokens import mint
from lockstep_servers.config import FixtureError
from lockstep_servers.fixtures import load
from lockstep_servers.protocol import CAPABILITIES, VERSION
from mcp_lockstep.loop import run
from tests.loopback import site
from tests.support import lockstep

ORIGIN = "http://127.0.0.1:8000"
URL = f"{ORIGIN}/mcp"
BACK = "http://127.0.0.1:4321/callback"
VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode()[:-1]
PROTECTED = load("modern+auth")


class Replica:
    def __init__(self, config=PROTECTED, peer="127.0.0.1", origin=ORIGIN):
        self.transport, self.origin = (
            httpx.ASGITransport(asgi_app(config), client=(peer, 1)),
            origin,
        )

    def request(self, verb, path, **parts):
        return run(self._request(httpx.Request(verb, self.origin + path, **parts)))

    async def _request(self, request):
        response = await self.transport.handle_async_request(request)
        await response.aread()
        return response

    def ask(self, token, method="tools/list", **params):
        meta = {VERSION: "2026-07-28", CAPABILITIES: {}}
        headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": method}
        headers |= {"authorization": f"Bearer {token}".encode(), "mcp-name": params.get("name", "")}
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}
        return self.request("POST", "/mcp", json=body, headers=headers)

    def authorize(self, **changes):
        query = {"response_type": "code", "client_id": "mcp-lockstep", "redirect_uri": BACK}
        query |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256"}
        query |= {"resource": URL, "state": "a b&c", **changes}
        response = self.request("GET", "/authorize", params=query)
        if response.status_code != 302:
            return {"page": response.json()["error"]}
        return dict(parse_qsl(urlsplit(response.headers["location"]).query))

    def redeem(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER}
        form |= {"client_id": "mcp-lockstep", "resource": URL, **changes}
        return self.request("POST", "/token", data=form).json()


def test_a_flow_may_take_each_step_on_another_replica():
    first, second, third, fourth = (Replica(protect(PROTECTED, key="shared")) for _ in range(4))
    client = first.request("POST", "/register", json={"redirect_uris": [BACK]}).json()["client_id"]
    answer = second.authorize(client_id=client)
    assert (answer["iss"], answer["state"]) == (ORIGIN, "a b&c")
    token = third.redeem(answer["code"], client_id=client)["access_token"]
    assert fourth.ask(token).status_code == 200
    assert third.redeem(answer["code"], client_id=client)["error"] == "invalid_grant"
    assert Replica().ask(token).status_code == fourth.ask(answer["code"]).status_code == 401
    refused = fourth.ask(token, "tools/call", name="add")
    assert refused.status_code == 403
    assert 'scope="mcp:read mcp:call"' in refused.headers["www-authenticate"]


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"resource": f"{URL}/other"}, "invalid_target"),
        ({"scope": "everything"}, "invalid_scope"),
    ],
)
def test_errors_go_back_to_the_client_with_iss(changes, error):
    answer = Replica().authorize(**changes)
    assert (answer["error"], answer["iss"], "code" in answer) == (error, ORIGIN, False)


def test_nothing_is_sent_to_an_unknown_redirect_uri():
    assert Replica().authorize(redirect_uri=f"{BACK}/else") == {"page": "invalid_request"}
    assert Replica().authorize(client_id="stranger") == {"page": "invalid_client"}
    refused = Replica().request("POST", "/register", json={"redirect_uris": ["http://a.invalid/"]})
    assert refused.json()["error"] == "invalid_redirect_uri"


@pytest.mark.parametrize("field", ["code_verifier", "client_id", "redirect_uri", "resource"])
def test_a_code_is_bound_to_its_request(field):
    replica = Replica()
    assert "error" in replica.redeem(replica.authorize()["code"], **{field: "other"})


def test_client_metadata_documents():
    pages, replica = {}, Replica()
    with site(pages) as (origin, _):
        good = {"client_id": f"{origin}/good", "client_name": "A", "redirect_uris": [BACK]}
        pages |= {"/good": good, "/copy": good, "/moved": (302, {"location": "/good"}, b"")}
        pages["/huge"] = {**good, "client_id": f"{origin}/huge", "padding": "x" * 70_000}
        assert "code" in replica.authorize(client_id=f"{origin}/good")
        for path in ("/copy", "/moved", "/huge", "/absent"):
            assert replica.authorize(client_id=origin + path) == {"page": "invalid_client"}


def test_documents_come_only_from_loopback_and_listed_hosts():
    options = Options(client_hosts=("app.example",))
    allowed = ["http://localhost:1/c", "https://[::1]/c", "https://app.example/c"]
    refused = ["http://app.example/c", "https://other.example/c", "https://10.0.0.1/c"]
    refused += [
        "http://localhost@other.example/c",
        "http://localhost.example/c",
        "http://localhost",
    ]
    assert [url for url in allowed + refused if may_fetch(url, options)] == allowed
    assert not may_fetch("https://app.example/c", Options())


def test_the_published_key_counts_only_on_this_machine(monkeypatch):
    remote = Replica(peer="192.0.2.1")
    assert Replica().ask(mint(PROTECTED, URL)).status_code == 200
    assert remote.ask(mint(PROTECTED, URL)).status_code == 401
    assert remote.ask(remote.redeem(remote.authorize()["code"])["access_token"]).status_code == 200
    monkeypatch.setenv(KEY_VARIABLE, "ours")
    assert Replica(peer="192.0.2.1").ask(mint(PROTECTED, URL)).status_code == 200


def test_one_token_for_several_addresses():
    other = "http://localhost:9000"
    assert Replica(origin=other).ask(mint(PROTECTED, URL)).status_code == 401
    assert Replica(origin=other).ask(mint(PROTECTED, URL, f"{other}/mcp")).status_code == 200
    fixed = protect(PROTECTED, resource="https://mcp.invalid/mcp")
    assert Replica(fixed, origin=other).ask(mint(fixed, URL)).status_code == 200


def test_a_file_sets_it_up_and_the_command_mints_for_it(tmp_path):
    file = tmp_path / "server.toml"
    file.write_text('[auth]\nkey = "k"\nowners = {pay = "bob"}\n[[tools]]\nname = "pay"\n')
    replica = Replica(load(str(file)))
    for user, tools, status in (("bob", 1, 200), ("eve", 0, 403)):
        token = lockstep("token", URL, "--fixture", file, "--user", user).stdout.strip()
        assert len(replica.ask(token).json()["result"]["tools"]) == tools
        assert replica.ask(token, "tools/call", name="pay").status_code == status


@pytest.mark.parametrize(
    ("options", "told"),
    [({"scope": []}, "nearest is 'scopes'"), ({"scopes": ['a"b']}, "scopes"), ({"key": ""}, "key")],
)
def test_a_mistake_in_the_options_is_named(options, told):
    with pytest.raises(FixtureError, match=told):
        asgi_app(protect(PROTECTED, **options))


def test_any_bytes_get_a_client_error():
    replica, token, chance = Replica(), mint(PROTECTED, URL), random.Random(7)
    heads = [b"[]", b'{"alg":[]}', b'{"alg":"HS256","crit":1}', b'"alg"', b"[" * 300, b"\xff"]
    junk = [base64.urlsafe_b64encode(head).decode().rstrip("=") + ".e30.AA" for head in heads]
    for _ in range(30):
        at = chance.randrange(len(token) - 2)
        junk.append(token[:at] + chance.choice('é .=%"') + token[at + chance.randrange(2) :])
    for text in (each for each in junk if each.strip() != token):
        assert replica.ask(text).status_code in (400, 401)
        assert replica.redeem(text)["error"] == "invalid_grant"
        assert replica.authorize(client_id=text) == {"page": "invalid_client"}
        assert replica.request("POST", "/register", content=text).status_code == 400
    assert replica.request("POST", "/token", content=b"a" * 20_000).status_code == 400


def test_python_callers_can_serve_it_and_mint_for_it():
    config = protect(load("modern"), key="k")
    with mcp_lockstep.serve(config) as server:
        headers = {"authorization": f"Bearer {mint(config, server.url)}"}
        assert httpx.get(server.url).status_code == 401
        assert httpx.get(server.url, headers=headers).status_code == 405


def test_other_fixtures_do_not_import_the_jose_library():
    source = (
        "import sys; from lockstep_servers import asgi, fixtures;"
        "asgi.asgi_app(fixtures.load('modern+sse-replies')); sys.exit('joserfc' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", source]).returncode == 0
