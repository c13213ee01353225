"""What the library's functions take, made into what a run needs."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from lockstep_checker.rule import Rule
from lockstep_checker.rules import RULES, select
from lockstep_checker.settings import Settings, Tokens
from lockstep_checker.spec.facts import LEGACY_VERSION, MODERN_VERSION
from lockstep_checker.target import AsgiApp, Target, TargetError
from mcp_lockstep.baseline import Entry, read_baseline
from mcp_lockstep.targets.fixtures import settings_for
from mcp_lockstep.targets.servers import asgi, http, stdio

FilePath = str | os.PathLike[str]
TargetLike = Target | str | Sequence[str] | AsgiApp
"""A target, or a short way to one: a URL, a stdio command, or an ASGI application."""


class Options(TypedDict, total=False):
    """The keywords of `check`, `diff` and `replay`. Times are in seconds."""

    only: Iterable[str]
    """Rule codes or names."""
    skip: Iterable[str]
    rules: Iterable[Rule]
    """Your own, which run beside the built-in ones."""
    baseline: FilePath
    timeout: float
    start_timeout: float
    revision: str
    allow_tools: Iterable[str]
    """Globs for the tools that may run; no other does."""
    tool_arguments: Mapping[str, Mapping[str, Any]]
    reads: bool
    rate: float
    tokens: Tokens


@dataclass(frozen=True)
class Plan:
    target: Target
    settings: Settings
    rules: Sequence[Rule]
    baseline: Sequence[Entry]


def plan(given: TargetLike, options: Options) -> Plan:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"there is no keyword {min(unknown)!r}; those of every run are {known}")
    rest: dict[str, Any] = {**options, "allow_tools": listed(options.get("allow_tools", ()))}
    only, skip = listed(rest.pop("only", ())), listed(rest.pop("skip", ()))
    rules = select(only, skip, [*RULES, *rest.pop("rules", ())])
    baseline = rest.pop("baseline", None)
    settings = Settings(**rest)
    if settings.revision not in (MODERN_VERSION, LEGACY_VERSION):
        raise TargetError(f"the revision must be {MODERN_VERSION} or {LEGACY_VERSION}")
    require_positive(
        timeout=settings.timeout, start_timeout=settings.start_timeout, rate=settings.rate
    )
    target = as_target(given)
    entries = [] if baseline is None else read_baseline(baseline)
    return Plan(target, settings_for(target, settings), rules, entries)


def as_target(given: TargetLike) -> Target:
    if isinstance(given, Target):
        return given
    if callable(given):
        return asgi(given)
    if isinstance(given, str) and re.match(r"\s*https?://", given, re.IGNORECASE):
        return http(given)
    return stdio(given)


def require_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not number > 0:
            raise TargetError(f"{name} must be above 0")


def listed(names: Iterable[str]) -> tuple[str, ...]:
    """A lone string is one name. Taken letter by letter, "get_*" would allow every tool."""
    return (names,) if isinstance(names, str) else tuple(names)
