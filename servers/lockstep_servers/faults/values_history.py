"""Faults that hide behind an earlier request."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.faults.values import hidden_fault
from lockstep_servers.methods import cancellation
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_REQUEST, RpcError
from lockstep_servers.seams import add_gate, before_gate, drop_gate, on_error, on_result, react

_MOST_IDS = 64


def _note_method(call: Call) -> None:
    state = call.server.state
    call.state["previous"], state["previous"] = state.get("previous"), call.method


_REMEMBERS_METHOD = before_gate("params-object", _note_method)


def _refuse_seen_id(call: Call) -> None:
    seen = call.server.state.setdefault("ids", [])
    if isinstance(call.id, str) and call.id in seen:
        raise RpcError(INVALID_REQUEST, "That id is in use")
    seen[:] = [*seen[-_MOST_IDS:], call.id]


def _lose_hints(call: Call, result: Json) -> None:
    if call.state.get("previous") == "resources/read":
        del result["ttlMs"]


def _lose_prompts(call: Call, result: Json) -> None:
    if call.state.get("previous") == "completion/complete":
        del result["prompts"][1:]


def _fail_once(call: Call) -> None:
    if call.server.state.pop("is_upset", False):
        raise RpcError(INTERNAL_ERROR, "Internal error")


def _fail_for_good(call: Call) -> None:
    state = call.server.state
    if state.get("is_poisoned"):
        raise RpcError(INTERNAL_ERROR, "The lock is poisoned")
    state["is_poisoned"] = call.params.get("uri") == "" and call.method == "resources/read"


def _exit_without_reason(call: Call) -> None:
    if call.params.get("reason", "") is None:
        call.channel.exit(1)
    cancellation.cancelled(call)


DECLARATIONS = (
    hidden_fault(
        "capabilities-kept-after-prompt",
        "Lets the request after a prompts/get go without capabilities.",
        _REMEMBERS_METHOD,
        drop_gate("meta-capabilities", when=lambda c: c.state.get("previous") == "prompts/get"),
        breaks="meta.required-fields",
        trips="required-meta",
    ),
    hidden_fault(
        "hints-lost-after-read",
        "Reuses the buffer of a read for the next prompts/list, which then lacks ttlMs.",
        _REMEMBERS_METHOD,
        on_result(_lose_hints, "prompts/list"),
        breaks="cache.hints-on-lists",
        trips="MCP005",
    ),
    hidden_fault(
        "completion-filters-prompts",
        "Filters its list of prompts in place for a completion, so the next list is short.",
        _REMEMBERS_METHOD,
        on_result(_lose_prompts, "prompts/list"),
        breaks="prompts.list-invariant",
        trips="list-changed-by-request",
    ),
    hidden_fault(
        "answered-id-still-taken",
        "Never forgets a string id, so a client cannot use one again.",
        add_gate(_refuse_seen_id, "resources/list", "prompts/list"),
        breaks="meta.envelope-accepted",
        trips="valid-request-refused",
        transports="stdio",
    ),
    hidden_fault(
        "parse-error-spoils-next",
        "Keeps the rest of a broken message, and fails the next server/discover.",
        on_error(lambda call, _: call.server.state.update(is_upset=True), -32700),
        add_gate(_fail_once, "server/discover"),
        breaks="discover.implemented",
        trips="valid-request-refused",
    ),
    hidden_fault(
        "empty-uri-poisons-lock",
        "Panics on an empty URI while it holds a lock, and fails every read after it.",
        add_gate(_fail_for_good, "resources/read"),
        breaks="meta.envelope-accepted",
        trips="valid-request-refused",
    ),
    hidden_fault(
        "cancel-reason-kills",
        "Exits when the reason for a cancellation is null.",
        react("notifications/cancelled", _exit_without_reason),
        breaks="rpc.one-response",
        trips="one-response",
        transports="stdio",
    ),
)
