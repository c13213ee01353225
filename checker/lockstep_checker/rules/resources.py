"""Resources and their templates."""

import re
from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.outcome import ANY_ERROR, HANDLED, RESULT, Outcome, error, outcome
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, LEGACY, NEEDS_READS, Row, Verdicts, table, watch
from lockstep_checker.rules.content import blocks_in
from lockstep_checker.rules.shaped import shape_rule
from lockstep_checker.run import Run
from lockstep_checker.spec import facts, shapes, syntax
from lockstep_checker.wire.codec import as_object, dig, objects_in, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

ABSENT_URI = f"{MADE_UP}://nothing/here"
_NO_RESOURCES = "the server does not declare resources"
_LINK = "resource_link"
_READ = ("resources/read",)
_EMPTY = outcome("empty contents", lambda exchange: dig(exchange.result, "contents") == [])
_CONTENTS = Outcome((), lambda exchange: RESULT.fits(exchange) and not _EMPTY.fits(exchange))
_WELL_KNOWN_SCHEMES = ("file:", "https:", "http:")


async def _read_templates(run: Run) -> None:
    """Reads by template often have a handler of their own."""
    uris = (re.sub(r"\{\+?\w+\}", MADE_UP, template) for template in run.surface.templates)
    sound = [uri for uri in uris if syntax.is_uri(uri) and not uri.startswith(_WELL_KNOWN_SCHEMES)]
    for uri in sound[:2] if run.settings.reads else ():
        await run.call("resources/read", {"uri": uri})


resources_list_shape = shape_rule(
    *("MCP232", "resources-list-shape", "resources.list-shape", "resources/list"),
    *(shapes.ListResourcesResult, _NO_RESOURCES),
)
read_shape = shape_rule(
    *("MCP233", "read-shape", "resources.read-shape", "resources/read"),
    *(shapes.ReadResourceResult, NEEDS_READS, (_read_templates,)),
)


@watch(
    "MCP234",
    "templates-list-shape",
    "resources.templates-shape",
    on="resources/templates/list",
    title="The result of resources/templates/list is malformed",
    fix="Give each template a `name` and an RFC 6570 `uriTemplate`.",
    eras=BOTH,
    needs="the server does not list templates",
)
def templates_list_shape(exchange: Exchange) -> Verdicts:
    problem = shapes.misfit(exchange.result, shapes.ListResourceTemplatesResult)
    yield problem and f"{problem}."
    for item in objects_in(dig(exchange.result, "resourceTemplates")):
        template = item.get("uriTemplate")
        if isinstance(template, str) and not syntax.is_uri_template(template):
            yield f"{show(template)} is no URI template."


@watch(
    "MCP235",
    "uri-syntax",
    "resources.uri-syntax",
    on=("resources/list", "resources/read", "prompts/get", "tools/call"),
    title="A resource's URI is malformed",
    fix="Give it a scheme, and percent-encode spaces and characters outside ASCII.",
    owner="application",
    eras=BOTH,
    needs="the server lists no resources",
)
def uri_syntax(exchange: Exchange) -> Verdicts:
    request = exchange.request
    is_sound_read = request.method == "resources/read" and syntax.is_uri(request.name)
    if request.method != "resources/list" and not (
        request.has_served_twin or is_sound_read or _is_bare(request)
    ):
        return
    items = objects_in(dig(exchange.result, "resources") or dig(exchange.result, "contents"))
    # A link may be made from the arguments, and we are to blame for those.
    links = [b for b in blocks_in(exchange) if _is_bare(request) and b.get("type") == _LINK]
    for item in (*items, *links):
        if isinstance(uri := item.get("uri"), str):
            yield None if syntax.is_uri(uri) else f"A resource has the URI {show(uri)}."


def _is_bare(request: Request) -> bool:
    """Whether a call or a prompt gives the server no text but a URI."""
    arguments = as_object(request.params.get("arguments"))
    is_sound = all(syntax.is_uri(value) for value in arguments.values())
    return (
        request.method != "resources/read" and is_sound and "inputResponses" not in request.params
    )


def _is_unoffered(request: Request) -> bool:
    surface, uri = request.surface, request.name
    if not isinstance(uri, str) or not surface.declares("resources"):
        return False
    return uri not in surface.resources and not surface.template_may_match(uri)


def _is_surely_absent(request: Request) -> bool:
    return _is_made_up(request) and not _has_offered_scheme(request)


