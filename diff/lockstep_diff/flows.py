"""Short sequences, for faults that hide behind an earlier request."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.draft import CLIENT_INFO
from lockstep_checker.spec import facts
from lockstep_checker.spec.legacy import NO_SUCH_VERSION
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.bases import UNKNOWN_METHOD, Bases
from lockstep_diff.case import placeholder
from lockstep_diff.mutations import BY_NAME, MUTATIONS, edit
from lockstep_diff.recipe import Base, Move, Recipe
from lockstep_diff.values import ILL_TYPED, interleaved

_TAMPERINGS = ("last letter", "shorter", "middle letter", "empty", "longer", "upper case")
_MOST_TOOLS = 6
_BURST = 12
_MOST_PAGES = 12
_MOST_VERSIONS = 10
_MOST_WATCHED = 20
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TOOL_NEWS = {"toolsListChanged": True}
_PARTIAL_CAPABILITIES: tuple[Json, ...] = (
    {"elicitation": {"url": {}}, "roots": {}},
    {"elicitation": {}, "sampling": {}},
)


def _flow(name: str, *moves: Move | Base, is_cold: bool = False) -> Recipe:
    made = tuple(move if isinstance(move, Move) else Move(move) for move in moves)
    return Recipe(made, name, is_cold)


def _using(base: Base, **uses: str) -> Base:
    params = {**base.params, **{key: placeholder(use) for key, use in uses.items()}}
    return replace(base, params=params, uses=tuple(uses.values()))


def warm_flows(surface: Surface, bases: Bases) -> list[Recipe]:
    makers = (
        *(_carried, _pairs, _between_lists, _repeated_ids),
        *(_overlapping, _cancellations, _pages, _each_tool, _talkative),
        *(_bad_arguments, _wrong_headers),
    )
    flows = [list(make(surface, bases)) for make in makers]
    if not surface.speaks_legacy:
        flows += [
            list(_subscriptions(bases)),
            list(_round_trips(bases)),
            list(_tasks(surface, bases)),
            list(_task_lives(bases)),
            list(_advertised_versions(surface, bases)),
        ]
    return interleaved(*flows)


def _carried(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    """Something unusual, then a request that goes wrong if any of it was kept."""
    anchor = bases.core[0]
    names = ("meta-missing", "version", "version-header-absent", "method-header-absent")
    needy = [edit(name) for name in names if BY_NAME[name].suits(surface)]
    for base in bases.core:
        for lacking in needy:
            yield _flow("carried state", base, Move(base, (lacking,)))
    for mutation in MUTATIONS:
        fitting = [base for base in bases.core if mutation.fits(base.method)]
        for base in fitting[:1] if mutation.suits(surface) else ():
            first = Move(base, (edit(mutation.name),))
            yield _flow(
                "carried state", first, base, anchor, *(Move(base, (e,)) for e in needy[:2])
            )


def _pairs(_: Surface, bases: Bases) -> Iterator[Recipe]:
    """Each plain request straight after each other one."""
    for first in bases.core:
        yield _flow("pairs", *(base for second in bases.core for base in (first, second)))


def _lists(bases: Bases) -> list[Base]:
    return [base for base in bases.core if base.method in facts.LIST_MEMBERS]


def _between_lists(_: Surface, bases: Bases) -> Iterator[Recipe]:
    for between in bases.core:
        yield _flow("lists", *(base for each in _lists(bases) for base in (each, between, each)))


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
        yield _flow("tool", *listens, Move(able, curious), replace(able, capabilities={}))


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
                yield _flow("notifications", Move(base, (edit(name, value),)), bases.core[0])


def _bad_arguments(_: Surface, bases: Bases) -> Iterator[Recipe]:
    """Good and bad calls in an uneven order, which tells a crash from a tool out of order."""
    for good in bases.core:
        if good.method == "tools/call" and good.params.get("arguments"):
            bad = Move(good, (edit("argument-ill-typed"),))
            yield _flow("arguments", good, bad, good, good, bad, bad, good, bad)


def _wrong_headers(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    """A server may check a header on one path and not on another."""
    if BY_NAME["origin"].suits(surface):
        notice = Base(facts.CANCELLED, {"requestId": MADE_UP})
        yield _flow("headers", Move(notice, (edit("origin"),)))
    wrong = BY_NAME["name-header-wrong"]
    for base in bases.core if wrong.suits(surface) else ():
        if wrong.fits(base.method) and base.params.get("name") != MADE_UP:
            yield _flow("headers", *(Move(base, (edit(wrong.name, v),)) for v in wrong.values))


def _advertised_versions(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    for version in surface.versions[:_MOST_VERSIONS]:
        if _DATE.fullmatch(version) and facts.LEGACY_VERSION < version != facts.MODERN_VERSION:
            yield _flow("versions", Move(bases.core[0], (edit("version", version),)))


def _repeated_ids(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    answered = [base for base in bases.core if base.method != facts.LISTEN]
    for number, (first, second) in enumerate(pairwise(answered), 700):
        as_number, as_text = edit("id-integer", number), edit("id-string", str(number))
        yield _flow("ids", Move(first, (as_number,)), Move(second, (as_text,)))
        # A legacy session must not use an id twice; a modern client may, once it is answered.
        if not surface.speaks_legacy:
            same = (edit("id-string", f"again-{number}"), edit("progress-string"))
            yield _flow("ids", Move(first, same), Move(second, same), Move(second, same))


def _overlapping(_: Surface, bases: Bases) -> Iterator[Recipe]:
    served = [base for base in bases.core if base.method != facts.LISTEN]
    for group in (served, served[:1] * _BURST, served[::-1]):
        yield _flow("overlap", *(Move(base, pace="overlap") for base in group[:-1]), group[-1])


def _cancellations(_: Surface, bases: Bases) -> Iterator[Recipe]:
    anchor = bases.core[0]
    for base in bases.core:
        yield _flow("cancellation", Move(base, pace="cancel"), anchor, base)
    finished = Move(anchor, (edit("id-string", "finished"),))
    yield _flow("cancellation", finished, Base(facts.CANCELLED, {"requestId": "finished"}), anchor)
    notices: list[Json] = [
        *({"requestId": MADE_UP, "reason": reason} for reason in ("a", "", "é\n", None)),
        *({"requestId": value} for value in (-5, 2**53 - 7, *ILL_TYPED[3:9], None, "__proto__")),
        {},
    ]
    for params in notices:
        yield _flow("cancellation", Base(facts.CANCELLED, params), anchor)
    progress = Base("notifications/progress", {"progressToken": MADE_UP, "progress": 0.5})
    yield _flow("cancellation", progress, anchor)


def _pages(surface: Surface, _: Bases) -> Iterator[Recipe]:
    for method, listing in surface.listings.items():
        if listing.loops and len(listing.pages) <= _MOST_PAGES:
            onward = _using(Base(method), cursor="nextCursor")
            yield _flow("paging", Base(method), *[onward] * len(listing.pages))
    for method, listing in surface.listings.items():
        if listing.cursors:
            first = Base(method)
            onward = _using(first, cursor="nextCursor")
            yield _flow("paging", first, onward, onward, first)
            yield _flow("paging", first, UNKNOWN_METHOD, onward)
            for other in facts.LIST_MEMBERS:
                yield _flow("paging", first, _using(Base(other), cursor="nextCursor"))
            for miss in _TAMPERINGS:
                yield _flow("paging", first, _using(first, cursor=f"nextCursor:{miss}"), onward)


def _subscriptions(bases: Bases) -> Iterator[Recipe]:
    listen = next(base for base in bases.core if base.method == facts.LISTEN)
    yield _flow("subscription", listen, *bases.core)
    yield _flow("subscription", listen, Move(listen, (edit("filter", {}),)), bases.core[0])


def _round_trips(bases: Bases) -> Iterator[Recipe]:
    for base, _ in bases.interim:
        yield _flow("round trip", *(replace(base, capabilities=c) for c in _PARTIAL_CAPABILITIES))
    for base, result in bases.interim[:_MOST_TOOLS]:
        uses = {"inputResponses": "inputResponses"} if "inputRequests" in result else {}
        state = {"requestState": "requestState"} if "requestState" in result else {}
        retry = _using(base, **uses, **state)
        yield _flow("round trip", base, retry, retry)
        yield _flow("round trip", base, replace(base, capabilities={}), _using(base, **state))
        yield _flow("round trip", base, _using(base, **uses))
        for value in BY_NAME["unsolicited-answers"].values:
            yield _flow("round trip", base, Move(retry, (edit("unsolicited-answers", value),)))
        for miss in _TAMPERINGS if state else ():
            yield _flow(
                "round trip", base, _using(base, **uses, requestState=f"requestState:{miss}")
            )
        for other, _ in bases.interim[:2]:
            yield _flow("round trip", base, _using(other, **uses, **state))


def _task_methods(call: Base) -> tuple[Base, Base, Base]:
    """Get, update and cancel, for the task that the call makes."""
    get = _using(Base("tasks/get", {}, call.capabilities), taskId="taskId")
    update = replace(get, method="tasks/update", params={**get.params, "inputResponses": {}})
    return get, update, replace(get, method="tasks/cancel")


def _task_lives(bases: Bases) -> Iterator[Recipe]:
    """The call without the extension, then as a task that is listened to, polled and answered."""
    for base in bases.tasks[:_MOST_TOOLS]:
        get, update, cancel = _task_methods(base)
        wanted = {"notifications": {"taskIds": [placeholder("taskId")]}}
        listen = replace(get, method=facts.LISTEN, params=wanted)
        answer = _using(update, taskId="taskId", inputResponses="inputResponses")
        yield _flow("task", base, listen, get, get, cancel, get)
        yield _flow("task", base, listen, get, answer, get, get, cancel)
        yield _flow("task", replace(base, capabilities=FULL_CAPABILITIES), base, get, get, cancel)


def _tasks(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    for base in bases.tasks[:_MOST_TOOLS]:
        get, update, cancel = _task_methods(base)
        yield _flow("task", base, get, update, get, cancel, get, cancel)
        yield _flow("task", base, replace(get, capabilities=FULL_CAPABILITIES), cancel)
        if surface.transport == "http":
            yield _flow("task", base, Move(get, (edit("name-header-wrong"),)), cancel)
        for miss in _TAMPERINGS:
            yield _flow("task", base, _using(get, taskId=f"taskId:{miss}"), cancel)


def cold_flows(surface: Surface, bases: Bases) -> list[Recipe]:
    """On stdio, each of these costs a start of the server."""
    anchor, rest = bases.core[0], [Move(base) for base in bases.core]
    if surface.speaks_legacy:
        openings = [
            Move(_handshake(version), (edit("session-absent"),))
            for version in (NO_SUCH_VERSION, *facts.LEGACY_VERSIONS, facts.MODERN_VERSION)
        ]
        return [
            _flow("cold start", _handshake(facts.LEGACY_VERSION), anchor, is_cold=True),
            *(_flow("handshake", opening, is_cold=True) for opening in openings),
        ]
    firsts = [
        *(Move(anchor, (edit(name),)) for name in ("version", "meta-missing", "client-absent")),
        *(Move(anchor, (edit("id-integer", 0),)), Move(anchor, (edit("broken-json"),))),
        *(Move(Base(facts.CANCELLED, {"requestId": MADE_UP})), *rest[1:]),
    ]
    handshakes = [_handshake(v) for v in (facts.LEGACY_VERSION, "2024-11-05", facts.MODERN_VERSION)]
    harmless = [base for base in bases.core if base.method != "tools/call"]
    return interleaved(
        [_flow("lists", *harmless, *_lists(bases), is_cold=True)],
        [_flow("cold start", first, *rest, is_cold=True) for first in firsts],
        [
            _flow("mixed eras", *before, handshake, anchor, is_cold=True)
            for handshake in handshakes
            for before in ((anchor,), ())
        ],
    )


def _handshake(version: str) -> Base:
    params = {"protocolVersion": version, "capabilities": {}, "clientInfo": CLIENT_INFO}
    return Base("initialize", params, is_legacy=True)
