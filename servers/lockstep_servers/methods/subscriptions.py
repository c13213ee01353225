"""subscriptions/listen, and the announcing of changes to listeners of both eras."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Catalogue
from lockstep_servers.codec import Json
from lockstep_servers.protocol import SUBSCRIPTION_ID, TASKS, limit_reached, notification

if TYPE_CHECKING:
    from lockstep_servers.core import Server

_FAMILIES = ("tools", "prompts", "resources")


def task_capability(call: Call) -> None:
    if "taskIds" in call.params.get("notifications", ()) and call.server.config.offers_tasks:
        call.require(("extensions", TASKS))


def listen(call: Call) -> None:
    server, asked = call.server, call.params["notifications"]
    if len(server.listeners) >= (limit := server.config.limits.subscriptions):
        raise limit_reached("subscriptions", limit)
    granted: Json = {
        f"{family}ListChanged": True
        for family in _FAMILIES
        if asked.get(f"{family}ListChanged") and server.config.offers(family, "listChanged")
    }
    if asked.get("resourceSubscriptions") and server.config.offers("resources", "subscribe"):
        granted["resourceSubscriptions"] = asked["resourceSubscriptions"]
    if asked.get("taskIds") and server.config.offers_tasks:
        tasks = filter(None, map(server.tasks.get, asked["taskIds"]))
        granted["taskIds"] = [task.id for task in tasks if task.owner == call.principal]
    server.listeners[call] = granted
    deliver(call, "notifications/subscriptions/acknowledged", {"notifications": granted})


def deliver(listener: Call, method: str, params: Json) -> None:
    listener.send(notification(method, {**params, "_meta": {SUBSCRIPTION_ID: listener.id}}))


def close(listener: Call) -> None:
    """One page asks for a result and another for a cancellation, so stdio gets both."""
    listener.reply({"_meta": {SUBSCRIPTION_ID: listener.id}})
    if not listener.http:
        deliver(listener, "notifications/cancelled", {"requestId": listener.id})


def publish(server: "Server", method: str, params: Json, wants: Callable[[Json], object]) -> None:
    for listener, granted in list(server.listeners.items()):
        if wants(granted):
            deliver(listener, method, params)


def change_catalogue(server: "Server", catalogue: Catalogue) -> None:
    """Serve another catalogue from now on, and announce each list that differs."""
    before, server.catalogue = server.catalogue, catalogue
    for family in _FAMILIES:
        changed = getattr(before, family) != getattr(catalogue, family)
        if changed and server.config.offers(family, "listChanged"):
            _list_changed(server, family)


def _list_changed(server: "Server", family: str) -> None:
    method = f"notifications/{family}/list_changed"
    publish(server, method, {}, lambda granted: granted.get(f"{family}ListChanged"))
    for session in server.sessions.values():
        if session.listener:
            session.listener.send(notification(method, {}))


def resource_updated(server: "Server", uri: str) -> None:
    method, params = "notifications/resources/updated", {"uri": uri}
    publish(server, method, params, lambda granted: uri in granted.get("resourceSubscriptions", ()))
    for session in server.sessions.values():
        if session.listener and uri in session.subscribed:
            session.listener.send(notification(method, params))
