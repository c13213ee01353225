"""Sends a sequence as a case would, so that one watch serves `check`, `diff` and `replay`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.client import Client
from lockstep_checker.draft import Draft
from lockstep_checker.scenarios.calls import send
from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.exchange import Exchange

UNEVEN = (True, False, True, True, False, False, False, True)
"""Which trials are of the suspect, and not of its control. What fails by turns cannot follow it."""


@dataclass
class Steps:
    """Each exchange is given those before it as `earlier`."""

    client: Client
    made: list[Exchange] = field(default_factory=list)

    def add(self, exchange: Exchange) -> Exchange:
        exchange.request.earlier = tuple(self.made)
        self.made.append(exchange)
        return exchange

    async def send(self, draft: Draft, *, hasty: bool = False) -> Exchange:
        return self.add(await self.client.send(draft, hasty=hasty))

    async def ask(
        self, method: str, params: Json, capabilities: Json = FULL_CAPABILITIES
    ) -> Exchange:
        return self.add(await send(self.client, method, params, capabilities))

    async def call(self, name: str, arguments: Json) -> Exchange:
        return await self.ask("tools/call", {"name": name, "arguments": arguments})


async def holds_up(
    control: Callable[[], Awaitable[bool]], suspect: Callable[[], Awaitable[bool]]
) -> bool:
    """Makes the trials of `UNEVEN` for as long as each gives True, and says whether all did."""
    for is_suspect in UNEVEN:
        if not await (suspect if is_suspect else control)():
            return False
    return True
