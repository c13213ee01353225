"""What subscriptions carry: what was asked for, and nothing else."""

from lockstep_checker.rule import ASIDES, EXCHANGES, Breach, Stage, Verdicts, asking, watch
from lockstep_checker.rules.asides import LOG, PROGRESS, is_on_subscription, is_tagged, of_request
from lockstep_checker.scenarios.calls import call_again
from lockstep_checker.scenarios.vigil import FEATURES, RESOURCE_FILTER
from lockstep_checker.spec import facts
from lockstep_checker.spec.params import SubscriptionFilter
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dig, same_id, show
from lockstep_checker.wire.exchange import Exchange

UPDATED = "notifications/resources/updated"
_FILTER_FOR = {
    **{f"notifications/{feature}/list_changed": f"{feature}ListChanged" for feature in FEATURES},
    UPDATED: RESOURCE_FILTER,
}
_NO_CHANGES = "needs --allow-tool for a tool that changes a list or a resource"


def _plain_filter(exchange: Exchange) -> Json | None:
    """None if it is ill-typed or has members of an extension, which then sets what it carries."""
    asked = as_object(exchange.request.params.get("notifications"))
    is_plain = asked.keys() <= set(_FILTER_FOR.values()) and not misfit(asked, SubscriptionFilter)
    return asked if is_plain and not exchange.request.oddities else None


@watch(
    "MCP360",
    "subscription-filter-ignored",
    "subscribe.filter",
    on=ASIDES,
    title="A subscription carries what it did not ask for",
    fix="Check each notification against the subscription's filter; progress goes with its call.",
    needs=_NO_CHANGES,
    unless=("MCP351",),
    stage=Stage.CALLS,
    traffic=(call_again,),
)
def subscription_filter_ignored(exchange: Exchange) -> Verdicts:
    if not exchange.request.is_listen or (asked := _plain_filter(exchange)) is None:
        return
    for message in exchange.others:
        method = str(message.get("method"))
        if "id" in message or method in (facts.ACKNOWLEDGED, facts.CANCELLED, LOG):
            continue
        if is_on_subscription(exchange, message.get("params")):
            is_wanted = asked.get(_FILTER_FOR.get(method, ""))
            yield None if is_wanted else f"A subscription to {show([*asked])} got {show(method)}."


@watch(
    "MCP361",
    "change-outside-subscription",
    "subscribe.filter",
    "http.sse-related-only",
    on=EXCHANGES,
    title="A change is announced outside any subscription",
    fix="Send change notifications only on subscriptions that asked for them, with their id.",
    unless=("MCP292",),
    stage=Stage.CALLS,
    traffic=(call_again,),
)
def change_outside_subscription(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.is_listen or not request.is_request:
        return
    yield None
    for method in _FILTER_FOR if exchange.others else ():
        if exchange.notifications(method):
            # A change that a call has made could be said to concern that call.
            is_unrelated = request.is_http and request.method != "tools/call"
            cites = change_outside_subscription.tests[: 1 + is_unrelated]
            yield Breach(f"{method} came with the answer to {show(request.method)}.", cites=cites)


@watch(
    "MCP362",
    "subscription-id-outside",
    "subscribe.id-only-on-listen",
    on=ASIDES,
    title="A request's own notification has a subscriptionId",
    fix=f"Put `{facts.SUBSCRIPTION_KEY}` only in the messages of a subscription.",
    needs="needs --allow-tool for a tool that logs or reports progress",
    stage=Stage.CALLS,
    traffic=(call_again,),
)
def subscription_id_outside(exchange: Exchange) -> Verdicts:
    for method in (PROGRESS, LOG):
        for params in of_request(exchange, method):
            yield f"{method} has one." if is_tagged(params) else None


def _is_part_of(uri: str, subscribed: str) -> bool:
    """Loose, since a server may normalise a URI and alone knows what is a part of what."""
    whole = subscribed.partition("#")[0].partition("?")[0].rstrip("/")
    return uri.casefold().startswith(whole.casefold()) or "%" in uri + whole


@watch(
    "MCP363",
    "resource-update-uri",
    "resources.updated-shape",
    on=ASIDES,
    title="An update does not name a subscribed resource",
    fix="Give `uri`, and send the update only to subscriptions that list that resource.",
    needs="needs --allow-tool for a tool that changes a resource",
    unless=("MCP360",),
    stage=Stage.CALLS,
    traffic=(call_again,),
)
def resource_update_uri(exchange: Exchange) -> Verdicts:
    for params in exchange.notifications(UPDATED):
        uri, asked = params.get("uri", ABSENT), dig(_plain_filter(exchange), RESOURCE_FILTER)
        if not isinstance(uri, str):
            yield f"Its `uri` is {show(uri)}."
        elif asked and is_on_subscription(exchange, params):
            is_asked = any(_is_part_of(uri, subscribed) for subscribed in asked)
            yield None if is_asked else f"A subscription to {show(asked)} got one for {show(uri)}."


@watch(
    "MCP364",
    "subscription-close-shape",
    "subscribe.close-shape",
    on=asking(facts.LISTEN),
    title="The result that ends a subscription lacks its subscriptionId",
    fix=f"Put the listen request's id under `{facts.SUBSCRIPTION_KEY}` in the result's `_meta`.",
    needs="the server ended no subscription itself",
    unless=("MCP290", "MCP292", "MCP113"),
)
def subscription_close_shape(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.is_request and exchange.result is not None:
        tag = as_object(exchange.result.get("_meta")).get(facts.SUBSCRIPTION_KEY, ABSENT)
        is_right = same_id(tag, request.id) or request.oddities
        yield None if is_right else f"It is {show(tag)}, not {show(request.id)}."
