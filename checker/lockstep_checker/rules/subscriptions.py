"""Opening a subscription. What it then carries takes a tool call to bring about."""

import math
import time

from lockstep_checker.outcome import Outcome
from lockstep_checker.request import Request
from lockstep_checker.rule import SEQUELS, Row, Verdicts, asking, breach, watch
from lockstep_checker.rules.sequels import is_sound, steps_to
from lockstep_checker.run import Run
from lockstep_checker.scenarios.steps import Steps
from lockstep_checker.scenarios.vigil import FEATURES
from lockstep_checker.spec import facts
from lockstep_checker.spec.params import SubscriptionFilter
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dig, same_id, show
from lockstep_checker.wire.exchange import Exchange

_NOT_SERVED = "the server does not serve subscriptions/listen"
_SOON = 3
OUTLIVING = 12
"""For how many requests a subscription has to last, to show that the other did not time out."""
CHANGE_NOTIFICATIONS = (
    *(f"notifications/{feature}/list_changed" for feature in FEATURES),
    "notifications/resources/updated",
    "notifications/tasks",
)


def _filters(run: Run) -> list[Json]:
    everything = {f"{feature}ListChanged": True for feature in FEATURES}
    one = {"toolsListChanged": True, "promptsListChanged": False}
    return [{**everything, **run.surface.announcements}, one, {}]


async def listen_to_announcements(run: Run) -> Exchange:
    listen = await run.call(facts.LISTEN, {"notifications": run.surface.announcements})
    await run.client.cancel(listen)
    listen.abandoned = listen.is_served
    return listen


async def listen_briefly(run: Run) -> None:
    if run.client.is_legacy:
        return
    if run.surface.announcements:
        await run.once(listen_to_announcements)
        # With no filter. It goes out while no other is open, which could be why it is refused.
        if (bare := await run.send(run.draft(facts.LISTEN), hasty=True)).is_served:
            await run.client.cancel(bare)
    for wanted in _filters(run):
        listen = await run.send(run.draft(facts.LISTEN, {"notifications": wanted}), hasty=True)
        if listen.is_served:
            await run.send(run.plain())
            await run.client.cancel(listen)


def _of_subscription(exchange: Exchange) -> list[Json]:
    """On stdio, what is not tagged may be anyone's, unless only a subscription carries it."""
    return [
        message
        for message in exchange.others
        if "method" in message
        and (
            exchange.request.is_http
            or message["method"] in (facts.ACKNOWLEDGED, *CHANGE_NOTIFICATIONS)
            or dig(message, "params", "_meta", facts.SUBSCRIPTION_KEY) is not None
        )
    ]


@watch(
    "MCP290",
    "acknowledgment-not-first",
    "subscribe.ack-first",
    on=asking(facts.LISTEN),
    title="A subscription does not begin with its acknowledgment",
    fix=f"Send {facts.ACKNOWLEDGED} before anything else.",
    unless=("one-response",),
    needs=_NOT_SERVED,
    traffic=(listen_briefly,),
)
def acknowledgment_not_first(exchange: Exchange) -> Verdicts:
    if not exchange.request.is_request or exchange.error:
        return
    if messages := _of_subscription(exchange):
        first = messages[0]["method"]
        yield None if first == facts.ACKNOWLEDGED else f"It began with {show(first)}."
    elif exchange.result is not None:
        yield "It was closed with a result, and never acknowledged."
    elif exchange.is_stream and exchange.status == 200 and not exchange.abandoned:
        yield "Its stream opened, and no acknowledgment came."


