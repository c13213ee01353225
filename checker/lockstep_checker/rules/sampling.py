"""Requests for the client's model."""

from itertools import pairwise

from lockstep_checker.answers import SAMPLE
from lockstep_checker.rule import ASIDES, BOTH, RESULTS, Stage, Verdicts, watch
from lockstep_checker.rules.asides import requests_in
from lockstep_checker.rules.input_required import ROUND_TRIPS, asks, has_plain_capabilities
from lockstep_checker.scenarios.askers import ask_with_less, find_askers
from lockstep_checker.spec.inputs import CreateMessageRequestParams
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import Json, objects_in, show
from lockstep_checker.wire.exchange import Exchange

_NO_SAMPLING = "needs --allow-tool for a tool that uses sampling"
_NO_TOOL_USE = f"{_NO_SAMPLING} with tools"


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return objects_in(content if isinstance(content, list) else [content])


def _ids(message: Json, kind: str, member: str) -> set[str]:
    return {str(block.get(member)) for block in _blocks(message) if block.get("type") == kind}


@watch(
    "MCP410",
    "sampling-shape",
    "sampling.request-shape",
    on=(RESULTS, ASIDES),
    title="A sampling request is malformed",
    fix="Give `maxTokens`, and `messages` from `user` or `assistant`; use `systemPrompt` for more.",
    eras=BOTH,
    needs=_NO_SAMPLING,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def sampling_shape(exchange: Exchange) -> Verdicts:
    for params in requests_in(exchange, SAMPLE):
        problem = misfit(params, CreateMessageRequestParams)
        yield problem and f"{problem}."


@watch(
    "MCP411",
    "sampling-tools-undeclared",
    "sampling.tools-declared",
    on=ROUND_TRIPS,
    title="A sampling request offers tools to a client that cannot use them",
    fix="Send `tools` and `toolChoice` only if the request declares `sampling.tools`.",
    needs=_NO_TOOL_USE,
    unless=("MCP373",),
    stage=Stage.CALLS,
    traffic=(ask_with_less,),
)
def sampling_tools_undeclared(exchange: Exchange) -> Verdicts:
    if not asks(exchange) or not has_plain_capabilities(exchange):
        return
    declared = exchange.request.capabilities.get("sampling")
    for params in requests_in(exchange, SAMPLE):
        if isinstance(declared, dict) and (params.get("tools") or params.get("toolChoice")):
            yield None if "tools" in declared else "The client declared sampling without tools."


@watch(
    "MCP412",
    "sampling-includes-context",
    "sampling.include-context",
    on=RESULTS,
    title="A sampling request uses a deprecated includeContext",
    fix="Leave `includeContext` out, and put what the model needs in the messages.",
    owner="application",
    needs=_NO_SAMPLING,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def sampling_includes_context(exchange: Exchange) -> Verdicts:
    for params in requests_in(exchange, SAMPLE):
        scope = params.get("includeContext")
        yield f"It is {show(scope)}." if scope in ("thisServer", "allServers") else None


@watch(
    "MCP413",
    "tool-results-mixed",
    "sampling.tool-results-alone",
    on=(RESULTS, ASIDES),
    title="A sampling message mixes tool results with other content",
    fix="Put the tool results in a user message of their own.",
    owner="application",
    eras=BOTH,
    needs=_NO_TOOL_USE,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def tool_results_mixed(exchange: Exchange) -> Verdicts:
    for params in requests_in(exchange, SAMPLE):
        for message in objects_in(params.get("messages")):
            kinds = sorted({str(block.get("type")) for block in _blocks(message)})
            if "tool_result" in kinds and message.get("role") == "user":
                yield None if len(kinds) == 1 else f"A message has blocks of {show(kinds)}."


@watch(
    "MCP414",
    "tool-use-unanswered",
    "sampling.tool-use-answered",
    on=(RESULTS, ASIDES),
    title="A sampling request has a tool use with no result",
    fix="Follow each message that uses tools with one that has a `tool_result` for every id.",
    owner="application",
    eras=BOTH,
    needs=_NO_TOOL_USE,
    unless=("MCP410",),
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def tool_use_unanswered(exchange: Exchange) -> Verdicts:
    for params in requests_in(exchange, SAMPLE):
        for message, following in pairwise([*objects_in(params.get("messages")), {}]):
            answered = _ids(following, "tool_result", "toolUseId")
            for use in sorted(_ids(message, "tool_use", "id")):
                yield None if use in answered else f"The next message does not answer {show(use)}."
