"""The authorization servers that a protected server names. None of these needs a token."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qs, urlencode, urlsplit

from lockstep_checker.rule import Migration, Skip, Stage, Verdict, breach, probe
from lockstep_checker.rules.auth_resource import at_the_door, places_tried
from lockstep_checker.run import Run
from lockstep_checker.scenarios.protection import (
    NEEDS_OAUTH,
    Search,
    absolute,
    find_issuers,
    oauth_protection,
    unseen,
)
from lockstep_checker.wire.codec import Json, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP
from lockstep_checker.wire.metadata import REDIRECTS, fetch

_ISS = "authorization_response_iss_parameter_supported"
_DOCUMENTS = "client_id_metadata_document_supported"
_PKCE = "code_challenge_methods_supported"

_in_both_eras = partial(at_the_door, owner="auth-server")
_modern = partial(probe, owner="auth-server", stage=Stage.OUTSIDE, needs=NEEDS_OAUTH)


async def _each(run: Run, problem_in: Callable[[str, Json], str | None]) -> list[Verdict]:
    """A verdict on each issuer's metadata; a problem completes "Its metadata …"."""

    def judge(issuer: str, search: Search) -> Verdict:
        if search.found is None:
            return unseen(search)
        if (problem := problem_in(issuer, search.document)) is None:
            return None
        return breach(f"The metadata of {show(issuer, 200)} {problem}.", *search.evidence)

    return [judge(*pair) for pair in (await run.once(find_issuers)).items()]


def _unless_true(member: str) -> Callable[[str, Json], str | None]:
    return lambda _, it: None if it.get(member) is True else f"does not set `{member}` to true"


async def _provoke_error(run: Run) -> dict[str, tuple[Exchange, str | None]]:
    """Each issuer's answer to a request that no user ever sees, and the `iss` in it."""
    client, target = run.settings.tokens.client, run.link.address
    answers = {}
    for issuer, search in (await run.once(find_issuers)).items():
        endpoint = target and absolute(search.document.get("authorization_endpoint"), target)
        if client is None or not endpoint:
            continue
        query = urlencode(
            {"response_type": MADE_UP, "client_id": client[0], "redirect_uri": client[1]}
        )
        path = endpoint.path + ("&" if "?" in endpoint.path else "?") + query
        exchange = (await fetch(run.link, replace(endpoint, path=path), follow=False)).exchange
        back = exchange and exchange.status in REDIRECTS and exchange.header("location")
        if exchange and back and back.startswith(client[1]) and target and target.follow(back):
            parts = urlsplit(back)
            said = parse_qs(parts.query) | parse_qs(parts.fragment)
            if "error" in said:
                answers[issuer] = exchange, next(iter(said.get("iss", ())), None)
    return answers


@_modern(
    "MCP019",
    "iss-unsupported",
    "authserver.iss-included",
    title="The authorization server does not identify itself with `iss`",
    fix=f"Send `iss` in every authorization response (RFC 9207), and set `{_ISS}` to true.",
    migration=Migration("minor-changes", 2468),
    yields_to=("iss-not-advertised",),
)
async def iss_unsupported(run: Run) -> AsyncIterator[Verdict]:
    for verdict in await _each(run, _unless_true(_ISS)):
        yield verdict
    issuers = await run.once(find_issuers)
    for issuer, (exchange, iss) in (await run.once(_provoke_error)).items():
        document = issuers[issuer].document
        if document.get(_ISS) is True and iss not in (issuer, document.get("issuer")):
            has = "no `iss`" if iss is None else f"`iss` {show(iss, 200)}"
            yield breach(f"An error response of {show(issuer, 200)} has {has}.", exchange)


@_modern(
    "MCP020",
    "client-id-documents-unsupported",
    "authserver.client-id-documents",
    title="The authorization server does not take Client ID Metadata Documents",
    fix=f"Accept a URL as `client_id`, and set `{_DOCUMENTS}` to true. "
    "Dynamic registration is deprecated, and may stay beside it.",
    migration=Migration("deprecated"),
)
async def client_id_documents_unsupported(run: Run) -> AsyncIterator[Verdict]:
    for verdict in await _each(run, _unless_true(_DOCUMENTS)):
        yield verdict


