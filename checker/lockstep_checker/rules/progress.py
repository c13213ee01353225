"""Progress notifications, and their end when a request is answered or cancelled."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from itertools import pairwise

from lockstep_checker.arguments import arguments_for, takes_duration
from lockstep_checker.rule import ASIDES, BOTH, Stage, Verdict, Verdicts, breach, probe, watch
from lockstep_checker.rules.asides import PROGRESS, is_sent_late, of_request
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    call_each_tool,
    follow,
    is_our_token,
    plain_params,
    quick_tools,
    with_progress,
)
from lockstep_checker.spec.facts import Era
from lockstep_checker.spec.inputs import ProgressNotificationParams
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dig, same_id, show
from lockstep_checker.wire.exchange import Exchange

_NO_PROGRESS = "needs --allow-tool for a tool that reports progress"
_NO_SLOW_TOOL = f"{_NO_PROGRESS}, and is slow or takes a duration"


async def _ask_for_progress(run: Run) -> None:
    for draft in (run.plain(), *run.named()):
        await run.send(draft.with_meta("progressToken", with_progress(run)()["progressToken"]))
    trips = (await quick_tools(run)).values()
    reporting = [trip.first for trip in trips if trip.first.notifications(PROGRESS)]
    # The calls may all have drawn tokens of one type.
    if reporting and len({type(call.request.meta["progressToken"]) for call in reporting}) == 1:
        call = min(reporting, key=lambda call: call.seconds)
        meta = with_progress(run, as_text=not isinstance(call.request.meta["progressToken"], str))
        await follow(run.client, "tools/call", plain_params(call), meta=meta)


def _own_progress(exchange: Exchange) -> list[Json]:
    token = exchange.request.meta.get("progressToken", ABSENT)
    return [p for p in of_request(exchange, PROGRESS) if same_id(p.get("progressToken"), token)]


@watch(
    "MCP340",
    "progress-token-unknown",
    "progress.known-token",
    on=ASIDES,
    title="Progress names a token that its request did not give",
    fix="Report progress only when the request has a progressToken, and send that back unchanged.",
    eras=BOTH,
    needs=_NO_PROGRESS,
    unless=("MCP343",),
    stage=Stage.CALLS,
    traffic=(_ask_for_progress,),
)
def progress_token_unknown(exchange: Exchange) -> Verdicts:
    request = exchange.request
    given = request.meta.get("progressToken", ABSENT)
    # A legacy GET stream may carry the progress of any request.
    if not request.is_request or request.may_be_unread:
        return
    for params in of_request(exchange, PROGRESS):
        token = params.get("progressToken", ABSENT)
        if same_id(token, given):
            yield None
        elif not is_our_token(token):
            yield f"The request's progressToken is {show(given)}, and progress names {show(token)}."


@watch(
    "MCP341",
    "progress-not-increasing",
    "progress.increases",
    on=ASIDES,
    title="Progress stands still or goes back",
    fix="Make each `progress` greater than the last, and skip the report if it is not.",
    owner="application",
    eras=BOTH,
    needs=f"{_NO_PROGRESS} twice",
    stage=Stage.CALLS,
    traffic=(_ask_for_progress,),
)
def progress_not_increasing(exchange: Exchange) -> Verdicts:
    values = [params.get("progress") for params in _own_progress(exchange)]
    for before, after in pairwise(v for v in values if isinstance(v, int | float)):
        yield None if after > before else f"Progress went from {show(before)} to {show(after)}."


@watch(
    "MCP342",
    "progress-after-response",
    "progress.stops",
    on=ASIDES,
    title="Progress is reported after the response",
    fix="Flush progress before the response, and drop any that comes later.",
    eras=BOTH,
    needs=_NO_PROGRESS,
    stage=Stage.CALLS,
    traffic=(_ask_for_progress,),
)
def progress_after_response(exchange: Exchange) -> Verdicts:
    result = as_object(exchange.result)
    is_task = "task" in result or result.get("resultType") == "task"
    if not is_task and _own_progress(exchange) == exchange.notifications(PROGRESS) != []:
        yield "Progress followed the response." if is_sent_late(exchange, PROGRESS) else None


@watch(
    "MCP343",
    "progress-shape",
    "progress.shape",
    on=ASIDES,
    title="A progress notification is malformed",
    fix="Give it the token and a numeric `progress`; leave an unknown `total` out, not null.",
    eras=BOTH,
    needs=_NO_PROGRESS,
    stage=Stage.CALLS,
    traffic=(_ask_for_progress,),
)
def progress_shape(exchange: Exchange) -> Verdicts:
    for params in [] if exchange.request.may_be_unread else exchange.notifications(PROGRESS):
        problem = misfit(params, ProgressNotificationParams)
        yield problem and f"{problem}."


@watch(
    "MCP344",
    "stream-carries-another-request",
    "http.sse-related-only",
    on=ASIDES,
    title="A request's stream carries the progress of another request",
    fix="Send each notification on the stream of the request that caused it.",
    needs=_NO_PROGRESS,
    unless=("MCP351",),
    stage=Stage.CALLS,
    traffic=(_ask_for_progress,),
)
def stream_carries_another_request(exchange: Exchange) -> Verdicts:
    given = exchange.request.meta.get("progressToken")
    for params in of_request(exchange, PROGRESS) if exchange.request.era is Era.MODERN else ():
        token = params.get("progressToken")
        is_foreign = is_our_token(token) and not same_id(token, given)
        yield f"It carried progress for the token {show(token)}." if is_foreign else None


@dataclass(frozen=True)
class _Cancelled:
    call: Exchange
    late: list[Exchange]
    """Those that brought its progress, well after the server had been told."""


async def _cancel_slow_call(run: Run) -> _Cancelled | None:
    patience, tools = run.link.patience, run.surface.tools
    slow = [
        name
        for name, trip in (await run.once(call_each_tool)).items()
        if _own_progress(trip.first)
        and trip.first.response is not None
        and (trip.first.seconds > 3 * patience or takes_duration(tools[name], run.settings))
    ]
    if not slow:
        return None
    meta = with_progress(run)()
    arguments = arguments_for(tools[slow[0]], run.settings, round(5 * patience))
    params = {"name": slow[0], "arguments": arguments, "_meta": meta}
    call = await run.client.begin(run.draft("tools/call", params))
    await call.until(lambda: call.others or call.is_over(), run.settings.timeout)
    await run.client.cancel(call)
    if call.response is not None or not call.others:
        return None

    def count(exchange: Exchange) -> int:
        tokens = (dig(message, "params", "progressToken") for message in exchange.others)
        return sum(token == meta["progressToken"] for token in tokens)

    # The first answer shows that the server has read on, and the second flushes what was in flight.
    await run.send(run.plain())
    await asyncio.sleep(patience / 2)
    await run.send(run.plain())
    before = {exchange: count(exchange) for exchange in run.exchanges}
    await asyncio.sleep(patience / 2)
    await run.send(run.plain())
    return _Cancelled(call, [e for e in run.exchanges if count(e) > before.get(e, 0)])


@probe(
    "MCP350",
    "cancelled-work-goes-on",
    "cancel.stops-work",
    title="Work goes on after its request is cancelled",
    fix="On notifications/cancelled, abort the handler and send nothing more for the request.",
    needs=f"{_NO_SLOW_TOOL}, on stdio",
    stage=Stage.CALLS,
)
async def cancelled_work_goes_on(run: Run) -> AsyncIterator[Verdict]:
    if run.surface.transport == "stdio" and (cancelled := await run.once(_cancel_slow_call)):
        observed = f"{show(cancelled.call.request.name)} went on reporting progress."
        yield breach(observed, cancelled.call) if cancelled.late else None


@probe(
    "MCP351",
    "disconnect-not-cancellation",
    "cancel.http-disconnect",
    "cancel.stops-work",
    title="A request lives on after the client has closed its stream",
    fix="Cancel the request when its stream closes, and never move its messages to another.",
    needs=_NO_SLOW_TOOL,
    stage=Stage.CALLS,
)
async def disconnect_not_cancellation(run: Run) -> AsyncIterator[Verdict]:
    if run.surface.transport == "http" and (cancelled := await run.once(_cancel_slow_call)):
        call, late = cancelled.call, [e for e in cancelled.late if e is not cancelled.call]
        observed = f"The progress of {show(call.request.name)} went on, on another stream."
        cites = disconnect_not_cancellation.tests
        yield breach(observed, call, late[0], cites=cites) if late else None
