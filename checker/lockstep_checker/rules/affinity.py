"""Related requests have to work over another connection, and on stdio in another process."""

from collections.abc import AsyncIterator

from lockstep_checker.client import Client
from lockstep_checker.rule import Stage, Verdict, breach, probe
from lockstep_checker.rules.input_required import NO_ASKER
from lockstep_checker.rules.pagination import NO_PAGES
from lockstep_checker.rules.statelessness import start_cold
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import asked_in, has_succeeded
from lockstep_checker.scenarios.retrying import Attempt, Subject, set_up_bench
from lockstep_checker.wire.codec import as_object, dig, show
from lockstep_checker.wire.exchange import Exchange


async def _elsewhere(run: Run) -> Client | None:
    if run.surface.transport == "http":
        return run.fresh()
    cold = await run.once(start_cold)
    return cold.client if cold is not None and cold.first.result is not None else None


def _place(run: Run) -> str:
    return "on another connection" if run.surface.transport == "http" else "in another process"


@probe(
    "MCP420",
    "cursor-needs-same-place",
    "stateless.no-affinity",
    title="A cursor works only in the process or on the connection that gave it out",
    fix="Put the position in the cursor itself.",
    needs=NO_PAGES,
)
async def cursor_needs_same_place(run: Run) -> AsyncIterator[Verdict]:
    paged = [method for method, listing in run.surface.listings.items() if len(listing.pages) > 1]
    if not paged or (other := await _elsewhere(run)) is None:
        return
    home = run.fresh() if run.surface.transport == "http" else run.client

    async def page(client: Client, params: dict[str, object]) -> Exchange:
        return await client.send(client.draft(paged[0], params))

    first = await page(home, {})
    if isinstance(cursor := dig(first.result, "nextCursor"), str):
        run.surface.listings[paged[0]].cursors.add(cursor)
        away = await page(other, {"cursor": cursor})
        if away.error is None:
            yield None
        elif (at_home := await page(home, {"cursor": cursor})).result is not None:
            away.is_explained = True
            observed = f"The next page of {paged[0]} got {away.describe()} {_place(run)}."
            yield breach(observed, first, at_home, away)


async def _keeps_failing_there(subject: Subject, failed: Attempt, other: Client) -> bool:
    await subject.leave_nothing_open(failed, other)
    return await subject.keeps_failing(
        "", lambda retry: not has_succeeded(retry) and retry.code == failed.retry.code, other
    )


async def _retry_elsewhere(run: Run) -> list[tuple[Subject, Attempt | None]]:
    """Each subject, with the attempt that failed for being made elsewhere, if one did."""
    bench = await run.once(set_up_bench)
    if not bench.subjects or (other := await _elsewhere(run)) is None:
        return []
    outcomes: list[tuple[Subject, Attempt | None]] = []
    for subject in bench.subjects:
        async with bench.turn:
            attempt = await subject.attempt(client=other)
            if attempt is None or attempt.retry.response is None:
                continue
            if has_succeeded(attempt.retry):
                outcomes.append((subject, None))
            elif await _keeps_failing_there(subject, attempt, other):
                outcomes.append((subject, attempt))
    return outcomes


def _has_no_identifier(subject: Subject, attempt: Attempt) -> bool:
    """An argument, a URI, a state or a key that changes could each be one."""
    params = attempt.retry.request.params
    has_fixed_keys = asked_in(attempt.asked).keys() == asked_in(subject.question).keys()
    is_bare = "requestState" not in params and "uri" not in params
    return is_bare and has_fixed_keys and not as_object(params.get("arguments"))


async def _failures_elsewhere(run: Run, *, unidentified: bool) -> AsyncIterator[Verdict]:
    for subject, failed in await run.once(_retry_elsewhere):
        if failed is None:
            yield None
        elif _has_no_identifier(subject, failed) is unidentified:
            got = "the question again" if asked_in(failed.retry) else failed.retry.describe()
            observed = f"A retry of {show(subject.name)} got {got} {_place(run)}."
            yield breach(observed, failed.asked, failed.retry)


@probe(
    "MCP421",
    "retry-needs-same-place",
    "stateless.no-affinity",
    title="A retry works only in the process or on the connection that asked",
    fix="Put all that the retry needs in requestState, and give every process the same key for it.",
    owner="application",
    needs=NO_ASKER,
    stage=Stage.CALLS,
)
def retry_needs_same_place(run: Run) -> AsyncIterator[Verdict]:
    return _failures_elsewhere(run, unidentified=False)


@probe(
    "MCP422",
    "state-without-identifier",
    "stateless.explicit-identifiers",
    title="A round trip relies on state that no identifier refers to",
    fix="Return a requestState that holds or names the state; a connection is not a session.",
    owner="application",
    needs=NO_ASKER,
    stage=Stage.CALLS,
)
def state_without_identifier(run: Run) -> AsyncIterator[Verdict]:
    return _failures_elsewhere(run, unidentified=True)
