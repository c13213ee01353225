"""Wrong ways to keep a workflow's state. Each passes for right on one server, or with one user."""

import asyncio
import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING

from lockstep_servers.call import Call
from lockstep_servers.catalogue import structured
from lockstep_servers.codec import Json
from lockstep_servers.config import Config, FixtureError
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.methods.rounds import settled
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import INVALID_PARAMS, INVALID_REQUEST, LISTS, RpcError
from lockstep_servers.seams import (
    add_gate,
    change_config,
    drop_gate,
    on_result,
    on_start,
    wrap_gate,
    wrap_handler,
)

if TYPE_CHECKING:
    from lockstep_servers.atlas.service import Atlas
    from lockstep_servers.core import Server

_RACE_SECONDS = 0.2
_REMEMBERED = 2000

design_fault = partial(fault, base="atlas", transports="http", found_by="drill")


def _change(edit: Callable[["Atlas"], object]) -> Seam:
    def start(server: "Server") -> None:
        if "atlas" not in server.state:
            raise FixtureError("a fault of atlas works only on the base atlas")
        edit(server.state["atlas"])

    return on_start(start)


def _wrap(path: str, wrapper: Callable[..., object]) -> Seam:
    """`wrapper(method, *arguments)` runs in the place of a method, such as "trace.line"."""

    def edit(atlas: "Atlas") -> None:
        part, _, name = path.rpartition(".")
        owner = attrgetter(part)(atlas) if part else atlas
        setattr(owner, name, partial(wrapper, getattr(owner, name)))

    return _change(edit)


def _without_shared_store(config: Config) -> Config:
    settings = {**config.options.get("atlas", {}), "store": ""}
    return replace(config, options={**config.options, "atlas": settings})


def _remembered(call: Call, what: str) -> deque[str]:
    remembered: deque[str] = call.server.state.setdefault(what, deque(maxlen=_REMEMBERED))
    return remembered


def _begin_session(call: Call, result: Json) -> None:
    if call.modern and call.params["name"] == "open_snapshot":
        session = call.reply_headers["mcp-session-id"] = secrets.token_hex(16)
        _remembered(call, "sessions").append(session)


def _needs_session(call: Call) -> None:
    if not (call.modern and call.http and "handle" in call.arguments):
        return
    if "mcp-session-id" not in call.headers:
        raise RpcError(INVALID_REQUEST, "Bad request: Mcp-Session-Id is missing", status=400)
    if call.headers["mcp-session-id"] not in _remembered(call, "sessions"):
        raise RpcError(INVALID_REQUEST, "Session not found", status=404)


def _count_snapshots(atlas: "Atlas") -> None:
    query = "SELECT coalesce(max(rowid), 0) + 1 FROM snapshots"
    vars(atlas).update(
        new_seed=lambda: str(atlas.store.value(query)),
        handle_from=lambda call, seed: f"snapshot-{int(seed):06}",
    )


def _fail_open(use: Callable[[Call], object], call: Call) -> object:
    from lockstep_servers.atlas.evidence import RELEASES
    from lockstep_servers.atlas.service import Snapshot

    atlas, handle = call.server.state["atlas"], call.arguments["handle"]
    if atlas.find(handle):
        return use(call)
    atlas.trace.note(call, "used", handle)
    return Snapshot(call.principal, next(iter(RELEASES)), expires=0)


def _look_up_early(call: Call, handler: Handler) -> Outcome:
    if "idempotency_key" not in call.arguments or call.params["name"] != "open_snapshot":
        return handler(call)
    call.state["recalled"] = call.server.state["atlas"].recall(call)

    async def later() -> Json:
        await asyncio.sleep(_RACE_SECONDS)
        return await settled(handler(call) or {})

    return later()


def _traced(extra: Callable[[Call, str], Json]) -> Seam:
    def line(usual: Callable[..., Json], call: Call, event: str, handle: str) -> Json:
        return usual(call, event, handle) | extra(call, handle)

    return _wrap("trace.line", line)


def _add_own_tool(call: Call, result: Json) -> None:
    name = call.server.state.setdefault("own tool", f"status_{secrets.token_hex(4)}")
    result["tools"].append({"name": name, "inputSchema": {"type": "object"}})


def _note_cursor(call: Call, result: Json) -> None:
    if "nextCursor" in result:
        result["nextCursor"] += f".{secrets.token_hex(4)}"
        _remembered(call, "cursors").append(result["nextCursor"])


def _own_cursors_only(call: Call, check: Handler) -> Outcome:
    if "cursor" in call.params:
        if call.params["cursor"] not in _remembered(call, "cursors"):
            raise RpcError(INVALID_PARAMS, "Invalid params: unknown cursor")
        call.params["cursor"] = call.params["cursor"].partition(".")[0]
    return check(call)


