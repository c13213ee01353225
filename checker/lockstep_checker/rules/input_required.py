"""The input_required result."""

import json
from collections import Counter

from lockstep_checker.answers import ELICIT, ROOTS, SAMPLE
from lockstep_checker.rule import RESULTS, Stage, Verdicts, asking, watch
from lockstep_checker.scenarios.askers import find_askers
from lockstep_checker.scenarios.calls import asked_in, is_interim
from lockstep_checker.spec import facts
from lockstep_checker.spec.inputs import InputRequiredResult
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

NO_ASKER = "needs --allow-tool for a tool that asks for input"
ROUND_TRIPS = asking(*facts.ROUND_TRIP_METHODS)
CAPABILITY_FOR = {ELICIT: "elicitation", SAMPLE: "sampling", ROOTS: "roots"}


def asks(exchange: Exchange) -> bool:
    return exchange.request.method in facts.ROUND_TRIP_METHODS and is_interim(exchange)


def has_plain_capabilities(exchange: Exchange) -> bool:
    """Whether there is only one way to read what the client declared."""
    request = exchange.request
    return facts.CAPABILITIES_KEY in request.meta and not request.may_be_unread


@watch(
    "MCP370",
    "input-required-shape",
    "mrtr.result-shape",
    on=RESULTS,
    title="An input_required result is malformed",
    fix="Give it `inputRequests` as an object, `requestState` as a string, or both.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def input_required_shape(exchange: Exchange) -> Verdicts:
    if asks(exchange):
        result = as_object(exchange.result)
        problem = misfit(result, InputRequiredResult)
        if result.keys().isdisjoint(("inputRequests", "requestState")):
            problem = "It has neither `inputRequests` nor `requestState`"
        yield problem and f"{problem}."


@watch(
    "MCP371",
    "input-request-kind",
    "mrtr.request-kinds",
    on=RESULTS,
    title="An input request is not elicitation, sampling or roots",
    fix=f"Make each value of `inputRequests` a request for {ELICIT}, {SAMPLE} or {ROOTS}.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def input_request_kind(exchange: Exchange) -> Verdicts:
    for key, request in asked_in(exchange).items() if asks(exchange) else ():
        method = dig(request, "method")
        is_known = str(method) in CAPABILITY_FOR
        yield None if is_known else f"The `method` of {show(key)} is {show(method)}."


@watch(
    "MCP372",
    "input-key-repeated",
    "mrtr.unique-keys",
    on=ROUND_TRIPS,
    title="Two input requests have the same key",
    fix="Give each request in `inputRequests` a key of its own.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def input_key_repeated(exchange: Exchange) -> Verdicts:
    if asks(exchange) and asked_in(exchange):
        raw = next(frame.raw for frame in exchange.frames if frame.value is exchange.response)
        try:
            pairs = json.loads(raw.decode(errors="replace"), object_pairs_hook=list, parse_int=str)
        except ValueError:
            return  # Only the start of a large answer is kept.
        requests = dict(dict(pairs)["result"])["inputRequests"]
        for key, count in Counter(key for key, _ in requests).items():
            yield None if count == 1 else f"The key {show(key)} is used {count} times."


@watch(
    "MCP374",
    "cache-hints-on-interim",
    "cache.no-hints-on-interim",
    on=RESULTS,
    title="An input_required result has cache hints",
    fix="Put `ttlMs` and `cacheScope` only on complete results.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def cache_hints_on_interim(exchange: Exchange) -> Verdicts:
    if asks(exchange):
        hints = [key for key in ("ttlMs", "cacheScope") if key in as_object(exchange.result)]
        yield f"One for {exchange.request.method} has {show(hints)}." if hints else None
