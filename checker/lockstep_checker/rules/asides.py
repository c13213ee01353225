"""Finds what came with a response: notifications, and requests for input."""

from collections.abc import Iterator
from itertools import dropwhile

from lockstep_checker.spec.facts import SUBSCRIPTION_KEY, Era
from lockstep_checker.wire.codec import Json, as_object, dig
from lockstep_checker.wire.exchange import Exchange

LOG = "notifications/message"
PROGRESS = "notifications/progress"


def is_tagged(params: object) -> bool:
    return dig(params, "_meta", SUBSCRIPTION_KEY) is not None


def is_on_subscription(exchange: Exchange, params: object) -> bool:
    """On stdio, a message with no tag only happens to follow the listen request."""
    return exchange.request.is_listen and (exchange.request.is_http or is_tagged(params))


def of_request(exchange: Exchange, method: str) -> list[Json]:
    """The `params` of such notifications, less those that a subscription carried."""
    return [p for p in exchange.notifications(method) if not is_on_subscription(exchange, p)]


def is_sent_late(exchange: Exchange, method: str) -> bool:
    """Whether such a notification followed the response."""
    values = dropwhile(lambda v: v is not exchange.response, (f.value for f in exchange.frames))
    return exchange.response is not None and any(dig(v, "method") == method for v in values)


def requests_in(exchange: Exchange, method: str) -> Iterator[Json]:
    """The `params` of such input requests, or of a legacy server's own requests."""
    if exchange.request.era is Era.LEGACY:
        asked = [message for message in exchange.others if "id" in message]
    else:
        asked = list(as_object(dig(exchange.result, "inputRequests")).values())
    return (as_object(each.get("params")) for each in asked if dig(each, "method") == method)
