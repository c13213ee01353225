"""The rules that need a tool, on real SDKs. Each finding was read against the specification."""

import shlex

import pytest

from tests.support import ROOT, ZOO, json_report, zoo_served

RAW_PARAM_BYTE_ACCEPTED = {"MCP320"}
# The Python SDK seals requestState with a key that each process makes for itself.
KEY_OF_ONE_PROCESS = {"MCP421"}
ROUND_TRIPS = {"MCP370", "MCP373", "MCP375", "MCP380", "MCP381", "MCP382", "MCP400"}
BUSY = ROUND_TRIPS | {"MCP301", "MCP304", "MCP310", "MCP341", "MCP342", "MCP360", "MCP365"}


@pytest.fixture(autouse=True)
def busy_servers(monkeypatch):
    monkeypatch.setenv("ZOO_TABLE", str(ROOT / "tests" / "interop" / "calls" / "zoo.toml"))


def statuses(name, transport, *options):
    options = ("--allow-tool", "*", *options)
    if transport == "stdio":
        _, report = json_report("check", "--stdio", shlex.join([*ZOO, "stdio", name]), *options)
    else:
        with zoo_served(name) as url:
            _, report = json_report("check", "--http", url, *options)
    assert report["verdict"] in ("ready", "not-ready")
    ours = [result for result in report["results"] if "MCP300" <= result["ruleId"] <= "MCP499"]
    return [{r["ruleId"] for r in ours if r["status"] == status} for status in ("fail", "pass")]


@pytest.mark.parametrize(
    ("name", "transport", "failing", "passing"),
    [
        ("python-2.4.1", "http", RAW_PARAM_BYTE_ACCEPTED, {"MCP322", "MCP324", "MCP383", "MCP421"}),
        ("fastmcp-4.2.12", "http", RAW_PARAM_BYTE_ACCEPTED, ROUND_TRIPS | {"MCP384"}),
        ("typescript-2.6.0", "http", RAW_PARAM_BYTE_ACCEPTED, ROUND_TRIPS | {"MCP321", "MCP325"}),
        ("busy-python", "stdio", KEY_OF_ONE_PROCESS, BUSY | {"MCP311", "MCP350", "MCP368"}),
        ("busy-python", "http", set(), BUSY | {"MCP323", "MCP351", "MCP391"}),
        ("busy-typescript", "stdio", set(), BUSY | {"MCP332", "MCP350", "MCP404", "MCP410"}),
        ("busy-typescript", "http", set(), BUSY | {"MCP323", "MCP333", "MCP351"}),
    ],
)
def test_a_modern_sdk_fails_only_for_its_known_faults(name, transport, failing, passing):
    failed, passed = statuses(name, transport)
    assert failed == failing
    assert passed >= passing


def test_a_legacy_sdk_that_logs_without_the_capability_is_caught():
    failed, passed = statuses("python-1.30.0", "stdio", "--revision", "2025-11-25")
    assert failed == {"MCP330"}
    assert passed >= {"MCP300", "MCP310"}
