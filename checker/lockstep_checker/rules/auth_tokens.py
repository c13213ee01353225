"""What a protected server does with no token, a bad one, or a good one in an unusual place."""

import base64
from collections.abc import AsyncIterator
from functools import partial
from urllib.parse import urlencode

from lockstep_checker.rule import Inconclusive, Skip, Stage, Verdict, breach
from lockstep_checker.rules.auth_resource import at_the_door
from lockstep_checker.run import Run
from lockstep_checker.scenarios.guests import (
    ask_once,
    authorization,
    bearer,
    challenge_in,
    guest,
    is_granted,
    main_token,
    subject,
)
from lockstep_checker.scenarios.protection import (
    Protection,
    claims_of,
    find_protection,
    has_issued_token,
    has_lapsed,
    oauth_protection,
)
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

with_a_token = partial(at_the_door, stage=Stage.PLAIN)

_INVENTED = "a made-up token"
_NEEDS_TOKEN = "needs a server that asks for an OAuth token, and a token in --header"


def _unless_401(exchange: Exchange, carrying: str, also: tuple[int, ...] = ()) -> Verdict:
    if exchange.status in (401, *also):
        return None
    if not exchange.is_judged or exchange.status is None:
        return Inconclusive(f"a request with {carrying} got {exchange.describe()}")
    return breach(f"{subject(exchange)} with {carrying} got {exchange.describe()}.", exchange)


def _forgeries(token: str) -> dict[str, str]:
    """The user's own JWT, made invalid in ways that only a check of its signature notices."""
    head, claims, signature = token.split(".")
    middle = len(signature) // 2
    other = "B" if signature[middle : middle + 1] == "A" else "A"
    altered = signature[:middle] + other + signature[middle + 1 :]
    unsigned = base64.urlsafe_b64encode(b'{"alg":"none","typ":"JWT"}').decode().rstrip("=")
    return {
        "a token whose signature was altered": f"{head}.{claims}.{altered}",
        "a token with no signature": f"{unsigned}.{claims}.",
    }


async def _try_bad_tokens(run: Run) -> dict[str, Exchange]:
    protection, token = await run.once(find_protection), main_token(run)
    if protection is None:
        return {}
    bad = {"an expired token": run.settings.tokens.expired}
    if protection.is_oauth or has_issued_token(run):
        bad[_INVENTED] = f"{MADE_UP}-token"
        if token and claims_of(token):
            bad |= _forgeries(token)
            for secret in (*token.split(".")[1:], *_forgeries(token).values()):
                run.link.redactor.add(secret)
    return {
        what: await ask_once(run, bearer(value), protection.ask)
        for what, value in bad.items()
        if value
    }


async def _after_a_token(run: Run, protection: Protection, header: str) -> tuple[Exchange, ...]:
    """A request with the token, then one without, on one connection and in one session."""
    async with guest(run, None) as client:
        client.session = run.client.session
        is_greeting = protection.ask.method == "initialize"
        draft = partial(client.draft, *((run.surface.anchor,) if is_greeting else protection.ask))
        try:
            first = await client.send(draft().with_header("Authorization", header))
            return first, await client.send(draft())
        finally:
            client.session = None  # It is not this conversation's to end.


@at_the_door(
    "MCP720",
    "missing-token-not-401",
    "auth.missing-token-401",
    title="A request with no token does not get 401",
    fix="Check the token of every request, and answer 401 so that the client starts to authorize.",
)
async def missing_token_not_401(run: Run) -> AsyncIterator[Verdict]:
    if (protection := await oauth_protection(run)) is None:
        return
    yield _unless_401(protection.refusal, "no token")
    if run.surface.era is not None and (header := authorization(run)):
        first, second = await _after_a_token(run, protection, header)
        if is_granted(second):
            observed = f"{subject(second)} with no token was served after a request with one."
            yield breach(observed, protection.refusal, first, second)


@at_the_door(
    "MCP721",
    "invalid-token-not-401",
    "auth.invalid-token-401",
    title="An invalid token does not get 401",
    fix="Verify each token's signature and expiry first, and answer 401 if either fails.",
)
async def invalid_token_not_401(run: Run) -> AsyncIterator[Verdict]:
    for what, exchange in (await run.once(_try_bad_tokens)).items():
        # What does not even look like the server's tokens may be called malformed.
        yield _unless_401(exchange, what, () if what == "an expired token" else (400,))


@at_the_door(
    "MCP722",
    "refusal-without-challenge",
    "auth.bearer-challenge",
    title="A token is refused with no Bearer challenge",
    fix='Send `WWW-Authenticate: Bearer error="invalid_token"` with the 401.',
)
async def refusal_without_challenge(run: Run) -> AsyncIterator[Verdict]:
    tried = await run.once(_try_bad_tokens) if await oauth_protection(run) else {}
    for what, exchange in tried.items():
        if exchange.status == 401:
            observed = f"The 401 for {what} has no Bearer challenge."
            yield breach(observed, exchange) if challenge_in(exchange) is None else None


