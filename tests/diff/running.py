"""Runs a search on a fixture in this process."""

from lockstep_checker.rules import RULES, select
from lockstep_checker.settings import Settings
from lockstep_diff.budget import Budget
from lockstep_diff.reference import memory_target
from lockstep_servers.fixtures import BASES, declarations, load
from mcp_lockstep.differential import Job, diff_report
from mcp_lockstep.loop import run

HIDDEN = {name: each for name, each in declarations().items() if each.found_by == "diff"}


def search(fixture, transport, budget, rules=RULES, own=(), corpus=None, **settings):
    async def main():
        with memory_target(load(fixture, own), transport) as target:
            return await diff_report(
                Job(target, Settings(**settings), rules, budget, corpus=corpus)
            )

    return run(main())


def first_finding(name, allow_tools=()):
    """The first finding of a fault's rule."""
    fault = declarations()[name]
    report = search(
        *(fault.fixture, fault.transports[-1], Budget(12_000, findings=1), select(fault.trips)),
        allow_tools=allow_tools,
        timeout=2,
        revision=BASES[fault.base].revision,
    )
    assert report.problems is None
    assert report.findings, f"{name} was not found in {report.cases} cases"
    assert set(fault.breaks) <= set(report.findings[0].requirements)
    return report.findings[0]
