"""The stdio transport, and cancellation on it."""

from collections.abc import AsyncIterator, Callable

from lockstep_checker.client import StdioClient
from lockstep_checker.rule import (
    ALWAYS,
    ASIDES,
    BOTH,
    EXCHANGES,
    Breach,
    Stage,
    Verdict,
    Verdicts,
    breach,
    probe,
    watch,
)
from lockstep_checker.rules.statelessness import ONE_PROCESS, start_cold
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import ABSENT, same_id, show
from lockstep_checker.wire.exchange import Exchange, Flaw
from lockstep_checker.wire.guard import MADE_UP


@watch(
    "MCP150",
    "stdout-noise",
    "stdio.stdout-only-messages",
    on=EXCHANGES,
    title="Something other than a message is written to stdout",
    fix="Send logs and banners to stderr.",
    owner="application",
    eras=ALWAYS,
)
def stdout_noise(exchange: Exchange) -> Verdicts:
    for frame in exchange.frames:
        is_message = frame.is_message
        yield None if is_message else f"stdout has {show(frame.raw.decode(errors='replace'))}."


@watch(
    "MCP151",
    "not-one-line",
    "stdio.one-line",
    on=EXCHANGES,
    title="A message is not on a line of its own",
    fix="Write each message as compact JSON, then one newline.",
    eras=ALWAYS,
)
def not_one_line(exchange: Exchange) -> Verdicts:
    for frame in exchange.frames:
        how = "spread over several lines" if b"\n" in frame.raw else "not ended by a newline"
        yield f"A message is {how}." if frame.flaw is Flaw.NOT_ONE_LINE else None


@probe(
    "MCP152",
    "no-exit-on-eof",
    "stdio.exit-on-eof",
    title="The process does not exit when stdin closes",
    fix="Stop timers and background work at the end of input, and exit.",
    owner="application",
    stage=Stage.LAST,
)
async def no_exit_on_eof(run: Run) -> AsyncIterator[Verdict]:
    cold = await run.once(start_cold)
    if cold is None:
        yield ONE_PROCESS
    elif isinstance(cold.client, StdioClient) and cold.first.response is not None:
        await cold.client.drain()
        seconds = run.settings.timeout / 2
        has_exited = await cold.client.exits_at_end_of_input(seconds)
        observed = f"It was still running {seconds:g} s after its stdin was closed."
        yield None if has_exited else breach(observed, cold.first)


async def _disturbance(run: Run, request_id: Callable[[Exchange], object]) -> Breach | None:
    finished = await run.send(run.plain())
    notice = run.draft(facts.CANCELLED).as_notification()
    cancelled = await run.send(notice.with_param("requestId", request_id(finished)), hasty=True)
    after = await run.send(run.plain())
    if cancelled.ending.is_fatal or cancelled.response is not None:
        return breach(f"It was followed by {cancelled.describe()}.", finished, cancelled)
    if after.is_judged and after.result is None and finished.result is not None:
        return breach(f"The next request got {after.describe()}.", finished, cancelled, after)
    return None


async def _survives(run: Run, request_id: Callable[[Exchange], object]) -> Verdict:
    """It has to happen twice, since a server may fall over for reasons of its own."""
    first = await _disturbance(run, request_id)
    again = first and await _disturbance(run, request_id)
    if first and again:
        for exchange in (first.evidence[-1], again.evidence[-1]):
            exchange.is_explained = exchange.request.is_request or exchange.response is None
    return again


@probe(
    "MCP153",
    "late-cancel-disturbs",
    "cancel.late-is-harmless",
    title="Cancelling a finished request disturbs the server",
    fix="Ignore a cancellation whose request is no longer running.",
    eras=BOTH,
    unless=("MCP106", "MCP154"),
)
async def late_cancel_disturbs(run: Run) -> AsyncIterator[Verdict]:
    yield await _survives(run, lambda finished: finished.request.id)


@probe(
    "MCP154",
    "invalid-cancel-disturbs",
    "cancel.invalid-ignored",
    title="An invalid cancellation is not ignored",
    fix="Ignore a cancellation that is malformed or names an unknown request.",
    eras=BOTH,
    unless=("MCP106",),
)
async def invalid_cancel_disturbs(run: Run) -> AsyncIterator[Verdict]:
    yield await _survives(run, lambda _: MADE_UP)
    yield await _survives(run, lambda _: {"not": "an id"})
    yield await _survives(run, lambda _: ABSENT)


@watch(
    "MCP155",
    "stray-cancellation",
    "cancel.server-only-for-listen",
    on=ASIDES,
    title="The server cancels something other than a subscription",
    fix="Send notifications/cancelled only to end a subscription, with that request's id.",
    needs="the server sent no cancellation",
)
def stray_cancellation(exchange: Exchange) -> Verdicts:
    request = exchange.request
    for params in exchange.notifications(facts.CANCELLED):
        named = params.get("requestId", ABSENT)
        is_teardown = request.is_listen and same_id(named, request.id)
        yield None if is_teardown else f"It cancelled {show(named)}, which is no subscription."
