"""`requestState` passes through the client, so the server cannot take it on trust."""

from itertools import pairwise

from lockstep_checker.rule import SEQUELS, Stage, Verdicts, breach, watch
from lockstep_checker.rules.retries import attempt_with, attempts_in
from lockstep_checker.rules.sequels import asks_the_same, is_sound
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    has_succeeded,
    is_refusal,
    plain_params,
    retry_params,
    state_of,
)
from lockstep_checker.scenarios.retrying import (
    GUARDS_ITS_STATE,
    Subject,
    on_each_subject,
    other_arguments,
    set_up_bench,
)
from lockstep_checker.scenarios.tampering import ALTERATIONS, FORGED, STATE_CHANGES
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import dump, show
from lockstep_checker.wire.exchange import Exchange

_NO_STATE = "needs --allow-tool for a tool that asks for input and issues a requestState"
_SHORTEST_SEALED = 32


def _can_be_forged(asked: Exchange) -> bool:
    return STATE_CHANGES["forged"](state_of(asked)) != state_of(asked)


def _is_guarded(asked: Exchange) -> bool:
    return asked.request.name == GUARDS_ITS_STATE and bool(state_of(asked))


async def _tamper(subject: Subject) -> None:
    if _can_be_forged(subject.question):
        await subject.attempt("forged")
    if _is_guarded(subject.question):
        await subject.attempt("altered at the end")


@watch(
    "MCP390",
    "request-state-forgeable",
    "mrtr.state-integrity",
    on=SEQUELS,
    title="An altered requestState is acted on",
    fix="Sign it with an HMAC or seal it with AEAD, and refuse state that does not verify.",
    owner="application",
    needs=f"{_NO_STATE} that holds an earlier answer, or for {GUARDS_ITS_STATE}",
    stage=Stage.CALLS,
    traffic=(on_each_subject(_tamper),),
)
def request_state_forgeable(retry: Exchange) -> Verdicts:
    """State that decides nothing may go unchecked, so being accepted is not enough."""
    asked, name = retry.request.earlier[-1], retry.request.name
    if _can_be_forged(asked) and attempt_with("forged", retry):
        is_used = has_succeeded(retry) and FORGED.encode() in dump(retry.result)
        observed = "holds a value that was written into its requestState."
        yield breach(f"The result of {show(name)} {observed}", asked, retry) if is_used else None
    if _is_guarded(asked) and attempt_with("altered at the end", retry):
        observed = f"{show(name)} succeeded with one character of its requestState changed."
        yield breach(observed, asked, retry) if has_succeeded(retry) else None


async def _takes_state(subject: Subject, other: Subject | None) -> bool:
    """That of the other subject, or with none its own state beside other arguments."""
    issued = other and await other.reach_question()
    if (asked := await subject.reach_question()) is None or (other and not issued):
        return False
    params = retry_params(asked)
    change = (
        {"requestState": state_of(issued)} if issued else {"arguments": other_arguments(params)}
    )
    return has_succeeded(await subject.send({**params, **change}))


async def _transfer_states(run: Run) -> None:
    bench = await run.once(set_up_bench)
    stateful = [subject for subject in bench.subjects if state_of(subject.question)]
    for subject in stateful[:2]:
        itself = [None] if other_arguments(subject.question.request.params) else []
        for other in (*itself, *[each for each in stateful if each is not subject][:1]):
            async with bench.turn:
                if await _takes_state(subject, other):
                    for change in ALTERATIONS:
                        await subject.attempt(change)
                    await _takes_state(subject, other)


def _verifies_state(retry: Exchange) -> bool:
    """Whether earlier steps show that what was retried refuses its state wherever it is altered."""
    earlier, request = retry.request.earlier, retry.request
    own = (e for e in reversed(earlier) if (e.request.method, e.request.name) == _subject(retry))
    asked = next(own, None)
    if asked is None or len(state_of(asked)) < _SHORTEST_SEALED or not is_sound(request):
        return False
    attempts = attempts_in(earlier, asked)
    altered = ([each.retry for each in attempts if each.has(change)] for change in ALTERATIONS)
    return all(retries and all(map(is_refusal, retries)) for retries in altered)


def _subject(exchange: Exchange) -> tuple[str, object]:
    return exchange.request.method, exchange.request.name


@watch(
    "MCP391",
    "request-state-transferable",
    "mrtr.state-request-bound",
    on=SEQUELS,
    title="A requestState is accepted on another request",
    fix="Put the method, the name and a digest of the arguments in the state, and compare them.",
    owner="application",
    needs=f"{_NO_STATE}, and for a second such tool or one with a text argument",
    stage=Stage.CALLS,
    traffic=(_transfer_states,),
)
def request_state_transferable(retry: Exchange) -> Verdicts:
    request = retry.request
    if not (state := request.params.get("requestState")):
        return
    issuers = [step for step in request.earlier if state_of(step) == state]
    asked = request.method, plain_params(retry)
    if not issuers or any((e.request.method, plain_params(e)) == asked for e in issuers):
        return
    is_own = any(_subject(each) == _subject(retry) for each in issuers)
    issued_for = "other arguments" if is_own else show(issuers[-1].request.name)
    observed = f"{show(request.name)} took a state that was issued for {issued_for}."
    is_taken = has_succeeded(retry) and _verifies_state(retry)
    yield breach(observed, issuers[-1], retry) if is_taken else None


def _is_turned_down(replay: Exchange) -> bool:
    return is_refusal(replay) and replay.code != facts.INTERNAL_ERROR


async def _spend_twice(subject: Subject) -> None:
    used = await subject.attempt() if state_of(subject.question) else None
    if used is None or not has_succeeded(used.retry):
        return
    replay = await subject.send(retry_params(used.asked))
    if _is_turned_down(replay) and (asked := await subject.reach_question()):
        request, client = used.retry.request, subject.steps.client
        drafts = [
            client.draft(request.method, retry_params(asked), request.capabilities) for _ in "ab"
        ]
        for each in await client.send_together(drafts):
            subject.steps.add(each)
        await subject.send(retry_params(asked))


def _is_refused_replay(used: Exchange, replay: Exchange) -> bool:
    is_replay = has_succeeded(used) and asks_the_same(used.request, replay.request)
    return is_replay and _is_turned_down(replay) and is_sound(replay.request)


@watch(
    "MCP392",
    "request-state-spent-twice",
    "mrtr.state-single-use",
    on=SEQUELS,
    title="A requestState that is good for one use can be used twice at once",
    fix="Mark the state as spent, in one atomic step, before the work begins.",
    owner="application",
    needs=f"{_NO_STATE} which it accepts only once",
    stage=Stage.CALLS,
    traffic=(on_each_subject(_spend_twice),),
)
def request_state_spent_twice(replay: Exchange) -> Verdicts:
    """Only the server can say that a state is for one use, which it does by refusing a replay."""
    request = replay.request
    if "requestState" not in request.params or len(request.earlier) < 2 or not is_refusal(replay):
        return
    *before, one, other = request.earlier
    is_for_one_use = any(
        _is_refused_replay(asked_once, again)
        and state_of(asked) == again.request.params.get("requestState")
        and _subject(again) == _subject(replay)
        for asked, (asked_once, again) in zip(before, pairwise(before[1:]), strict=False)
    )
    if is_for_one_use and all(asks_the_same(e.request, request) for e in (one, other)):
        is_at_once = other.started < one.started + one.seconds
        is_spent_twice = is_at_once and has_succeeded(one) and has_succeeded(other)
        observed = f"{show(request.name)} refuses a used state, but served two retries at once."
        yield breach(observed, one, other, replay) if is_spent_twice else None
