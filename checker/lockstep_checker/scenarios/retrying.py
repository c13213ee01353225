"""Experiments on a round trip: the same request, with one thing changed in its retry."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from lockstep_checker.arguments import WORD
from lockstep_checker.client import Client
from lockstep_checker.run import Run
from lockstep_checker.scenarios.askers import ask_with_less, find_askers
from lockstep_checker.scenarios.calls import (
    Trip,
    asked_in,
    call_again,
    follow,
    has_succeeded,
    is_interim,
    plain_params,
    retry_params,
    state_of,
)
from lockstep_checker.scenarios.steps import Steps, holds_up
from lockstep_checker.scenarios.tampering import ANSWER_CHANGES, STATE_CHANGES
from lockstep_checker.wire.codec import Json, as_object, dig
from lockstep_checker.wire.exchange import Exchange

GUARDS_ITS_STATE = "test_input_required_result_tampered_state"
"""In the official suite's surface, a tool whose requestState has to be verified."""
_MOST_SUBJECTS = 4


@lru_cache(maxsize=64)  # Several rules ask in turn about one question.
def _changed_retry(asked: Exchange, change: str) -> Json:
    """The params of a retry with one of the changes of `tampering`, or with none for ""."""
    params = dict(_changed_retry(asked, "")) if change else retry_params(asked)
    if change in ANSWER_CHANGES:
        params["inputResponses"] = ANSWER_CHANGES[change](asked_in(asked))
    elif change:
        params["requestState"] = STATE_CHANGES[change](state_of(asked))
    return params


def other_arguments(params: Json) -> Json | None:
    """The arguments with another text for each of ours, if there is any."""
    given = as_object(params.get("arguments"))
    other = {key: f"{value}2" if value == WORD else value for key, value in given.items()}
    return None if other == given else other


@dataclass(frozen=True)
class Attempt:
    asked: Exchange
    retry: Exchange

    def has(self, change: str) -> bool:
        """Whether the retry is the right one but for this change."""
        sent = {key: value for key, value in self.retry.request.params.items() if key != "_meta"}
        return sent == _changed_retry(self.asked, change)


@dataclass(frozen=True)
class Subject:
    """A request that is known to succeed once its questions are answered."""

    steps: Steps
    trip: Trip

    @property
    def name(self) -> object:
        return self.trip.first.request.name

    @property
    def question(self) -> Exchange:
        """The last input_required result, which the experiments answer."""
        return self.trip.rounds[-2]

    async def send(self, params: Json, client: Client | None = None) -> Exchange:
        steps = replace(self.steps, client=client or self.steps.client)
        return await steps.ask(self.trip.first.request.method, params)

    async def reach_question(self) -> Exchange | None:
        """Starts afresh, since a requestState may be good for one use only."""
        params = plain_params(self.trip.first)
        for _ in self.trip.rounds[1:]:
            asked = await self.send(params)
            if not is_interim(asked):
                return None
            params = retry_params(asked)
        return asked

    async def attempt(self, change: str = "", client: Client | None = None) -> Attempt | None:
        asked = await self.reach_question()
        if asked is None:
            return None
        return Attempt(asked, await self.send(_changed_retry(asked, change), client))

    async def succeeds(self, change: str = "") -> bool:
        attempt = await self.attempt(change)
        return attempt is not None and has_succeeded(attempt.retry)

    async def keeps_failing(
        self, change: str, has_failed: Callable[[Exchange], bool], client: Client | None = None
    ) -> bool:
        """Whether changed retries keep failing, while plain ones keep succeeding."""

        async def changed_fails() -> bool:
            attempt = await self.attempt(change, client)
            if attempt is None or not has_failed(attempt.retry):
                return False
            await self.leave_nothing_open(attempt, client)
            return True

        return await holds_up(self.succeeds, changed_fails)

    async def leave_nothing_open(self, attempt: Attempt, client: Client | None) -> None:
        """A server that remembers its question would take the next retry for the answer."""
        if is_interim(attempt.retry):
            await self.send(retry_params(attempt.retry), client)


@dataclass
class Bench:
    subjects: list[Subject]
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held for each experiment, so that no other round trip comes between its requests."""


def _traits(trip: Trip) -> tuple[bool, ...]:
    request, asked = trip.first.request, asked_in(trip.rounds[-2]).values()
    return (
        not has_succeeded(trip.last),
        request.name != GUARDS_ITS_STATE,
        not any(dig(each, "params", "requestedSchema") for each in asked),
        request.method != "tools/call",
        len(trip.rounds) < 3,
    )


def most_telling(trips: Iterable[Trip]) -> list[Trip]:
    """A few askers that differ from one another."""
    unlike = {_traits(trip): trip for trip in reversed(list(trips))}
    return sorted(unlike.values(), key=_traits)[:_MOST_SUBJECTS]


async def set_up_bench(run: Run) -> Bench:
    """For `run.once`."""
    await asyncio.gather(run.once(call_again), run.once(ask_with_less))
    trips, client = most_telling(await run.once(find_askers)), run.client
    if trips and run.surface.transport == "http":
        # The first trips shared a pool; requests in turn on a new client keep to one connection.
        client = run.fresh()
        firsts = [trip.first for trip in trips]
        trips = [await follow(client, e.request.method, plain_params(e)) for e in firsts]
    steps = Steps(client)
    return Bench(
        [Subject(steps, t) for t in trips if is_interim(t.first) and has_succeeded(t.last)]
    )


def on_each_subject(
    experiment: Callable[[Subject], Awaitable[object]],
) -> Callable[[Run], Awaitable[None]]:
    async def scenario(run: Run) -> None:
        bench = await run.once(set_up_bench)
        for subject in bench.subjects:
            async with bench.turn:
                await experiment(subject)

    return scenario
