"""What the matrix of `prove` cannot show: runs with no token, other schemes, and secrecy."""

import json
import random
import shlex
from dataclasses import replace

import pytest

import mcp_lockstep
from lockstep_checker.settings import Tokens
from lockstep_checker.target import AsgiTarget, HttpTarget
from lockstep_servers.asgi import asgi_app
from lockstep_servers.fixtures import load
from mcp_lockstep.targets.credentials import credentials_for
from tests.loopback import site
from tests.support import json_report, lockstep, served

URL = "http://127.0.0.1:8000/mcp"


def check(fixture, *, signed_in=True, wrap=lambda app: app, **talking):
    config = load(fixture)
    headers, tokens = credentials_for(config, URL) if signed_in else ((), Tokens())
    target = AsgiTarget(wrap(asgi_app(config)), URL, headers)
    return mcp_lockstep.check(target, tokens=tokens, **talking)


def codes(report):
    return [finding.rule_id for finding in report.findings if finding.severity != "note"]


def statuses(report):
    return {result.rule_id: result.status for result in report.results}


def test_with_no_token_the_rest_is_not_checked_and_nothing_fails():
    report = check("modern+auth", signed_in=False)
    assert (report.verdict, codes(report), mcp_lockstep.exit_code(report)) == ("incomplete", [], 2)
    passed = {code for code, status in statuses(report).items() if status == "pass"}
    assert passed >= {"MCP019", "MCP020", "MCP701", "MCP711", "MCP721", "MCP722"}
    assert statuses(report)["MCP004"] == "inconclusive"


@pytest.mark.parametrize("base", ["modern", "legacy"])
def test_the_migration_rules_need_no_token(base):
    report = check(f"{base}+no-iss+dynamic-registration-only", signed_in=False)
    assert [(f.rule_id, f.severity, f.remediation) for f in report.findings] == [
        ("MCP019", "warning", "auth-server"),
        ("MCP020", "warning", "auth-server"),
    ]
    request = report.findings[0].evidence[0].request
    assert request.url == "http://127.0.0.1:8000/.well-known/oauth-authorization-server"


def test_the_migration_rules_also_judge_a_legacy_server_that_lets_us_in():
    assert {"MCP001", "MCP019"} <= set(codes(check("legacy+no-iss")))


@pytest.mark.parametrize(
    ("fixture", "found"),
    [
        ("legacy+private-notes", []),
        ("dual+auth+expired-token-accepted+low-scope-401", ["MCP721", "MCP730"]),
    ],
)
def test_the_legacy_revision(fixture, found):
    report = check(fixture, revision="2025-11-25", allow_tools=["*_notes"])
    assert (codes(report), report.verdict != "incomplete") == (found, True)


def test_a_finding_does_not_shut_out_a_check_with_good_credentials():
    report = check("modern+no-deprecated+empty-lists+no-issuer-listed")
    assert (codes(report), statuses(report)["MCP004"]) == (["MCP703"], "pass")


def test_an_open_server_is_sent_nothing_about_authorization():
    seen = []

    def wrap(app):
        async def noting(scope, receive, send):
            if scope["type"] == "http":
                seen.append((scope["path"], b"authorization" in dict(scope["headers"])))
            await app(scope, receive, send)

        return noting

    report = check("modern", wrap=wrap)
    assert set(seen) == {("/mcp", False)}
    assert {status for code, status in statuses(report).items() if code[3] == "7"} == {"skip"}


@pytest.mark.parametrize("challenge", [{}, {"www-authenticate": 'Bearer realm="keys"'}])
def test_a_server_that_wants_an_api_key_is_not_accused(challenge):
    with site({"/mcp": (401, challenge, b"")}) as (origin, _):
        report = mcp_lockstep.check(HttpTarget(f"{origin}/mcp"))
    assert (report.verdict, report.findings) == ("incomplete", [])


def test_an_api_key_that_works_gets_a_whole_check():
    def wrap(app):
        async def keyed(scope, receive, send):
            key = dict(scope.get("headers", ())).get(b"authorization")
            if scope["type"] != "http" or key == b"Bearer an-api-key":
                return await app(scope, receive, send)
            await send({"type": "http.response.start", "status": 403 if key else 401})
            return await send({"type": "http.response.body"})

        return keyed

    app = wrap(asgi_app(load("modern+no-deprecated")))
    report = mcp_lockstep.check(AsgiTarget(app, URL, (("Authorization", "Bearer an-api-key"),)))
    assert (report.verdict, report.findings) == ("ready", [])


def test_a_token_that_works_only_in_the_query():
    def wrap(app):
        async def deaf(scope, receive, send):
            headers = [pair for pair in scope.get("headers", ()) if pair[0] != b"authorization"]
            await app({**scope, "headers": headers}, receive, send)

        return deaf

    assert codes(check("modern+token-taken-from-query", wrap=wrap)) == ["MCP724"]


