"""The 2025-11-25 lifecycle: the handshake, what it settles, ping, and requests from the server."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from lockstep_checker.answers import ELICIT, FULL_CAPABILITIES, ROOTS, SAMPLE
from lockstep_checker.request import Session
from lockstep_checker.rule import (
    ASIDES,
    EXCHANGES,
    LEGACY,
    NEEDS_TOOL,
    Row,
    Stage,
    Verdict,
    Verdicts,
    breach,
    probe,
    watch,
)
from lockstep_checker.rules.shaped import shape_rule
from lockstep_checker.run import Run
from lockstep_checker.scenarios.legacy import (
    NEEDS_SECOND_SESSION,
    capable_calls,
    greet,
    is_resumption,
    leave,
    listening,
    requests_in,
    sessions_in,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.legacy import (
    INTRODUCED,
    NO_SUCH_VERSION,
    InitializeResult,
    is_no_version,
)
from lockstep_checker.wire.codec import Json, as_object, dig, is_integer, objects_in, show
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
    await leave(run, client)
    return traffic


async def _handshakes(run: Run) -> list[Exchange]:
    """The first two, then one for each version that the server has named as its own."""
    firsts = [run.surface.handshake, *(await run.once(_half_open))[:1]]
    made = [handshake for handshake in firsts if handshake is not None]

    async def ask_for(version: str) -> Exchange:
        client = run.fresh(legacy=True)
        handshake = await greet(client, version)
        await leave(run, client)
        return handshake

    untried = [v for v in _claims(run, made) if v not in map(_asked, made)]
    return made + await asyncio.gather(*map(ask_for, [] if run.link.runs_alone else untried))


def _claims(run: Run, handshakes: list[Exchange]) -> dict[str, Exchange]:
    """Each version that the server says it supports, with where it said so."""
    claims = {version: each for each in handshakes if (version := _offered(each))}
    discover = run.surface.discover
    listed = dig(discover and discover.result, "supportedVersions")
    if discover is not None and isinstance(listed, list):
        return {v: discover for v in facts.LEGACY_VERSIONS if v in listed} | claims
    return claims


@probe(
    "MCP601",
    "version-not-echoed",
    "legacy.version-echo",
    title="A supported protocolVersion is not returned unchanged",
    fix="Answer initialize with the version asked for whenever it is one that you support.",
    eras=LEGACY,
    needs="the server named no published version as its own",
)
async def version_not_echoed(run: Run) -> AsyncIterator[Verdict]:
    handshakes = await run.once(_handshakes)
    for version, claim in _claims(run, handshakes).items():
        for handshake in handshakes:
            given = dig(handshake.result, "protocolVersion")
            if _asked(handshake) == version and isinstance(given, str):
                observed = f"The server supports {version}, but answers it with {show(given)}."
                yield None if given == version else breach(observed, claim, handshake)


@probe(
    "MCP602",
    "counter-offer-not-latest",
    "legacy.version-latest",
    title="The counter-offer is not the server's newest version",
    fix="Answer a version that you lack with the newest one that you have.",
    eras=LEGACY,
    needs="the server made no counter-offer",
    unless=("MCP601",),
)
async def counter_offer_not_latest(run: Run) -> AsyncIterator[Verdict]:
    handshakes = [handshake for handshake in await run.once(_handshakes) if _offered(handshake)]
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


@probe(
    "MCP604",
    "request-before-initialized",
    "legacy.no-early-requests",
    title="The server makes a request before the handshake is over",
    fix="Wait for notifications/initialized; until then send only pings and log messages.",
    eras=LEGACY,
    needs=NEEDS_SECOND_SESSION,
)
async def request_before_initialized(run: Run) -> AsyncIterator[Verdict]:
    traffic = await run.once(_half_open)
    if any(exchange.result is not None for exchange in traffic):
        yield None
    for exchange in traffic:
        for request in requests_in(exchange):
            if request["method"] != "ping":
                yield breach(f"It sent {show(request['method'])} first.", exchange)


def _has(capabilities: Json, *path: str) -> bool:
    return dig(capabilities, *path) not in (None, False)


def _client_features(message: Json) -> Iterator[tuple[str, ...]]:
    method, params = message.get("method"), as_object(message.get("params"))
    if method in (ELICIT, SAMPLE, ROOTS):
        yield (method.partition("/")[0],)
    if method == ELICIT and params.get("mode") == "url":
        yield "elicitation", "url"
    if method == SAMPLE and params.get("tools"):
        yield "sampling", "tools"


_SERVER_FEATURES = {
    "notifications/message": ("logging",),
    "notifications/resources/updated": ("resources", "subscribe"),
    **{
        f"notifications/{feature}/list_changed": (feature, "listChanged")
        for feature in ("tools", "prompts", "resources")
    },
}


def _unnegotiated(message: Json, session: Session) -> str | None:
    method = str(message.get("method"))
    for path in _client_features(message):
        if not _has(session.client_capabilities, *path):
            return f"It sent {method} to a client that did not declare `{'.'.join(path)}`."
    path = _SERVER_FEATURES.get(method, ())
    if path and not _has(session.server_capabilities, *path):
        return f"It sent {method}, though it did not declare `{'.'.join(path)}`."
    return _too_new(method, session)


def _too_new(name: str, session: Session) -> str | None:
    is_known = INTRODUCED.get(name, "") <= session.version
    return None if is_known else f"It sent {name}, which {session.version} does not have."


@watch(
    "MCP605",
    "not-negotiated",
    "legacy.negotiated-only",
    on=EXCHANGES,
    title="The server uses something that the handshake did not settle",
    fix="Check the session's version and both sides' capabilities before using a feature.",
    eras=LEGACY,
    needs=NEEDS_TOOL,
    unless=("MCP330",),
    yields_to=("MCP600",),
    stage=Stage.CALLS,
    traffic=(capable_calls,),
)
def not_negotiated(exchange: Exchange) -> Verdicts:
    request, result = exchange.request, as_object(exchange.result)
    if (session := request.session) is None or request.method == "initialize":
        return
    for message in exchange.others:
        if "method" in message:
            yield _unnegotiated(message, session)
    if (kind := result.get("resultType")) in ("input_required", "task"):
        yield f"It answered with resultType {kind}, which {session.version} does not have."
    if request.method == "tools/call":
        for block in objects_in(result.get("content")):
            yield _too_new(str(block.get("type")), session)


def own_members(exchange: Exchange, first: Exchange | None) -> list[str]:
    """What makes a result not empty. A server may add members of its own to every result."""
    usual = {"_meta", "resultType", *as_object(first and first.result)}
    return [key for key in as_object(exchange.result) if key not in usual]


@watch(
    "MCP606",
    "ping-answer",
    "legacy.ping",
    on="ping",
    title="ping does not get an empty result",
    fix="Answer ping with `{}` at any point of the session.",
    eras=LEGACY,
    rows=(
        Row(
            "A ping",
            lambda request: not request.has_served_twin,
            witnesses=lambda run: [run.draft("ping")],
            on=("ping",),
            rank=-1,
        ),
    ),
)
def ping_answer(exchange: Exchange) -> Verdicts:
    members = own_members(exchange, exchange.request.surface.handshake)
    yield f"Its result has {show(members)}." if members else None


@watch(
    "MCP607",
    "server-request-id",
    "legacy.request-ids",
    on=ASIDES,
    title="A request from the server has an id that is no string or integer",
    fix="Number your requests, or name them with strings; never send a null id.",
    eras=LEGACY,
    needs=NEEDS_TOOL,
    stage=Stage.CALLS,
    traffic=(capable_calls,),
)
def server_request_id(exchange: Exchange) -> Verdicts:
    for request in requests_in(exchange):
        is_usable = isinstance(request["id"], str) or is_integer(request["id"])
        yield None if is_usable else f"{show(request['method'])} has the id {show(request['id'])}."


@probe(
    "MCP608",
    "server-request-id-reused",
    "legacy.request-ids",
    title="The server uses a request id twice in a session",
    fix="Keep one counter for the whole session, not one for each call.",
    eras=LEGACY,
    needs=NEEDS_TOOL,
    stage=Stage.LAST,
    unless=("MCP636",),
)
async def server_request_id_reused(run: Run) -> AsyncIterator[Verdict]:
    await run.once(capable_calls)
    for session, exchanges in sessions_in(run):
        if run.surface.transport == "http" and session.id is None:
            continue
        carriers: dict[str, list[Exchange]] = defaultdict(list)
        for exchange in exchanges:
            for request in () if is_resumption(exchange) else requests_in(exchange):
                if request["id"] is not None:
                    carriers[show(request["id"], 1000)].append(exchange)
        for request_id, (first, *again) in carriers.items():
            observed = f"{len(again) + 1} requests have the id {request_id[:80]}."
            yield breach(observed, first, again[0]) if again else None
