"""Requests with other credentials than the user's own. No other rule sees this traffic."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import NamedTuple

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.client import Client
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import plain_params, quick_tools
from lockstep_checker.spec import facts
from lockstep_checker.spec.challenge import bearer_parameters
from lockstep_checker.wire.codec import Json, as_object, show
from lockstep_checker.wire.exchange import Exchange

NEEDS_OTHER_USER = "needs a token in --header, and --other-user-token"


class Ask(NamedTuple):
    method: str
    params: Json
    capabilities: Json = FULL_CAPABILITIES

    @classmethod
    def of(cls, exchange: Exchange) -> "Ask":
        return cls(exchange.request.method, plain_params(exchange))


def authorization(run: Run) -> str | None:
    """The user's own Authorization header."""
    given = (value for name, value in run.link.credentials if name.lower() == "authorization")
    return next(given, None)


def main_token(run: Run) -> str | None:
    scheme, _, token = (authorization(run) or "").partition(" ")
    return token.strip() or None if scheme.lower() == "bearer" else None


def bearer(token: str) -> str:
    return f"Bearer {token}"


def other_user(run: Run) -> str | None:
    """The second user's Authorization header, if there are two users."""
    token, main = run.settings.tokens.other_user, main_token(run)
    return bearer(token) if token and main and token != main else None


def challenge_in(exchange: Exchange) -> dict[str, str] | None:
    return bearer_parameters(exchange.header("www-authenticate"))


def is_granted(exchange: Exchange) -> bool:
    return exchange.result is not None and not as_object(exchange.result).get("isError")


def subject(exchange: Exchange) -> str:
    """The request in a few words."""
    request = exchange.request
    is_named = request.method in facts.ROUND_TRIP_METHODS
    return f"{request.method} of {show(request.name)}" if is_named else request.method


@contextlib.asynccontextmanager
async def guest(run: Run, header: str | None) -> AsyncIterator[Client]:
    """A conversation with this Authorization header or none, and the user's other headers."""
    kept = [pair for pair in run.link.credentials if pair[0].lower() != "authorization"]
    added = [] if header is None else [("Authorization", header)]
    shut_out_by = run.surface.challenge
    is_legacy = shut_out_by.request.method == "initialize" if shut_out_by else run.client.is_legacy
    client = run.fresh(legacy=is_legacy, credentials=(*kept, *added))
    client.is_recorded = False
    try:
        yield client
    finally:
        await client.close()


async def ask_as(
    run: Run, header: str | None, asks: Iterable[Ask], query: str = ""
) -> list[Exchange]:
    """An exchange for each request. A legacy handshake that is refused stands for them all."""

    async def send(client: Client, ask: Ask) -> Exchange:
        is_greeting = ask.method == "initialize"
        draft = client.initialize_draft() if is_greeting else client.draft(*ask)
        exchange = await client.send(replace(draft.render(), query=query))
        if is_greeting and client.session is None:
            client.adopt(exchange)  # So that its session is ended.
        return exchange

    asks = list(asks)
    async with guest(run, header) as client:
        if client.is_legacy and any(ask.method != "initialize" for ask in asks):
            handshake = await client.open()
            if handshake is not None and client.session is None:
                return [handshake] * len(asks)
        return list(await asyncio.gather(*(send(client, ask) for ask in asks)))


async def ask_once(run: Run, header: str | None, ask: Ask, query: str = "") -> Exchange:
    return (await ask_as(run, header, [ask], query))[0]


def plain_asks(run: Run) -> list[Ask]:
    """What the main user is known to be served, with no tool run."""
    surface = run.surface
    first = "initialize" if run.client.is_legacy else facts.DISCOVER
    lists = [Ask(method, {}) for method in facts.LIST_MEMBERS if surface.serves(method)]
    return [Ask(first, {}), *lists, *(Ask.of(read) for read in surface.reads if is_granted(read))]


async def every_ask(run: Run) -> list[Ask]:
    """As `plain_asks`, with the allowed tools. For Stage.CALLS."""
    trips = (await quick_tools(run)).values()
    return [*plain_asks(run), *(Ask.of(trip.first) for trip in trips if is_granted(trip.first))]
