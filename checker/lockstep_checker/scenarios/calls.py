"""Calls the allowed tools, and follows their round trips. Rules that use this go in Stage.CALLS."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from lockstep_checker.answers import FULL_CAPABILITIES, answer_all
from lockstep_checker.arguments import arguments_for
from lockstep_checker.client import Client
from lockstep_checker.run import Run
from lockstep_checker.scenarios.vigil import open_vigil
from lockstep_checker.spec.facts import LOG_LEVEL_KEY
from lockstep_checker.spec.mirrored import mirrored
from lockstep_checker.wire.codec import Json, as_object, dig
from lockstep_checker.wire.exchange import Ending, Exchange

MOST_TOOLS = 100
MOST_ROUNDS = 6
_TIMEOUTS_A_PASS = 3
_QUICK = 1.0
_AT_ONCE = 4
_TOKENS = range(700_000_000, 701_000_000)
_TOKEN_PREFIX = "progress-"


def is_interim(exchange: Exchange) -> bool:
    return as_object(exchange.result).get("resultType") == "input_required"


def has_succeeded(exchange: Exchange) -> bool:
    result = exchange.result
    if result is None or result.get("isError"):
        return False
    return result.get("resultType") not in ("input_required", "task")


def is_refusal(exchange: Exchange) -> bool:
    return exchange.error is not None or dig(exchange.result, "isError") is True


def state_of(asked: Exchange) -> str:
    state = dig(asked.result, "requestState")
    return state if isinstance(state, str) else ""


def asked_in(exchange: Exchange) -> Json:
    """The `inputRequests` of an input_required result."""
    return as_object(as_object(exchange.result).get("inputRequests") if is_interim(exchange) else 0)


def plain_params(exchange: Exchange) -> Json:
    """What a request asked for, less its `_meta` and all that belongs to a retry."""
    params = exchange.request.params
    return {k: v for k, v in params.items() if k not in ("_meta", "inputResponses", "requestState")}


def retry_params(interim: Exchange) -> Json:
    """The params of the retry that answers everything."""
    result, params = as_object(interim.result), plain_params(interim)
    if asked := asked_in(interim):
        params["inputResponses"] = answer_all(asked)
    if isinstance(result.get("requestState"), str):
        params["requestState"] = result["requestState"]
    return params


@dataclass(frozen=True)
class Trip:
    """A request and its retries."""

    rounds: tuple[Exchange, ...]

    @property
    def first(self) -> Exchange:
        return self.rounds[0]

    @property
    def last(self) -> Exchange:
        return self.rounds[-1]

    def is_quick(self, run: Run) -> bool:
        """Whether it was answered soon enough to be worth making again."""
        limit = max(_QUICK, run.link.patience)
        return all(e.response is not None and e.seconds < limit for e in self.rounds)


async def send(
    client: Client, method: str, params: Json, capabilities: Json = FULL_CAPABILITIES
) -> Exchange:
    """One request, which is cancelled if it outlasts the timeout."""
    exchange = await client.send(client.draft(method, params, capabilities))
    if method == "tools/call" and exchange.ending is Ending.SILENT:
        await client.cancel(exchange)
    return exchange


async def follow(
    client: Client,
    method: str,
    params: Json,
    capabilities: Json = FULL_CAPABILITIES,
    meta: Callable[[], Json] = dict,
) -> Trip:
    """Make a request, and answer what it asks for a few rounds. `meta` is made for each round."""

    async def ask(asked: Json) -> Exchange:
        extra = {"_meta": made} if (made := meta()) else {}
        return await send(client, method, {**asked, **extra}, capabilities)

    return await make_trip(ask, params)


async def make_trip(ask: Callable[[Json], Awaitable[Exchange]], params: Json) -> Trip:
    rounds = [await ask(params)]
    while len(rounds) < MOST_ROUNDS and is_interim(rounds[-1]):
        rounds.append(await ask(retry_params(rounds[-1])))
    return Trip(tuple(rounds))


def tool_params(run: Run, name: str) -> Json:
    return {"name": name, "arguments": arguments_for(run.surface.tools[name], run.settings)}


def with_progress(run: Run, *, as_text: bool | None = None) -> Callable[[], Json]:
    """A `meta` that asks for progress, with tokens unlike any id, and of both types by default."""

    def meta() -> Json:
        number = _TOKENS[next(run.link.ids) % len(_TOKENS)]
        is_text = number % 2 if as_text is None else as_text
        return {"progressToken": f"{_TOKEN_PREFIX}{number}" if is_text else number}

    return meta


def is_our_token(token: object) -> bool:
    """Whether it is of the kind that `with_progress` makes."""
    if isinstance(token, str):
        return token.startswith(_TOKEN_PREFIX) and token.removeprefix(_TOKEN_PREFIX).isdecimal()
    return type(token) is int and token in _TOKENS


def chosen_tools(run: Run) -> list[str]:
    """The allowed tools. Past the limit, those that the user named or that offer more to check."""
    tools, settings = run.allowed_tools, run.settings

    def is_plain(name: str) -> tuple[bool, bool]:
        is_named = name in settings.allow_tools or name in settings.tool_arguments
        return not is_named, "outputSchema" not in tools[name] and not any(mirrored(tools[name]))

    def is_callable(name: str) -> bool:
        is_task_only = dig(tools[name], "execution", "taskSupport") == "required"
        return not (is_task_only and run.client.is_legacy)

    kept = set(sorted(filter(is_callable, tools), key=is_plain)[:MOST_TOOLS])
    return [name for name in tools if name in kept]


async def call_tools(
    run: Run,
    client: Client,
    names: Iterable[str],
    capabilities: Json = FULL_CAPABILITIES,
    meta: Callable[[], Json] = dict,
) -> dict[str, Trip]:
    """One trip for each tool. Once a few timeouts have passed, no more are begun."""
    names = list(names)
    waiting, trips = iter(names), {}
    deadline = time.monotonic() + _TIMEOUTS_A_PASS * run.settings.timeout

    async def work() -> None:
        for name in waiting:
            if time.monotonic() < deadline:
                params = tool_params(run, name)
                trips[name] = await follow(client, "tools/call", params, capabilities, meta)

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return {name: trips[name] for name in names if name in trips}


async def call_each_tool(run: Run) -> dict[str, Trip]:
    """For `run.once`: each allowed tool, on the main conversation, asking for progress.

    A modern request declares every capability. A legacy session has those of its handshake.
    """
    vigil = await run.once(open_vigil)
    trips = await call_tools(run, run.client, chosen_tools(run), meta=with_progress(run))
    await vigil.look(run)
    return trips


async def quick_tools(run: Run) -> dict[str, Trip]:
    """The part of `call_each_tool` that later scenarios can afford to repeat."""
    trips = await run.once(call_each_tool)
    return {name: trip for name, trip in trips.items() if trip.is_quick(run)}


async def call_again(run: Run) -> dict[str, Trip]:
    """For `run.once`: the quick tools once more, asking for logs and declaring no capability."""
    names = await quick_tools(run)
    meta = {} if run.client.is_legacy else {LOG_LEVEL_KEY: "debug"}
    trips = await call_tools(run, run.client, names, {}, meta.copy)
    await (await run.once(open_vigil)).look(run)
    return trips
