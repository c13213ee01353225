"""Merges the reports of one target, such as the shards of a `diff`."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from lockstep_checker.finding import Finding
from mcp_lockstep.report.assemble import conclude
from mcp_lockstep.report.model import Coverage, Difference, Report, Score

T = TypeVar("T")

_WORST_FIRST = ("fail", "inconclusive", "pass", "skip")


def merge(reports: Iterable[Report], *, same_target: bool = False) -> list[Report]:
    """One report for each command, target, transport and revision.

    With `same_target`, the targets count as one whatever they are called.
    """
    groups = _grouped(
        reports,
        lambda each: (
            each.command,
            same_target or each.target,
            each.transport,
            each.target_revision,
        ),
    )
    return [group[0] if len(group) == 1 else _merged(group) for group in groups]


def _merged(shards: Sequence[Report]) -> Report:
    def gathered(field: str) -> list[Any]:
        return [item for shard in shards for item in getattr(shard, field) or ()]

    def distinct(field: str) -> list[Any]:
        return list(dict.fromkeys(gathered(field)))

    def given(field: str) -> list[Any]:
        return [value for shard in shards if (value := getattr(shard, field)) is not None]

    def worst(field: str, key: Callable[[Any], Hashable]) -> list[Any] | None:
        groups = _grouped(gathered(field), key)
        return [
            min(group, key=lambda one: _WORST_FIRST.index(one.status)) for group in groups
        ] or None

    findings = [_one_finding(group) for group in _grouped(gathered("findings"), _identity)]
    found = set(map(_identity, findings))
    causes = {finding.cause for finding in findings}
    still_found = tuple(f"({cause})" for cause in causes)
    flaky = [_one_finding(group) for group in _grouped(gathered("flaky"), _identity)]
    differences = _grouped(gathered("differences"), lambda each: each.name)
    seeds = set(given("seed"))
    merged = replace(
        shards[0],
        era=next(iter(given("era")), None),
        started_at=min(given("started_at")),
        duration_ms=max(given("duration_ms")),
        findings=findings,
        problems=distinct("problems") or None,
        stderr=next(iter(given("stderr")), None),
        stale=[entry for entry in distinct("stale") if not entry.endswith(still_found)] or None,
        results=worst("results", lambda each: each.rule_id),
        seed=seeds.pop() if len(seeds) == 1 else None,
        cases=sum(given("cases")) if given("cases") else None,
        differences=[*map(_one_difference, differences)] if given("differences") else None,
        flaky=[finding for finding in flaky if _identity(finding) not in found] or None,
        coverage=_total_coverage(given("coverage")),
        cleared=[cause for cause in distinct("cleared") if cause not in causes] or None,
        replayed=worst("replayed", lambda each: each.path),
        matrix=worst("matrix", lambda each: (each.fixture, each.transport)),
        requirements_proved=sorted(distinct("requirements_proved")) or None,
        score=Score(**_added(map(asdict, given("score")))) if given("score") else None,
        steps=worst("steps", lambda each: each.name),
    )
    return conclude(merged, unreachable=set(given("verdict")) == {"unreachable"})


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _identity(finding: Finding) -> Hashable:
    return finding.rule_id, finding.cause


def _one_finding(duplicates: Sequence[Finding]) -> Finding:
    """The simplest of them stands for all. It is excused only if all of them are."""
    simplest = min(
        duplicates,
        key=lambda each: (
            each.baselined is not None,
            len(each.evidence),
            sum(len(step.request.body) for step in each.evidence),
        ),
    )
    return replace(simplest, count=sum(each.count or 0 for each in duplicates) or None)


def _one_difference(duplicates: Sequence[Difference]) -> Difference:
    return replace(duplicates[0], count=sum(each.count for each in duplicates))


def _total_coverage(shares: Sequence[Coverage]) -> Coverage | None:
    if not shares:
        return None
    return Coverage(
        methods=_added(share.methods for share in shares),
        mutations=_added(share.mutations for share in shares),
        outcomes=_added(share.outcomes for share in shares),
    )


def _added(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(total)
