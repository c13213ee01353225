"""A server relies only on what the request declares, and says so when that is not enough."""

from lockstep_checker.outcome import ENVELOPE_CODES
from lockstep_checker.rule import ANY_ROW, ERRORS, Stage, Verdicts, watch
from lockstep_checker.rules.input_required import (
    CAPABILITY_FOR,
    NO_ASKER,
    ROUND_TRIPS,
    asks,
    has_plain_capabilities,
)
from lockstep_checker.rules.sequels import contrasted
from lockstep_checker.run import Run
from lockstep_checker.scenarios.askers import ask_with_less
from lockstep_checker.scenarios.calls import asked_in, call_again, is_interim, plain_params
from lockstep_checker.scenarios.steps import Steps, holds_up
from lockstep_checker.spec import facts
from lockstep_checker.spec.inputs import MissingCapabilityData
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange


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
            if needed := CAPABILITY_FOR.get(str(dig(request, "method"))):
                observed = f"A request that did not declare {needed} got {request['method']}."
                yield None if needed in exchange.request.capabilities else observed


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
