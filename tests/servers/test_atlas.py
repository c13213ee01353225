"""The atlas fixture, in memory. Two applications on one store stand for two replicas."""

import asyncio
import contextlib
import json
import sqlite3
from dataclasses import replace

import pytest

from lockstep_servers.atlas import service
from lockstep_servers.config import FixtureError
from lockstep_servers.core import Server
from lockstep_servers.fixtures import load
from tests.servers.harness import (
    LEGACY,
    WITH_TASKS,
    Http,
    Pipe,
    legacy_request,
    on_a_loop,
    request,
)
from tests.support import json_report

RELEASE = "aurora-2.4.0"
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"


def shared(folder, key="the key", **settings):
    files = {"store": str(folder / "atlas.db"), "trace": str(folder / "trace.jsonl")}
    return replace(load("atlas"), state_key=key, options={"atlas": files | settings})


async def call(replica, tool, user="alice", capabilities=None, **arguments):
    meta = {"traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01"}
    message = request("tools/call", 1, capabilities, meta, name=tool, arguments=arguments)
    return (await replica.post(message, principal=user)).json["result"]


async def opened(replica, **arguments):
    result = await call(replica, "open_snapshot", release=RELEASE, **arguments)
    return result["structuredContent"]["handle"]


def words(result):
    assert result["isError"]
    return result["content"][0]["text"]


def test_both_eras_get_the_same_score():
    def score(pipe, make):
        def ask(name, **arguments):
            return pipe.ask(make("tools/call", name=name, arguments=arguments))["structuredContent"]

        return ask("score_snapshot", handle=ask("open_snapshot", release=RELEASE)["handle"])

    modern = score(Pipe("atlas"), request)
    assert modern == score(Pipe("atlas", LEGACY), legacy_request)
    assert (modern["score"], modern["parts"]) == (94, {"tests": 49, "scans": 25, "approvals": 20})


@on_a_loop
async def test_the_trace_tells_a_life_that_another_tenant_never_learns(tmp_path, monkeypatch):
    one, two = Http(shared(tmp_path)), Http(shared(tmp_path))
    revoked, expired = await opened(one), await opened(one, ttl_seconds=60)
    assert "isError" not in await call(two, "score_snapshot", handle=revoked)
    for _ in range(2):
        assert "isError" not in await call(two, "revoke_snapshot", handle=revoked)
    now = service.time.time()
    monkeypatch.setattr(service.time, "time", lambda: now + 61)
    handles = (revoked, expired, "snap_\ud800")
    told = [words(await call(one, "score_snapshot", handle=handle)) for handle in handles]
    assert ["revoked" in told[0], "expired" in told[1], "unknown" in told[2]] == [True] * 3
    for handle in handles:
        assert words(await call(two, "score_snapshot", "bob", handle=handle)) == told[2]

    lives = {}
    for line in map(json.loads, (tmp_path / "trace.jsonl").read_text().splitlines()):
        assert line["traceId"] == TRACE_ID
        lives.setdefault(line["fingerprint"], []).append(line.get("reason", line["event"]))
    assert list(lives.values()) == [
        ["minted", "used", "revoked", "revoked", "revoked", "foreign"],
        ["minted", "expired", "expired", "foreign"],
        ["unknown", "unknown"],
    ]


@on_a_loop
async def test_a_repeat_gets_the_same_handle_and_task_which_the_store_does_not_hold(tmp_path):
    one, two = Http(shared(tmp_path)), Http(shared(tmp_path))
    handle = await opened(one, idempotency_key="first-key")
    assert await opened(two, idempotency_key="first-key") == handle
    assert await opened(two, idempotency_key="first-key", user="bob") != handle
    other = await call(two, "open_snapshot", release="cirrus-0.9.1", idempotency_key="first-key")
    assert "other arguments" in words(other)

    arguments = {"handle": handle, "idempotency_key": "first-key", "seconds": 0}
    task = await call(one, "start_evaluation", capabilities=WITH_TASKS, **arguments)
    again = await call(two, "start_evaluation", capabilities=WITH_TASKS, **arguments)
    assert again["taskId"] == task["taskId"]
    inline = await call(two, "start_evaluation", **arguments)
    assert (await finished(two, task))["structuredContent"] == inline["structuredContent"]
    for path in tmp_path.iterdir():
        assert handle.encode() not in path.read_bytes()
        assert b"first-key" not in path.read_bytes()


async def finished(replica, task):
    asking = request("tasks/get", capabilities=WITH_TASKS, taskId=task["taskId"])
    while "result" not in (state := (await replica.post(asking, principal="alice")).json["result"]):
        await asyncio.sleep(0.02)
    return state["result"]


@on_a_loop
async def test_another_replica_finishes_the_task_of_one_that_stopped(tmp_path):
    one, two = Http(shared(tmp_path)), Http(shared(tmp_path))
    handle = await opened(one)
    task = await call(one, "start_evaluation", capabilities=WITH_TASKS, handle=handle, seconds=0.2)
    one.app.close()
    assert (await finished(two, task))["structuredContent"]["verdict"] == "ship"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 2", "it has format 2"),
        ("PRAGMA application_id = 7", "another program's database"),
        ("UPDATE meta SET key_check = ''", "another state key"),
    ],
)
def test_a_store_that_is_not_ours_is_refused_and_left_alone(tmp_path, statement, cause):
    Server(shared(tmp_path))
    with contextlib.closing(sqlite3.connect(tmp_path / "atlas.db", isolation_level=None)) as db:
        db.execute(statement)
    before = (tmp_path / "atlas.db").read_bytes()
    with pytest.raises(FixtureError, match=cause):
        Server(shared(tmp_path))
    assert (tmp_path / "atlas.db").read_bytes() == before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"key": None}, "needs --state-key"),
        ({"stor": "x"}, "the nearest is 'store'"),
        ({"store": 1}, "must be the path"),
        ({"store": "/absent/atlas.db"}, "No such file"),
        ({"store": __file__}, "not a database"),
        ({"trace": "/absent/trace"}, "cannot write the trace"),
    ],
)
def test_a_bad_setting_is_explained(tmp_path, settings, cause):
    with pytest.raises(FixtureError, match=cause):
        Server(shared(tmp_path, **settings))


def test_its_faults_need_it_as_their_base():
    with pytest.raises(FixtureError, match="only on the base atlas"):
        Server(load("modern+expiry-ignored"))


@pytest.mark.parametrize(("transport", "revision"), [("stdio", "2026-07-28"), ("http", LEGACY)])
def test_it_passes_check_and_leaves_no_file(tmp_path, transport, revision):
    options = ("--transport", transport, "--revision", revision, "--fail-on", "warning")
    code, report = json_report("check", "--fixture", "atlas", *options, cwd=tmp_path)
    assert code == 0, report["findings"]
    assert not list(tmp_path.iterdir())