@watch(
    "MCP291",
    "acknowledgment-shape",
    "subscribe.ack-shape",
    on=asking(facts.LISTEN),
    title="An acknowledgment grants the wrong things",
    fix="List in `notifications` only what was asked for and is supported.",
    yields_to=("MCP200", "MCP230", "MCP250"),
    needs=_NOT_SERVED,
    traffic=(listen_briefly,),
)
def acknowledgment_shape(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.oddities:
        return
    asked = as_object(request.params.get("notifications"))
    for params in (
        exchange.notifications(facts.ACKNOWLEDGED) if not misfit(asked, SubscriptionFilter) else ()
    ):
        granted = params.get("notifications", ABSENT)
        if misfit(granted, SubscriptionFilter):
            yield f"Its `notifications` is {show(granted)}."
            continue
        yield None
        for key in (f"{feature}ListChanged" for feature in FEATURES):
            if granted.get(key) and not asked.get(key):
                yield f"It grants {key}, which was not asked for."
            elif granted.get(key) and request.surface.lacks(key.removesuffix("ListChanged")):
                yield f"It grants {key}, though the server does not declare the feature."
        # Counted, not compared, since a server may write a URI in its own way.
        uris = [set(each.get("resourceSubscriptions") or ()) for each in (granted, asked)]
        if len(uris[0]) > len(uris[1]):
            yield "It grants resourceSubscriptions that were not asked for."


@watch(
    "MCP292",
    "subscription-id",
    "subscribe.id-tag",
    on=asking(facts.LISTEN),
    title="A subscription's notification lacks the right subscriptionId",
    fix=f"Put the listen request's id, unchanged, under `{facts.SUBSCRIPTION_KEY}`.",
    needs=_NOT_SERVED,
    traffic=(listen_briefly,),
)
def subscription_id(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if not request.is_request or request.oddities:
        return
    for message in _of_subscription(exchange):
        if message["method"] in (facts.ACKNOWLEDGED, *CHANGE_NOTIFICATIONS):
            tag = as_object(dig(message, "params", "_meta")).get(facts.SUBSCRIPTION_KEY, ABSENT)
            observed = f"In {message['method']} it is {show(tag)}, not {show(request.id)}."
            yield None if same_id(tag, request.id) else observed


async def _listen_twice(run: Run) -> None:
    params = {"notifications": run.surface.announcements}
    if not params["notifications"]:
        return
    await run.once(listen_briefly)
    steps = Steps(run.client)
    first = await steps.send(run.draft(facts.LISTEN, params), hasty=True)
    await steps.send(run.plain())
    if first.is_served and first.closed_at == math.inf:
        second = await steps.send(run.draft(facts.LISTEN, params))
        await steps.send(run.plain())
        if first.closed_at < math.inf:
            await steps.send(run.plain())
            await steps.send(run.plain())
            # A server may end every subscription of its own accord.
            lifetime = time.monotonic() - first.started
            await second.until(lambda: second.closed_at < math.inf, lifetime + run.link.patience)
            for _ in range(OUTLIVING - _SOON):
                await steps.send(run.plain())
        await run.client.cancel(second)
    await run.client.cancel(first)


def _is_second(request: Request) -> bool:
    has_first = any(step.request.is_listen and step.is_served for step in request.earlier)
    return has_first and is_sound(request)


@watch(
    "MCP293",
    "one-subscription-only",
    "subscribe.concurrent",
    on=SEQUELS,
    title="A client cannot hold two subscriptions at once",
    fix="Keep subscriptions by request id, not one for each client.",
    needs="the server declares no listChanged or subscribe",
    traffic=(_listen_twice,),
    rows=(
        Row(
            "A second subscription",
            _is_second,
            blames=Outcome((), lambda exchange: not exchange.is_served),
            on=(facts.LISTEN,),
            rank=-2,
        ),
    ),
)
def one_subscription_only(last: Exchange) -> Verdicts:
    """The first has to end as the second begins, and the second to last several times as long."""
    steps = steps_to(last)[-OUTLIVING - 3 :]
    if len(steps) < OUTLIVING + 3 or not all(step.request.is_listen for step in steps[:3:2]):
        return
    first, _, second, *after = steps
    if all(step.is_served and is_sound(step.request) for step in steps):
        is_ended = second.started < first.closed_at < after[_SOON].started
        if is_ended and second.closed_at > last.started + last.seconds:
            yield breach("A second subscription ended the first.", second, first)
