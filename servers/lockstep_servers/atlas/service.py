"""Snapshots behind handles, and requests that take effect once.

The store never holds a handle. A repeated request gets the same one back because a handle is
derived: from a random seed that is stored, and from two things that are not, the state key and
the client's idempotency key.
"""

import base64
import hmac
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass

from lockstep_servers.atlas.leases import LeasedTasks
from lockstep_servers.atlas.store import Store
from lockstep_servers.atlas.trace import Trace, sha256
from lockstep_servers.call import Call
from lockstep_servers.catalogue import ToolError
from lockstep_servers.codec import Json, decode, encode
from lockstep_servers.protocol import limit_reached

KEY = "idempotency_key"
LONGEST_LIFE = 3600

_MOST_ROWS = 100_000
_UNKNOWN = "The handle is unknown. Open a new snapshot."


@dataclass(frozen=True)
class Snapshot:
    tenant: str | None
    release: str
    expires: float
    revoked: bool = False


class Atlas:
    def __init__(self, key: bytes, store: str, trace: str | None) -> None:
        self._key = key
        self.store = Store(store, self._sign("key check").hex())
        self.tasks = LeasedTasks(self.store)
        self.trace = Trace(trace)
        # In this order, so that another tenant never learns what became of a handle.
        self.objections: dict[str, Callable[[Call, Snapshot], bool]] = {
            "foreign": lambda call, snapshot: snapshot.tenant != call.principal,
            "revoked": lambda call, snapshot: snapshot.revoked,
            "expired": lambda call, snapshot: snapshot.expires <= time.time(),
        }
        self.refusals = {
            "unknown": _UNKNOWN,
            "foreign": _UNKNOWN,
            "revoked": "The handle was revoked. Open a new snapshot.",
            "expired": "The handle has expired. Open a new snapshot.",
        }

    def _sign(self, *parts: object) -> bytes:
        return hmac.digest(self._key, json.dumps(parts, sort_keys=True).encode(), "sha256")

    def new_seed(self) -> str:
        return secrets.token_hex(16)

    def handle_from(self, call: Call, seed: str) -> str:
        derived = self._sign("handle", seed, call.arguments.get(KEY))
        return "snap_" + base64.urlsafe_b64encode(derived[:24]).decode()

    def digest(self, handle: str) -> str:
        return sha256(handle)

    def open(self, call: Call, release: str, seconds: float) -> tuple[str, float]:
        """A new snapshot's handle, and when it expires."""

        def mint() -> Json:
            seed, snapshot = (
                self.new_seed(),
                Snapshot(call.principal, release, time.time() + seconds),
            )
            self._make_room("snapshots", kept=LONGEST_LIFE)
            row = (self.digest(self.handle_from(call, seed)), *astuple(snapshot))
            self.store.run("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)", *row)
            return {"seed": seed, "expires": snapshot.expires}

        outcome, is_new = self.once(call, mint)
        handle = self.handle_from(call, outcome["seed"])
        self.trace.note(call, "minted" if is_new else "repeated", handle)
        return handle, outcome["expires"]

    def find(self, handle: str) -> Snapshot | None:
        query = "SELECT tenant, release, expires, revoked FROM snapshots WHERE digest = ?"
        rows = self.store.run(query, self.digest(handle))
        return Snapshot(*rows[0]) if rows else None

    def use(self, call: Call) -> Snapshot:
        """The snapshot of the call's handle, if this caller may have it now."""
        snapshot = self._admit(call)
        self.trace.note(call, "used", call.arguments["handle"])
        return snapshot

    def revoke(self, call: Call) -> None:
        """Revoking twice is the same as revoking once."""
        handle = call.arguments["handle"]
        self._admit(call, despite="revoked")
        self.store.run("UPDATE snapshots SET revoked = 1 WHERE digest = ?", self.digest(handle))
        self.trace.note(call, "revoked", handle)

    def _admit(self, call: Call, despite: str = "") -> Snapshot:
        handle, reason = call.arguments["handle"], "unknown"
        if snapshot := self.find(handle):
            raised = (name for name, holds in self.objections.items() if holds(call, snapshot))
            reason = next((name for name in raised if name != despite), "")
            if not reason:
                return snapshot
        if reason == "expired":
            self.trace.note(call, "expired", handle)
        self.trace.note(call, "refused", handle, reason=reason)
        raise ToolError(self.refusals[reason])

    def once(self, call: Call, act: Callable[[], Json]) -> tuple[Json, bool]:
        """The outcome of the first request with this idempotency key, and whether it is this one.

        The look-up, the effect and the record are one transaction, so racing copies take turns.
        """
        with self.store.transaction():
            if (earlier := self.recall(call)) is not None:
                return earlier, False
            outcome = act()
            if KEY in call.arguments:
                self._make_room("requests")
                row = (*self.request_digests(call), encode(outcome), time.time() + LONGEST_LIFE)
                self.store.run("INSERT OR REPLACE INTO requests VALUES (?, ?, ?, ?)", *row)
            return outcome, True

    def recall(self, call: Call) -> Json | None:
        if KEY not in call.arguments:
            return None
        digest, arguments = self.request_digests(call)
        query = "SELECT arguments, outcome FROM requests WHERE digest = ? AND expires > ?"
        rows = self.store.run(query, digest, time.time())
        if rows and rows[0][0] != arguments:
            raise ToolError(f"That {KEY} was already used with other arguments.")
        return decode(rows[0][1]) if rows else None

    def key_scope(self, call: Call) -> list[object]:
        return [call.principal, call.params["name"]]

    def request_digests(self, call: Call) -> tuple[str, str]:
        key = self._sign("request", self.key_scope(call), call.arguments[KEY])
        return key.hex(), self._sign("arguments", call.arguments).hex()

    def _make_room(self, table: str, kept: float = 0) -> None:
        """A row is `kept` for a while past its expiry, so that its owner is told what happened."""
        self.store.run(f"DELETE FROM {table} WHERE expires < ?", time.time() - kept)
        if self.store.value(f"SELECT count(*) FROM {table}") >= _MOST_ROWS:
            raise limit_reached(table, _MOST_ROWS)
