"""The opening of a subscription."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import fault
from lockstep_servers.methods.subscriptions import close
from lockstep_servers.protocol import INVALID_REQUEST, SUBSCRIPTION_ID, notification
from lockstep_servers.seams import before_gate, on_notification, on_wire, refuse
from lockstep_servers.wire import Event

_LISTEN = "subscriptions/listen"
_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"


def _change_first(call: Call, message: Json, data: bytes) -> list[Event]:
    if message.get("method") != _ACKNOWLEDGED or not message["params"]["notifications"].get(
        "toolsListChanged"
    ):
        return [data]
    tag = {"_meta": {SUBSCRIPTION_ID: call.id}}
    return [notification("notifications/tools/list_changed", tag), data]


def _close_others(call: Call) -> None:
    for listener in list(call.server.listeners):
        close(listener)


def _keep_first_id(call: Call, params: Json) -> None:
    params["_meta"][SUBSCRIPTION_ID] = call.channel.state.setdefault("subscription", call.id)


def _grant_another_uri(call: Call, params: Json) -> None:
    params["notifications"].get("resourceSubscriptions", []).append("test://another")


DECLARATIONS = (
    fault(
        "change-before-acknowledgment",
        "Announces a change before it acknowledges the subscription.",
        on_wire(_change_first, _LISTEN),
        breaks="subscribe.ack-first",
        trips="MCP290",
    ),
    fault(
        "grants-too-much",
        "Grants promptsListChanged whether or not it was asked for.",
        on_notification(
            lambda call, params: params["notifications"].update(promptsListChanged=True),
            _ACKNOWLEDGED,
        ),
        breaks="subscribe.ack-shape",
        trips="MCP291",
    ),
    fault(
        "acknowledgment-untagged",
        "Leaves subscriptionId out of its acknowledgment.",
        on_notification(lambda call, params: params.pop("_meta"), _ACKNOWLEDGED),
        breaks="subscribe.id-tag",
        trips="MCP292",
    ),
    fault(
        "subscription-id-as-string",
        "Turns subscriptionId into a string.",
        on_notification(
            lambda call, params: params["_meta"].update({SUBSCRIPTION_ID: str(call.id)}),
            _ACKNOWLEDGED,
        ),
        breaks="subscribe.id-tag",
        trips="MCP292",
    ),
    fault(
        "second-subscription-refused",
        "Refuses a subscription while another is open.",
        refuse(
            lambda call: call.method == _LISTEN and call.server.listeners,
            INVALID_REQUEST,
            "Already listening",
        ),
        breaks="subscribe.concurrent",
        trips="MCP293",
        transports="stdio",
    ),
    fault(
        "subscription-replaced",
        "Ends the open subscription when another begins.",
        before_gate("params-shape", _close_others, _LISTEN),
        breaks="subscribe.concurrent",
        trips="MCP293",
        transports="stdio",
    ),
    fault(
        "grants-another-resource",
        "Adds a resource of its own choice to those that a subscription asks for.",
        on_notification(_grant_another_uri, "notifications/subscriptions/acknowledged"),
        breaks="subscribe.ack-shape",
        trips="MCP291",
    ),
    fault(
        "first-subscription-id-kept",
        "Tags every acknowledgment with the id of the first subscription.",
        on_notification(_keep_first_id, "notifications/subscriptions/acknowledged"),
        breaks="subscribe.id-tag",
        trips="MCP292",
        transports="stdio",
    ),
)
