"""The rules of a run, sorted into the areas of the specification."""

from dataclasses import dataclass

from mcp_lockstep.report.compare import outcomes
from mcp_lockstep.report.model import Report

# By what comes before the dot in a requirement's id.
_AREAS = {
    "Messages": "rpc id error",
    "Envelope and versions": "meta version discover caps stateless dual-era",
    "Old features": "removed deprecated",
    "stdio": "stdio",
    "HTTP": "http",
    "Routing headers": "header",
    "Tools": "tools jsonschema content handle trust",
    "Resources": "resources",
    "Prompts and completion": "prompts completion",
    "Paging and caching": "pagination cache",
    "Subscriptions": "subscribe",
    "Utilities": "progress logging cancel",
    "Round trips": "mrtr elicit sampling roots",
    "Tasks": "tasks",
    "Authorization": "auth authserver",
    "2025-11-25": "legacy",
    "Other": "",
}
_AREA_OF = {prefix: area for area, prefixes in _AREAS.items() for prefix in prefixes.split()}
_GRAVEST_FIRST = ("error", "fail", "warning", "inconclusive", "note", "pass", "skip")


@dataclass(frozen=True)
class Tile:
    rule_id: str
    name: str
    outcome: str
    reason: str


def areas(report: Report) -> dict[str, list[Tile]]:
    """The areas that have a rule in this run, each with its gravest outcome first."""
    outcome = outcomes(report)
    tiles: dict[str, list[Tile]] = {area: [] for area in _AREAS}
    for result in report.results or ():
        prefix = [*result.requirements, result.name][0].partition(".")[0]
        tile = Tile(result.rule_id, result.name, outcome[result.rule_id], result.reason)
        tiles[_AREA_OF.get(prefix, "Other")].append(tile)
    return {
        area: sorted(found, key=lambda tile: _GRAVEST_FIRST.index(tile.outcome))
        for area, found in tiles.items()
        if found
    }
