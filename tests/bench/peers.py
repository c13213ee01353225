"""The rows that have a peer or a goal. Each yields what, ours, beside, and the goal's verdict."""

import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from lockstep_servers.fixtures import declarations
from tests.bench import starlette_app
from tests.bench.measure import http_rate, median_run, run, start_time, stdio_load, stdio_rate
from tests.support import LOCKSTEP, ZOO, listening, served, zoo_served

PYTHON, TYPESCRIPT = "python-2.4.1", "typescript-2.6.0"
JSON = ("--format", "json")
SERVE = [*LOCKSTEP, "serve", "modern", "--stdio"]


def _ratio(ratio, goal):
    return f"{ratio:.2f}x (goal {goal:g}x): {'met' if ratio >= goal else 'MISSED'}"


def _under(value, limit, unit):
    return f"under {limit:.3g} {unit}: {'met' if value < limit else 'MISSED'}"


def _peer(name):
    return subprocess.check_output([*ZOO, "bin", name], text=True).strip()


def _stdio(name):
    return [*ZOO, "stdio", name]


def check():
    with zoo_served(PYTHON) as url, tempfile.TemporaryDirectory() as folder:
        ours = median_run(*LOCKSTEP, "check", "--http", url, *JSON)
        suite = [_peer("conformance"), "server", "--url", url, "--requirements", "2026-07-28"]
        official = median_run(*suite, times=3, cwd=folder)
        mcpcheck = median_run(_peer("mcpcheck"), url, "--json")
    judged = [r for r in ours.report["results"] if r["status"] in ("pass", "fail")]
    count = len({name for result in judged for name in result["requirements"]})
    what = f"`check` of {PYTHON} over HTTP, {count} requirements judged"
    for name, peer, goal in (("official suite", official, 7), ("mcpcheck", mcpcheck, 2)):
        verdict = _ratio(peer.seconds / ours.seconds, goal)
        yield what, f"{ours.seconds:.2f} s", f"{name} {peer.seconds:.2f} s", verdict
    yield "Memory of `check`", f"{ours.megabytes:.0f} MB", "", _under(ours.megabytes, 100, "MB")
    for name in (PYTHON, TYPESCRIPT):
        start = start_time(_stdio(name))
        took = median_run(*LOCKSTEP, "check", "--stdio", shlex.join(_stdio(name))).seconds
        verdict = _under(took, 3 * start + 1, "s")
        yield f"`check` of {name} over stdio", f"{took:.2f} s", f"its start {start:.2f} s", verdict


def _diff(*options):
    ran = run(*LOCKSTEP, "diff", "--time", "20", "--seed", "1", *options, *JSON)
    return ran.report["cases"] / ran.seconds, ran.megabytes


def diff():
    with zoo_served(PYTHON) as url:
        bare, (ours, megabytes) = http_rate(url), _diff("--http", url)
    verdict = _ratio(ours / bare, 0.5)
    yield f"`diff` of {PYTHON} over HTTP", f"{ours:,.0f}/s", f"bare client {bare:,.0f}/s", verdict
    yield "Memory of `diff`", f"{megabytes:.0f} MB", "", _under(megabytes, 250, "MB")
    bare, (ours, _) = stdio_rate(_stdio(PYTHON)), _diff("--stdio", shlex.join(_stdio(PYTHON)))
    verdict = _ratio(ours / bare, 0.3)
    yield f"`diff` of {PYTHON} over stdio", f"{ours:,.0f}/s", f"bare client {bare:,.0f}/s", verdict
    one, two = (_diff("--fixture", "modern", "--jobs", jobs)[0] for jobs in "12")
    verdict = _ratio(two / one, 1.6)
    yield "`diff --jobs 2` of `modern`", f"{two:,.0f}/s", f"one job {one:,.0f}/s", verdict


def hidden_faults():
    """Each fault has a run of its own, which stops at the first finding of its rule."""
    from mcp_lockstep.targets.fixtures import transports_of

    seconds, missed = [], []
    for each in declarations().values():
        if each.found_by == "diff":
            options = ["--fixture", each.fixture, "--transport", transports_of(each.fixture)[0]]
            options += ["--only", ",".join(each.trips), "--time", "10", "--max-findings", "1"]
            ran = run(*LOCKSTEP, "diff", *options, "--seed", "1", *JSON)
            (seconds if ran.report["findings"] else missed).append(ran.seconds)
    ours = f"median {statistics.median(seconds):.1f} s, worst {max(seconds):.1f} s"
    what = f"Finding each of {len(seconds) + len(missed)} value-dependent faults"
    yield what, ours, "", f"{len(missed)} not found in 10 s"


def serve():
    for connections in (1, 32):
        rates = {}
        for name, server in (
            ("ours", served("modern")),
            (PYTHON, zoo_served(PYTHON)),
            (TYPESCRIPT, zoo_served(TYPESCRIPT)),
            ("starlette", listening(sys.executable, starlette_app.__file__)),
        ):
            with server as url:
                rates[name] = http_rate(url, connections)
        best = max(PYTHON, TYPESCRIPT, key=rates.get)
        beside = f"{best} {rates[best]:,.0f}/s; bare Starlette {rates['starlette']:,.0f}/s"
        what = f"`serve` over HTTP, {connections} in flight"
        yield what, f"{rates['ours']:,.0f}/s", beside, _ratio(rates["ours"] / rates[best], 3)
    yield from _serve_stdio()
    ours, peer = start_time(SERVE), start_time(_stdio(PYTHON))
    what = "`serve --stdio`, from start to first answer"
    yield what, f"{ours:.3f} s", f"{PYTHON} {peer:.2f} s", _ratio(peer / ours, 4)
    megabytes = _memory_under_load()
    yield "Memory of `serve`", f"{megabytes:.0f} MB", "", _under(megabytes, 80, "MB")


def _serve_stdio():
    """`cat` shows how much of a round trip is the pipe and the client."""
    for in_flight in (1, 32):
        commands = (SERVE, _stdio(TYPESCRIPT), ["cat"])
        ours, peer, cat = (stdio_load(command, in_flight) for command in commands)
        what = f"`serve` over stdio, {in_flight} in flight"
        beside = f"{TYPESCRIPT} {peer.rate:,.0f}/s; `cat` {cat.rate:,.0f}/s"
        yield what, f"{ours.rate:,.0f}/s", beside, _ratio(ours.rate / peer.rate, 2)
        ours, peer, cat = (load.cpu_microseconds for load in (ours, peer, cat))
        beside = f"{TYPESCRIPT} {peer:.1f} µs; `cat` {cat:.1f} µs"
        yield "Its CPU time for a request", f"{ours:.1f} µs", beside, f"{peer / ours:.2f}x less"


def _memory_under_load():
    command = [*LOCKSTEP, "serve", "modern", "--http", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        http_rate(process.stdout.readline().strip(), 32)
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def prove():
    ran = run(*LOCKSTEP, "prove", *JSON)
    what = f"`prove`, {len(ran.report['matrix'])} rows"
    yield what, f"{ran.seconds:.0f} s", "", _under(ran.seconds, 60, "s")
