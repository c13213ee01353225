"""What a server makes of answers that are missing, surplus, malformed or refusals."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise

from lockstep_checker.rule import SEQUELS, Stage, Verdict, Verdicts, breach, watch
from lockstep_checker.rules.elicitation import NO_FORM, fields_of, forms_in
from lockstep_checker.rules.input_required import NO_ASKER
from lockstep_checker.rules.sequels import is_sound, split, steps_to
from lockstep_checker.scenarios.calls import (
    asked_in,
    has_succeeded,
    is_interim,
    is_refusal,
    plain_params,
)
from lockstep_checker.scenarios.retrying import Attempt, Subject, on_each_subject
from lockstep_checker.scenarios.tampering import ILL_TYPED
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, as_object, dig, dump, show
from lockstep_checker.wire.exchange import Exchange

_REFUSALS = ("decline", "cancel")
_ABOUT_REFUSAL = re.compile(r"(?i)declin|cancel|refus|reject|denied|abort")
_ABOUT_MISTAKE = re.compile(rb"(?i)invalid|not valid|error|expected|must be")


@lru_cache(maxsize=16)
def _as_attempt(asked: Exchange, retry: Exchange) -> Attempt | None:
    one, other = asked.request, retry.request
    if not is_interim(asked) or (one.method, one.capabilities) != (
        other.method,
        other.capabilities,
    ):
        return None
    is_retry = plain_params(asked) == plain_params(retry) and is_sound(one) and is_sound(other)
    return Attempt(asked, retry) if is_retry else None


def attempt_with(change: str, retry: Exchange) -> Attempt | None:
    """The step as a retry of the one before it, if it is the right one but for this change."""
    attempt = _as_attempt(retry.request.earlier[-1], retry)
    return attempt if attempt is not None and attempt.has(change) else None


def attempts_in(steps: Iterable[Exchange], like: Exchange) -> list[Attempt]:
    """Those for the same request, less the right answers that only led to a further question."""
    alike = (pair for pair in pairwise(steps) if plain_params(pair[0]) == plain_params(like))
    attempts = filter(None, (_as_attempt(*pair) for pair in alike))
    return [each for each in attempts if not (is_interim(each.retry) and each.has(""))]


def _keeps_failing(attempt: Attempt, change: str, has_failed: Callable[[Exchange], bool]) -> bool:
    """Whether retries with this change failed alike time and again, while right ones succeeded."""
    retry = attempt.retry
    if not has_failed(retry):
        return False
    right, changed = split(attempts_in(steps_to(retry), retry))
    return (
        bool(right)
        and all(each.has("") and has_succeeded(each.retry) for each in right)
        and all(
            e.has(change) and has_failed(e.retry) and e.retry.code == retry.code for e in changed
        )
    )


def _outcome(exchange: Exchange) -> Json:
    return {key: value for key, value in as_object(exchange.result).items() if key != "_meta"}


def _is_taken_as_answer(retry: Exchange) -> bool:
    """Not if the server only went on as it does without an answer, or said what was wrong."""
    outcome = _outcome(retry)
    if not has_succeeded(retry) or _ABOUT_MISTAKE.search(dump([*outcome.values()])):
        return False
    declined = [a.retry for a in attempts_in(retry.request.earlier, retry) if a.has("decline")]
    return (
        bool(declined) and declined[-1].response is not None and _outcome(declined[-1]) != outcome
    )


async def _try_beside_a_refusal(subject: Subject, change: str) -> None:
    if await subject.succeeds(change):
        await subject.attempt("decline")
        await subject.attempt(change)


def _found(attempt: Attempt, what: str) -> Verdict:
    retry = attempt.retry
    observed = f"A retry of {show(retry.request.name)} {what} got {retry.describe()}."
    return breach(observed, attempt.asked, retry)


async def _answer_with_numbers(subject: Subject) -> None:
    if asked_in(subject.question):
        await _try_beside_a_refusal(subject, "numbers")


@watch(
    "MCP380",
    "input-responses-not-validated",
    "mrtr.validate-responses",
    on=SEQUELS,
    title="A malformed inputResponses is accepted",
    fix="Check each answer against the result type of its request, and refuse with -32602.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
    traffic=(on_each_subject(_answer_with_numbers),),
)
def input_responses_not_validated(retry: Exchange) -> Verdicts:
    if (attempt := attempt_with("numbers", retry)) and retry.request.params["inputResponses"]:
        is_taken = _is_taken_as_answer(retry)
        yield _found(attempt, "with a number for each answer") if is_taken else None


async def _answer_too_much(subject: Subject) -> None:
    await subject.keeps_failing("one too many", is_refusal)


@watch(
    "MCP381",
    "extra-response-refused",
    "mrtr.ignore-extra",
    on=SEQUELS,
    title="An answer that was not asked for spoils the retry",
    fix="Ignore the keys of `inputResponses` that you do not need.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
    traffic=(on_each_subject(_answer_too_much),),
)
def extra_response_refused(retry: Exchange) -> Verdicts:
    if attempt := attempt_with("one too many", retry):
        is_spoilt = _keeps_failing(attempt, "one too many", is_refusal)
        yield _found(attempt, "with one answer too many") if is_spoilt else None


async def _answer_nothing(subject: Subject) -> None:
    if asked_in(subject.question):
        await subject.keeps_failing("none", is_refusal)


@watch(
    "MCP382",
    "missing-response-refused",
    "mrtr.ask-again",
    on=SEQUELS,
    title="A retry that lacks an answer gets an error",
    fix="Return input_required again, with the requests that are still open.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
    traffic=(on_each_subject(_answer_nothing),),
)
def missing_response_refused(retry: Exchange) -> Verdicts:
    if (attempt := attempt_with("none", retry)) and asked_in(attempt.asked):
        is_refused = _keeps_failing(attempt, "none", is_refusal)
        yield _found(attempt, "with no answers") if is_refused else None


def _is_breakdown(retry: Exchange) -> bool:
    """An error of the application's own, or one that speaks of the refusal, is orderly."""
    codes = (facts.INTERNAL_ERROR, facts.INVALID_PARAMS, facts.INVALID_REQUEST)
    return retry.code in codes and not _ABOUT_REFUSAL.search(str(dig(retry.error, "message")))


