"""What probes and witnesses are given: the target, and scenarios that are run only once."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from lockstep_checker.client import Client, connect
from lockstep_checker.draft import Draft
from lockstep_checker.link import Link
from lockstep_checker.spec import facts
from lockstep_checker.target import Headers
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.exchange import Exchange

T = TypeVar("T")


class Run:
    def __init__(self, link: Link, client: Client, exchanges: list[Exchange]) -> None:
        self.link, self.surface, self.settings = link, link.surface, link.settings
        self.client = client
        """The main conversation, already opened."""
        self.exchanges = exchanges
        """All traffic so far."""
        self.clients = [client]
        self.draft, self.call, self.send = client.draft, client.call, client.send
        self._scenarios: dict[Callable[..., Any], asyncio.Task[Any]] = {}

    def plain(self) -> Draft:
        """A request that the server is known to serve."""
        return self.draft(self.surface.anchor)

    def named(self) -> list[Draft]:
        """A read and a prompt that the server is known to serve, where it has them."""
        served: dict[str, Json] = {
            read.request.method: {k: v for k, v in read.request.params.items() if k != "_meta"}
            for read in reversed(self.surface.reads)
            if read.result is not None
        }
        return [self.draft(method, params) for method, params in served.items()]

    def each_plain(self) -> list[Draft]:
        """A request of each method that the server is known to serve."""
        methods = [*facts.LIST_MEMBERS, "ping" if self.client.is_legacy else facts.DISCOVER]
        return [
            self.draft(method) for method in methods if self.surface.serves(method)
        ] + self.named()

    def each_method(self) -> list[Draft]:
        """As `each_plain`, with a subscription, which servers tend to route by itself."""
        wanted = {} if self.client.is_legacy else self.surface.announcements
        listens = [self.draft(facts.LISTEN, {"notifications": wanted})] if wanted else []
        return self.each_plain() + listens

    def fresh(self, *, legacy: bool | None = None, credentials: Headers | None = None) -> Client:
        """A new process or new connections. On stdio each costs a start of the server."""
        client = connect(self.link, legacy=legacy, credentials=credentials)
        self.clients.append(client)
        return client

    @property
    def allowed_tools(self) -> dict[str, Json]:
        allows = self.link.guard.allows
        return {name: tool for name, tool in self.surface.tools.items() if allows(name)}

    async def once(self, scenario: Callable[["Run"], Awaitable[T]]) -> T:
        """The scenario's result, however many rules ask for it."""

        async def play() -> T:
            return await scenario(self)

        if scenario not in self._scenarios:
            self._scenarios[scenario] = self.link.spawn(play())
        result: T = await asyncio.shield(self._scenarios[scenario])
        return result