def test_an_issuer_that_cannot_be_reached_is_no_finding():
    pages = {"/mcp": (401, {"www-authenticate": "Bearer"}, b"")}
    with (
        site(pages) as (origin, _),
        site({"/.well-known/oauth-authorization-server": (500, {}, b"")}) as (issuer, _),
    ):
        metadata = {"resource": f"{origin}/mcp", "authorization_servers": [issuer]}
        pages["/.well-known/oauth-protected-resource"] = metadata
        report = mcp_lockstep.check(HttpTarget(f"{origin}/mcp"))
    assert report.findings == []
    assert statuses(report)["MCP710"] == statuses(report)["MCP019"] == "inconclusive"


def test_no_rule_crashes_on_metadata_of_any_shape():
    junk = [None, 7, "", "http://[", "http://localhost:0x/", "\ud800", [], [None, {}], {"a": 1}]
    chance, pages = random.Random(3), {}
    with site(pages) as (origin, _):
        resource = {"resource": origin, "authorization_servers": [origin], "scopes_supported": []}
        issuer = dict.fromkeys(("issuer", "authorization_endpoint", "jwks_uri"), origin)
        issuer |= {"code_challenge_methods_supported": ["S256"], "grant_types_supported": []}
        for value in junk * 3:
            link = chance.choice(["http://[", "/\xff", "", "?", "file:///"])
            pages["/mcp"] = 401, {"www-authenticate": f'Bearer resource_metadata="{link}"'}, b""
            for path, document in (
                ("protected-resource", resource),
                ("authorization-server", issuer),
            ):
                pages[f"/.well-known/oauth-{path}"] = document | {chance.choice([*document]): value}
            report = mcp_lockstep.check(f"{origin}/mcp", tokens=Tokens(client=("id", origin)))
            assert "crashed" not in mcp_lockstep.render(report, "json")


def test_a_second_token_that_is_no_good_proves_nothing():
    config = load("modern+no-deprecated+private-notes")
    headers, tokens = credentials_for(config, URL)
    tokens = replace(tokens, other_user=tokens.expired, low_scope=tokens.wrong_audience)
    target = AsgiTarget(asgi_app(config), URL, headers)
    report = mcp_lockstep.check(target, tokens=tokens, allow_tools=["*_note*"])
    assert codes(report) == []
    assert "pass" not in {statuses(report)[code] for code in ("MCP730", "MCP743", "MCP747")}


def test_a_server_that_ignores_tokens_has_no_users_to_tell_apart():
    headers, tokens = credentials_for(load("modern+auth"), URL)
    target = AsgiTarget(asgi_app(load("modern+no-deprecated")), URL, headers)
    assert codes(mcp_lockstep.check(target, tokens=tokens, allow_tools=["test_input_*"])) == []


def test_a_refusal_in_a_results_text_is_a_refusal():
    def pay(call):
        return "Paid." if call.principal == "alice" else "Permission denied."

    config = mcp_lockstep.extend(load("modern+no-deprecated"), "auth")
    config = replace(
        config, catalogue=config.catalogue.plus(mcp_lockstep.tool("pay", "Pays.", pay))
    )
    headers, tokens = credentials_for(config, URL)
    target, tokens = AsgiTarget(asgi_app(config), URL, headers), replace(tokens, private=("pay",))
    report = mcp_lockstep.check(target, tokens=tokens, allow_tools=["pay"])
    assert (codes(report), statuses(report)["MCP740"]) == ([], "pass")


def test_a_finding_on_a_fixture_is_reproduced_by_its_command():
    _, report = json_report(
        "check", "--fixture", "modern+private-uri-suggested", "--only", "MCP743"
    )
    _, again = json_report(*shlex.split(report["findings"][0]["reproduce"])[1:])
    assert [finding["ruleId"] for finding in again["findings"]] == ["MCP743"]


def test_from_the_command_line_and_with_no_token_in_the_report():
    faults = "token-taken-from-query+signature-unchecked+audience-unchecked+hidden-but-served"
    with served(f"modern+no-deprecated+{faults}") as url:
        main, other, foreign = (
            lockstep("token", url, *options).stdout.strip()
            for options in ([], ["--user", "bob"], ["--audience", "https://elsewhere.invalid"])
        )
        code, report = json_report(
            *("check", "--http", url, "--header", f"Authorization: Bearer {main}"),
            *("--other-user-token", other, "--wrong-audience-token", foreign),
            *(
                "--private",
                "notes://pages/diary",
                "--oauth-client",
                "mcp-lockstep",
                "http://127.0.0.1/callback",
            ),
        )
    assert code == 1
    assert {f["ruleId"] for f in report["findings"]} == {"MCP721", "MCP725", "MCP726", "MCP742"}
    written = json.dumps(report)
    assert "Dear diary" not in written
    assert not any(
        part in written for token in (main, other, foreign) for part in token.split(".")[1:]
    )
