"""A session of 2025-11-25: what was negotiated, ping, and requests from the server."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace

from lockstep_checker.answers import ELICIT, ROOTS, SAMPLE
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
from lockstep_checker.rules.sequels import steps_to
from lockstep_checker.run import Run
from lockstep_checker.scenarios.legacy import capable_calls, is_resumption, requests_in, sessions_in
from lockstep_checker.scenarios.vigil import FEATURES
from lockstep_checker.spec import facts
from lockstep_checker.spec.legacy import INTRODUCED
from lockstep_checker.wire.codec import Json, as_object, dig, is_integer, objects_in, show
from lockstep_checker.wire.exchange import Exchange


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
    **{f"notifications/{feature}/list_changed": (feature, "listChanged") for feature in FEATURES},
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
        Row("A valid ping", bool, on=("ping",), rank=1),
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


def _reused_ids(exchanges: Iterable[Exchange]) -> Verdicts:
    """Of exchanges in one session."""
    carriers: dict[str, list[Exchange]] = defaultdict(list)
    for exchange in exchanges:
        request = exchange.request
        is_sessionless = request.is_http and request.header(facts.SESSION_HEADER) is None
        for asked in () if is_sessionless or is_resumption(exchange) else requests_in(exchange):
            if asked["id"] is not None:
                carriers[show(asked["id"], 1000)].append(exchange)
    for request_id, (first, *again) in carriers.items():
        observed = f"{len(again) + 1} requests have the id {request_id[:80]}."
        yield breach(observed, first, again[0]) if again else None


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
    for exchanges in sessions_in(run.exchanges):
        for verdict in _reused_ids(exchanges):
            yield verdict


def _reused_in_case(last: Exchange) -> Verdicts:
    for exchanges in sessions_in(steps_to(last)) if requests_in(last) else ():
        yield from _reused_ids(exchanges)


server_request_id_reused = replace(server_request_id_reused, on=(ASIDES,), watch=_reused_in_case)
