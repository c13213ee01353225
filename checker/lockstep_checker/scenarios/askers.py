"""Finds the tools, prompts and resources that ask the client for input."""

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    Trip,
    asked_in,
    follow,
    is_interim,
    plain_params,
    quick_tools,
)
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, dig

PARTIAL_CAPABILITIES: tuple[Json, ...] = (
    {},
    {**FULL_CAPABILITIES, "elicitation": {}, "sampling": {}},
    {"elicitation": {"url": {}}},
)
_MOST_KINDS = 8


async def find_askers(run: Run) -> list[Trip]:
    """For `run.once`: a trip with every capability for each of them. Reads need no tool."""
    if run.client.is_legacy:
        return []
    trips = list((await quick_tools(run)).values())
    for read in run.surface.reads:
        if is_interim(read) or read.code == facts.MISSING_CAPABILITY:
            trips.append(await follow(run.client, read.request.method, plain_params(read)))
    return [trip for trip in trips if is_interim(trip.first)]


def _kind(trip: Trip) -> frozenset[str]:
    return frozenset(
        f"{trip.first.request.method} {dig(request, 'method')}"
        f" {dig(request, 'params', 'mode') == 'url'} {dig(request, 'params', 'tools') is None}"
        for exchange in trip.rounds
        for request in asked_in(exchange).values()
    )


async def ask_with_less(run: Run) -> list[Trip]:
    """For `run.once`: one asker of each kind, for clients that can answer little or nothing."""
    kinds = {_kind(trip): trip for trip in reversed(await run.once(find_askers))}
    return [
        await follow(run.client, trip.first.request.method, plain_params(trip.first), capabilities)
        for trip in list(kinds.values())[-_MOST_KINDS:]
        for capabilities in PARTIAL_CAPABILITIES
    ]
