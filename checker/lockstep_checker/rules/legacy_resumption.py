"""Event ids in 2025-11-25, and taking a stream up again."""

import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.rule import (
    LEGACY,
    SEQUELS,
    Breach,
    Skip,
    Stage,
    Verdict,
    Verdicts,
    breach,
    probe,
    watch,
)
from lockstep_checker.rules.sequels import steps_to
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import has_succeeded, plain_params
from lockstep_checker.scenarios.legacy import (
    LAST_EVENT_ID,
    capable_calls,
    event_ids,
    is_resumption,
    requests_in,
    resume,
    session_of_its_own,
    sessions_in,
)
from lockstep_checker.scenarios.steps import Steps
from lockstep_checker.wire.codec import same_id
from lockstep_checker.wire.exchange import Exchange

_NO_IDS = "the server sent no event id"
_LONG_ENOUGH_TO_DROP = 0.03
_CALLED_OFF = re.compile(r"(?i)cancel|abort|disconnect")


def _repeated_event_ids(exchanges: Iterable[Exchange]) -> Verdicts:
    for of_session in sessions_in(exchanges):
        carriers: dict[bytes, Exchange] = {}
        for exchange in of_session:
            # Within a stream, an event may restate the id that is in force anyway.
            for event_id in () if is_resumption(exchange) else dict.fromkeys(event_ids(exchange)):
                first = carriers.setdefault(event_id, exchange)
                observed = "Two streams of one session have an event id in common."
                yield None if first is exchange else breach(observed, first, exchange)


@probe(
    "MCP637",
    "event-id-repeated",
    "legacy.event-ids-unique",
    title="An event id is used twice in a session",
    fix="Make each id from the stream's name and a counter.",
    eras=LEGACY,
    needs=_NO_IDS,
    stage=Stage.LAST,
)
async def event_id_repeated(run: Run) -> AsyncIterator[Verdict]:
    for verdict in _repeated_event_ids(run.exchanges):
        yield verdict


def _repeated_in_case(last: Exchange) -> Verdicts:
    found = _repeated_event_ids(steps_to(last)) if event_ids(last) else ()
    return (each for each in found if isinstance(each, Breach) and each.evidence[-1] is last)


event_id_repeated = replace(event_id_repeated, on=(SEQUELS,), watch=_repeated_in_case)


async def _resume_one_of_three(run: Run) -> None:
    """Ask for all that followed a stream's first event, and take what comes at once."""
    if not any(map(event_ids, run.exchanges)):
        return
    async with session_of_its_own(run) as client:
        if client is None:
            return
        steps = Steps(client)
        _, resumed, _ = [await steps.send(run.plain()) for _ in range(3)]
        if event_ids(resumed):
            replay = steps.add(await resume(client, event_ids(resumed)[0]))
            await replay.until(replay.is_settled, client.link.patience)
            for _ in range(2):
                await client.call("ping")
            await client.cancel(replay)


@watch(
    "MCP638",
    "replay-crosses-streams",
    "legacy.replay-same-stream",
    on=SEQUELS,
    title="Resuming one stream replays messages of another",
    fix="Store events by stream, and replay only the stream that Last-Event-ID belongs to.",
    eras=LEGACY,
    needs="the server does not number and replay the events of a plain request",
    unless=("MCP637",),
    traffic=(_resume_one_of_three,),
)
def replay_crosses_streams(replay: Exchange) -> Verdicts:
    request = replay.request
    if request.sent.verb != "GET" or not replay.is_stream:
        return
    last_seen = (request.header(LAST_EVENT_ID) or "").encode("latin-1", "replace")
    resumed = [step for step in request.earlier if last_seen in event_ids(step)]
    for response in replay.messages if len(resumed) == 1 else ():
        if "method" not in response:
            asked = (step for step in request.earlier if step.request.is_request)
            owners = [step for step in asked if same_id(response.get("id"), step.request.id)]
            observed = "The replay of one request's stream held the response to another."
            is_crossed = owners and resumed[0] not in owners
            yield breach(observed, *resumed, *owners, replay) if is_crossed else None


def _may_be_dropped(call: Exchange) -> bool:
    is_slow = call.seconds > _LONG_ENOUGH_TO_DROP and not requests_in(call)
    return is_slow and has_succeeded(call) and len(event_ids(call)) > 1


def _failure_text(exchange: Exchange) -> str:
    return "" if exchange.response is None or has_succeeded(exchange) else str(exchange.response)


@probe(
    "MCP639",
    "disconnect-cancels",
    "legacy.disconnect-not-cancel",
    title="A dropped connection cancels its request",
    fix="Carry on when the connection drops; only notifications/cancelled calls a request off.",
    eras=LEGACY,
    needs="needs --allow-tool for a tool that takes a moment, on a stream that can be resumed",
    stage=Stage.LAST,
)
async def disconnect_cancels(run: Run) -> AsyncIterator[Verdict]:
    if not (slow := list(filter(_may_be_dropped, (await run.once(capable_calls)).calls))):
        return
    whole = max(slow, key=lambda call: (len(call.frames), call.seconds))
    async with session_of_its_own(run, FULL_CAPABILITIES) as client:
        if client is None:
            return
        draft = client.draft("tools/call", plain_params(whole))
        dropped = await client.begin(draft.with_meta("progressToken", draft.message["id"]))
        await dropped.until(lambda: event_ids(dropped) or dropped.is_over(), run.settings.timeout)
        await client.cancel(dropped)
        if dropped.response is not None or not event_ids(dropped):
            return
        await client.call("ping")
        rest = await resume(client, event_ids(dropped)[-1])
        await rest.until(rest.is_over, 2 * whole.seconds + run.link.patience)
        await client.cancel(rest)
    rest.is_explained = True
    if not rest.is_stream or rest.response is None:
        yield Skip("the server did not replay the outcome of a dropped call, as it need not")
    elif _CALLED_OFF.search(_failure_text(rest)):
        observed = f"A call that succeeds when left alone was called off, with {rest.describe()}."
        yield breach(observed, whole, dropped, rest)
    elif has_succeeded(rest):
        yield None
