"""The commands as functions. Each has an async form, and a plain one that works in any loop.

Whatever a server does ends up in the report. The caller's own mistakes raise `TargetError`, or
`FileError` for a file.
"""

import asyncio
import functools
import os
import secrets
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, ParamSpec, TypeVar, Unpack

from lockstep_checker.rule import Rule
from lockstep_checker.settings import Settings
from lockstep_checker.target import TargetError
from lockstep_servers.declaration import Declaration
from mcp_lockstep.baseline import apply_baseline
from mcp_lockstep.checking import check_report
from mcp_lockstep.loop import run
from mcp_lockstep.options import (
    FilePath,
    Options,
    TargetLike,
    as_target,
    listed,
    plan,
    require_positive,
)
from mcp_lockstep.report.model import Report
from mcp_lockstep.targets.fixtures import Transport
from mcp_lockstep.targets.servers import Command

P = ParamSpec("P")
T = TypeVar("T")


async def check_async(target: TargetLike, **options: Unpack[Options]) -> Report:
    """Check whether a server is ready for 2026-07-28."""
    planned = plan(target, options)
    report = await check_report(planned.target, planned.settings, planned.rules)
    return apply_baseline(report, planned.baseline)


async def diff_async(
    target: TargetLike,
    *,
    examples: int | None = None,
    time: float | None = None,
    max_findings: int | None = None,
    seed: int | None = None,
    corpus: FilePath | None = None,
    jobs: int = 1,
    shard: tuple[int, int] = (1, 1),
    reference: TargetLike | None = None,
    **options: Unpack[Options],
) -> Report:
    """Search for requests on which a server differs from the reference, and is wrong to.

    The search ends after `examples` cases or `time` seconds (with neither, 20), or at
    `max_findings`. `corpus` is a folder whose cases run first, and which gets the new ones.
    `shard` is (I, N), with I from 1.
    """
    from lockstep_diff.budget import Budget
    from mcp_lockstep.differential import Job, diff_report

    if not 1 <= shard[0] <= shard[1]:
        raise TargetError("a shard is (I, N), with I from 1 to N")
    require_positive(examples=examples, time=time, max_findings=max_findings, jobs=jobs)
    if jobs > 1 and options.get("rules"):
        raise TargetError("your own rules live in this process, so they can have only one job")
    planned = plan(target, options)
    seed = secrets.randbelow(10**9) if seed is None else seed
    job = Job(
        planned.target,
        planned.settings,
        planned.rules,
        Budget(examples, time, seed, (shard[0] - 1, shard[1]), max_findings),
        None if reference is None else as_target(reference),
        None if corpus is None else os.fspath(corpus),
    )
    report = await diff_report(job, jobs)
    # The command wants the report of a cancelled run, but a caller that cancels wants it over.
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
    return apply_baseline(report, planned.baseline)


async def replay_async(target: TargetLike, *paths: FilePath, **options: Unpack[Options]) -> Report:
    """Run saved cases again: files or folders, or with none the cases that come with the tool."""
    from mcp_lockstep.corpus import read_cases, shipped_cases
    from mcp_lockstep.differential import replay_report

    planned = plan(target, options)
    cases = read_cases(paths) if paths else shipped_cases()
    report = await replay_report(planned.target, planned.settings, planned.rules, cases)
    return apply_baseline(report, planned.baseline)


async def prove_async(
    only: Iterable[str] = (),
    *,
    transport: Transport | None = None,
    rules: Iterable[Rule] = (),
    faults: Iterable[Declaration] = (),
) -> Report:
    """Check that each fault trips exactly the rules that it declares.

    `only` names fixtures, families of faults or rules. `rules` and `faults` are your own. With a
    `transport`, the built-in fixtures run as real processes.
    """
    from mcp_lockstep.proving.matrix import prove_report

    return await prove_report(listed(only), transport, list(rules), list(faults))


async def drill_async(
    file: FilePath | None = None,
    *,
    design: str | None = None,
    fixture: str | None = None,
    urls: Iterable[str] = (),
    start: Command | None = None,
    replicas: int | None = None,
    only: Iterable[str] = (),
    skip: Iterable[str] = (),
    timeout: float = Settings.timeout,
    start_timeout: float | None = None,
) -> Report:
    """Find out whether a workflow survives several replicas and their failures.

    Drills a built-in `design` or an atlas `fixture`, or your own server as `file` describes it.
    `urls`, `start` and `replicas` win over the file. `only` and `skip` name steps.
    """
    from mcp_lockstep.drilling.run import drill_report
    from mcp_lockstep.drilling.subject import choose

    require_positive(timeout=timeout, start_timeout=start_timeout)
    subject = choose(
        file, design=design, fixture=fixture, urls=listed(urls), start=start, replicas=replicas
    )
    return await drill_report(subject, Settings(timeout, start_timeout), listed(only), listed(skip))


def _blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(function)
    def blocking(*arguments: P.args, **keywords: P.kwargs) -> T:
        return run(function(*arguments, **keywords), pass_on_signal=True)

    blocking.__name__ = blocking.__qualname__ = function.__name__.removesuffix("_async")
    return blocking


check = _blocking(check_async)
diff = _blocking(diff_async)
replay = _blocking(replay_async)
prove = _blocking(prove_async)
drill = _blocking(drill_async)
