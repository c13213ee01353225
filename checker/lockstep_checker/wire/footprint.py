"""Keeps a run that holds on to all its traffic within a bound of memory."""

from dataclasses import replace

from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.exchange import Exchange

MAX_RUN_WEIGHT = 128 * 2**20
_LARGE = 64 * 1024
"""More than any evidence shows."""


class Footprint:
    def __init__(self) -> None:
        self.weight = 0
        self._large: dict[str, Json] = {}

    def add(self, exchange: Exchange) -> None:
        """A large answer that the server has given before is kept once."""
        if exchange.size > _LARGE:
            del exchange.body[_LARGE:]
            exchange.frames = [replace(f, raw=f.raw[:_LARGE]) for f in exchange.frames]
            exchange.events = [replace(e, data=e.data and e.data[:_LARGE]) for e in exchange.events]
            if exchange.response is not None and (result := exchange.result) is not None:
                earlier = self._large.setdefault(exchange.request.method, result)
                if earlier is not result and earlier == result and not exchange.others:
                    exchange.response["result"] = exchange.result = earlier
                    self.weight += (1 + bool(exchange.body) + bool(exchange.events)) * _LARGE
                    return
        self.weight += exchange.weight
