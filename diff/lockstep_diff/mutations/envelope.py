"""The members of a JSON-RPC message."""

from dataclasses import replace
from typing import Any

from lockstep_checker.draft import Draft
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import ABSENT
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.mutation import Mutation, at, choice
from lockstep_diff.near_misses import NEAR_MISSES
from lockstep_diff.values import (
    FEW_TEXTS,
    ILL_TYPED,
    INTEGERS,
    MEMBER_NAMES,
    NUMBERS,
    TEXTS,
    Literal,
)

_OTHER_METHODS = [
    f"{MADE_UP}/other",
    *MEMBER_NAMES,
    *("tools", "tools/", "tools/list/all", "/", "rpc.discover", "$/cancelRequest", "valueOf"),
    *("tools/constructor", "tools/__proto__", "list_tools", "listTools", "shutdown", "__init__"),
    *("sampling/createMessage", "roots/list", "elicitation/create", "notifications", "get"),
    *("notifications/initialized", "resources/templates", "server/", "subscriptions/x", "tasks/x"),
    *("x" * 300, *FEW_TEXTS),
]
_NOTIFICATIONS = [
    f"notifications/{MADE_UP}",
    *(facts.CANCELLED, "notifications/progress"),
    *("notifications/message", "notifications/tools/list_changed", facts.ACKNOWLEDGED),
    *("notifications/", "notifications/initialized", MADE_UP, "", "é", *MEMBER_NAMES[:3]),
]


def _ill_typed_method(draft: Draft, value: Any) -> Draft:
    """The header stays, so that the method is the only defect."""
    method = draft.message.get("method")
    changed = draft.with_member("method", value)
    is_routed = draft.legacy_version is None and isinstance(method, str)
    return changed.with_header(facts.METHOD_HEADER, method) if is_routed else changed


def _response(**members: Any) -> Any:
    return lambda draft: replace(draft, message={"jsonrpc": "2.0", "id": MADE_UP, **members})


def _renamed(old: str, new: str) -> Any:
    return lambda draft: replace(
        draft, message={new if key == old else key: v for key, v in draft.message.items()}
    )


MUTATIONS = (
    Mutation("id-integer", at("id"), INTEGERS, slot="id", domain="integer"),
    Mutation("id-string", at("id"), TEXTS, slot="id", domain="text"),
    # A subscription with such an id could not be cancelled.
    Mutation(
        "id-ill-typed", at("id"), [None, True, [], {}, [1], False, *NUMBERS], but=(facts.LISTEN,)
    ),
    Mutation(
        "jsonrpc",
        at("jsonrpc"),
        [
            *("1.0", ABSENT, 2, Literal("2.0"), "2", "2.00", "2.1", "2.0 ", " 2.0", "2.0.0", ""),
            *("3.0", "2.0\n", "v2.0", "02.0", "2x0", None, True, ["2.0"], {}),
        ],
    ),
    Mutation("method-unknown", at("method"), _OTHER_METHODS, on=(f"{MADE_UP}/method",)),
    choice(
        "method-near-miss",
        NEAR_MISSES,
        lambda draft, miss: draft.with_member("method", miss(str(draft.message.get("method")))),
    ),
    Mutation("method-ill-typed", _ill_typed_method, [5, ABSENT, None, True, [], {}, ["ping"], 0]),
    Mutation("params-ill-typed", at("params"), [[], ABSENT, {}, *ILL_TYPED[:4], [{}], False, 0]),
    Mutation(
        "extra-member",
        lambda draft, key: draft.with_member(key, {}),
        ["extra", "_meta", "", "ID", "Method", "Params", "result", "error", *MEMBER_NAMES[:2]],
        but=(facts.LISTEN,),
    ),
    choice(
        "member-renamed",
        {new: _renamed(new.lower(), new) for new in ("Method", "JSONRPC", "ID", "Params")},
    ),
    choice("no-id", {"notification": Draft.as_notification}),
    Mutation(
        "notification",
        lambda draft, method: draft.as_notification().with_member("method", method),
        _NOTIFICATIONS,
        on=("tools/list", "ping"),
    ),
    choice(
        "response",
        {
            "result": _response(result={}),
            "error": _response(error={"code": -32603, "message": "a"}),
            "null id": _response(id=None, error={"code": -32700, "message": "a"}),
            "null result": _response(result=None),
            "both": _response(result={}, error={}),
        },
        on=("tools/list",),
    ),
)
