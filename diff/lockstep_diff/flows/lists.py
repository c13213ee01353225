"""Lists that are paged through, fetched again, and fetched by other clients."""

from collections.abc import Iterator
from itertools import product

from lockstep_checker.rules.meta import OTHER_CLIENTS
from lockstep_checker.rules.pagination import LONG_RUN
from lockstep_checker.spec import facts
from lockstep_checker.surface import Surface
from lockstep_diff.bases import UNKNOWN_METHOD, Bases
from lockstep_diff.flows.making import TAMPERINGS, flow, in_turns, using
from lockstep_diff.mutations import edit
from lockstep_diff.recipe import Base, Move, Recipe

_MOST_PAGES = 20
_KNOWN_CLIENTS = ("claude-ai", "Visual Studio Code")
"""Servers that go by a client's name look for names like these."""


def lists_in(bases: Bases) -> list[Base]:
    return [base for base in bases.core if base.method in facts.LIST_MEMBERS]


def _between_lists(_: Surface, bases: Bases) -> Iterator[Recipe]:
    for between in bases.core:
        yield flow("lists", *(base for each in lists_in(bases) for base in (each, between, each)))


def _walks(surface: Surface, _: Bases) -> Iterator[Recipe]:
    """Each whole list at least twice in a row, or once round its circle."""
    for method, listing in surface.listings.items():
        pages, onward = len(listing.pages), using(Base(method), cursor="nextCursor")
        if listing.loops and pages <= _MOST_PAGES:
            yield flow("paging", Base(method), *[onward] * pages)
        elif listing.is_whole and listing.items and pages <= _MOST_PAGES:
            walk = [Base(method), *[onward] * (pages - 1)]
            yield flow("lists", *walk * max(2, -(-LONG_RUN // pages)))


def _other_clients(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    names = [*(info["name"] for info in OTHER_CLIENTS), *_KNOWN_CLIENTS]
    edits = [edit("client-absent"), *(edit("client-name", name) for name in names)]
    for change, base in product(() if surface.speaks_legacy else edits, lists_in(bases)):
        if surface.listed(base.method):
            yield flow("clients", *in_turns([base], [Move(base, (change,))]))


def _pages(surface: Surface, _: Bases) -> Iterator[Recipe]:
    for method, listing in surface.listings.items():
        if listing.cursors:
            first = Base(method)
            onward = using(first, cursor="nextCursor")
            yield flow("paging", first, onward, onward, first)
            yield flow("paging", first, UNKNOWN_METHOD, onward)
            for other in facts.LIST_MEMBERS:
                yield flow("paging", first, using(Base(other), cursor="nextCursor"))
            for miss in TAMPERINGS:
                yield flow("paging", first, using(first, cursor=f"nextCursor:{miss}"), onward)


MAKERS = (
    _between_lists,
    _walks,
    _other_clients,
    _pages,
)
