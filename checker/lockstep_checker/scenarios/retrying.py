"""Experiments on a round trip: the same request, with one thing changed in its retry."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from lockstep_checker.client import Client
from lockstep_checker.run import Run
from lockstep_checker.scenarios.askers import ask_with_less, find_askers
from lockstep_checker.scenarios.calls import (
    Trip,
    asked_in,
    call_again,
    follow,
    has_succeeded,
    holds_up,
    is_interim,
    plain_params,
    retry_params,
    send,
)
from lockstep_checker.wire.codec import Json, dig
from lockstep_checker.wire.exchange import Exchange

GUARDS_ITS_STATE = "test_input_required_result_tampered_state"
"""In the official suite's surface, a tool whose requestState has to be verified."""
_MOST_SUBJECTS = 4

Edit = Callable[[Exchange, Json], Json]
"""Given the input_required result and the right retry's params, makes those to send."""


def is_refusal(exchange: Exchange) -> bool:
    return exchange.error is not None or dig(exchange.result, "isError") is True


@dataclass(frozen=True)
class Attempt:
    asked: Exchange
    retry: Exchange


@dataclass(frozen=True)
class Subject:
    """A request that is known to succeed once its questions are answered."""

    client: Client
    trip: Trip

    @property
    def name(self) -> object:
        return self.trip.first.request.name

    @property
    def question(self) -> Exchange:
        """The last input_required result, which the experiments answer."""
        return self.trip.rounds[-2]

    async def send(self, params: Json, client: Client | None = None) -> Exchange:
        return await send(client or self.client, self.trip.first.request.method, params)

    async def reach_question(self) -> Exchange | None:
        """Starts afresh, since a requestState may be good for one use only."""
        params = plain_params(self.trip.first)
        for _ in self.trip.rounds[1:]:
            asked = await self.send(params)
            if not is_interim(asked):
                return None
            params = retry_params(asked)
        return asked

    async def attempt(
        self, edit: Edit = lambda _, params: params, client: Client | None = None
    ) -> Attempt | None:
        asked = await self.reach_question()
        if asked is None:
            return None
        return Attempt(asked, await self.send(edit(asked, retry_params(asked)), client))

    async def is_cause(self, failed: Attempt, edit: Edit, client: Client | None = None) -> bool:
        """Whether plain retries keep succeeding, while changed ones keep failing as it did."""

        async def plain_succeeds() -> bool:
            plain = await self.attempt()
            return plain is not None and has_succeeded(plain.retry)

        async def changed_fails() -> bool:
            again = await self.attempt(edit, client)
            if again is None or has_succeeded(again.retry):
                return False
            await self._leave_nothing_open(again, client)
            return again.retry.code == failed.retry.code

        await self._leave_nothing_open(failed, client)
        return await holds_up(plain_succeeds, changed_fails)

    async def _leave_nothing_open(self, attempt: Attempt, client: Client | None) -> None:
        """A server that remembers its question would take the next retry for the answer."""
        if is_interim(attempt.retry):
            await self.send(retry_params(attempt.retry), client)


@dataclass
class Bench:
    subjects: list[Subject]
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held for each experiment, so that no other round trip comes between its requests."""


def _traits(trip: Trip) -> tuple[bool, ...]:
    """Sorts the most telling askers first."""
    request, asked = trip.first.request, asked_in(trip.rounds[-2]).values()
    return (
        not has_succeeded(trip.last),
        request.name != GUARDS_ITS_STATE,
        not any(dig(each, "params", "requestedSchema") for each in asked),
        request.method != "tools/call",
        len(trip.rounds) < 3,
    )


async def set_up_bench(run: Run) -> Bench:
    """For `run.once`: a few askers that differ from one another."""
    await asyncio.gather(run.once(call_again), run.once(ask_with_less))
    unlike = {_traits(trip): trip for trip in reversed(await run.once(find_askers))}
    trips, client = sorted(unlike.values(), key=_traits)[:_MOST_SUBJECTS], run.client
    if trips and run.surface.transport == "http":
        # The first trips shared a pool; requests in turn on a new client keep to one connection.
        client = run.fresh()
        firsts = [trip.first for trip in trips]
        trips = [await follow(client, e.request.method, plain_params(e)) for e in firsts]
    return Bench(
        [Subject(client, t) for t in trips if is_interim(t.first) and has_succeeded(t.last)]
    )
