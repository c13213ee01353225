"""Finds a target's era, then what it offers. Each era is tried in a conversation of its own."""

import asyncio
from collections.abc import Iterable

from lockstep_checker.client import Client, connect
from lockstep_checker.link import Link
from lockstep_checker.listing import fetch_listing
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import ABSENT, Json, as_object, objects_in
from lockstep_checker.wire.exchange import Ending, Exchange
from lockstep_checker.wire.guard import MADE_UP
from lockstep_checker.wire.old_sse import OPENING, announced_endpoint

MOST_READS = 8
_MOST_REDIRECTS = 3
_MODERN_CODES = (facts.HEADER_MISMATCH, facts.MISSING_CAPABILITY, facts.UNSUPPORTED_VERSION)


class UnreachableError(Exception):
    """The target never said anything in JSON-RPC."""


async def survey(link: Link) -> Client:
    """Fill in `link.surface`, and give the opened conversation in which it was done.

    The surface's era stays None if the server answers, but serves neither kind of client.
    """
    surface = link.surface
    modern, legacy = await (_knock_http if surface.transport == "http" else _knock_stdio)(link)
    assert surface.discover is not None
    is_modern = await _serves_modern(modern, surface.discover, legacy.session is not None)
    if legacy.session is not None:
        surface.era = "dual" if is_modern else "legacy"
    elif is_modern:
        surface.era = "modern"
    else:
        _require_some_answer(link)
        return modern
    if surface.era == "dual" and surface.transport == "http":
        surface.relapse = await modern.send(modern.draft(facts.DISCOVER))
    client, spare = (legacy, modern) if surface.speaks_legacy else (modern, legacy)
    await spare.close()
    if surface.speaks_legacy and legacy.session is None:
        link.give_up(f"the server does not speak {facts.LEGACY_VERSION}: it refused initialize")
        return client
    _note_capabilities(client)
    await _note_offerings(client)
    if not client.is_legacy:
        await client.open()
    return client


async def _knock_stdio(link: Link) -> tuple[Client, Client]:
    surface = link.surface
    modern, legacy = connect(link, legacy=False), connect(link, legacy=True)
    discovering = link.spawn(modern.call(facts.DISCOVER))
    surface.handshake = await legacy.open()
    if legacy.session is not None:
        # A legacy server may ignore what it does not know, and this one has had time to start.
        await asyncio.wait([discovering], timeout=link.settings.timeout)
        if not discovering.done():
            await modern.close()
    surface.discover = await discovering
    assert surface.handshake is not None
    if _never_ran(surface.handshake) and surface.discover.response is not None:
        link.runs_alone = True
        await modern.close()
        surface.handshake = await legacy.open()
        if surface.revision == facts.MODERN_VERSION or legacy.session is None:
            await legacy.close()
    elif _never_ran(surface.discover) and surface.handshake.response is not None:
        link.runs_alone = True
        await legacy.close()
        surface.discover = await modern.call(facts.DISCOVER)
        if surface.discover.result is None or surface.speaks_legacy:
            await modern.close()
    return modern, legacy


def _never_ran(first: Exchange) -> bool:
    """As when a server holds a lock or a port, so that a second copy exits at once."""
    if first.ending is Ending.DIED and first.response is None:
        first.end(Ending.UNSENT, "the process exited without answering")
        return True
    return False


async def _knock_http(link: Link) -> tuple[Client, Client]:
    surface = link.surface
    if surface.revision == facts.MODERN_VERSION:
        await _open_unannounced(link)
    for _ in range(_MOST_REDIRECTS + 1):
        modern = connect(link, legacy=False)
        surface.discover = await modern.call(facts.DISCOVER)
        if not _follow_redirect(link, surface.discover):
            break
        await modern.close()
    if surface.discover is not None and surface.discover.status is None:
        raise UnreachableError(surface.discover.describe())
    legacy = connect(link, legacy=True)
    surface.handshake = await legacy.open()
    firsts = [first for first in (surface.discover, surface.handshake) if first is not None]
    if not any(first.result is not None or first.code in _MODERN_CODES for first in firsts):
        surface.challenge = next((first for first in firsts if first.status == 401), None)
        if surface.challenge is None and await _has_old_transport(modern):
            surface.transport = "sse"
            legacy = connect(link, legacy=True)
            surface.handshake = await legacy.open()
    return modern, legacy


async def _open_unannounced(link: Link) -> None:
    """An HTTP server cannot be started afresh, so this is the only look at one with no history."""
    client = connect(link, legacy=False)
    client.is_recorded = False
    valid = client.draft("tools/list")
    for draft in (valid.with_meta(facts.CAPABILITIES_KEY, ABSENT), valid):
        opener = await client.begin(draft)
        await opener.until(opener.has_ended, link.patience)
        if opener.response is None:
            break
        link.surface.openers.append(opener)
    await client.close()


