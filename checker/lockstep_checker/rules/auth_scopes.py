"""Tokens with too little scope, or with other scope, on what the main token is served."""

import re
from collections.abc import AsyncIterator
from functools import partial

from lockstep_checker.rule import MODERN, Inconclusive, Stage, Verdict, breach
from lockstep_checker.rules.auth_resource import at_the_door
from lockstep_checker.run import Run
from lockstep_checker.scenarios.guests import (
    ask_as,
    bearer,
    challenge_in,
    every_ask,
    is_granted,
    main_token,
    subject,
)
from lockstep_checker.scenarios.protection import has_lapsed
from lockstep_checker.wire.codec import dig, show
from lockstep_checker.wire.exchange import Exchange

_NEEDS_LOW = "needs a token in --header, and a --low-scope-token that is refused something"
_FOR_SCOPE = re.compile(r"(?i)(insufficient|missing|required)[ _]scope")

_with_calls = partial(at_the_door, stage=Stage.CALLS, since="2025-11-25", needs=_NEEDS_LOW)


async def _ask_everything(run: Run, token: str | None) -> list[Exchange]:
    if token is None or main_token(run) is None or has_lapsed(token):
        return []
    return await ask_as(run, bearer(token), await every_ask(run))


async def _with_low_scope(run: Run) -> list[Exchange]:
    return await _ask_everything(run, run.settings.tokens.low_scope)


def _scopes_in(exchange: Exchange) -> set[str]:
    return set((challenge_in(exchange) or {}).get("scope", "").split())


def _blames_scope(exchange: Exchange) -> bool:
    if (challenge_in(exchange) or {}).get("error") == "insufficient_scope":
        return True
    return bool(_FOR_SCOPE.search(str(dig(exchange.error, "message"))))


@_with_calls(
    "MCP730",
    "low-scope-not-403",
    "auth.insufficient-403",
    title="Too little scope does not get 403",
    fix="Answer HTTP 403, which has the client ask for more scope; a 401 has it start again.",
    since="2025-06-18",
)
async def low_scope_not_403(run: Run) -> AsyncIterator[Verdict]:
    answers = await run.once(_with_low_scope)
    # A token that gets nothing but 401 may simply be a bad one.
    is_valid = any(is_granted(each) or each.status == 403 for each in answers)
    for exchange in dict.fromkeys(answers):
        if exchange.status == 403:
            yield None
        elif exchange.is_served or not exchange.is_judged:
            continue
        elif _blames_scope(exchange) or (exchange.status == 401 and is_valid):
            observed = f"{subject(exchange)} with too little scope got {exchange.describe()}."
            yield breach(observed, exchange)
        elif exchange.status == 401:
            yield Inconclusive("--low-scope-token gets 401 for everything, and may be invalid")


@_with_calls(
    "MCP731",
    "scope-challenge-lacking",
    "auth.scope-challenge",
    title="The 403 does not tell the client how to get more scope",
    fix='Send `WWW-Authenticate: Bearer error="insufficient_scope", scope=…, resource_metadata=…`.',
)
async def scope_challenge_lacking(run: Run) -> AsyncIterator[Verdict]:
    for exchange in (each for each in await run.once(_with_low_scope) if each.status == 403):
        said = challenge_in(exchange) or {}
        lacking = [f"`{name}`" for name in ("scope", "resource_metadata") if not said.get(name)]
        if said.get("error") != "insufficient_scope":
            lacking.insert(0, '`error="insufficient_scope"`')
        observed = f"The challenge of a 403 for too little scope lacks {', '.join(lacking)}."
        yield breach(observed, exchange) if lacking else None


@_with_calls(
    "MCP732",
    "scopes-named-piecemeal",
    "auth.scope-challenge-complete",
    title="The scopes for one operation are named a few at a time",
    fix="Name every scope that the operation needs in its first challenge.",
    eras=MODERN,
    needs="needs --low-scope-token and --mid-scope-token, both refused the same operation",
)
async def scopes_named_piecemeal(run: Run) -> AsyncIterator[Verdict]:
    lows = await run.once(_with_low_scope)
    mids = await _ask_everything(run, run.settings.tokens.mid_scope) if lows else []
    for low, mid in zip(lows, mids, strict=False):
        if low.status == mid.status == 403 and _scopes_in(low):
            later = " ".join(sorted(_scopes_in(mid) - _scopes_in(low)))
            observed = f"For {mid.request.method}, only the second challenge names {show(later)}."
            yield breach(observed, low, mid) if later else None


@_with_calls(
    "MCP733",
    "broad-scope-refused",
    "auth.scope-hierarchy",
    title="A broader scope is not taken for the narrower ones that it implies",
    fix="Expand a token's scopes by your hierarchy before comparing them with those needed.",
    eras=MODERN,
    needs="needs a token in --header, and --broad-scope-token",
)
async def broad_scope_refused(run: Run) -> AsyncIterator[Verdict]:
    for exchange in await _ask_everything(run, run.settings.tokens.broad_scope):
        if exchange.status == 403 or _blames_scope(exchange):
            observed = f"{subject(exchange)} with the broader scope got {exchange.describe()}."
            yield breach(observed, exchange)
        elif is_granted(exchange):
            yield None
