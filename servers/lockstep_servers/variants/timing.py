"""Servers that answer late or out of order, or end subscriptions early."""

import asyncio
import time
from collections.abc import Iterable

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import variant
from lockstep_servers.methods import subscriptions
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import PARSE_ERROR, SUBSCRIPTION_ID, notification
from lockstep_servers.seams import configure, on_response, on_wire, wrap_handler
from lockstep_servers.wire import Delay, Event


def _hold_every_other(call: Call, data: bytes) -> Iterable[Event]:
    held = call.server.state["held"] = not call.server.state.get("held")
    return (Delay(0.01), data) if held else (data,)


def _start_slowly(call: Call, message: Json, data: bytes) -> Iterable[Event]:
    wait = call.server.state.setdefault("ready", time.monotonic() + 1) - time.monotonic()
    return (Delay(wait), data) if wait > 0 else (data,)


def _listen_briefly(call: Call, listen: Handler) -> Outcome:
    async def close_soon() -> None:
        await asyncio.sleep(0.3)
        if not call.done:
            subscriptions.close(call)

    outcome = listen(call)
    call.server.spawn(close_soon())
    return outcome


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
    variant("slow-start", "Answers nothing for its first second.", on_wire(_start_slowly)),
    variant("slow-replies", "Takes 50 ms over each reply.", configure(latency_ms=50)),
    variant(
        "replies-out-of-order",
        "Holds every other reply back, so that the next one overtakes it.",
        on_response(_hold_every_other),
        transports="stdio",
    ),
    variant(
        "brief-subscriptions",
        "Ends each subscription gracefully after 0.3 s.",
        wrap_handler("subscriptions/listen", _listen_briefly),
    ),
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
)