def _is_made_up(request: Request) -> bool:
    return _is_unoffered(request) and MADE_UP in request.name and syntax.is_uri(request.name)


def _has_offered_scheme(request: Request) -> bool:
    scheme = request.name.partition(":")[0].lower() + ":"
    offered = (*request.surface.resources, *request.surface.templates)
    return any(uri.lower().startswith(scheme) for uri in offered)


def _has_unknown_scheme(request: Request) -> bool:
    """If such a read fails, it is because there is no such resource."""
    if not _is_unoffered(request) or MADE_UP in request.name or not syntax.is_uri(request.name):
        return False
    return not (
        request.name.lower().startswith(_WELL_KNOWN_SCHEMES) or _has_offered_scheme(request)
    )


def absent_reads(run: Run) -> Iterator[Draft]:
    if run.surface.declares("resources"):
        yield run.draft("resources/read", {"uri": ABSENT_URI})
        own = [uri for uri in run.surface.resources if not uri.startswith(_WELL_KNOWN_SCHEMES)]
        for scheme, mark, _ in (uri.partition("://") for uri in own[:1]):
            if mark:
                yield run.draft("resources/read", {"uri": f"{scheme}://{MADE_UP}"})


def _is_absent_or_unlisted(request: Request) -> bool:
    """In a scheme of its own, a server may have a resource for any name."""
    return _is_made_up(request) and _has_offered_scheme(request)


def _not_found_rows(right: Outcome, blames: Outcome) -> tuple[Row, ...]:
    what = "Reading a resource that does not exist"
    return (
        Row(what, _is_surely_absent, right, absent_reads, blames=blames, on=_READ),
        Row(what, _is_absent_or_unlisted, right | _CONTENTS, blames=blames, on=_READ),
        Row(what, _has_unknown_scheme, right | RESULT, blames=blames, on=_READ),
    )


_NOT_EMPTY = outcome("anything else", lambda exchange: not _EMPTY.fits(exchange))

not_found = table(
    "MCP236",
    "resource-not-found",
    "resources.not-found",
    title="A missing resource does not get -32602",
    fix="Answer with -32602 when there is no such resource.",
    needs=_NO_RESOURCES,
    unless=("MCP011",),
    rows=_not_found_rows(error(facts.INVALID_PARAMS), _NOT_EMPTY),
)

not_found_empty = table(
    "MCP237",
    "missing-resource-empty",
    "resources.not-found-not-empty",
    "resources.not-found",
    title="A missing resource is read as empty",
    fix="Answer with -32602, not with an empty `contents`.",
    needs=_NO_RESOURCES,
    rows=(
        Row(
            "Reading a resource that does not exist",
            _is_made_up,
            error(facts.INVALID_PARAMS),
            absent_reads,
            cites=("resources.not-found-not-empty", "resources.not-found"),
            blames=_EMPTY,
            on=_READ,
        ),
    ),
)

legacy_not_found = table(
    "MCP239",
    "legacy-resource-not-found",
    "legacy.resource-not-found",
    title="A missing resource does not get -32002 in a legacy session",
    fix="Answer legacy clients with -32002 when there is no such resource.",
    eras=LEGACY,
    needs=_NO_RESOURCES,
    rows=_not_found_rows(error(facts.LEGACY_NOT_FOUND), ANY_ERROR | RESULT),
)

malformed_uri_read = table(
    "MCP240",
    "malformed-uri-read",
    "resources.validate-uri",
    title="A malformed URI is read",
    fix="Parse the URI before looking it up, and refuse what does not parse.",
    eras=BOTH,
    needs=_NO_RESOURCES,
    yields_to=("MCP236", "MCP237"),
    rows=(
        Row(
            "Reading something that is no URI",
            lambda r: _is_unoffered(r) and MADE_UP in r.name and not syntax.is_uri(r.name),
            ANY_ERROR,
            lambda run: [run.draft("resources/read", {"uri": f"{MADE_UP} is no URI"})],
            blames=RESULT,
            on=_READ,
        ),
        Row(
            "Reading a resource that is not listed",
            lambda request: _is_unoffered(request) and not syntax.is_uri(request.name),
            ANY_ERROR | Outcome((), lambda e: HANDLED.fits(e) and MADE_UP not in e.request.name),
            on=_READ,
        ),
    ),
)