def _is_form_of_a_tool(asked: Exchange) -> bool:
    """A prompt or a read has no isError, so an error may be its way of giving up."""
    return asked.request.method == "tools/call" and any(forms_in(asked))


async def _refuse(subject: Subject) -> None:
    for action in _REFUSALS if _is_form_of_a_tool(subject.question) else ():
        await subject.keeps_failing(action, _is_breakdown)


@watch(
    "MCP383",
    "refusal-not-handled",
    "elicit.handles-refusal",
    on=SEQUELS,
    title="The server breaks down when the user declines or cancels",
    fix="Look at `action` before `content`, which only an accepted form has.",
    owner="application",
    needs=NO_FORM,
    stage=Stage.CALLS,
    traffic=(on_each_subject(_refuse),),
)
def refusal_not_handled(retry: Exchange) -> Verdicts:
    for action in _REFUSALS:
        if (attempt := attempt_with(action, retry)) and _is_form_of_a_tool(attempt.asked):
            is_broken = _keeps_failing(attempt, action, _is_breakdown)
            yield _found(attempt, f"with the action {action}") if is_broken else None


def _has_fields(asked: Exchange) -> bool:
    return any(map(fields_of, forms_in(asked)))


async def _answer_with_wrong_types(subject: Subject) -> None:
    if _has_fields(subject.question):
        await _try_beside_a_refusal(subject, "wrong types")


@watch(
    "MCP384",
    "form-answer-not-validated",
    "elicit.validate-answer",
    on=SEQUELS,
    title="An answer that breaks the form's schema is used",
    fix="Validate `content` against `requestedSchema`, then ask again or refuse.",
    owner="application",
    needs=NO_FORM,
    yields_to=("MCP380",),
    stage=Stage.CALLS,
    traffic=(on_each_subject(_answer_with_wrong_types),),
)
def form_answer_not_validated(retry: Exchange) -> Verdicts:
    if (attempt := attempt_with("wrong types", retry)) and _has_fields(attempt.asked):
        is_taken = ILL_TYPED.encode() in dump(retry.result) and _is_taken_as_answer(retry)
        yield _found(attempt, "with values of the wrong types") if is_taken else None
