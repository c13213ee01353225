"""The commands as functions. Each has an async form, and a plain one that works in any loop."""

import functools
import os
import re
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, ParamSpec, TypedDict, TypeVar, Unpack

from lockstep_checker.rule import Rule
from lockstep_checker.rules import RULES, select
from lockstep_checker.settings import Settings, Tokens
from lockstep_checker.spec.facts import LEGACY_VERSION, MODERN_VERSION
from lockstep_checker.target import AsgiApp, Target, TargetError
from lockstep_servers.declaration import Declaration
from mcp_lockstep.baseline import apply_baseline, read_baseline
from mcp_lockstep.checking import check_report
from mcp_lockstep.loop import run
from mcp_lockstep.report.model import Report
from mcp_lockstep.targets.fixtures import Transport, settings_for
from mcp_lockstep.targets.servers import asgi, http, stdio

P = ParamSpec("P")
T = TypeVar("T")

TargetLike = Target | str | Sequence[str] | AsgiApp
"""A target, or a short way to one: a URL, a stdio command, or an ASGI application."""


class Talking(TypedDict, total=False):
    """How to talk to the target, as in `Settings`. Times are in seconds."""

    timeout: float
    start_timeout: float
    revision: str
    allow_tools: Iterable[str]
    tool_arguments: Mapping[str, Mapping[str, Any]]
    reads: bool
    rate: float
    tokens: Tokens


def _blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(function)
    def blocking(*arguments: P.args, **keywords: P.kwargs) -> T:
        return run(function(*arguments, **keywords), pass_on_signal=True)

    blocking.__name__ = blocking.__qualname__ = function.__name__.removesuffix("_async")
    return blocking


async def check_async(
    target: TargetLike,
    *,
    only: Iterable[str] = (),
    skip: Iterable[str] = (),
    rules: Iterable[Rule] = (),
    baseline: str | os.PathLike[str] | None = None,
    **talking: Unpack[Talking],
) -> Report:
    """Check whether a server is ready for 2026-07-28.

    `only` and `skip` take rule codes or names. `rules` are your own, run beside the built-in ones.
    Whatever the server does ends up in the report; your own mistakes raise `TargetError`, or
    `FileError` for the baseline.
    """
    entries = [] if baseline is None else read_baseline(baseline)
    chosen = select(_listed(only), _listed(skip), [*RULES, *rules])
    return apply_baseline(await check_report(*_aim(target, talking), chosen), entries)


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

    return await prove_report(_listed(only), transport, list(rules), list(faults))


check = _blocking(check_async)
prove = _blocking(prove_async)


def _aim(given: TargetLike, talking: Talking) -> tuple[Target, Settings]:
    values: dict[str, Any] = {**talking, "allow_tools": _listed(talking.get("allow_tools", ()))}
    settings = Settings(**values)
    if settings.revision not in (MODERN_VERSION, LEGACY_VERSION):
        raise TargetError(f"the revision must be {MODERN_VERSION} or {LEGACY_VERSION}")
    target = _target(given)
    return target, settings_for(target, settings)


def _target(given: TargetLike) -> Target:
    if isinstance(given, Target):
        return given
    if callable(given):
        return asgi(given)
    if isinstance(given, str) and re.match(r"\s*https?://", given, re.IGNORECASE):
        return http(given)
    return stdio(given)


def _listed(names: Iterable[str]) -> tuple[str, ...]:
    """A lone string is one name. Taken letter by letter, "get_*" would allow every tool."""
    return (names,) if isinstance(names, str) else tuple(names)
