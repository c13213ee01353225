"""Cursors."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from lockstep_checker.draft import Draft
from lockstep_checker.listing import fetch_listing
from lockstep_checker.outcome import RESULT, error
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, SEQUELS, Row, Verdict, Verdicts, breach, probe, table
from lockstep_checker.rules.sequels import asks_the_same, is_sound, steps_to
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import dig, objects_in
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

_LISTS = tuple(facts.LIST_MEMBERS)
NO_PAGES = "no list has more than one page"
LONG_RUN = 12
"""So many requests for one list in a row show what goes wrong with it only now and then."""


def names_on(page: Exchange) -> list[str]:
    items = objects_in(dig(page.result, facts.LIST_MEMBERS[page.request.method]))
    return sorted(str(item.get("uri") or item.get("name")) for item in items)


def follows(before: Exchange, page: Exchange) -> bool:
    """Whether it asks in the same way for the page that `before` points to."""
    one, other, cursor = before.request, page.request, dig(before.result, "nextCursor")
    is_alike = one.method == other.method and other.params == {**one.params, "cursor": cursor}
    return is_alike and isinstance(cursor, str) and is_sound(one) and is_sound(other)


def pages_to(steps: Sequence[Exchange]) -> Sequence[Exchange]:
    """The last step, and those before it whose cursors led there."""
    start = len(steps) - 1
    while start and follows(steps[start - 1], steps[start]):
        start -= 1
    return steps[start:]


def walks_to(last: Exchange) -> list[Sequence[Exchange]]:
    """The whole lists, each as its pages, that were fetched in one way and in a row up to here."""
    steps, walks = steps_to(last), list[Sequence[Exchange]]()
    while (
        steps
        and steps[-1].result is not None
        and not isinstance(steps[-1].result.get("nextCursor"), str)
    ):
        pages = pages_to(steps)
        first = pages[0].request
        is_alike = asks_the_same(first, walks[0][0].request) if walks else is_sound(first)
        if "cursor" in first.params or not is_alike:
            break
        walks.insert(0, pages)
        del steps[-len(pages) :]
    return walks


async def link_pages(run: Run) -> None:
    """Makes the pages that the survey fetched into steps. Only the last needs all before it."""
    for listing in run.surface.listings.values():
        for before, page in pairwise(listing.pages):
            page.request.earlier = listing.pages[:-1] if page is listing.pages[-1] else (before,)


async def _is_unchanged(run: Run, method: str, second: Exchange) -> bool:
    """A list that has changed anywhere may have moved any page."""
    before, now = run.surface.listings[method], await fetch_listing(run.client, method)
    if names_on(now.pages[0]) != names_on(before.pages[0]):
        return False
    if now.loops or (now.is_whole and now.by_name.keys() == before.by_name.keys()):
        return True
    # No change in the list makes one cursor lead to and fro.
    params = {"cursor": second.request.params["cursor"]}
    visits = [names_on(await run.send(run.draft(method, params))) for _ in range(6)]
    places = [place for place, _ in groupby(map(tuple, visits))]
    return len(places) > len(set(places))


@probe(
    "MCP280",
    "unstable-cursor",
    "pagination.stable-cursors",
    title="A cursor does not keep leading to the same page",
    fix="Put the position in the cursor itself, so that it can be used again anywhere.",
    eras=BOTH,
    needs=NO_PAGES,
    rows=(Row("A cursor that the server gave out", lambda r: r.has_issued_cursor, on=_LISTS),),
)
async def unstable_cursor(run: Run) -> AsyncIterator[Verdict]:
    for method, listing in run.surface.listings.items():
        if listing.loops:
            yield breach(f"The cursors of {method} lead round in a circle.", *listing.pages[-2:])
        elif len(listing.pages) > 1 and (second := listing.pages[1]).result is not None:
            again = await run.send(run.draft(method, {"cursor": second.request.params["cursor"]}))
            if again.result is None or names_on(again) == names_on(second):
                yield None
            elif await _is_unchanged(run, method, second):
                observed = f"A cursor of {method} led to other items the second time."
                yield breach(observed, second, again)


def _comes_round(page: Exchange) -> Verdicts:
    """Whether following the cursors, in one case, has led back to a page and its cursor."""
    method, cursor = page.request.method, page.request.params.get("cursor")
    for before in pages_to(steps_to(page))[:-1] if method in _LISTS and cursor else ():
        is_same = before.request.params.get("cursor") == cursor and before.result == page.result
        if is_same and names_on(page):
            yield breach(f"The cursors of {method} lead round in a circle.", before, page)
            return


unstable_cursor = replace(unstable_cursor, on=(SEQUELS,), watch=_comes_round)


def _has_foreign_cursor(request: Request) -> bool:
    return isinstance(request.params.get("cursor"), str) and not request.has_issued_cursor


def _is_surely_invalid(request: Request) -> bool:
    listing = request.surface.listings.get(request.method)
    is_paged = listing is not None and bool(listing.cursors)
    return is_paged and _has_foreign_cursor(request) and MADE_UP in request.params["cursor"]


def _invalid_cursors(run: Run) -> Iterator[Draft]:
    for method in _LISTS:
        if run.surface.serves(method):
            yield run.draft(method, {"cursor": f"!{MADE_UP}!"})


invalid_cursor = table(
    "MCP281",
    "invalid-cursor",
    "pagination.invalid-cursor",
    title="An invalid cursor does not get -32602",
    fix="Refuse a cursor that does not decode, rather than starting again or failing.",
    eras=BOTH,
    needs="the server serves no list",
    rows=(
        Row(
            "A made-up cursor, for a list that has pages,",
            _is_surely_invalid,
            error(facts.INVALID_PARAMS),
            _invalid_cursors,
            on=_LISTS,
        ),
        Row(
            "A cursor that the server did not give out",
            lambda request: _has_foreign_cursor(request) and not _is_surely_invalid(request),
            error(facts.INVALID_PARAMS) | RESULT,
            on=_LISTS,
        ),
    ),
)