def _follow_redirect(link: Link, first: Exchange) -> bool:
    location = first.header("location")
    if first.status not in (301, 302, 307, 308) or location is None or link.address is None:
        return False
    address = link.address.within_origin(location)
    if address is None:
        place = location.partition("?")[0]
        raise UnreachableError(f"it redirects to another origin; if you trust it, use {place}")
    first.end(Ending.UNSENT, "redirected")
    link.address = address
    return True


async def _has_old_transport(client: Client) -> bool:
    stream = await client.send(OPENING)
    if stream.is_stream:
        await stream.until(lambda: stream.events or stream.has_ended(), client.link.patience)
    await client.cancel(stream)
    client.surface.old_stream = stream if announced_endpoint(stream) else None
    return client.surface.old_stream is not None


async def _serves_modern(client: Client, discover: Exchange, has_legacy: bool) -> bool:
    """A legacy server may serve a modern request too, but not in the modern way."""
    if discover.result is not None:
        marks = ("supportedVersions", "resultType", "capabilities")
        return not has_legacy or any(mark in discover.result for mark in marks)
    if not discover.is_judged or discover.response is None or client.link.runs_alone:
        return False
    if discover.status == 401 or client.surface.transport == "sse":
        return False
    for method in facts.LIST_MEMBERS:
        listed = await client.send(client.draft(method))
        if listed.result is not None:
            return not has_legacy or "resultType" in listed.result
        if listed.code != facts.METHOD_NOT_FOUND:
            break
    return False


def _require_some_answer(link: Link) -> None:
    surface = link.surface
    firsts = [first for first in (surface.discover, surface.handshake) if first is not None]
    if surface.challenge is None and not any(first.response is not None for first in firsts):
        first = firsts[0]
        is_other_site = first.ending is Ending.DONE and first.status in (200, 404, 405)
        hint = "; is this the URL of the MCP endpoint?" if is_other_site else ""
        raise UnreachableError(
            "the time ran out" if first.ending is Ending.HUNG else first.describe() + hint
        )


def _note_capabilities(client: Client) -> None:
    surface = client.surface
    first = surface.handshake if client.is_legacy else surface.discover
    told = as_object(first and first.result)
    if isinstance(told.get("capabilities"), dict):
        surface.capabilities = told["capabilities"]
    versions = as_object(surface.discover and surface.discover.result).get("supportedVersions")
    if isinstance(versions, list):
        others = (v for v in versions if isinstance(v, str) and v not in facts.LEGACY_VERSIONS)
        surface.versions = list(dict.fromkeys([facts.MODERN_VERSION, *others]))


async def _note_offerings(client: Client) -> None:
    surface, link = client.surface, client.link
    if client.is_legacy:
        await client.call("ping")
    elif surface.discover is not None and surface.discover.result is not None:
        await client.call(facts.DISCOVER)
    listings = await asyncio.gather(*(fetch_listing(client, m) for m in facts.LIST_MEMBERS))
    surface.listings.update(zip(facts.LIST_MEMBERS, listings, strict=True))
    link.guard.learn(surface.tools)
    # Errors may be slower than results, and patience has to allow for both.
    asked: list[tuple[str, Json]] = [(f"{MADE_UP}/method", {})]
    if link.settings.reads:
        asked += [
            ("resources/read", {"uri": r["uri"]}) for r in _varied(surface.resources.values())
        ]
        asked += [("prompts/get", prompt_params(p)) for p in _varied(surface.prompts.values())]
    surface.reads = (await asyncio.gather(*(client.call(*request) for request in asked)))[1:]


def _varied(items: Iterable[Json]) -> list[Json]:
    """A few small items, from both ends of the list and of as many media types as there are."""
    small = [i for i in items if not (isinstance(i.get("size"), int) and i["size"] > 2**20)]
    firsts = list({str(item.get("mimeType")): item for item in reversed(small)}.values())
    ends = small if len(small) <= MOST_READS else [small[-1], *small[:MOST_READS]]
    return [*firsts, *(i for i in ends if i not in firsts)][:MOST_READS]


def required_arguments(prompt: Json) -> list[str]:
    arguments = objects_in(prompt.get("arguments"))
    return [
        a["name"] for a in arguments if a.get("required") is True and type(a.get("name")) is str
    ]


def prompt_params(prompt: Json) -> Json:
    # The value is a URI, since a prompt may embed it as one.
    arguments = dict.fromkeys(required_arguments(prompt), "example://value")
    return {"name": prompt["name"], **({"arguments": arguments} if arguments else {})}
