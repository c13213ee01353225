import asyncio
import shlex
import sys

from lockstep_checker.rule import watch
from lockstep_checker.spec.requirements import requirements
from lockstep_servers.declaration import fault
from lockstep_servers.seams import on_result
from mcp_lockstep.proving.matrix import prove_report
from tests.support import LOCKSTEP, json_report, lockstep


def failures(report):
    return {row["fixture"]: row["reason"] for row in report["matrix"] if row["status"] == "fail"}


def test_the_whole_matrix_holds_and_covers_the_specification():
    code, report = json_report("prove", timeout=900)
    assert (code, failures(report)) == (0, {})
    proved = set(report["requirementsProved"])
    reachable_by_anyone = {row.id for row in requirements().values() if row.reach == "any"}
    assert len(proved) >= 270
    assert len(reachable_by_anyone - proved) <= 6


def test_a_transport_runs_real_processes():
    code, report = json_report("prove", "--only", "MCP006,sse-comments", "--transport", "http")
    fired = {row["fixture"]: row["fired"] for row in report["matrix"]}
    assert (code, fired) == (0, {"modern+ping-served": ["MCP006"], "modern+sse-comments": []})


def test_a_typo_gets_the_nearest_name():
    done = lockstep("prove", "--only", "ping-serve")
    assert done.returncode == 2 and "ping-served" in done.stderr


@watch("ACME001", "no-instructions", on="server/discover", title="No instructions", fix="Add some.")
def no_instructions(exchange):
    yield None if exchange.result.get("instructions") else "There are no instructions."


def own_rows(trips):
    seam = on_result(lambda call, result: result.pop("instructions"), "server/discover")
    mute = fault("mute", "Gives no instructions.", seam, trips=trips, transports="http")
    return asyncio.run(prove_report(["mute"], rules=[no_instructions], faults=[mute])).matrix


def test_ones_own_rule_is_proved_by_ones_own_fault():
    assert [(row.status, row.fired) for row in own_rows("ACME001")] == [("pass", ["ACME001"])]


def test_a_fault_that_declares_the_wrong_rule_fails():
    (row,) = own_rows("MCP006")
    assert row.status == "fail"
    assert "ACME001 fired" in row.reason and "MCP006 did not fire" in row.reason


def test_another_checker_is_scored_by_its_exit_status():
    rival = shlex.join([*LOCKSTEP, "check", "--only", "MCP006", "--stdio"]) + " {stdio}"
    _, report = json_report(
        "prove", "--checker", rival, "--only", "ping-served,no-discover,no-tools"
    )
    assert report["score"] == {"caught": 1, "missed": 1, "falseAlarms": 0, "quiet": 1}


def test_another_checker_is_scored_by_what_it_prints():
    source = """
import sys, time, urllib.error, urllib.request
print("error count at", time.time(), "for", sys.argv[1])
try:
    urllib.request.urlopen(sys.argv[1])
except urllib.error.HTTPError as refusal:
    print("ok" if refusal.code == 405 else "FAIL: GET is not refused properly")
"""
    rival = shlex.join([sys.executable, "-c", source]) + " {url}"
    _, report = json_report(
        "prove", "--checker", rival, "--only", "get-status-404,ping-served,modern"
    )
    assert report["score"] == {"caught": 1, "missed": 1, "falseAlarms": 0, "quiet": 1}
