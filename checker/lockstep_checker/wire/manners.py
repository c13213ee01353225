"""How connections to one target are opened and kept, so that a simple server can keep up."""

import asyncio
from collections.abc import Sized
from typing import Protocol
from weakref import WeakSet

_DISCARDED_AFTER_TROUBLE = 1000
# Python's http.server queues five, and the kernel holds up one more for a second.
_MOST_UNACCEPTED = 4
_TIME_TO_ACCEPT = 0.05


class _Pool(Protocol):
    @property
    def idle(self) -> Sized: ...
    def close_idle(self) -> None: ...


class Manners:
    """Some servers close a connection unannounced, and some serve no other while one is open."""

    def __init__(self) -> None:
        self.pools: WeakSet[_Pool] = WeakSet()
        self._left_to_discard: float = 0
        self._unaccepted: list[asyncio.Event] = []

    async def wait_to_connect(self) -> asyncio.Event:
        """Gives an event to set once the server has spoken on the new connection."""
        while len(self._unaccepted) >= _MOST_UNACCEPTED:
            await self._unaccepted[0].wait()
            self._unaccepted = [each for each in self._unaccepted if not each.is_set()]
        self._unaccepted.append(accepted := asyncio.Event())
        asyncio.get_running_loop().call_later(_TIME_TO_ACCEPT, accepted.set)
        return accepted

    @property
    def has_idle(self) -> bool:
        return any(pool.idle for pool in self.pools)

    def close_idle(self) -> None:
        for pool in self.pools:
            pool.close_idle()

    def stop_keeping(self, connections: float = _DISCARDED_AFTER_TROUBLE) -> None:
        """Close so many of the next connections after one answer each."""
        self._left_to_discard = max(self._left_to_discard, connections)
        self.close_idle()

    def keeps_next(self) -> bool:
        self._left_to_discard -= 1
        return self._left_to_discard < 0
