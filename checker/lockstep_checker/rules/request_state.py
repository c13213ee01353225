"""`requestState` passes through the client, so the server cannot take it on trust."""

import base64
import re
from collections.abc import AsyncIterator

from lockstep_checker.arguments import WORD
from lockstep_checker.rule import Stage, Verdict, breach, probe
from lockstep_checker.rules.retries import on_each_subject
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import has_succeeded, retry_params
from lockstep_checker.scenarios.retrying import (
    GUARDS_ITS_STATE,
    Edit,
    Subject,
    is_refusal,
    set_up_bench,
)
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, dig, dump, show
from lockstep_checker.wire.exchange import Exchange

_NO_STATE = "needs --allow-tool for a tool that asks for input and issues a requestState"
_FORGED = "forged00"
"""As long as WORD, so that it can take its place in any encoding."""
_SHORTEST_SEALED = 32


def _state_of(asked: Exchange) -> str:
    state = dig(asked.result, "requestState")
    return state if isinstance(state, str) else ""


def _altered(place: float) -> Edit:
    """Changes one character, and never the last few, whose bits Base64 may not use."""

    def edit(asked: Exchange, params: Json) -> Json:
        state = _state_of(asked)
        at = int(max(len(state) - 5, 0) * place)
        other = "1" if state[at : at + 1] == "0" else "0"
        return {**params, "requestState": state[:at] + other + state[at + 1 :]}

    return edit


def _forge(state: str) -> str:
    """The state with another word for an answer that it carries, in the clear or in Base64."""

    def reencoded(run_of_digits: re.Match[str]) -> str:
        digits = run_of_digits[0]
        altchars = b"+/" if re.search("[+/]", digits) else b"-_"
        try:
            data = base64.b64decode(digits + "==", altchars)
        except ValueError:
            return digits
        if WORD.encode() not in data:
            return digits
        forged = data.replace(WORD.encode(), _FORGED.encode())
        return base64.b64encode(forged, altchars).decode().rstrip("=")

    return re.sub(r"[A-Za-z0-9+/_-]{12,}", reencoded, state.replace(WORD, _FORGED))


def _forged(asked: Exchange, params: Json) -> Json:
    return {**params, "requestState": _forge(_state_of(asked))}


@probe(
    "MCP390",
    "request-state-forgeable",
    "mrtr.state-integrity",
    title="An altered requestState is acted on",
    fix="Sign it with an HMAC or seal it with AEAD, and refuse state that does not verify.",
    owner="application",
    needs=f"{_NO_STATE} that holds an earlier answer, or for {GUARDS_ITS_STATE}",
    stage=Stage.CALLS,
)
@on_each_subject
async def request_state_forgeable(subject: Subject) -> AsyncIterator[Verdict]:
    """State that decides nothing may go unchecked, so being accepted is not enough."""
    state, name = _state_of(subject.question), show(subject.name)
    if _forge(state) != state and (attempt := await subject.attempt(_forged)):
        is_used = has_succeeded(attempt.retry) and _FORGED.encode() in dump(attempt.retry.result)
        observed = f"The result of {name} holds a value that was written into its requestState."
        yield breach(observed, attempt.asked, attempt.retry) if is_used else None
    if (
        state
        and subject.name == GUARDS_ITS_STATE
        and (attempt := await subject.attempt(_altered(1)))
    ):
        observed = f"{name} succeeded with one character of its requestState changed."
        yield (
            breach(observed, attempt.asked, attempt.retry) if has_succeeded(attempt.retry) else None
        )


async def _verifies_state(subject: Subject) -> bool:
    if len(_state_of(subject.question)) < _SHORTEST_SEALED:
        return False
    attempts = [await subject.attempt(_altered(place)) for place in (0.3, 0.6, 0.9, 1)]
    return all(attempt is not None and is_refusal(attempt.retry) for attempt in attempts)


def _with_other_arguments(_: Exchange, params: Json) -> Json:
    arguments = params.get("arguments", {})
    other = {key: f"{value}2" if value == WORD else value for key, value in arguments.items()}
    return {**params, "arguments": other}


@probe(
    "MCP391",
    "request-state-transferable",
    "mrtr.state-request-bound",
    title="A requestState is accepted on another request",
    fix="Put the method, the name and a digest of the arguments in the state, and compare them.",
    owner="application",
    needs=f"{_NO_STATE}, and for a second such tool or one with a text argument",
    stage=Stage.CALLS,
)
async def request_state_transferable(run: Run) -> AsyncIterator[Verdict]:
    bench = await run.once(set_up_bench)
    stateful = [subject for subject in bench.subjects if _state_of(subject.question)]
    for subject in stateful[:2]:
        async with bench.turn:
            others = [other for other in stateful if other is not subject][:1]
            edits: dict[str, Edit] = {}
            if WORD in subject.question.request.params.get("arguments", {}).values():
                edits["other arguments"] = _with_other_arguments
            if others and (issued := await others[0].reach_question()):
                edits[show(others[0].name)] = _with_state(_state_of(issued))
            for issued_for, edit in edits.items():
                attempt = await subject.attempt(edit)
                if attempt is None or not has_succeeded(attempt.retry):
                    yield None
                elif _is_other_state(attempt.asked, attempt.retry) and await _verifies_state(
                    subject
                ):
                    observed = (
                        f"{show(subject.name)} took a state that was issued for {issued_for}."
                    )
                    yield breach(observed, attempt.asked, attempt.retry)


def _with_state(state: str) -> Edit:
    return lambda _, params: {**params, "requestState": state}


def _is_other_state(asked: Exchange, retry: Exchange) -> bool:
    sent = {key: value for key, value in retry.request.params.items() if key != "_meta"}
    return sent != retry_params(asked)


@probe(
    "MCP392",
    "request-state-spent-twice",
    "mrtr.state-single-use",
    title="A requestState that is good for one use can be used twice at once",
    fix="Mark the state as spent, in one atomic step, before the work begins.",
    owner="application",
    needs=f"{_NO_STATE} which it accepts only once",
    stage=Stage.CALLS,
)
@on_each_subject
async def request_state_spent_twice(subject: Subject) -> AsyncIterator[Verdict]:
    """Only the server can say that a state is for one use, which it does by refusing a replay."""
    used = await subject.attempt() if _state_of(subject.question) else None
    if used is None or not has_succeeded(used.retry):
        return
    replay = await subject.send(retry_params(used.asked))
    if not is_refusal(replay) or replay.code == facts.INTERNAL_ERROR:
        return
    if asked := await subject.reach_question():
        request, client = used.retry.request, subject.client
        drafts = [
            client.draft(request.method, retry_params(asked), request.capabilities) for _ in "ab"
        ]
        both = await client.send_together(drafts)
        if not all(map(has_succeeded, both)):
            yield None
        elif is_refusal(replay := await subject.send(retry_params(asked))):
            observed = f"{show(subject.name)} refuses a used state, but served two retries at once."
            yield breach(observed, replay, *both)