def _rescale_for_legacy(call: Call, result: Json) -> None:
    scored = result.get("structuredContent", {})
    if not call.modern and "score" in scored:
        result.update(structured({**scored, "score": scored["score"] // 10}))


DECLARATIONS = (
    design_fault(
        "state-in-memory",
        "Keeps snapshots and tasks in the replica's memory, behind a friendly short id.",
        change_config(_without_shared_store),
        _wrap("handle_from", lambda _, call, seed: f"snap-{seed[:6]}"),
        breaks="stateless.no-affinity",
    ),
    design_fault(
        "state-in-session",
        "Advertises 2026-07-28, but keeps snapshots in a session behind Mcp-Session-Id.",
        change_config(_without_shared_store),
        on_result(_begin_session, "tools/call"),
        add_gate(_needs_session, "tools/call"),
        breaks="stateless.explicit-identifiers",
    ),
    design_fault(
        "store-reset-on-start",
        "Empties the shared store whenever a replica starts.",
        _change(lambda atlas: atlas.store.run("DELETE FROM snapshots")),
    ),
    design_fault(
        "tasks-orphaned",
        "Leaves a task working for ever once its replica has died.",
        _wrap("tasks.claim", lambda _, running: []),
    ),
    design_fault(
        "snapshots-numbered",
        "Numbers its handles in order.",
        _change(_count_snapshots),
        breaks="handle.unguessable",
    ),
    design_fault(
        "tenant-unchecked",
        "Serves a handle to whoever presents it.",
        _change(lambda atlas: atlas.objections.pop("foreign")),
        breaks="handle.bound-to-principal",
    ),
    design_fault(
        "evaluations-shared",
        "Shows an evaluation's task to every tenant.",
        drop_gate("task-owner"),
        breaks="tasks.authorized",
    ),
    design_fault(
        "foreign-handle-revealed",
        "Refuses another tenant's handle in other words than an unknown one.",
        _change(lambda atlas: atlas.refusals.update(foreign="The handle is another tenant's.")),
    ),
    design_fault(
        "unknown-handle-served",
        "Falls back on a default snapshot when it does not know the handle.",
        _wrap("use", _fail_open),
    ),
    design_fault(
        "idempotency-keys-shared",
        "Gives one tenant the handle of another who used the same idempotency key.",
        _wrap("key_scope", lambda _, call: [call.params["name"]]),
    ),
    design_fault(
        "revocation-ignored",
        "Goes on serving a revoked handle.",
        _change(lambda atlas: atlas.objections.pop("revoked")),
    ),
    design_fault(
        "snapshots-cached",
        "Looks each handle up once a replica, and so misses its revocation.",
        _change(lambda atlas: vars(atlas).update(find=lru_cache(_REMEMBERED)(atlas.find))),
    ),
    design_fault(
        "idempotency-ignored",
        "Acts on every copy of a repeated request.",
        _wrap("recall", lambda _, call: None),
    ),
    design_fault(
        "idempotency-races",
        "Looks for an idempotency key outside the transaction, so racing copies both act.",
        wrap_handler("tools/call", _look_up_early),
        _wrap("recall", lambda recall, call: call.state.get("recalled", recall(call))),
    ),
    design_fault(
        "expiry-ignored",
        "Goes on serving an expired handle.",
        _change(lambda atlas: atlas.objections.pop("expired")),
    ),
    design_fault(
        "handles-stored",
        "Stores handles as they are, not their hashes.",
        _wrap("digest", lambda _, handle: ascii(handle)),
    ),
    design_fault(
        "handles-traced",
        "Writes each handle's value into its trace.",
        _traced(lambda call, handle: {"handle": handle}),
    ),
    design_fault(
        "credentials-traced",
        "Writes the Authorization header into its trace.",
        _traced(lambda call, handle: {"authorization": call.headers.get("authorization")}),
    ),
    design_fault(
        "trace-id-dropped",
        "Leaves the caller's trace id out of its trace.",
        _traced(lambda call, handle: {"traceId": None}),
    ),
    design_fault(
        "tools-vary-by-replica",
        "Lists a tool that no other replica has.",
        on_result(_add_own_tool, "tools/list"),
        breaks="tools.list-invariant",
    ),
    design_fault(
        "cursors-in-memory",
        "Follows only the cursors that this replica gave out.",
        on_result(_note_cursor, *LISTS),
        wrap_gate("cursor", _own_cursors_only),
        breaks="stateless.no-affinity",
    ),
    design_fault(
        "state-key-per-replica",
        "Signs requestState with a key that each replica makes for itself.",
        on_start(lambda server: vars(server).update(state_key=secrets.token_bytes(32))),
        breaks="stateless.no-affinity",
    ),
    design_fault(
        "legacy-score-differs",
        "Scores out of 10 for legacy clients, and out of 100 for modern ones.",
        on_result(_rescale_for_legacy, "tools/call"),
    ),
)
