"""Protocol versions, discovery, and clients of the other era."""

import re
from collections.abc import AsyncIterator, Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.outcome import ANY_ERROR, HTTP_REFUSAL, Outcome, error, outcome
from lockstep_checker.request import Request
from lockstep_checker.rule import (
    ERRORS,
    Row,
    Stage,
    Verdict,
    Verdicts,
    breach,
    probe,
    table,
    watch,
)
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.spec.shapes import DiscoverResult, misfit
from lockstep_checker.wire.codec import ABSENT, dig, dump, show
from lockstep_checker.wire.exchange import Exchange

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


def _is_unsupported(version: object, request: Request) -> bool:
    return isinstance(version, str) and version not in request.surface.versions


def _names_unsupported_version(request: Request) -> bool:
    named = (request.version, request.header(facts.VERSION_HEADER))
    return any(_is_unsupported(version, request) for version in named)


def _unsupported_versions(run: Run) -> Iterator[Draft]:
    for draft in run.each_method():
        yield draft.with_meta(facts.VERSION_KEY, run.surface.unserved_version)
    near_misses = ["1900-01-01", "2026-07-27", "2026-07-29", f"{facts.MODERN_VERSION}-draft"]
    near_misses.append("latest")
    if run.surface.era == "modern":
        near_misses.append(facts.LEGACY_VERSION)
    for version in near_misses:
        yield run.plain().with_meta(facts.VERSION_KEY, version)


def _is_malformed_version(exchange: Exchange) -> bool:
    version = exchange.request.version
    return exchange.code == facts.INVALID_PARAMS and not _DATE.fullmatch(str(version))


unsupported_version = table(
    "MCP130",
    "unsupported-version",
    "version.unsupported-error",
    title="An unsupported protocol version does not get -32022",
    fix="Check the version in `_meta` on every request, not only on the first.",
    unless=("MCP012",),
    rows=(
        Row(
            "A request for a version that the server does not support",
            _names_unsupported_version,
            error(facts.UNSUPPORTED_VERSION) | Outcome((), _is_malformed_version),
            _unsupported_versions,
        ),
    ),
)


@watch(
    "MCP131",
    "unsupported-version-shape",
    "version.unsupported-shape",
    on=ERRORS,
    title="Error -32022 lacks the supported or the requested version",
    fix="Put `supported`, a list of versions, and `requested` in the error's `data`.",
    unless=("error-code-misused",),
    witnesses=_unsupported_versions,
)
def unsupported_version_shape(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if exchange.code != facts.UNSUPPORTED_VERSION:
        return
    supported = dig(exchange.error, "data", "supported")
    yield misfit(supported, list[str]) and f"`data.supported` is {show(supported)}."
    requested = dig(exchange.error, "data", "requested")
    named = [request.version, request.header(facts.VERSION_HEADER)]
    if request.is_request and isinstance(request.version, str) and not request.oddities:
        is_right = isinstance(requested, str) and requested in named
        observed = f"`data.requested` is {show(requested)}, not {show(request.version)}."
        yield None if is_right else observed


@probe(
    "MCP132",
    "advertised-version-refused",
    "version.advertised-are-served",
    title="A version that the server lists is refused",
    fix="List only the versions that the server accepts.",
    rows=(
        Row(
            "A request for a version in supportedVersions",
            lambda r: r.version != facts.MODERN_VERSION and r.version in r.surface.versions,
            blames=error(facts.UNSUPPORTED_VERSION),
        ),
    ),
)
async def advertised_version_refused(run: Run) -> AsyncIterator[Verdict]:
    refusal = await run.send(
        run.plain().with_meta(facts.VERSION_KEY, run.surface.unserved_version), hasty=True
    )
    offered = dig(refusal.error, "data", "supported")
    versions = [*run.surface.versions, *(offered if isinstance(offered, list) else ())]
    for version in list(dict.fromkeys(map(str, versions)))[:10]:
        if _DATE.fullmatch(version) and version > facts.LEGACY_VERSION:
            if version not in run.surface.versions:
                run.surface.versions.append(version)
            await run.send(run.plain().with_meta(facts.VERSION_KEY, version))
            yield None


initialize_not_refused = table(
    "MCP133",
    "initialize-not-refused",
    "version.initialize-refused",
    title="A modern-only server does not refuse initialize properly",
    fix="Answer with a JSON-RPC error, and over HTTP with status 400.",
    needs="binds only a server that has no legacy side",
    rows=(
        Row(
            "A legacy initialize",
            lambda request: request.version is ABSENT and not request.is_marked_modern,
            outcome(
                "a JSON-RPC error, which over HTTP has status 400",
                lambda e: ANY_ERROR.fits(e) and e.status in (None, 400),
            )
            | Outcome((), lambda e: HTTP_REFUSAL.fits(e) and e.code == facts.METHOD_NOT_FOUND),
            on=("initialize",),
            rank=-2,
        ),
    ),
)


@watch(
    "MCP134",
    "initialize-error-vague",
    "version.initialize-error-names-versions",
    on=ERRORS,
    title="The error for initialize does not name the supported versions",
    fix="Name them in the message; it is all that a legacy client can show its user.",
    needs="binds only a server that has no legacy side",
)
def initialize_error_vague(exchange: Exchange) -> Verdicts:
    request, first = exchange.request, exchange.request.surface.handshake
    if first is None or first.error is None or request.method != "initialize":
        return
    asked = first.request
    is_alike = request.params == asked.params and request.sent.headers == asked.sent.headers
    if is_alike and request.is_request and not request.may_be_unread:
        is_named = facts.MODERN_VERSION.encode() in dump(exchange.error)
        yield None if is_named else f"The error does not mention {facts.MODERN_VERSION}."


@probe(
    "MCP135",
    "session-spoils-modern",
    "version.dual-era-modern-request",
    title="A legacy session changes how modern requests are served",
    fix="Keep the era with the session, never with the whole server.",
    needs="needs a dual-era server over HTTP",
    stage=Stage.GATE,
)
async def session_spoils_modern(run: Run) -> AsyncIterator[Verdict]:
    surface = run.surface
    before, during = surface.discover, surface.relapse
    if before and during and during.is_judged and "resultType" in (before.result or {}):
        assert surface.handshake is not None
        answer = "a legacy result" if during.result is not None else during.describe()
        observed = f"Once another client had a legacy session, server/discover got {answer}."
        is_modern = "resultType" in (during.result or {})
        yield None if is_modern else breach(observed, before, surface.handshake, during)


@watch(
    "MCP136",
    "discover-shape",
    "discover.result-shape",
    on=facts.DISCOVER,
    title="The result of server/discover is malformed",
    fix="Give `supportedVersions` as a list of strings and `capabilities` as an object.",
)
def discover_shape(exchange: Exchange) -> Verdicts:
    problem = misfit(exchange.result, DiscoverResult)
    yield problem and f"{problem}."
