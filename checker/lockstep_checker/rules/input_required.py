"""The input_required result, and the client capabilities that it depends on."""

import json
from collections import Counter

from lockstep_checker.answers import ELICIT, ROOTS, SAMPLE
from lockstep_checker.outcome import ENVELOPE_CODES
from lockstep_checker.rule import (
    ANY_ROW,
    ERRORS,
    RESULTS,
    Stage,
    Verdicts,
    asking,
    watch,
)
from lockstep_checker.rules.sequels import contrasted
from lockstep_checker.run import Run
from lockstep_checker.scenarios.askers import ask_with_less, find_askers
from lockstep_checker.scenarios.calls import (
    asked_in,
    call_again,
    is_interim,
    plain_params,
)
from lockstep_checker.scenarios.steps import Steps, holds_up
from lockstep_checker.spec import facts
from lockstep_checker.spec.inputs import InputRequiredResult, MissingCapabilityData
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

NO_ASKER = "needs --allow-tool for a tool that asks for input"
ROUND_TRIPS = asking(*facts.ROUND_TRIP_METHODS)
_CAPABILITY_FOR = {ELICIT: "elicitation", SAMPLE: "sampling", ROOTS: "roots"}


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
        is_known = str(method) in _CAPABILITY_FOR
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
    "MCP373",
    "input-capability-undeclared",
    "mrtr.declared-capabilities",
    on=ROUND_TRIPS,
    title="The server asks for input that the client cannot give",
    fix="Read clientCapabilities on each request; if one is missing, do without it or send -32021.",
    needs=NO_ASKER,
    stage=Stage.CALLS,
    traffic=(call_again, ask_with_less),
)
def input_capability_undeclared(exchange: Exchange) -> Verdicts:
    if asks(exchange) and has_plain_capabilities(exchange):
        for request in asked_in(exchange).values():
            if needed := _CAPABILITY_FOR.get(str(dig(request, "method"))):
                observed = f"A request that did not declare {needed} got {request['method']}."
                yield None if needed in exchange.request.capabilities else observed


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


def _has_other_code(refused: Exchange) -> bool:
    return refused.code not in (None, facts.MISSING_CAPABILITY, *ENVELOPE_CODES)


async def _is_for_lack(run: Run, refused: Exchange) -> bool:
    steps, request, params = Steps(run.client), refused.request, plain_params(refused)

    async def asks_able_client() -> bool:
        return is_interim(await steps.ask(request.method, params))

    async def refuses_this_one() -> bool:
        return (await steps.ask(request.method, params, request.capabilities)).code == refused.code

    return await holds_up(asks_able_client, refuses_this_one)


async def _ask_again_with_less(run: Run) -> None:
    for trip in await run.once(ask_with_less):
        if _has_other_code(trip.first) and await _is_for_lack(run, trip.first):
            return


def _is_within(less: Json, more: Json) -> bool:
    return all(k in more and _is_within(as_object(v), as_object(more[k])) for k, v in less.items())


def _declares_less(one: Exchange, other: Exchange) -> bool:
    less, more = one.request.capabilities, other.request.capabilities
    is_same_call = one.request.gist == other.request.gist
    return is_same_call and less != more and _is_within(less, more)


@watch(
    "MCP375",
    "missing-capability-code",
    "caps.missing-capability-error",
    on=ERRORS,
    title="A missing client capability is not reported as -32021",
    fix="Answer with -32021, and name what is missing in `data.requiredCapabilities`.",
    needs=NO_ASKER,
    unless=("MCP012",),
    stage=Stage.CALLS,
    traffic=(_ask_again_with_less,),
)
def missing_capability_code(refused: Exchange) -> Verdicts:
    if refused.request.method not in facts.ROUND_TRIP_METHODS:
        return
    if refused.code == facts.MISSING_CAPABILITY:
        yield None
    able, unable = contrasted(refused) if _has_other_code(refused) else ([], [])
    is_split = all(map(is_interim, able)) and all(each.code == refused.code for each in unable)
    if able and is_split and _declares_less(refused, able[0]):
        observed = f"{show(refused.request.name)} asks for input, and got {refused.describe()}"
        yield f"{observed} for a client that cannot give it."


@watch(
    "MCP376",
    "missing-capability-shape",
    "caps.missing-capability-shape",
    on=ERRORS,
    title="Error -32021 does not say which capability is missing",
    fix='Send `data.requiredCapabilities` as an object, such as `{"elicitation": {}}`.',
    needs="no request was refused for a missing capability",
    unless=(ANY_ROW, "MCP124"),
    stage=Stage.CALLS,
    traffic=(call_again, ask_with_less),
)
def missing_capability_shape(exchange: Exchange) -> Verdicts:
    if exchange.code == facts.MISSING_CAPABILITY and has_plain_capabilities(exchange):
        data = dig(exchange.error, "data")
        if problem := misfit(data, MissingCapabilityData):
            yield f"In `data`: {problem}."
        else:
            yield None if data["requiredCapabilities"] else "`requiredCapabilities` is empty."


@watch(
    "MCP377",
    "extension-forced",
    "caps.extension-fallback",
    on=ROUND_TRIPS,
    title="An extension is used toward a client that did not declare it",
    fix="Answer as core MCP would, or refuse with -32021.",
    needs="needs --allow-tool, and a server that declares an extension",
    unless=("MCP119",),
    stage=Stage.CALLS,
    traffic=(call_again,),
)
def extension_forced(exchange: Exchange) -> Verdicts:
    request, kind = exchange.request, dig(exchange.result, "resultType")
    if not isinstance(kind, str):
        return
    is_plain_client = has_plain_capabilities(exchange) and "extensions" not in request.capabilities
    # The Tasks rules judge `task`.
    if is_plain_client and kind != "task" and dig(request.surface.capabilities, "extensions"):
        is_core = kind in ("complete", "input_required")
        yield None if is_core else f"A client with no extension got the resultType {show(kind)}."
