"""Fetches what a server points to: with no credentials, and only from where it is safe to."""

import asyncio
import contextlib
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

from lockstep_checker.spec.facts import JSON_TYPE
from lockstep_checker.wire.address import Address, why_not_followed
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.dial import Dialler
from lockstep_checker.wire.exchange import Ending, Exchange, Sent
from lockstep_checker.wire.http import HttpChannel, SocketChannel

if TYPE_CHECKING:
    from lockstep_checker.link import Link

MOST_REDIRECTS = 3
REDIRECTS = (301, 302, 303, 307, 308)
_MOST_IPS = 4
_GET = Sent(b"", "GET", (("Accept", JSON_TYPE),))


@dataclass(frozen=True)
class Fetched:
    address: Address
    """Where it was asked for, before any redirect."""
    exchange: Exchange | None = None
    obstacle: str = ""
    """Why we cannot tell what is there, if we cannot."""

    @property
    def document(self) -> Json | None:
        exchange = self.exchange
        if self.obstacle or exchange is None or exchange.status != 200 or not exchange.frames:
            return None
        value = exchange.frames[0].value
        return value if isinstance(value, dict) else None

    @property
    def evidence(self) -> tuple[Exchange, ...]:
        return () if self.exchange is None else (self.exchange,)


async def fetch(
    link: "Link", address: Address, *, is_supplied: bool = True, follow: bool = True
) -> Fetched:
    """A GET, within one timeout. Unless `is_supplied`, we made the address from the target's."""
    at = address
    try:
        async with asyncio.timeout(link.settings.timeout):
            for hop in range(MOST_REDIRECTS + 1):
                exchange = await _get(link, at, is_supplied or hop > 0)
                if isinstance(exchange, str):
                    return Fetched(address, obstacle=exchange)
                onward = at.follow(exchange.header("location") or "")
                if not follow or exchange.status not in REDIRECTS or onward is None:
                    return Fetched(address, exchange, _obstacle(exchange))
                at = onward
    except TimeoutError:
        return Fetched(address, obstacle=f"{at.origin} did not answer in time")
    return Fetched(address, obstacle=f"{address.origin} redirects over {MOST_REDIRECTS} times")


def _obstacle(exchange: Exchange) -> str:
    # A 403 may be a firewall that dislikes us, and say nothing of what a client would get.
    status = exchange.status or 0
    if exchange.ending is Ending.DONE and status < 500 and status not in (403, 408):
        return ""
    return f"{(exchange.url or '').partition('?')[0]} gave {exchange.describe()}"


async def _get(link: "Link", address: Address, is_supplied: bool) -> Exchange | str:
    """The exchange, or why there was none."""
    target = link.address
    assert target is not None
    address = _without_query_of(target, address)
    if is_supplied and link.redactor.text(address.url) != address.url:
        return f"an address at {address.origin} was not followed: it holds a credential"
    objection = why_not_followed(address, target) if is_supplied else None
    if address.origin == target.origin and not objection:
        await link.pace()
        return await _send(link, link.open_http(address))
    ips = [] if objection else await resolve(address)
    if ips:
        objection = why_not_followed(address, target, ips, await resolve(target))
    if objection or not ips:
        return f"{address.origin} was not followed: {objection or 'its name does not resolve'}"
    for ip in ips[:_MOST_IPS]:
        exchange = await _send(link, SocketChannel(address, Dialler(address, ip)))
        if exchange.status is not None:
            break
    return exchange


def _without_query_of(target: Address, address: Address) -> Address:
    """A server may copy the endpoint's query, which may hold a key, into its links."""
    path, _, query = address.path.partition("?")
    secrets = {value for _, value in parse_qsl(target.path.partition("?")[2])}
    pairs = parse_qsl(query, keep_blank_values=True)
    kept = [pair for pair in pairs if pair[1] not in secrets]
    if len(kept) == len(pairs):
        return address
    return replace(address, path=f"{path}?{urlencode(kept)}" if kept else path)


async def resolve(address: Address) -> Sequence[str]:
    with contextlib.suppress(OSError, UnicodeError):
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(each[4][0]) for each in found))
    return []


async def _send(link: "Link", channel: HttpChannel) -> Exchange:
    exchange = link.bare_exchange(_GET)
    exchange.own_headers, exchange.url = (), channel.address.url
    try:
        await channel.begin(exchange, link.settings.timeout)
        await exchange.until(exchange.has_ended, link.settings.timeout)
    finally:
        await channel.close()
    return exchange
