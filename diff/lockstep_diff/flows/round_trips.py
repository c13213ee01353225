"""Requests that ask for input, and their retries: right, tampered with and replayed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.scenarios.askers import PARTIAL_CAPABILITIES
from lockstep_checker.scenarios.calls import Trip, asked_in, plain_params, retry_params, state_of
from lockstep_checker.scenarios.retrying import other_arguments
from lockstep_checker.scenarios.tampering import ALTERATIONS
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.exchange import Exchange
from lockstep_diff.bases import Bases
from lockstep_diff.flows.making import TAMPERINGS, flow, in_turns, using
from lockstep_diff.mutations import BY_NAME, edit
from lockstep_diff.recipe import Base, Move, Recipe

_MOST_ASKERS = 6
_NEARLY_ENOUGH: tuple[Json, ...] = (
    {"elicitation": {"form": {}}, "sampling": {"context": {}}},
    {"experimental": {"elicitation": {}, "sampling": {}, "roots": {}}},
    {"roots": {}},
)


def _round_trips(_: Surface, bases: Bases) -> Iterator[Recipe]:
    for base, _result in bases.interim:
        lacking = (*PARTIAL_CAPABILITIES, *_NEARLY_ENOUGH)
        yield flow("round trip", *(replace(base, capabilities=each) for each in lacking))
    for base, result in bases.interim[:_MOST_ASKERS]:
        uses = {"inputResponses": "inputResponses"} if "inputRequests" in result else {}
        state = {"requestState": "requestState"} if "requestState" in result else {}
        retry = using(base, **uses, **state)
        yield flow("round trip", base, retry, retry)
        yield flow("round trip", base, replace(base, capabilities={}), using(base, **state))
        yield flow("round trip", base, using(base, **uses))
        for value in BY_NAME["unsolicited-answers"].values:
            yield flow("round trip", base, Move(retry, (edit("unsolicited-answers", value),)))
        for miss in TAMPERINGS if state else ():
            yield flow("round trip", base, using(base, **uses, requestState=f"requestState:{miss}"))
        for other, _result in bases.interim[:2]:
            yield flow("round trip", base, using(other, **uses, **state))


def _first(trip: Trip) -> Base:
    return Base(trip.first.request.method, plain_params(trip.first), FULL_CAPABILITIES)


def _retry(trip: Trip, asked: Exchange, answers: str = "", state: str = "") -> Base:
    """The retry for a question like this one, with a change to its answers or to its state."""
    members = {
        "inputResponses": (asked_in(asked), answers),
        "requestState": (state_of(asked), state),
    }
    uses = {k: f"{k}:{change}".rstrip(":") for k, (is_asked, change) in members.items() if is_asked}
    return using(_first(trip), **uses)


def _to_question(trip: Trip) -> list[Base]:
    return [_first(trip), *(_retry(trip, asked) for asked in trip.rounds[:-2])]


def _attempt(trip: Trip, answers: str = "", state: str = "") -> list[Base]:
    return [*_to_question(trip), _retry(trip, trip.rounds[-2], answers, state)]


def _wrong_answers(_: Surface, bases: Bases) -> Iterator[Recipe]:
    for trip in (trip for trip in bases.trips if asked_in(trip.rounds[-2])):
        changes = ("decline", "numbers", "wrong types")
        yield flow("answers", *(base for each in changes for base in _attempt(trip, each)))
        for change in ("one too many", "none", "decline", "cancel"):
            yield flow("answers", *in_turns(_attempt(trip), _attempt(trip, change)))


def _wrong_states(_: Surface, bases: Bases) -> Iterator[Recipe]:
    stateful = [trip for trip in bases.trips if state_of(trip.rounds[-2])]
    for trip in stateful:
        altered = [base for change in ALTERATIONS for base in _attempt(trip, state=change)]
        *question, retry = _attempt(trip)
        yield flow("state", *_attempt(trip, state="forged"), *altered[-len(trip.rounds) :])
        both = Move(retry, pace="overlap"), retry
        yield flow("state", *question, retry, retry, *question, *both, retry)
        if arguments := other_arguments(retry.params):
            moved = replace(retry, params={**retry.params, "arguments": arguments})
            yield flow("state", *altered, *question, moved)
        # The latest question is the other's, so the answers are those that worked before.
        answered = replace(_first(trip), params=retry_params(trip.rounds[-2]))
        moved = using(answered, requestState="requestState")
        for other in [each for each in stateful if each is not trip][:1]:
            yield flow("state", *altered, *question, *_to_question(other), moved)


def _lacking_capabilities(_: Surface, bases: Bases) -> Iterator[Recipe]:
    for able, less in product(map(_first, bases.trips), PARTIAL_CAPABILITIES):
        yield flow("capabilities", *in_turns([able], [replace(able, capabilities=less)]))
    # A server that checks only the first round goes on to ask a client that cannot answer.
    for trip in bases.trips:
        for place, asked in enumerate(trip.rounds[:-2]):
            unable = replace(_retry(trip, asked), capabilities={})
            yield flow("capabilities", *_to_question(trip)[: place + 1], unable)


MAKERS = (
    _round_trips,
    _wrong_answers,
    _wrong_states,
    _lacking_capabilities,
)
