"""How a server is protected, found as a client would find it: challenge, resource, issuers.

A server that was given no Authorization header, and asked for none, is sent nothing.
"""

import asyncio
import base64
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from lockstep_checker.rule import Inconclusive, Skip
from lockstep_checker.run import Run
from lockstep_checker.scenarios.guests import (
    Ask,
    ask_as,
    authorization,
    challenge_in,
    main_token,
    plain_asks,
)
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.codec import Json, as_object
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP
from lockstep_checker.wire.metadata import Fetched, fetch

NEEDS_OAUTH = "needs a server that asks for an OAuth token"
MOST_ISSUERS = 3
_RESOURCE = "/.well-known/oauth-protected-resource"
_OAUTH = "/.well-known/oauth-authorization-server"
_OPENID = "/.well-known/openid-configuration"


@dataclass(frozen=True)
class Search:
    """The places at which a document was looked for, in order."""

    tried: tuple[Fetched, ...] = ()
    found: Fetched | None = None

    @property
    def document(self) -> Json:
        return as_object(self.found and self.found.document)

    @property
    def evidence(self) -> tuple[Exchange, ...]:
        shown = [self.found] if self.found else self.tried
        return tuple(exchange for each in shown for exchange in each.evidence)

    @property
    def doubt(self) -> Inconclusive | None:
        """Set if it was not found, and might be somewhere that we could not see."""
        obstacles = (each.obstacle for each in self.tried if each.obstacle and not self.found)
        return next(map(Inconclusive, obstacles), None)


@dataclass(frozen=True)
class Protection:
    refusal: Exchange
    """What a request with no token got."""
    resource: Search
    is_oauth: bool
    """Whether the server itself shows that it uses OAuth. Any other scheme is its own affair."""

    @property
    def ask(self) -> Ask:
        """A request that needs a token."""
        return Ask.of(self.refusal)

    @property
    def challenge(self) -> dict[str, str]:
        return challenge_in(self.refusal) or {}

    @property
    def issuers(self) -> list[str]:
        listed = self.resource.document.get("authorization_servers")
        return [each for each in listed if isinstance(each, str)] if type(listed) is list else []


def absolute(url: object, base: Address) -> Address | None:
    is_absolute = isinstance(url, str) and url.lower().startswith(("http://", "https://"))
    return base.follow(str(url)) if is_absolute else None


def bare_path(address: Address) -> str:
    return address.path.partition("?")[0].rstrip("/")


def claims_of(token: str | None) -> Json:
    """What a JWT says of itself. Nothing is verified."""
    try:
        _, claims, _ = (token or "").split(".")
        return as_object(json.loads(base64.urlsafe_b64decode(claims + "==")))
    except (ValueError, RecursionError):
        return {}


def has_issued_token(run: Run) -> bool:
    """Whether the user's token came from an issuer, and so is no mere API key."""
    return {"iss", "exp"} <= claims_of(main_token(run)).keys()


def has_lapsed(token: str) -> bool:
    """Whether a token that was given as good is known not to be, allowing for clocks."""
    ends = claims_of(token).get("exp")
    return isinstance(ends, int | float) and ends < time.time() + 60


def _asks_for_token(exchange: Exchange) -> bool:
    is_challenged = challenge_in(exchange) is not None and not exchange.is_served
    return exchange.status == 401 or is_challenged


async def _refusal(run: Run) -> Exchange | None:
    surface = run.surface
    if surface.transport != "http":
        return None
    if authorization(run) is None:
        return surface.challenge or next(filter(_asks_for_token, run.exchanges), None)
    if surface.challenge is not None:
        first = (await ask_as(run, None, [Ask.of(surface.challenge)]))[0]
        return first if _asks_for_token(first) else None
    opening, *rest = plain_asks(run)
    # Some servers let anyone look, and ask for a token only when a tool is called.
    call = Ask("tools/call", {"name": MADE_UP, "arguments": {}})
    for asks in ([opening], [*rest, call]):
        answers = await ask_as(run, None, asks)
        refused = [each for each in answers if _asks_for_token(each) or _is_turned_away(each)]
        if refused:
            return refused[0]
    return None


def _is_turned_away(exchange: Exchange) -> bool:
    """Whether the main user is let in, and this caller was not."""
    surface, method = exchange.request.surface, exchange.request.method
    first = surface.handshake if method == "initialize" else surface.discover
    is_opening = first is not None and first.is_served and first.request.method == method
    return is_opening and exchange.is_judged and bool(exchange.status) and not exchange.is_served


async def _search(
    run: Run, places: list[tuple[Address, bool]], *tests: Callable[[Json], object]
) -> Search:
    """Stops at a document that passes the first test, and settles for one that passes another."""
    tried: list[Fetched] = []
    for address, is_supplied in dict.fromkeys(places):
        tried.append(await fetch(run.link, address, is_supplied=is_supplied))
        if tests[0](tried[-1].document or {}):
            break
    fitting = (each for test in tests for each in tried if test(each.document or {}))
    return Search(tuple(tried), next(fitting, None))


async def find_protection(run: Run) -> Protection | None:
    """For `run.once`. None if nothing that we tried needs a token."""
    refusal, target = await _refusal(run), run.link.address
    if refusal is None or target is None:
        return None
    challenge = challenge_in(refusal) or {}
    named = target.follow(challenge.get("resource_metadata", ""))
    known = [replace(target, path=_RESOURCE + path) for path in (bare_path(target), "")]
    places = [(place, place not in known) for place in (named, *known) if place]
    # Some servers answer every path with the same JSON, which is no metadata.
    resource = await _search(
        run, places, lambda it: it.keys() & {"resource", "authorization_servers"}
    )
    is_oauth = resource.found is not None or bool(challenge.keys() & {"resource_metadata", "scope"})
    if not is_oauth and challenge_in(refusal) is not None:
        # Before 2025-06-18 the server was its own issuer.
        older = await fetch(run.link, replace(target, path=_OAUTH), is_supplied=False)
        is_oauth = "token_endpoint" in (older.document or {})
    return Protection(refusal, resource, is_oauth)


async def oauth_protection(run: Run) -> Protection | None:
    protection = await run.once(find_protection)
    return protection if protection and protection.is_oauth else None


async def find_issuers(run: Run) -> dict[str, Search]:
    """For `run.once`: the metadata of the first few authorization servers."""
    protection, target = await oauth_protection(run), run.link.address
    if protection is None or target is None:
        return {}

    async def search(issuer: str, at: Address) -> tuple[str, Search]:
        path = bare_path(at)
        paths = (_OAUTH + path, _OPENID + path, path + _OPENID)
        places = [(replace(at, path=each), True) for each in paths]
        return issuer, await _search(
            run,
            places,
            lambda it: it.get("issuer") == issuer,
            lambda it: it.keys() & {"issuer", "token_endpoint", "authorization_endpoint"},
        )

    named = {issuer: absolute(issuer, target) for issuer in protection.issuers[:MOST_ISSUERS]}
    return dict(await asyncio.gather(*(search(name, at) for name, at in named.items() if at)))


def unseen(search: Search) -> Inconclusive | Skip:
    """The verdict of a rule about a document that was not found."""
    return search.doubt or Skip("needs the metadata, which was not found")
