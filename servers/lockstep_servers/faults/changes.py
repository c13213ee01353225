"""Changes that are not announced, or are announced to the wrong listeners."""

from collections.abc import Iterable

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Declaration, Seam, fault
from lockstep_servers.methods import subscriptions
from lockstep_servers.plan import Handler
from lockstep_servers.protocol import SUBSCRIPTION_ID, notification
from lockstep_servers.seams import on_notification, on_result, on_wire, send_also, wrap_handler
from lockstep_servers.showcase.changes import WATCHED
from lockstep_servers.wire import Event

_LISTEN = "subscriptions/listen"
_UPDATED = "notifications/resources/updated"


def _withheld(method: str) -> Seam:
    def withhold(call: Call, message: Json, data: bytes) -> Iterable[Event]:
        return () if message.get("method") == method else (data,)

    return on_wire(withhold, _LISTEN)


def _silent(feature: str, code: str) -> Declaration:
    return fault(
        f"{feature}-change-unannounced",
        f"Grants {feature}ListChanged, and says nothing when its {feature} change.",
        _withheld(f"notifications/{feature}/list_changed"),
        breaks=f"{feature}.list-changed",
        trips=code,
    )


def _grant_lists_too(call: Call, listen: Handler) -> None:
    listen(call)
    call.server.listeners.get(call, {}).update(toolsListChanged=True, promptsListChanged=True)


def _grant_any_resource(call: Call, listen: Handler) -> None:
    listen(call)
    if "resourceSubscriptions" in (granted := call.server.listeners.get(call, {})):
        granted["resourceSubscriptions"] = [WATCHED]


def _list_changed(call: Call) -> Json:
    return notification("notifications/tools/list_changed", {})


def _own_change(call: Call) -> Json | None:
    return _list_changed(call) if call.params["name"] == "test_trigger_tool_change" else None


def _close_at_once(call: Call, listen: Handler) -> None:
    listen(call)
    subscriptions.close(call)


def _list_watched_last(call: Call, result: Json) -> None:
    result.get("resources", []).sort(key=lambda listed: listed["uri"] == WATCHED)


DECLARATIONS = (
    fault(
        "list-changes-to-everyone",
        "Announces list changes on every subscription, whatever its filter.",
        wrap_handler(_LISTEN, _grant_lists_too),
        breaks="subscribe.filter",
        trips="MCP360",
    ),
    fault(
        "list-change-with-call",
        "Announces a change with the call that made it, as in 2025-11-25.",
        send_also(_own_change, "tools/call"),
        breaks="subscribe.filter",
        trips="MCP361",
    ),
    fault(
        "list-change-on-any-stream",
        "Puts a tools/list_changed on the stream of every prompts/list.",
        send_also(_list_changed, "prompts/list"),
        breaks="subscribe.filter http.sse-related-only",
        trips="MCP361",
        transports="http",
    ),
    fault(
        "update-without-uri",
        "Leaves `uri` out of notifications/resources/updated.",
        on_notification(lambda call, params: params.pop("uri"), _UPDATED),
        breaks="resources.updated-shape",
        trips="MCP363",
    ),
    fault(
        "updates-to-every-subscriber",
        "Announces an update to all who subscribed to any resource.",
        wrap_handler(_LISTEN, _grant_any_resource),
        on_result(_list_watched_last, "resources/list"),
        breaks="resources.updated-shape",
        trips="MCP363",
    ),
    fault(
        "subscription-closed-without-id",
        "Ends each subscription at once, with a result that has no subscriptionId.",
        wrap_handler(_LISTEN, _close_at_once),
        on_result(lambda call, result: result["_meta"].pop(SUBSCRIPTION_ID), _LISTEN),
        breaks="subscribe.close-shape",
        trips="MCP364",
    ),
    _silent("tools", "MCP365"),
    _silent("prompts", "MCP366"),
    _silent("resources", "MCP367"),
    fault(
        "resource-update-unannounced",
        "Grants resourceSubscriptions, and says nothing when a resource changes.",
        _withheld(_UPDATED),
        breaks="resources.updated",
        trips="MCP368",
    ),
)
