"""Calls to the allowed tools, and reads that may reach too far."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

from lockstep_checker.scenarios.decoy import ways_out
from lockstep_checker.scenarios.misfits import (
    ONE_OF_EACH_TYPE,
    dialect_mistakes,
    external_arguments,
    nested_mistakes,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.mirrored import mirrored
from lockstep_checker.surface import Surface
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.bases import Bases
from lockstep_diff.case import DECOY_PATH, placeholder
from lockstep_diff.flows.making import flow, in_turns
from lockstep_diff.mutations import BY_NAME, edit
from lockstep_diff.recipe import Base, Move, Recipe

_MOST_NESTED = 2
_MOST_WATCHED = 20
_TOOL_NEWS = {"toolsListChanged": True}


def _listening(surface: Surface) -> list[Move]:
    """Opens the stream on which a server sends news."""
    if not surface.speaks_legacy:
        # Two of them, so that one may hear what only the other asked for.
        uris = list(surface.resources)[:_MOST_WATCHED]
        watched = [{"resourceSubscriptions": some} for some in (uris[:1], uris[1:]) if some]
        filters = [{**_TOOL_NEWS, **next(iter(watched), {})}, *watched[1:]]
        return [Move(Base(facts.LISTEN, {"notifications": wanted})) for wanted in filters]
    return [Move(Base("tools/list"), (edit("verb", "GET"),))] if surface.transport == "http" else []


def _each_tool(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    """With every capability and a wish to hear everything, and then with neither."""
    listens = _listening(surface)
    logs = [] if surface.speaks_legacy else [edit("log-level")]
    for number, able in enumerate(bases.calls):
        # A token of its own, since a task may go on reporting after its call is answered.
        curious = (edit("progress-string", f"tool-{number}"), *logs)
        yield flow("tool", *listens, Move(able, curious), replace(able, capabilities={}))


def _talkative(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    """Tools that send progress or logs are often slow, so they get only the likeliest values."""
    for turn in range(2):
        for name, most, method in (
            ("progress-integer", 6, "notifications/progress"),
            ("progress-string", 6, "notifications/progress"),
            ("log-level", 8, "notifications/message"),
        ):
            values = BY_NAME[name].values[:most] if BY_NAME[name].suits(surface) else ()
            for base, value in product(bases.talkative.get(method, [])[turn : turn + 1], values):
                yield flow("notifications", Move(base, (edit(name, value),)), bases.core[0])


def _quick_calls(surface: Surface, bases: Bases) -> list[Base]:
    calls = (base for base in (*bases.core, *bases.others) if base.method == "tools/call")
    return [base for base in calls if base.params["name"] in surface.tools]


def _with(call: Base, **params: object) -> Base:
    return replace(call, params={**call.params, **params})


def _bad_arguments(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    for good in _quick_calls(surface, bases):
        if good in bases.core and good.params["arguments"]:
            yield flow("arguments", *in_turns([good], [Move(good, (edit("argument-ill-typed"),))]))


def _close_reading(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    """A name in another case, and arguments that only a thorough validator refuses."""
    quick = _quick_calls(surface, bases)
    # A name that we do not know gets no Mcp-Param headers, for which it could be refused.
    for call in sorted(quick, key=lambda c: any(mirrored(surface.tools[c.params["name"]])))[:1]:
        if (name := call.params["name"].swapcase()) not in surface.tools:
            yield flow("tool", _with(call, name=MADE_UP), _with(call, name=name))
    for call in bases.calls:
        tool, valid = surface.tools[call.params["name"]], call.params["arguments"]
        for _, bad in dialect_mistakes(tool, valid):
            yield flow("arguments", _with(call, arguments=bad))
        for bad in islice(nested_mistakes(tool, valid), _MOST_NESTED):
            yield flow("arguments", _with(call, arguments=bad))
        for key in external_arguments(tool):
            each = (_with(call, arguments={**valid, key: value}) for value in ONE_OF_EACH_TYPE)
            yield flow("arguments", *each)


def _climbs(_: Surface, bases: Bases) -> Iterator[Recipe]:
    def read(uri: str) -> Base:
        return Base(
            "resources/read", {"uri": uri}, uses=tuple(u for u in uses if placeholder(u) in uri)
        )

    uses = DECOY_PATH, f"{DECOY_PATH}:URL-encoded"
    for folder in bases.folders:
        ways = ways_out(folder, *map(placeholder, uses))
        yield flow("files", *map(read, (f"file:///{placeholder(DECOY_PATH)}", *ways)))


MAKERS = (
    _each_tool,
    _talkative,
    _bad_arguments,
    _close_reading,
    _climbs,
)
