"""Scores another checker on the fixtures: faults caught, faults missed, and false alarms."""

import asyncio
import re
import shlex
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any

from lockstep_checker.rules import RULES
from lockstep_checker.target import StdioTarget, TargetError
from lockstep_checker.wire.process import Process
from mcp_lockstep.proving.subjects import Library, Subject
from mcp_lockstep.report.assemble import Stopwatch, assemble
from mcp_lockstep.report.model import MatrixRow, Report, Score
from mcp_lockstep.serving import serve_async
from mcp_lockstep.targets.fixtures import Transport
from mcp_lockstep.targets.servers import stdio

FINDING_LINE = r"(?i)\b(fail(ed|ure)?|error|warn(ing)?|violation)\b|[✗✘❌]"
_MOST_OUTPUT = 4 * 2**20
_CHANGEABLE = re.compile(r"\x1b\[[0-9;]*m|\b[0-9a-f-]{8,}\b|\d+(?:\.\d+)?")
_RULE_CODE = re.compile(r"\b[A-Z]{2,}-?\d+\b")


@dataclass(frozen=True)
class Rival:
    command: str
    """With `{url}` or `{stdio}` for the fixture, and `{revision}` if it needs that."""
    finding_line: str = FINDING_LINE
    seconds: float = 120
    at_once: int = 2

    @property
    def transport(self) -> Transport:
        if ("{url}" in self.command) == ("{stdio}" in self.command):
            raise TargetError("the checker's command needs either {url} or {stdio}")
        return "http" if "{url}" in self.command else "stdio"


@dataclass(frozen=True)
class _Said:
    exit_code: int | None
    findings: Counter[str]


async def score_report(
    rival: Rival, only: Iterable[str] = (), progress: Callable[[str], None] = lambda _: None
) -> Report:
    stopwatch = Stopwatch()
    subjects = Library(RULES).subjects(only, rival.transport)
    subjects = [subject for subject in subjects if subject.found_by != "drill"]
    try:
        runs = _Runs(rival, re.compile(rival.finding_line))
    except re.error as error:
        raise TargetError(f"the pattern for finding lines is not valid: {error}") from None
    rows: dict[Subject, MatrixRow] = {}

    async def score(subject: Subject) -> None:
        usual = await runs.usual(subject)
        said = (
            usual if subject.kind == "base" else await runs.ask(subject.fixture, subject.revision)
        )
        rows[subject] = _judge(subject, said, usual)
        progress(f"Scored {len(rows)} of {len(subjects)} fixtures")

    await _all(map(score, subjects))
    counts = Counter((row.kind == "fault", row.status) for row in rows.values())
    return assemble(
        "prove",
        stopwatch,
        target=stdio(rival.command).label,
        transport=rival.transport,
        matrix=[rows[subject] for subject in subjects],
        score=Score(
            caught=counts[True, "pass"],
            missed=counts[True, "fail"],
            false_alarms=counts[False, "fail"],
            quiet=counts[False, "pass"],
        ),
    )


async def _all(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Like `gather`, but the first failure stops the rest before it is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in work:
                group.create_task(each)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _judge(subject: Subject, said: _Said, usual: _Said) -> MatrixRow:
    if said.exit_code is None:
        return subject.row("fail" if subject.kind == "fault" else "skip", "It ran out of time.")
    is_usual_exit = said.exit_code == 0 or (subject.kind != "base" and usual.exit_code != 0)
    news = [] if is_usual_exit else [f"It exited with {said.exit_code}."]
    # A variant's declared warnings are true, and printing them is no false alarm.
    if subject.kind == "fault" or not subject.trips:
        news += [f"It printed: {line[:200]}" for line in list(said.findings - usual.findings)[:1]]
    is_right = bool(news) == (subject.kind == "fault")
    return subject.row("pass" if is_right else "fail", " ".join(news) or "It said nothing new.")


class _Runs:
    def __init__(self, rival: Rival, finding_line: re.Pattern[str]) -> None:
        self._rival, self._finding_line = rival, finding_line
        self._words = stdio(rival.command).command
        self._slots = asyncio.Semaphore(rival.at_once)
        self._usual: dict[str, _Said] = {}
        self._learning = asyncio.Lock()

    async def usual(self, subject: Subject) -> _Said:
        """What it says of the sound fixture, over two runs in case that varies."""
        async with self._learning:
            if subject.baseline not in self._usual:
                first, second = [await self.ask(subject.baseline, subject.revision) for _ in "12"]
                both = first.findings | second.findings
                self._usual[subject.baseline] = _Said(first.exit_code or second.exit_code, both)
        return self._usual[subject.baseline]

    async def ask(self, fixture: str, revision: str) -> _Said:
        async with self._slots, serve_async(fixture, self._rival.transport) as served:
            values = {"{url}": served.url, "{stdio}": shlex.join(served.command)}
            values["{revision}"] = revision
            words = [
                re.sub("|".join(map(re.escape, values)), lambda m: values[m[0]], w)
                for w in self._words
            ]
            code, output = await self._run(tuple(words))
        lines = filter(self._finding_line.search, output.replace(fixture, "").splitlines())
        return _Said(code, Counter(map(_steady, lines)))

    async def _run(self, command: tuple[str, ...]) -> tuple[int | None, str]:
        output, closed = bytearray(), asyncio.Event()

        def read(chunk: bytes) -> None:
            output.extend(chunk[: _MOST_OUTPUT - len(output)])

        process = await Process.start(StdioTarget(command), read, lambda _: closed.set())
        code = None
        try:
            process.close_input()
            async with asyncio.timeout(self._rival.seconds):
                await process.exited.wait()
                code = process.exit_code
                process.kill()
                await closed.wait()
        except TimeoutError:
            pass
        finally:
            await process.stop()
        return code, output.decode(errors="replace") + "\n" + process.stderr


def _steady(line: str) -> str:
    """The line less its times, ports and ids, which differ from run to run."""
    return " ".join([*_RULE_CODE.findall(line), *_CHANGEABLE.sub("", line).split()])
