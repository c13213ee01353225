"""A protected server's challenge and its resource metadata. None of these needs a token."""

from collections.abc import AsyncIterator
from functools import partial

from lockstep_checker.rule import BOTH, Skip, Stage, Verdict, breach, probe
from lockstep_checker.run import Run
from lockstep_checker.scenarios.guests import challenge_in
from lockstep_checker.scenarios.protection import (
    NEEDS_OAUTH,
    Search,
    absolute,
    bare_path,
    find_protection,
    has_issued_token,
    oauth_protection,
    unseen,
)
from lockstep_checker.spec.syntax import is_uri
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.codec import show

at_the_door = partial(
    probe,
    owner="application",
    eras=BOTH,
    since="2025-06-18",
    stage=Stage.OUTSIDE,
    needs=NEEDS_OAUTH,
)


def places_tried(search: Search) -> str:
    return "; ".join(
        f"{each.address.origin}{bare_path(each.address)} gave HTTP {exchange.status}"
        + (", but no such document" if exchange.status == 200 else "")
        for each in search.tried
        for exchange in each.evidence
    )


@at_the_door(
    "MCP700",
    "oauth-outside-framework",
    "auth.follows-framework",
    title="Tokens come from an issuer that clients are never told of",
    fix="Publish protected resource metadata, and name it in the challenge of each 401.",
)
async def oauth_outside_framework(run: Run) -> AsyncIterator[Verdict]:
    if (protection := await run.once(find_protection)) is None:
        return
    if protection.is_oauth:
        yield None
    elif protection.resource.doubt or not has_issued_token(run) or run.surface.challenge:
        yield Skip("the server shows no sign of OAuth, and a scheme of its own is allowed")
    else:
        observed = (
            "It takes an issuer's bearer token, but has no metadata that leads to the issuer."
        )
        yield breach(observed, protection.refusal, *protection.resource.evidence)


@at_the_door(
    "MCP701",
    "resource-metadata-missing",
    "auth.metadata-discoverable",
    title="The protected resource metadata cannot be found",
    fix="Serve it with no token needed, at the challenge's `resource_metadata` or well-known URL.",
)
async def resource_metadata_missing(run: Run) -> AsyncIterator[Verdict]:
    if protection := await oauth_protection(run):
        search = protection.resource
        if search.found or search.doubt:
            yield search.doubt
        else:
            observed = f"The server uses OAuth, but {places_tried(search)}."
            yield breach(observed, protection.refusal, *search.evidence)


def _is_same_place(one: Address, other: Address) -> bool:
    are_local = one.is_loopback and other.is_loopback and one.port == other.port
    return one.origin == other.origin or are_local


def _judge_resource(named: object, target: Address, search: Search, is_linked: bool) -> Verdict:
    def wrong(problem: str) -> Verdict:
        return breach(f"`resource` is {show(named, 200)}, {problem}.", *search.evidence)

    if not isinstance(named, str) or not is_uri(named):
        return wrong("which is not an absolute URI")
    if "#" in named:
        return wrong("which has a fragment")
    resource, is_direct = absolute(named, target), target.is_loopback or target.scheme == "http"
    if resource and _is_same_place(resource, target):
        covers = f"{bare_path(target)}/".startswith(f"{bare_path(resource)}/")
        if covers:
            return None
    elif is_direct and not (is_linked and search.found is search.tried[0]):
        return Skip("the metadata names another origin, which may be the server's public one")
    elif search.found and not _is_same_place(search.found.address, target):
        return Skip("the server is set up for another origin than the one that it was reached at")
    return wrong(f"but the server is at {target.origin}{bare_path(target)}")


@at_the_door(
    "MCP702",
    "resource-metadata-wrong",
    "auth.metadata-shape",
    title="The resource metadata does not describe this server",
    fix="Set `resource` to the endpoint's absolute URL; clients refuse metadata with any other.",
)
async def resource_metadata_wrong(run: Run) -> AsyncIterator[Verdict]:
    protection, target = await oauth_protection(run), run.link.address
    if protection is None or target is None:
        return
    search = protection.resource
    if search.found is None:
        yield unseen(search)
        return
    is_linked = "resource_metadata" in protection.challenge
    yield _judge_resource(search.document.get("resource"), target, search, is_linked)
    for member in ("scopes_supported", "bearer_methods_supported"):
        value = search.document.get(member)
        if value is not None and not (type(value) is list and all(type(v) is str for v in value)):
            yield breach(f"`{member}` is {show(value)}, not a list of strings.", *search.evidence)


@at_the_door(
    "MCP703",
    "no-authorization-server",
    "auth.metadata-servers",
    title="The resource metadata names no authorization server",
    fix="List at least one issuer's URL in `authorization_servers`.",
)
async def no_authorization_server(run: Run) -> AsyncIterator[Verdict]:
    protection, target = await oauth_protection(run), run.link.address
    if protection is None or target is None:
        return
    search = protection.resource
    if search.found is None:
        yield unseen(search)
    elif any(absolute(issuer, target) for issuer in protection.issuers):
        yield None
    else:
        listed = show(search.document.get("authorization_servers"))
        yield breach(f"`authorization_servers` holds no URL: {listed}.", *search.evidence)


@at_the_door(
    "MCP704",
    "resource-trailing-slash",
    "auth.resource-no-trailing-slash",
    title="The resource URI ends in a needless slash",
    fix="Leave the slash off; URL types such as Pydantic's add one to a bare host.",
)
async def resource_trailing_slash(run: Run) -> AsyncIterator[Verdict]:
    protection, target = await oauth_protection(run), run.link.address
    named = protection and protection.resource.document.get("resource")
    if protection is None or target is None or not (resource := absolute(named, target)):
        return
    # A slash that the endpoint has too, or that marks a folder above it, may carry meaning.
    is_needless = resource.path in ("/", target.path.partition("?")[0] + "/")
    if str(named).endswith("/") and is_needless:
        yield breach(f"`resource` is {show(named, 200)}.", *protection.resource.evidence)
    else:
        yield None


@at_the_door(
    "MCP705",
    "challenge-without-scope",
    "auth.scope-in-401",
    title="The 401 does not say which scopes to ask for",
    fix='Add `scope="…"` to the challenge, so that clients do not ask for every scope there is.',
    since="2025-11-25",
)
async def challenge_without_scope(run: Run) -> AsyncIterator[Verdict]:
    protection = await oauth_protection(run)
    if protection is None or challenge_in(protection.refusal) is None:
        return
    if "scope" in protection.challenge:
        yield None
    elif protection.resource.document.get("scopes_supported"):
        observed = "The metadata lists scopes, but the challenge has no `scope`."
        yield breach(observed, *protection.resource.evidence, protection.refusal)
    else:
        yield Skip("the server names no scope anywhere, and may need none")


@probe(
    "MCP706",
    "offline-access-demanded",
    "auth.no-offline-access",
    title="The server asks for offline_access",
    fix="Take it out of the challenge and of `scopes_supported`; that is the client's choice.",
    owner="application",
    stage=Stage.OUTSIDE,
    needs=NEEDS_OAUTH,
)
async def offline_access_demanded(run: Run) -> AsyncIterator[Verdict]:
    if (protection := await oauth_protection(run)) is None:
        return
    yield None
    if "offline_access" in protection.challenge.get("scope", "").split():
        yield breach("The challenge's `scope` has offline_access.", protection.refusal)
    supported = protection.resource.document.get("scopes_supported")
    if isinstance(supported, list) and "offline_access" in supported:
        yield breach("`scopes_supported` has offline_access.", *protection.resource.evidence)
