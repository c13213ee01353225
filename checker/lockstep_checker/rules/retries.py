"""What a server makes of answers that are missing, surplus, malformed or refusals."""

import re
from collections.abc import AsyncIterator, Callable
from typing import Any

from lockstep_checker.answers import ELICIT
from lockstep_checker.arguments import WORD
from lockstep_checker.rule import Probe, Stage, Verdict, breach, probe
from lockstep_checker.rules.elicitation import NO_FORM, fields_of, forms_in
from lockstep_checker.rules.input_required import NO_ASKER
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import asked_in, has_succeeded
from lockstep_checker.scenarios.retrying import Attempt, Edit, Subject, is_refusal, set_up_bench
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, as_object, dig, dump, show
from lockstep_checker.wire.exchange import Exchange

_ILL_TYPED = f"{WORD}-ill-typed"
_ABOUT_REFUSAL = re.compile(r"(?i)declin|cancel|refus|reject|denied|abort")
_ABOUT_MISTAKE = re.compile(rb"(?i)invalid|not valid|error|expected|must be")


def on_each_subject(experiment: Callable[[Subject], AsyncIterator[Verdict]]) -> Probe:
    """Stops at the first breach, since the rest would have the same cause."""

    async def probe_each(run: Run) -> AsyncIterator[Verdict]:
        bench = await run.once(set_up_bench)
        for subject in bench.subjects:
            async with bench.turn:
                verdicts = [verdict async for verdict in experiment(subject)]
            for verdict in verdicts:
                yield verdict
            if any(verdicts):
                return

    return probe_each


def _answering(change: Callable[[Any, Json], Any]) -> Edit:
    """`change(request, answer)` gives what is sent in place of each right answer."""

    def edit(asked: Exchange, params: Json) -> Json:
        answers = as_object(params.get("inputResponses"))
        changed = {key: change(asked_in(asked)[key], answer) for key, answer in answers.items()}
        return {**params, "inputResponses": changed}

    return edit


def _refusing(action: str) -> Edit:
    return _answering(
        lambda asked, answer: {"action": action} if asked["method"] == ELICIT else answer
    )


def _outcome(exchange: Exchange) -> Json:
    return {key: value for key, value in as_object(exchange.result).items() if key != "_meta"}


async def _is_taken_as_answer(subject: Subject, attempt: Attempt) -> bool:
    """Not if the server only went on as it does without an answer, or said what was wrong."""
    outcome = _outcome(attempt.retry)
    if not has_succeeded(attempt.retry) or _ABOUT_MISTAKE.search(dump([*outcome.values()])):
        return False
    declined = await subject.attempt(_refusing("decline"))
    return declined is not None and _outcome(declined.retry) != outcome


def _found(subject: Subject, attempt: Attempt, what: str) -> Verdict:
    observed = f"A retry of {show(subject.name)} {what} got {attempt.retry.describe()}."
    return breach(observed, attempt.asked, attempt.retry)


@probe(
    "MCP380",
    "input-responses-not-validated",
    "mrtr.validate-responses",
    title="A malformed inputResponses is accepted",
    fix="Check each answer against the result type of its request, and refuse with -32602.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
)
@on_each_subject
async def input_responses_not_validated(subject: Subject) -> AsyncIterator[Verdict]:
    if asked_in(subject.question) and (attempt := await subject.attempt(_answering(lambda *_: 7))):
        is_taken = await _is_taken_as_answer(subject, attempt)
        yield _found(subject, attempt, "with a number for each answer") if is_taken else None


def _with_extra(_: Exchange, params: Json) -> Json:
    extra = {f"{WORD}-not-asked-for": {"action": "accept", "content": {WORD: WORD}}}
    return {**params, "inputResponses": {**params.get("inputResponses", {}), **extra}}


@probe(
    "MCP381",
    "extra-response-refused",
    "mrtr.ignore-extra",
    title="An answer that was not asked for spoils the retry",
    fix="Ignore the keys of `inputResponses` that you do not need.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
)
@on_each_subject
async def extra_response_refused(subject: Subject) -> AsyncIterator[Verdict]:
    if attempt := await subject.attempt(_with_extra):
        is_spoilt = is_refusal(attempt.retry) and await subject.is_cause(attempt, _with_extra)
        yield _found(subject, attempt, "with one answer too many") if is_spoilt else None


def _with_none(_: Exchange, params: Json) -> Json:
    return {**params, "inputResponses": {}}


@probe(
    "MCP382",
    "missing-response-refused",
    "mrtr.ask-again",
    title="A retry that lacks an answer gets an error",
    fix="Return input_required again, with the requests that are still open.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
)
@on_each_subject
async def missing_response_refused(subject: Subject) -> AsyncIterator[Verdict]:
    if asked_in(subject.question) and (attempt := await subject.attempt(_with_none)):
        is_refused = is_refusal(attempt.retry) and await subject.is_cause(attempt, _with_none)
        yield _found(subject, attempt, "with no answers") if is_refused else None


def _is_breakdown(retry: Exchange) -> bool:
    """An error of the application's own, or one that speaks of the refusal, is orderly."""
    codes = (facts.INTERNAL_ERROR, facts.INVALID_PARAMS, facts.INVALID_REQUEST)
    return retry.code in codes and not _ABOUT_REFUSAL.search(str(dig(retry.error, "message")))


@probe(
    "MCP383",
    "refusal-not-handled",
    "elicit.handles-refusal",
    title="The server breaks down when the user declines or cancels",
    fix="Look at `action` before `content`, which only an accepted form has.",
    owner="application",
    needs=NO_FORM,
    stage=Stage.CALLS,
)
@on_each_subject
async def refusal_not_handled(subject: Subject) -> AsyncIterator[Verdict]:
    # A prompt or a read has no isError, so an error may be its way of giving up.
    if subject.question.request.method != "tools/call" or not any(forms_in(subject.question)):
        return
    for action in ("decline", "cancel"):
        if attempt := await subject.attempt(edit := _refusing(action)):
            is_broken = _is_breakdown(attempt.retry) and await subject.is_cause(attempt, edit)
            yield _found(subject, attempt, f"with the action {action}") if is_broken else None


def _ill_typed(request: Any, answer: Json) -> Json:
    """Each value is one that a form may return, but not for that field."""
    wrong = {
        name: [_ILL_TYPED] if dig(field, "type") == "string" else _ILL_TYPED
        for name, field in fields_of(as_object(request.get("params"))).items()
    }
    return {**answer, "content": wrong} if wrong else answer


@probe(
    "MCP384",
    "form-answer-not-validated",
    "elicit.validate-answer",
    title="An answer that breaks the form's schema is used",
    fix="Validate `content` against `requestedSchema`, then ask again or refuse.",
    owner="application",
    needs=NO_FORM,
    unless=("MCP380",),
    stage=Stage.CALLS,
)
@on_each_subject
async def form_answer_not_validated(subject: Subject) -> AsyncIterator[Verdict]:
    has_fields = any(map(fields_of, forms_in(subject.question)))
    if has_fields and (attempt := await subject.attempt(_answering(_ill_typed))):
        is_used = _ILL_TYPED.encode() in dump(attempt.retry.result)
        is_taken = is_used and await _is_taken_as_answer(subject, attempt)
        yield _found(subject, attempt, "with values of the wrong types") if is_taken else None