@_in_both_eras(
    "MCP710",
    "issuer-metadata-missing",
    "authserver.metadata-published",
    title="The authorization server's metadata cannot be found",
    fix="Publish it at the issuer's RFC 8414 or OpenID well-known URL, or correct the issuer.",
)
async def issuer_metadata_missing(run: Run) -> AsyncIterator[Verdict]:
    for search in (await run.once(find_issuers)).values():
        if search.found or search.doubt:
            yield search.doubt
        else:
            yield breach(f"{places_tried(search)}.", *search.evidence)


@_in_both_eras(
    "MCP711",
    "issuer-mismatch",
    "authserver.issuer-matches",
    title="The metadata names another issuer",
    fix="Make `issuer` and the entry in `authorization_servers` the same, to the last slash.",
)
async def issuer_mismatch(run: Run) -> AsyncIterator[Verdict]:
    def problem(issuer: str, metadata: Json) -> str | None:
        named = metadata.get("issuer")
        return None if named == issuer else f"has `issuer` {show(named, 200)}"

    for verdict in await _each(run, problem):
        yield verdict


@_in_both_eras(
    "MCP712",
    "pkce-not-advertised",
    "authserver.pkce-advertised",
    title="The authorization server does not advertise PKCE",
    fix=f'Support PKCE, and set `{_PKCE}` to ["S256"]; clients refuse to go on without it.',
    since="2025-11-25",
)
async def pkce_not_advertised(run: Run) -> AsyncIterator[Verdict]:
    def problem(_: str, metadata: Json) -> str | None:
        methods, grants = metadata.get(_PKCE), metadata.get("grant_types_supported")
        has_no_codes = isinstance(grants, list) and "authorization_code" not in grants
        if has_no_codes or (isinstance(methods, list) and "S256" in methods):
            return None
        return f"has no `{_PKCE}`" if methods is None else f"lacks S256 in {show(methods)}"

    for verdict in await _each(run, problem):
        yield verdict


@_in_both_eras(
    "MCP713",
    "authorization-server-not-https",
    "authserver.https",
    title="The authorization server is reached over plain HTTP",
    fix="Serve the issuer and each of its endpoints over HTTPS. Only loopback is exempt.",
)
async def authorization_server_not_https(run: Run) -> AsyncIterator[Verdict]:
    protection, target = await oauth_protection(run), run.link.address
    if protection is None or target is None:
        return

    def is_plain(url: object) -> bool:
        address = absolute(url, target)
        return address is not None and address.scheme == "http" and not address.is_loopback

    def problem(_: str, metadata: Json) -> str | None:
        urls = (key for key in metadata if key.endswith("_endpoint") or key == "jwks_uri")
        plain = [key for key in urls if is_plain(metadata[key])]
        return f"has plain HTTP in {show(plain, 200)}" if plain else None

    for issuer in filter(is_plain, protection.issuers[:20]):
        yield breach(f"The issuer is {show(issuer, 200)}.", *protection.resource.evidence)
    for verdict in await _each(run, problem):
        yield verdict


@_modern(
    "MCP714",
    "iss-not-advertised",
    "authserver.iss-advertised",
    title="The authorization server sends `iss` without saying so",
    fix=f"Set `{_ISS}` to true, so that clients notice a response without it.",
)
async def iss_not_advertised(run: Run) -> AsyncIterator[Verdict]:
    for issuer, search in (await run.once(find_issuers)).items():
        exchange, iss = (await run.once(_provoke_error)).get(issuer, (None, None))
        if search.found is None:
            yield unseen(search)
        elif search.document.get(_ISS) is True:
            yield None
        elif exchange is None or iss is None:
            yield Skip("needs --oauth-client, and an authorization response that has `iss`")
        else:
            observed = f"{show(issuer, 200)} sends `iss`, but does not set `{_ISS}` to true."
            yield breach(observed, *search.evidence, exchange)