@at_the_door(
    "MCP723",
    "malformed-authorization-fails",
    "auth.malformed-400",
    title="A malformed Authorization header causes a server error",
    fix="Answer 400 with `invalid_request`, or 401, to a header that holds no usable token.",
)
async def malformed_authorization_fails(run: Run) -> AsyncIterator[Verdict]:
    if (protection := await oauth_protection(run)) is None:
        return
    tried = (await run.once(_try_bad_tokens))[_INVENTED]
    for header in ("Bearer", f"Bearer {MADE_UP} twice") if tried.status in (400, 401) else ():
        exchange = await ask_once(run, header, protection.ask)
        if exchange.is_judged and (exchange.status or 0) >= 500:
            yield breach(f"`Authorization: {header}` got {exchange.describe()}.", exchange)
        elif exchange.status in (400, 401):
            yield None


async def _token_in_query(run: Run) -> Exchange | Skip | None:
    protection, token = await oauth_protection(run), main_token(run)
    if protection is None or token is None:
        return None
    if not run.surface.is_local:
        return Skip("runs only on loopback, since it would put the token in access logs")
    return await ask_once(run, None, protection.ask, urlencode({"access_token": token}))


@at_the_door(
    "MCP724",
    "bearer-header-refused",
    "auth.bearer-header",
    title="A good token is refused in the Authorization header",
    fix="Read the token from `Authorization: Bearer`, taking the scheme's name in any case.",
    needs=_NEEDS_TOKEN,
)
async def bearer_header_refused(run: Run) -> AsyncIterator[Verdict]:
    protection, token = await oauth_protection(run), main_token(run)
    if protection is None or token is None:
        return
    if (refused := run.surface.challenge) is not None:
        queried = await run.once(_token_in_query)
        if isinstance(queried, Exchange) and is_granted(queried):
            yield breach(
                "The token is taken in the query, and not in the header.", queried, refused
            )
        return
    lower = await ask_once(run, f"bearer {token}", protection.ask)
    if lower.status not in (400, 401, 403):
        yield None
    elif is_granted(usual := await ask_once(run, bearer(token), protection.ask)):
        observed = f"With the scheme written `bearer`, a good token got {lower.describe()}."
        yield breach(observed, usual, lower)


@with_a_token(
    "MCP725",
    "token-in-query-accepted",
    "auth.no-query-token",
    title="A token in the URL is accepted",
    fix="Take tokens only from the Authorization header; URLs end up in logs.",
    needs=_NEEDS_TOKEN,
)
async def token_in_query_accepted(run: Run) -> AsyncIterator[Verdict]:
    exchange = await run.once(_token_in_query)
    if isinstance(exchange, Skip):
        yield exchange
    elif exchange is not None:
        observed = f"{subject(exchange)} was served with the token only in `access_token`."
        yield breach(observed, exchange) if is_granted(exchange) else None


@at_the_door(
    "MCP726",
    "foreign-token-not-401",
    "auth.audience",
    title="A token for another resource does not get 401",
    fix="Accept only tokens whose audience is this server, and answer 401 to the rest.",
    needs="needs a protected server, and --wrong-audience-token",
)
async def foreign_token_not_401(run: Run) -> AsyncIterator[Verdict]:
    protection, token = await run.once(find_protection), run.settings.tokens.wrong_audience
    if protection is None or token is None:
        return
    exchange = await ask_once(run, bearer(token), protection.ask)
    invented = (await run.once(_try_bad_tokens)).get(_INVENTED)
    if invented and invented.status == exchange.status != 401:
        yield Inconclusive("a made-up token gets the same answer")
    else:
        yield _unless_401(exchange, "a token for another resource")


@with_a_token(
    "MCP727",
    "resource-case-matters",
    "auth.resource-case",
    title="A resource URI in capitals is taken for another resource",
    fix="Compare the scheme and host of a token's audience without regard to case.",
    needs="needs a protected server, and --uppercase-audience-token",
)
async def resource_case_matters(run: Run) -> AsyncIterator[Verdict]:
    protection, token = await run.once(find_protection), run.settings.tokens.uppercase_audience
    if protection is None or token is None:
        return
    exchange = await ask_once(run, bearer(token), protection.ask)
    if exchange.status in (401, 403) and not has_lapsed(token):
        observed = f"A token whose audience differs only in case got {exchange.describe()}."
        yield breach(observed, exchange)
    elif is_granted(exchange):
        yield None
