"""A user's way through the drill, on a server written with the official Python SDK."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support import ZOO, json_report

SHOP = Path(__file__).with_name("drill")
TOKENS = {"ACME_TOKEN": "acme-3f9a1c2e77d0", "GLOBEX_TOKEN": "globex-b41d08c6e2a5"}
ENV = {**os.environ, **TOKENS, "ZOO_TABLE": str(SHOP / "zoo.toml")}


@pytest.mark.parametrize(
    ("server", "failing"),
    [
        ("shop", ""),
        (
            "shop-wrong",
            "spread kill-replica cross-tenant duplicate expired trace-redacted request-state",
        ),
    ],
)
def test_the_right_version_passes_and_the_wrong_one_fails(server, failing):
    subprocess.run([*ZOO, "install", server], env=ENV, check=True)
    start = shlex.join([*ZOO, "http", server, "{port}"])
    code, report = json_report("drill", SHOP / "drill.toml", "--start", start, env=ENV)
    steps = {status: [] for status in ("pass", "fail", "skip")}
    for step in report["steps"]:
        steps[step["status"]].append(step["name"])
    assert (code, steps["fail"]) == (int(bool(failing)), failing.split()), report
    assert steps["skip"] == ["cursors", "both-eras"]
    for secret in ("bsk_", "basket-", *TOKENS.values()):
        assert secret not in str(report)
