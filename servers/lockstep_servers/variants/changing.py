"""Legal variants in which time plays a part."""

import time
from collections.abc import Iterable

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import variant
from lockstep_servers.protocol import PARSE_ERROR, SUBSCRIPTION_ID, notification
from lockstep_servers.seams import configure, on_result, on_start, on_wire
from lockstep_servers.wire import Delay, Event


def _load_late(call: Call, result: Json) -> None:
    is_loaded = time.monotonic() - call.server.state["started"] > 0.1
    if is_loaded and "nextCursor" not in result:
        result["resources"].append({"uri": "test://static-text?late", "name": "late"})


def _list_the_time(call: Call, result: Json) -> None:
    if "nextCursor" not in result:
        now = time.time_ns() // 1_000_000
        result["resourceTemplates"].append({"uriTemplate": f"at://{now}/{{key}}", "name": str(now)})


def _overlap(call: Call, result: Json) -> None:
    listed = [entry.listing for entry in call.server.catalogue.listed_by[call.method]]
    names = [listing["name"] for listing in listed]
    if result["tools"] and (start := names.index(result["tools"][0]["name"])):
        result["tools"].insert(0, listed[start - 1])


def _cancel_at_once(call: Call, message: Json, data: bytes) -> Iterable[Event]:
    if message.get("method") != "notifications/subscriptions/acknowledged":
        return (data,)
    params = {"requestId": call.id, "_meta": {SUBSCRIPTION_ID: call.id}}
    call.server.listeners.pop(call, None)
    return data, notification("notifications/cancelled", params)


def _hold_parse_errors(call: Call, message: Json, data: bytes) -> Iterable[Event]:
    is_parse_error = message.get("error", {}).get("code") == PARSE_ERROR
    return (Delay(0.05), data) if is_parse_error else (data,)


DECLARATIONS = (
    variant(
        "parse-errors-late",
        "Holds parse errors back, so that many later answers overtake them.",
        on_wire(_hold_parse_errors),
        transports="stdio",
    ),
    variant(
        "subscriptions-cancelled-at-once",
        "Ends each subscription with notifications/cancelled, right after acknowledging it.",
        on_wire(_cancel_at_once, "subscriptions/listen"),
        transports="stdio",
    ),
    variant(
        "resource-loaded-late",
        "Lists one more resource once it has been running for a moment.",
        on_start(lambda server: server.state.update(started=time.monotonic())),
        on_result(_load_late, "resources/list"),
    ),
    variant(
        "last-page-changes",
        "Ends its list of templates with one that changes every millisecond.",
        configure(page_size=1),
        on_result(_list_the_time, "resources/templates/list"),
    ),
    variant(
        "pages-overlap",
        "Begins each page of tools with the last tool of the page before.",
        configure(page_size=10),
        on_result(_overlap, "tools/list"),
    ),
)
