"""The official conformance suite finds nothing, in scored and unscored scenarios alike."""

import json
import subprocess

import pytest

from tests.support import ZOO, served


@pytest.mark.parametrize(
    ("fixture", "revision", "least"),
    [
        ("modern", "2026-07-28", 190),
        ("legacy", "2025-11-25", 80),
        ("dual", "2026-07-28", 190),
        ("dual", "2025-11-25", 80),
    ],
)
def test_every_check_passes(tmp_path, fixture, revision, least):
    suite = subprocess.check_output([*ZOO, "bin", "conformance"], text=True).strip()
    with served(fixture) as url:
        command = [suite, "server", "--url", url, "--requirements", revision, "-o", tmp_path]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    checks = [
        check for path in tmp_path.rglob("checks.json") for check in json.loads(path.read_text())
    ]
    assert [check for check in checks if check["status"] in ("FAILURE", "WARNING")] == []
    assert sum(check["status"] == "SUCCESS" for check in checks) >= least
    assert done.returncode == 0, done.stdout
