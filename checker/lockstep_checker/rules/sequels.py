"""Reads the steps of a sequence. They may be mutated or shrunk, so nothing is taken on trust."""

from collections.abc import Sequence
from typing import TypeVar

from lockstep_checker.draft import Draft
from lockstep_checker.request import Request
from lockstep_checker.scenarios.steps import UNEVEN
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import Era
from lockstep_checker.wire.exchange import Exchange

T = TypeVar("T")
ENOUGH_IDS = 5
"""So many random ids do not look alike by chance, however often a case is tried."""


def steps_to(exchange: Exchange) -> list[Exchange]:
    return [*exchange.request.earlier, exchange]


def is_sound(request: Request) -> bool:
    """Whether nothing in its envelope, its headers or the shape of its params invites a refusal."""
    if not request.is_request or request.may_be_unread or request.params_misfit:
        return False
    if request.era is Era.LEGACY:
        return _has_usual_headers(request, request.surface.legacy_version)
    is_complete = request.version == facts.MODERN_VERSION and facts.CAPABILITIES_KEY in request.meta
    has_known_level = request.meta.get(facts.LOG_LEVEL_KEY, "info") in facts.LOG_LEVELS
    return is_complete and has_known_level and _has_usual_headers(request, None)


def _has_usual_headers(request: Request, legacy_version: str | None) -> bool:
    if not request.is_http:
        return True
    usual, session = Draft(request.message, request.surface, legacy_version), request.session
    if session is not None and session.id is not None and request.method != "initialize":
        usual = usual.with_header(facts.SESSION_HEADER, session.id)
    return sorted(usual.render().headers) == sorted(request.sent.headers)


def asks_the_same(one: Request, other: Request) -> bool:
    is_same_body = one.method == other.method and one.params == other.params
    return is_same_body and one.sent.headers == other.sent.headers


def split(trials: Sequence[T]) -> tuple[list[T], list[T]]:
    """The controls and the suspects, if the last trials are those of `UNEVEN`. Else two empties."""
    pairs = list(zip(UNEVEN, trials[-len(UNEVEN) :], strict=False))
    if len(pairs) < len(UNEVEN):
        return [], []
    return [t for is_suspect, t in pairs if not is_suspect], [t for is_it, t in pairs if is_it]


def contrasted(last: Exchange) -> tuple[list[Exchange], list[Exchange]]:
    """As `split`, for steps that are two sound requests of one method, each made over and over."""
    controls, suspects = groups = split(steps_to(last))
    are_two = all(asks_the_same(e.request, group[0].request) for group in groups for e in group)
    if not controls or not are_two or controls[0].request.method != last.request.method:
        return [], []
    is_fair = is_sound(controls[0].request) and is_sound(suspects[0].request)
    return groups if is_fair else ([], [])
