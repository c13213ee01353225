"""The drill on replicas that are already running, here in threads."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from lockstep_checker.settings import Settings
from lockstep_servers.atlas.faults import DECLARATIONS
from lockstep_servers.auth.tokens import mint
from lockstep_servers.declaration import variant
from lockstep_servers.fixtures import extend, load
from lockstep_servers.seams import drop_gate, on_headers, on_result
from mcp_lockstep import exit_code, render, serve
from mcp_lockstep.drilling.run import drill_report
from mcp_lockstep.drilling.steps import lifetime
from mcp_lockstep.drilling.subject import ATLAS, choose
from mcp_lockstep.loop import run
from tests.support import free_port

OWN_STEP = {
    "snapshots-numbered": "cross-tenant",
    "tenant-unchecked": "cross-tenant",
    "evaluations-shared": "cross-tenant",
    "foreign-handle-revealed": "cross-tenant",
    "unknown-handle-served": "cross-tenant",
    "idempotency-keys-shared": "cross-tenant",
    "revocation-ignored": "revoked",
    "snapshots-cached": "revoked",
    "idempotency-ignored": "duplicate",
    "idempotency-races": "duplicate",
    "expiry-ignored": "expired",
    "handles-stored": "trace-redacted",
    "handles-traced": "trace-redacted",
    "credentials-traced": "trace-redacted",
    "trace-id-dropped": "trace-redacted",
    "tools-vary-by-replica": "lists",
    "cursors-in-memory": "cursors",
    "state-key-per-replica": "request-state",
    "legacy-score-differs": "both-eras",
}
IN_TEST_DESIGNS = {"state-in-memory", "state-in-session", "store-reset-on-start", "tasks-orphaned"}


@pytest.fixture(scope="module")
def background():
    """A server takes 0.2 s to end, which the next test need not wait for."""
    with ThreadPoolExecutor() as pool:
        endings = []
        yield lambda end: endings.append(pool.submit(end))
        for ending in endings:
            ending.result()


@pytest.fixture
def drill(tmp_path, monkeypatch, background):
    # These replicas share our clock, and a busy machine only makes a handle older.
    monkeypatch.setattr(lifetime, "_GRACES", (0.05, 0.1))

    def drill(*additions, changes=(), only=(), skip=(), timeout=10):
        config = extend(load(str(ATLAS / "server.toml")), *additions)
        files = {"store": str(tmp_path / "atlas.db"), "trace": str(tmp_path / "trace.jsonl")}
        config = replace(config, state_key="shared", options={**config.options, "atlas": files})
        monkeypatch.setenv("SERVE_ATLAS", "unused")
        for user in ("alice", "bob"):
            monkeypatch.setenv(f"{user.upper()}_TOKEN", mint(config, "", user=user))
        text = (ATLAS / "drill.toml").read_text()
        for old, new in [("{dir}/", ""), (", seconds = 0.5", ", seconds = 0"), *changes]:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "drill.toml").write_text(text)
        with contextlib.ExitStack() as stack:
            urls = [stack.enter_context(serve(config)).url for _ in range(2)]
            subject = choose(tmp_path / "drill.toml", urls=urls)
            report = run(drill_report(subject, Settings(timeout), only, skip))
            background(stack.pop_all().close)
        return report

    return drill


def with_status(report, status):
    return {step.name: step.reason for step in report.steps if step.status == status}


def test_every_fault_is_drilled():
    assert {fault.name for fault in DECLARATIONS} == OWN_STEP.keys() | IN_TEST_DESIGNS


@pytest.mark.parametrize(("fault", "step"), OWN_STEP.items())
def test_each_fault_fails_its_own_step(drill, fault, step):
    # Waiting for an expiry, or in vain for a trace id, takes time.
    skip, timeout = {"expired"} - {step}, 3 if fault == "trace-id-dropped" else 10
    report = drill(fault, skip=skip, timeout=timeout)
    assert (list(with_status(report, "fail")), report.problems) == ([step], None)
    assert "snap_" not in render([report], "json")


def test_replicas_that_it_did_not_start_are_not_killed(drill):
    report = drill("sse-replies")
    assert exit_code(report) == 0
    assert list(with_status(report, "skip")) == ["kill-replica"]


def test_a_step_that_the_file_leaves_out_is_skipped_with_the_reason(drill):
    text = (ATLAS / "drill.toml").read_text().replace("{dir}/", "")
    bob = text[text.rindex("[[tenants]]") : text.index("[open]")]
    gone = (text[text.index("[revoke]") :], bob, ', idempotency_key = "{key}"')
    report = drill(changes=[(part, "") for part in gone])
    skipped = with_status(report, "skip")
    assert exit_code(report) == 0
    for step, needed in [
        ("cross-tenant", "[[tenants]]"),
        ("revoked", "[revoke]"),
        ("duplicate", "{key}"),
        ("expired", "[expire]"),
        ("trace-redacted", "[trace]"),
        ("request-state", "[ask]"),
    ]:
        assert needed in skipped[step]


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("score_snapshot", "score_snapshots", "the nearest is 'score_snapshot'"),
        ("structuredContent.handle", "handle", "structuredContent.handle"),
        ("score = 94", "score = 95", "structuredContent.score is not 95"),
        ("${ALICE_TOKEN}", "not-a-token", "wants other credentials"),
        ("${BOB_TOKEN}", "not-a-token", "refused open_snapshot (HTTP 401"),
        ('"trace.jsonl"]', '"trace.log"]', "no file matches trace.log"),
    ],
)
def test_a_mistake_in_the_file_is_not_blamed_on_the_server(drill, old, new, told):
    report = drill(changes=[(old, new)], only=["cross-tenant", "trace-redacted"])
    assert (exit_code(report), with_status(report, "fail")) == (2, {})
    assert told in report.problems[0]
    assert "snap_" not in render([report], "json")


def test_a_handle_is_found_in_text_and_masked_where_it_is_echoed(drill):
    def echo(call, result):
        if result.get("isError"):
            result["content"][0]["text"] += f" You sent {call.arguments['handle']}."

    echoing = variant("echoing", "", on_result(echo, "tools/call"))
    in_text = ('"structuredContent.handle"', "\"content[0].text\"\npattern = 'snap_[\\w-]+'")
    report = drill(echoing, changes=[in_text], only=["cross-tenant", "revoked"])
    assert len(with_status(report, "pass")) == 2
    assert "You sent <masked>" in render([report], "json")
    assert "snap_" not in render([report], "json")


def test_a_handle_must_not_stand_in_for_credentials(drill):
    def assume_the_owner(call, headers):
        call.principal = "alice"

    lax = variant("lax", "", on_headers(assume_the_owner), drop_gate("token-present"))
    assert (
        "no credentials" in with_status(drill(lax, only=["cross-tenant"]), "fail")["cross-tenant"]
    )


def test_a_server_with_no_modern_side_is_not_drilled(tmp_path):
    file = tmp_path / "drill.toml"
    file.write_text('[open]\ntool="a"\nhandle="h"\n[[use]]\ntool="b"\narguments={h="{handle}"}')
    with serve(load("legacy")) as one, serve(load("legacy")) as two:
        report = run(drill_report(choose(file, urls=[one.url, two.url]), Settings()))
        assert "does not speak 2026-07-28" in report.problems[0]
        urls = [one.url, f"127.0.0.1:{free_port()}/mcp"]
        report = run(drill_report(choose(file, urls=urls), Settings()))
        assert (report.verdict, report.problems[0][:9]) == ("unreachable", "replica 2")
