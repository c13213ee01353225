"""`diff --jobs`: each job is a shard in a process of its own, and their reports are merged."""

import asyncio
import contextlib
import json
import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from subprocess import PIPE

import msgspec

from lockstep_checker.link import Link
from lockstep_checker.rules import select
from lockstep_checker.settings import Tokens
from lockstep_checker.target import HttpTarget, StdioTarget, Target, TargetError
from lockstep_diff.causes import is_fatal
from lockstep_diff.rig import paced
from mcp_lockstep.corpus import Corpus
from mcp_lockstep.differential import Job, Progress, diff_report
from mcp_lockstep.loop import run
from mcp_lockstep.report.merge import merge
from mcp_lockstep.report.model import Report
from mcp_lockstep.targets.fixtures import HttpFixture, fixture, settings_for
from mcp_lockstep.tuning import collect_seldom

_LONGEST_REPORT = 256 * 2**20

Message = tuple[int, int] | Report | str
"""What a job writes, one a line: its progress, then its report or the user's mistake."""


async def in_processes(job: Job, jobs: int, progress: Progress) -> Report:
    if not all(isinstance(t, StdioTarget | HttpTarget | None) for t in (job.target, job.reference)):
        raise TargetError("a server that lives in this process can have only one job")
    if job.corpus is not None:
        Corpus(job.corpus)
    jobs, target = min(jobs, job.budget.examples or jobs), job.target
    if not isinstance(target, HttpTarget) or not target.start or isinstance(target, HttpFixture):
        return await _side_by_side(job, jobs, progress)
    # The jobs share one port, so none of them can start the server or restart it.
    async with Link(target, job.settings):
        first = await _side_by_side(
            replace(job, target=replace(target, start=None)), jobs, progress
        )
    task = asyncio.current_task()
    if not first.problems or (task and task.cancelling()):
        return first
    return await _go_on_alone(job, first, progress)


async def _go_on_alone(job: Job, first: Report, progress: Progress) -> Report:
    """One job can tell which case ended the server, and start it again."""
    done = first.cases or 0
    budget = job.budget.less(done, first.duration_ms / 1000)
    if budget is None:
        return first
    rest = await diff_report(
        replace(job, budget=budget), 1, lambda cases, causes: progress(done + cases, causes)
    )
    is_explained = any(is_fatal(finding.cause or "") for finding in rest.findings)
    both = msgspec.structs.replace(
        first,
        problems=None if is_explained else first.problems,
        duration_ms=first.duration_ms + rest.duration_ms,
    )
    return merge([both, rest], same_target=True)[0]


async def _side_by_side(job: Job, jobs: int, progress: Progress) -> Report:
    counts = [(0, 0)] * jobs

    def note(number: int, count: tuple[int, int]) -> None:
        counts[number] = count
        progress(sum(cases for cases, _ in counts), max(causes for _, causes in counts))

    async with contextlib.AsyncExitStack() as stack:
        workers = [await _start(_share(job, number, jobs), stack) for number in range(jobs)]
        reading = asyncio.gather(*(_read(w, number, note) for number, w in enumerate(workers)))
        try:
            reports = await asyncio.shield(reading)
        except asyncio.CancelledError:
            for worker in workers:
                _ask_to_end(worker)
            reports = await reading
    return merge(reports, same_target=True)[0]


def _share(job: Job, number: int, jobs: int) -> Job:
    (index, count), examples = job.budget.shard, job.budget.examples
    budget = replace(
        job.budget,
        shard=(index + count * number, count * jobs),
        examples=examples and (examples + number) // jobs,
    )
    target: Target = job.target
    settings = paced(target, job.settings)
    if isinstance(target, HttpFixture):
        target = fixture(target.name, "http")
        settings = settings_for(target, replace(settings, tokens=Tokens()))
    settings = replace(settings, rate=settings.rate and settings.rate / jobs)
    return replace(job, target=target, settings=settings, budget=budget)


async def _start(job: Job, stack: contextlib.AsyncExitStack) -> asyncio.subprocess.Process:
    command = (sys.executable, "-P", "-m", __name__)
    worker = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, limit=_LONGEST_REPORT
    )
    stack.push_async_callback(worker.wait)
    stack.callback(_ask_to_end, worker)
    assert worker.stdin is not None
    # Through the pipe, since the job holds credentials. Rules go by their codes.
    worker.stdin.write(pickle.dumps((replace(job, rules=()), [rule.code for rule in job.rules])))
    worker.stdin.close()
    return worker


def _ask_to_end(worker: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        worker.terminate()


async def _read(
    worker: asyncio.subprocess.Process, number: int, note: Callable[[int, tuple[int, int]], None]
) -> Report:
    assert worker.stdout is not None
    async for line in worker.stdout:
        message: Message = msgspec.convert(json.loads(line), Message)
        if isinstance(message, Report):
            return message
        if isinstance(message, str):
            raise TargetError(message)
        note(number, message)
    raise TargetError("a job ended without its report")


def _say(message: Message) -> None:
    print(json.dumps(msgspec.to_builtins(message)), flush=True)


def _work() -> None:
    collect_seldom()
    job, codes = pickle.load(sys.stdin.buffer)
    try:
        _say(run(diff_report(replace(job, rules=select(codes)), 1, lambda *count: _say(count))))
    except TargetError as error:
        _say(str(error))


if __name__ == "__main__":
    _work()
