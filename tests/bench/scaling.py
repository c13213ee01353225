"""All else that users call, on a usual input and on one ten times the size."""

import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from tests.bench.measure import median_run, run
from tests.support import LOCKSTEP, ROOT

BROKEN = "modern+ping-served+id-as-string+no-result-type+negative-ttl+no-server-info"


def _seconds(*command, times=3, cwd=None):
    return f"{median_run(*command, times=times, cwd=cwd).seconds:.2f} s"


def _catalogue(folder, tools):
    path = folder / f"tools-{tools}.toml"
    schema = 'inputSchema = { properties = { key = { type = "string" } } }'
    entries = (f'[[tools]]\nname = "tool_{n}"\n{schema}\ntext = "ok"\n' for n in range(tools))
    path.write_text("page_size = 10\n" + "".join(entries))
    return shlex.join([*LOCKSTEP, "serve", str(path), "--stdio"])


def _report_with(folder, count):
    report = run(*LOCKSTEP, "check", "--fixture", BROKEN, "--format", "json").report
    findings = report["findings"]
    report["findings"] = [{**findings[n % len(findings)], "cause": str(n)} for n in range(count)]
    path = folder / f"findings-{count}.json"
    path.write_text(json.dumps(report))
    return path


def _corpus_of(folder, copies):
    for copy in range(copies):
        shutil.copytree(ROOT / "corpus", folder / f"corpus-{copies}" / str(copy))
    return folder / f"corpus-{copies}"


def _tests_of(folder, count, fixture):
    path = folder / f"test_{fixture or 'nothing'}_{count}.py"
    test = f"@pytest.mark.parametrize('n', range({count}))\ndef test_it(n, {fixture}): pass\n"
    path.write_text("import pytest\n" + test)
    return path


def scaling():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        api = "import mcp_lockstep as m, sys; m.check(sys.argv[1])"
        rows = {
            "`check`, 1,000 and 10,000 tools in pages of ten": lambda n: (
                *(*LOCKSTEP, "check", "--stdio"),
                _catalogue(folder, 1000 * n),
            ),
            "`mcp_lockstep.check`, the same": lambda n: (
                *(sys.executable, "-c", api),
                _catalogue(folder, 1000 * n),
            ),
            "pytest with a test for each rule, the same": lambda n: (
                *(*pytest, "--mcp-stdio"),
                _catalogue(folder, 1000 * n),
            ),
            "pytest, 3 and 30 tests that each start a fixture": lambda n: (
                *pytest,
                _tests_of(folder, n, "mcp_server"),
            ),
            "`replay`, the corpus once and ten times": lambda n: (
                *(*LOCKSTEP, "replay", "--fixture", "dual", "--transport", "http"),
                _corpus_of(folder, n),
            ),
            "`drill`, 3 and 16 replicas": lambda n: (
                *LOCKSTEP,
                "drill",
                "--replicas",
                min(3 * n, 16),
            ),
        }
        reports = {n: _report_with(folder, 100 * n) for n in (1, 10)}
        for format in ("text", "json", "sarif", "markdown", "junit", "html"):
            rows[f"`report` as {format}, 100 and 1,000 findings"] = lambda n, format=format: (
                *(*LOCKSTEP, "report", "--format", format),
                reports[n],
            )
        for what, command in rows.items():
            yield what, *(_seconds(*command(n), cwd=folder) for n in (1, 10))
        idle = (*pytest, _tests_of(folder, 1, ""))
        without = _seconds(*idle, "-p", "no:mcp_lockstep", times=5, cwd=folder)
        yield (
            "pytest without the plugin, and with it unused",
            without,
            _seconds(*idle, times=5, cwd=folder),
        )
        helps = (_seconds(*LOCKSTEP, *words, "--help") for words in ((), ("check",)))
        yield "`--help` and `check --help`", *helps
