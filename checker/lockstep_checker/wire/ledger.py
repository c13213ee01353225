"""Finds the exchange that an id or a progress token on stdout refers to."""

import weakref
from typing import Any

from lockstep_checker.wire.codec import is_integer
from lockstep_checker.wire.exchange import Ending, Exchange

REMEMBERED = 256
_MOST_OVERDUE = 50_000

_Key = tuple[bool, str]


class Ledger:
    def __init__(self) -> None:
        self._latest: dict[_Key, Exchange] = {}
        self._overdue: dict[_Key, weakref.ref[Exchange]] = {}
        """Older ones that have had no response. A slow one may be thousands of messages late."""
        self._shared: dict[_Key, None] = {}
        """Those that were used again while a response was still due."""

    def add(self, identifier: Any, exchange: Exchange) -> None:
        latest, key = self._latest, _key(identifier)
        before = latest.pop(key, None)
        if key in self._overdue or (before is not None and before.response is None):
            _keep(self._shared, key, None)
        latest[key] = exchange
        self._overdue.pop(key, None)
        if len(latest) <= REMEMBERED:
            return
        held = latest.pop(oldest := next(iter(latest)))
        if held.request.is_listen and held.ending is Ending.OPEN and not held.abandoned:
            latest[oldest] = held
        elif held.response is None:
            _keep(self._overdue, oldest, weakref.ref(held))

    def find(self, identifier: Any) -> Exchange | None:
        """An id that comes back with another type finds its request too."""
        if identifier is None:
            return None
        is_text, text = key = _key(identifier)
        exact = self._latest.get(key)
        if exact is None and key in self._overdue:
            exact = self._overdue[key]()
        if exact is not None and exact.response is None:
            return exact
        other = self._latest.get((not is_text, text))
        return other if exact is None or (other is not None and other.response is None) else exact

    def may_be_late(self, identifier: Any) -> bool:
        """Whether a response may still be due to an exchange that cannot be found any more."""
        key = _key(identifier)
        is_lost = key in self._overdue and self._overdue[key]() is None
        return identifier is not None and (is_lost or key in self._shared)


def _keep(table: dict[_Key, Any], key: _Key, value: Any) -> None:
    table[key] = value
    if len(table) > _MOST_OVERDUE:
        del table[next(iter(table))]


def _key(identifier: Any) -> _Key:
    if isinstance(identifier, dict | list):
        return False, type(identifier).__name__
    return type(identifier) is str, str(int(identifier) if is_integer(identifier) else identifier)
