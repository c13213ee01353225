"""Tools, as far as they can be judged without running one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from lockstep_checker.draft import Draft
from lockstep_checker.listing import fetch_listing
from lockstep_checker.outcome import HANDLED, RESULT, error
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, Row, Verdict, Verdicts, asking, breach, table, watch
from lockstep_checker.rules.pagination import link_pages, pages_to, walks_to
from lockstep_checker.rules.sequels import steps_to
from lockstep_checker.rules.shaped import shape_rule
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.spec.shapes import ListToolsResult
from lockstep_checker.wire.codec import Json, dig, objects_in, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

NO_TOOLS = "the server lists no tools"


def tools_in(exchange: Exchange) -> list[Json]:
    return objects_in(dig(exchange.result, "tools"))


def tool_names(exchange: Exchange) -> list[str]:
    return [tool["name"] for tool in tools_in(exchange) if isinstance(tool.get("name"), str)]


tools_list_shape = shape_rule(
    "MCP202", "tools-list-shape", "tools.list-shape", "tools/list", ListToolsResult, NO_TOOLS
)


@watch(
    "MCP203",
    "tool-name-length",
    "tools.name-length",
    on="tools/list",
    title="A tool's name is empty or too long",
    fix="Use 1 to 128 characters.",
    owner="application",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs=NO_TOOLS,
)
def tool_name_length(exchange: Exchange) -> Verdicts:
    for name in tool_names(exchange):
        yield None if 0 < len(name) <= 128 else f"A tool's name has {len(name)} characters."


@watch(
    "MCP204",
    "tool-name-characters",
    "tools.name-characters",
    on="tools/list",
    title="A tool's name has characters that clients may not accept",
    fix="Use only ASCII letters, digits, `_`, `-` and `.`.",
    owner="application",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs=NO_TOOLS,
)
def tool_name_characters(exchange: Exchange) -> Verdicts:
    for name in tool_names(exchange):
        yield f"A tool is called {show(name)}." if re.search(r"[^A-Za-z0-9_.-]", name) else None


def _repeated_apart(pages: Sequence[Exchange]) -> str | None:
    """A name that comes again, other than where a page begins with how the list so far ended."""
    earlier: list[str] = []
    known: set[str] = set()
    for names in map(tool_names, pages):
        overlap = len(list(takewhile(known.__contains__, names)))
        is_overlap = earlier[len(earlier) - overlap :] == names[:overlap]
        new = names[overlap:] if is_overlap else names
        if repeated := known.intersection(new):
            return min(repeated)
        earlier += new
        known.update(new)
    return None


async def _list_again(run: Run) -> None:
    await run.once(link_pages)
    pages = run.surface.listings["tools/list"].pages
    if _repeated_apart(pages) is not None:
        *others, last = (await fetch_listing(run.client, "tools/list")).pages
        last.request.earlier = (*pages, *others)


@watch(
    "MCP205",
    "tool-name-repeated",
    "tools.name-unique",
    on=asking("tools/list"),
    title="Two tools have the same name",
    fix="Give each tool a name of its own.",
    owner="application",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs=NO_TOOLS,
    traffic=(_list_again,),
)
def tool_name_repeated(page: Exchange) -> Verdicts:
    if names := tool_names(page):
        is_unique = len(set(names)) == len(names)
        yield None if is_unique else _twice(Counter(names).most_common(1)[0][0], page)
    if page.request.earlier and "cursor" in page.request.params:
        yield from _repeated_across_pages(page)


def _twice(name: str, *pages: Exchange) -> Verdict:
    return breach(f"{show(name)} is listed twice.", *pages)


def _repeated_across_pages(last: Exchange) -> Verdicts:
    seen: dict[str, Json] = {}
    for page in pages_to(steps_to(last)):
        for tool in tools_in(page):
            # Pages may overlap, so a tool repeated on another page is the same tool.
            if isinstance(name := tool.get("name"), str) and seen.setdefault(name, tool) != tool:
                yield _twice(name, page)
    # Pages also repeat a tool when the list changes under them, which it does not do twice alike.
    match walks_to(last):
        case [*_, first, again] if [*map(tool_names, first)] == [*map(tool_names, again)]:
            if (stray := _repeated_apart(again)) is not None:
                yield _twice(stray, *[page for page in again if stray in tool_names(page)][:2])


def _is_unlisted(request: Request, method: str) -> bool:
    listing = request.surface.listings.get(method)
    if listing is None or not request.surface.declares(facts.CAPABILITY_OF[method]):
        return False
    return isinstance(request.name, str) and request.name not in listing.by_name


def unknown_name_rows(kind: str, method: str, listed_by: str) -> tuple[Row, Row]:
    """A name of ours surely does not exist; any other may belong to something unlisted."""

    def witnesses(run: Run) -> Iterator[Draft]:
        if run.surface.declares(facts.CAPABILITY_OF[method]):
            yield run.draft(method, {"name": MADE_UP, "arguments": {}})

    return (
        Row(
            f"A request for a {kind} that does not exist",
            lambda request: _is_unlisted(request, listed_by) and MADE_UP in request.name,
            error(facts.INVALID_PARAMS),
            witnesses,
            on=(method,),
        ),
        Row(
            f"A request for a {kind} that is not listed",
            lambda request: _is_unlisted(request, listed_by) and MADE_UP not in request.name,
            HANDLED if kind == "tool" else error(facts.INVALID_PARAMS) | RESULT,
            on=(method,),
        ),
    )


unknown_tool = table(
    "MCP207",
    "unknown-tool",
    "tools.unknown-tool",
    title="Calling a tool that does not exist does not get -32602",
    fix="Report an unknown tool as a protocol error; `isError` is for a tool that ran and failed.",
    eras=BOTH,
    needs="the server does not declare tools",
    rows=unknown_name_rows("tool", "tools/call", "tools/list"),
)
