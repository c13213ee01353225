"""Short sequences, for faults that hide behind an earlier request."""

from lockstep_checker.surface import Surface
from lockstep_diff.bases import Bases
from lockstep_diff.flows import calls, history, lists, round_trips, tasks
from lockstep_diff.flows.cold import cold_flows
from lockstep_diff.recipe import Recipe
from lockstep_diff.values import interleaved

__all__ = ["cold_flows", "warm_flows"]


def warm_flows(surface: Surface, bases: Bases) -> list[Recipe]:
    """Those that can follow other cases on one conversation."""
    makers = (*history.MAKERS, *lists.MAKERS, *calls.MAKERS)
    modern = () if surface.speaks_legacy else (*round_trips.MAKERS, *tasks.MAKERS)
    return interleaved(*(list(make(surface, bases)) for make in (*makers, *modern)))
