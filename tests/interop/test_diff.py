"""`diff` finds the known faults of real servers unaided, and each hidden fault of the fixtures."""

import json

import pytest

from tests.diff.running import HIDDEN, first_finding
from tests.support import json_report, zoo_target


def errors(name, transport, examples, *options):
    with zoo_target(name, transport) as target:
        _, report = json_report("diff", *target, "--examples", examples, "--seed", 1, *options)
    assert "problems" not in report
    return {each["cause"]: each for each in report["findings"] if each["severity"] == "error"}


def test_the_typescript_sdk_stops_checking_the_version_on_stdio():
    found = errors("typescript-2.6.0", "stdio", 600)
    steps = found["unsupported-version.served"]["case"]["steps"]
    versions = [next(iter(json.loads(s["body"])["params"]["_meta"].values())) for s in steps]
    assert versions == ["2026-07-28", "2099-01-01"]
    assert {each["name"] for each in found.values()} == {"unsupported-version", "one-response"}


def test_the_python_sdk_is_accused_only_of_what_it_does():
    found = errors("python-2.4.1", "http", 3000, "--allow-tool", "*")
    assert {each["name"] for each in found.values()} == {
        "version-header-mismatch",
        "param-header-invalid-characters",
        "invalid-header-characters",
    }


def test_a_legacy_server_is_compared_with_the_legacy_reference():
    found = errors("python-1.30.0", "http", 400)
    assert {"unknown-method.error-32602", "error-id"} <= found.keys()


@pytest.mark.parametrize("name", HIDDEN)
def test_a_hidden_fault_is_found_and_shrunk(name):
    assert len(first_finding(name).case["steps"]) <= 3
