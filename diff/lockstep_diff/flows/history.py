"""Plain requests after others, beside them, or cancelled."""

import re
from collections.abc import Iterator
from itertools import pairwise

from lockstep_checker.rules.subscriptions import OUTLIVING
from lockstep_checker.spec import facts
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.bases import Bases
from lockstep_diff.flows.making import flow
from lockstep_diff.mutations import BY_NAME, MUTATIONS, edit
from lockstep_diff.recipe import Base, Move, Recipe
from lockstep_diff.values import ILL_TYPED

_BURST = 12
_MOST_VERSIONS = 10
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _carried(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    """Something unusual, then a request that goes wrong if any of it was kept."""
    anchor = bases.core[0]
    names = ("meta-missing", "version", "version-header-absent", "method-header-absent")
    needy = [edit(name) for name in names if BY_NAME[name].suits(surface)]
    for base in bases.core:
        for lacking in needy:
            yield flow("carried state", base, Move(base, (lacking,)))
    for mutation in MUTATIONS:
        fitting = [base for base in bases.core if mutation.fits(base.method)]
        for base in fitting[:1] if mutation.suits(surface) else ():
            first = Move(base, (edit(mutation.name),))
            yield flow("carried state", first, base, anchor, *(Move(base, (e,)) for e in needy[:2]))


def _pairs(_: Surface, bases: Bases) -> Iterator[Recipe]:
    """Each plain request straight after each other one."""
    for first in bases.core:
        yield flow("pairs", *(base for second in bases.core for base in (first, second)))


def _repeated_ids(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    answered = [base for base in bases.core if base.method != facts.LISTEN]
    for number, (first, second) in enumerate(pairwise(answered), 700):
        as_number, as_text = edit("id-integer", number), edit("id-string", str(number))
        yield flow("ids", Move(first, (as_number,)), Move(second, (as_text,)))
        # A legacy session must not use an id twice; a modern client may, once it is answered.
        if not surface.speaks_legacy:
            same = (edit("id-string", f"again-{number}"), edit("progress-string"))
            yield flow("ids", Move(first, same), Move(second, same), Move(second, same))


def _overlapping(_: Surface, bases: Bases) -> Iterator[Recipe]:
    served = [base for base in bases.core if base.method != facts.LISTEN]
    for group in (served, served[:1] * _BURST, served[::-1]):
        yield flow("overlap", *(Move(base, pace="overlap") for base in group[:-1]), group[-1])
    alike = [
        Move(served[0], (each,), "overlap")
        for number in range(801, 804)
        for each in (edit("id-integer", number), edit("id-string", str(number)))
    ]
    yield flow("overlap", *alike)


def _cancellations(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    anchor = bases.core[0]
    for base in bases.core:
        yield flow("cancellation", Move(base, pace="cancel"), anchor, base)
    finished = Move(anchor, (edit("id-string", "finished"),))
    late = Base(facts.CANCELLED, {"requestId": "finished"})
    yield flow("cancellation", finished, late, anchor, *[finished] * (not surface.speaks_legacy))
    notices: list[Json] = [
        *({"requestId": MADE_UP, "reason": reason} for reason in ("a", "", "é\n", None)),
        *({"requestId": value} for value in (-5, 2**53 - 7, *ILL_TYPED[3:9], None, "__proto__")),
        {},
    ]
    for params in notices:
        yield flow("cancellation", Base(facts.CANCELLED, params), anchor)
    progress = Base("notifications/progress", {"progressToken": MADE_UP, "progress": 0.5})
    yield flow("cancellation", progress, anchor)


def _wrong_headers(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    """A server may check a header on one path and not on another."""
    if BY_NAME["origin"].suits(surface):
        notice = Base(facts.CANCELLED, {"requestId": MADE_UP})
        yield flow("headers", Move(notice, (edit("origin"),)))
    wrong = BY_NAME["name-header-wrong"]
    for base in bases.core if wrong.suits(surface) else ():
        if wrong.fits(base.method) and base.params.get("name") != MADE_UP:
            yield flow("headers", *(Move(base, (edit(wrong.name, v),)) for v in wrong.values))


def _advertised_versions(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    for version in () if surface.speaks_legacy else surface.versions[:_MOST_VERSIONS]:
        if _DATE.fullmatch(version) and facts.LEGACY_VERSION < version != facts.MODERN_VERSION:
            yield flow("versions", Move(bases.core[0], (edit("version", version),)))


def _subscriptions(_: Surface, bases: Bases) -> Iterator[Recipe]:
    anchor = bases.core[0]
    for listen in (base for base in bases.core if base.method == facts.LISTEN):
        yield flow("subscription", listen, anchor, listen, *[anchor] * OUTLIVING)
        yield flow("subscription", listen, *bases.core)
        yield flow("subscription", listen, Move(listen, (edit("filter", {}),)), anchor)
        as_number, as_text = edit("id-integer", 800), edit("id-string", "800")
        for held, beside in ((as_number, as_text), (as_text, as_number)):
            yield flow("subscription", Move(listen, (held,)), Move(anchor, (beside,)), anchor)


MAKERS = (
    _carried,
    _pairs,
    _repeated_ids,
    _overlapping,
    _cancellations,
    _wrong_headers,
    _advertised_versions,
    _subscriptions,
)
