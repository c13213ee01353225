import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.support import LOCKSTEP, ROOT, json_report, lockstep, served

FAULTY = ("--fixture", "modern+negative-token-refused", "--no-reads")
SECRET = "s3cret-of-the-test"


def in_shell(command, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **variables}
    return subprocess.run(command, shell=True, env=env, capture_output=True, text=True)


def test_a_finding_is_reproduced_by_its_command_and_keeps_no_secret(tmp_path):
    with served("modern+echoes-credentials") as url:
        target = ("--http", url, "--header", f"Authorization: Bearer {SECRET}")
        done = lockstep("diff", *target, "--examples", 40, "--format", "json", cwd=tmp_path)
        finding = json.loads(done.stdout)["findings"][0]
        again = in_shell(finding["reproduce"], MCP_AUTHORIZATION=f"Bearer {SECRET}")
    assert (done.returncode, again.returncode) == (1, 1)
    assert finding["ruleId"] in again.stdout
    assert SECRET not in done.stdout + again.stdout
    assert [*tmp_path.iterdir()] == []


def test_the_corpus_keeps_a_cause_until_it_is_fixed(tmp_path):
    corpus = tmp_path / "new" / "cases"
    _, found = json_report("diff", *FAULTY, "--examples", 250, "--corpus", corpus)
    (cause,), (path,) = [each["cause"] for each in found["findings"]], corpus.iterdir()
    assert cause in path.name and str(path) in found["findings"][0]["reproduce"]
    code, again = json_report("diff", *FAULTY, "--examples", 1, "--corpus", corpus)
    assert (code, [each["cause"] for each in again["findings"]]) == (1, [cause])
    code, fixed = json_report("replay", "--fixture", "modern", corpus)
    assert (code, fixed["cleared"], fixed["replayed"][0]["status"]) == (0, [cause], "pass")


def test_replay_skips_what_it_may_not_or_cannot_send():
    names = (
        "ts-http-name-header-bom-stripped",
        "py1-http-invented-error-id",
        "py1-unknown-method-invalid-params",
    )
    with served("modern") as url:
        paths = [ROOT / "corpus" / "violations" / f"{name}.json" for name in names]
        code, report = json_report("replay", "--http", url, *paths)
    guarded, legacy, stdio = [case["reason"] for case in report["replayed"]]
    assert code == 0 and {case["status"] for case in report["replayed"]} == {"skip"}
    assert "--allow-tool" in guarded and "2025-11-25" in legacy and "stdio" in stdio


def test_jobs_share_the_examples_and_merge_their_findings():
    code, report = json_report(
        "diff", *FAULTY, "--transport", "http", "--examples", 501, "--jobs", 2
    )
    assert (code, report["cases"], len(report["findings"])) == (1, 501, 1)


def test_a_signal_keeps_what_was_found(tmp_path):
    command = [
        *LOCKSTEP,
        "diff",
        *FAULTY,
        "--time",
        "150",
        "--corpus",
        tmp_path,
        "--format",
        "json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not [*tmp_path.glob("*.json")]:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        report = json.loads(process.communicate()[0])
    assert (process.returncode, report["verdict"], len(report["findings"])) == (2, "incomplete", 1)


def test_any_two_servers_can_be_compared():
    other = shlex.join([*LOCKSTEP, "serve", "modern+cached-for-a-day", "--stdio"])
    code, report = json_report(
        "diff", "--fixture", "modern+no-tools", "--reference-stdio", other, "--examples", 60
    )
    assert (code, report["findings"]) == (0, [])
    assert "content" in [difference["name"] for difference in report["differences"]]


def test_mistakes_get_one_line():
    for arguments, said in (
        (("diff", *FAULTY, "--shard", "3/2"), "I from 1 to N"),
        (("diff", *FAULTY, "--reference-http", "localhost:1"), "same transport"),
        (("replay", *FAULTY, "no-such-file.json"), "no-such-file.json"),
        (("replay", *FAULTY, "--case", "abc"), "damaged"),
    ):
        done = lockstep(*arguments)
        assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (
            2,
            True,
            False,
        )
