"""The handshake of 2025-11-25, and the version that it settles on."""

import asyncio
from dataclasses import replace

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.request import Request
from lockstep_checker.rule import LEGACY, Verdicts, asking, breach, watch
from lockstep_checker.rules.sequels import is_sound, steps_to
from lockstep_checker.rules.shaped import shape_rule
from lockstep_checker.run import Run
from lockstep_checker.scenarios.legacy import (
    NEEDS_SECOND_SESSION,
    capable_calls,
    greet,
    leave,
    listening,
    requests_in,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.legacy import NO_SUCH_VERSION, InitializeResult, is_no_version
from lockstep_checker.spec.shapes import ClientCapabilities, Implementation, misfit
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import dig, show
from lockstep_checker.wire.exchange import Exchange

initialize_shape = replace(
    shape_rule(
        *("MCP600", "initialize-shape", "legacy.initialize-result"),
        *("initialize", InitializeResult, "the server refused initialize"),
    ),
    eras=LEGACY,
)


def _asked(handshake: Exchange) -> object:
    return handshake.request.params.get("protocolVersion")


def _offered(handshake: Exchange) -> str:
    """The published revision that it answered with, if it did."""
    version = dig(handshake.result, "protocolVersion")
    return version if version in facts.LEGACY_VERSIONS else ""


async def _half_open(run: Run) -> list[Exchange]:
    """A handshake for a version that does not exist, never finished, and all that follows it."""
    if run.link.runs_alone:
        return []
    client = run.fresh(legacy=True)
    traffic = [await greet(client, NO_SUCH_VERSION, FULL_CAPABILITIES)]
    if client.session is None:
        traffic.append(await greet(client, run.surface.legacy_version, FULL_CAPABILITIES))
    if client.session is not None:
        async with listening(client) as streams:
            traffic += [*streams, await client.call("ping"), await client.call("ping")]
        for stream in streams:
            stream.is_explained = True  # A GET may be refused until the handshake is over.
        traffic[-1].request.earlier = traffic[:-1]
    await leave(run, client)
    return traffic


async def _greet_in_each_version(run: Run) -> None:
    """After the first two handshakes, one for each version that the server has named as its own."""
    firsts = [run.surface.handshake, *(await run.once(_half_open))[:1]]
    made = [handshake for handshake in firsts if handshake is not None]

    async def ask_for(version: str) -> Exchange:
        client = run.fresh(legacy=True)
        handshake = await greet(client, version)
        await leave(run, client)
        return handshake

    untried = [v for v in _claims(run.surface, made) if v not in map(_asked, made)]
    made += await asyncio.gather(*map(ask_for, [] if run.link.runs_alone else untried))
    if made:
        made[-1].request.earlier = made[:-1]


def _opens_session(handshake: Exchange) -> bool:
    """A process has one session, and a second initialize there may be answered in any way."""
    request = handshake.request
    is_first = request.is_http or not (request.session or request.in_doubt)
    return request.method == "initialize" and is_first and is_sound(request)


def _handshakes_to(last: Exchange) -> list[Exchange]:
    """Those of its sequence, and that of the survey."""
    if not _opens_session(last):
        return []
    known = filter(None, dict.fromkeys([last.request.surface.handshake, *steps_to(last)]))
    return list(filter(_opens_session, known))


def _claims(surface: Surface, handshakes: list[Exchange]) -> dict[str, Exchange]:
    """Each version that the server says it supports, with where it said so."""
    claims = {version: each for each in handshakes if (version := _offered(each))}
    discover = surface.discover
    listed = dig(discover and discover.result, "supportedVersions")
    if discover is not None and isinstance(listed, list):
        return {v: discover for v in facts.LEGACY_VERSIONS if v in listed} | claims
    return claims


@watch(
    "MCP601",
    "version-not-echoed",
    "legacy.version-echo",
    on=asking("initialize"),
    title="A supported protocolVersion is not returned unchanged",
    fix="Answer initialize with the version asked for whenever it is one that you support.",
    eras=LEGACY,
    needs="the server named no published version as its own",
    traffic=(_greet_in_each_version,),
)
def version_not_echoed(last: Exchange) -> Verdicts:
    handshakes = _handshakes_to(last)
    for version, claim in _claims(last.request.surface, handshakes).items():
        for handshake in handshakes:
            given = dig(handshake.result, "protocolVersion")
            if _asked(handshake) == version and isinstance(given, str):
                observed = f"The server supports {version}, but answers it with {show(given)}."
                yield None if given == version else breach(observed, claim, handshake)


@watch(
    "MCP602",
    "counter-offer-not-latest",
    "legacy.version-latest",
    on=asking("initialize"),
    title="The counter-offer is not the server's newest version",
    fix="Answer a version that you lack with the newest one that you have.",
    eras=LEGACY,
    needs="the server made no counter-offer",
    unless=("MCP601",),
    yields_to=("MCP601",),
    traffic=(_greet_in_each_version,),
)
def counter_offer_not_latest(last: Exchange) -> Verdicts:
    handshakes = [handshake for handshake in _handshakes_to(last) if _offered(handshake)]
    for handshake in handshakes:
        if (offer := _offered(handshake)) != _asked(handshake):
            best = max(handshakes, key=_offered)
            observed = f"The server offers {offer}, though it also speaks {_offered(best)}."
            yield None if offer == _offered(best) else breach(observed, best, handshake)


@watch(
    "MCP603",
    "made-up-version-accepted",
    "legacy.version-counteroffer",
    on="initialize",
    title="The handshake settles on a version that does not exist",
    fix="Look the version up, and answer one that you lack with one that you have.",
    eras=LEGACY,
    traffic=(_half_open,),
)
def made_up_version_accepted(exchange: Exchange) -> Verdicts:
    version = dig(exchange.result, "protocolVersion")
    yield f"initialize was answered with {show(version)}." if is_no_version(version) else None


@watch(
    "MCP604",
    "request-before-initialized",
    "legacy.no-early-requests",
    on=asking("ping"),
    title="The server makes a request before the handshake is over",
    fix="Wait for notifications/initialized; until then send only pings and log messages.",
    eras=LEGACY,
    needs=NEEDS_SECOND_SESSION,
    traffic=(_half_open,),
)
def request_before_initialized(ping: Exchange) -> Verdicts:
    """The sequence has to be all that its conversation heard, with nothing to end the handshake."""
    steps = steps_to(ping)
    is_whole = steps[0].request.session is None and _opens_session(steps[0])
    messages = (step.request for step in steps if step.request.sent.body)
    if not is_whole or any(r.method not in ("initialize", "ping") or r.oddities for r in messages):
        return
    yield None
    for step in steps:
        for request in requests_in(step):
            if request["method"] != "ping":
                yield breach(f"It sent {show(request['method'])} first.", step)


def _is_sound_opening(request: Request) -> bool:
    """A first message, for the version that the server has settled on before."""
    is_first = request.session is None and not request.earlier and not request.in_doubt
    return (
        is_first
        and is_sound(request)
        and request.params.get("protocolVersion") == request.surface.legacy_version
        and misfit(request.params.get("capabilities"), ClientCapabilities) is None
        and misfit(request.params.get("clientInfo"), Implementation) is None
    )


@watch(
    "MCP609",
    "initialize-refused",
    "legacy.initialize-result",
    on=asking("initialize"),
    title="A valid initialize is refused",
    fix="Accept any id, any clientInfo, and capabilities that the server has no use for.",
    eras=LEGACY,
    traffic=(capable_calls,),
)
def initialize_refused(handshake: Exchange) -> Verdicts:
    """Other errors may only mean that an HTTP server has no room for a second session."""
    request = handshake.request
    codes = [facts.INVALID_PARAMS, facts.PARSE_ERROR] + [facts.INTERNAL_ERROR] * (
        not request.is_http
    )
    if _is_sound_opening(request):
        yield f"A valid initialize got {handshake.describe()}." if handshake.code in codes else None
