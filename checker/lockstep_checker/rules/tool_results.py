"""What a tool gives back, and how failures are reported."""

import re

from lockstep_checker.outcome import ENVELOPE_CODES
from lockstep_checker.request import Request
from lockstep_checker.rule import (
    ANY_ROW,
    BOTH,
    ERRORS,
    SEQUELS,
    Stage,
    Verdicts,
    asking,
    breach,
    watch,
)
from lockstep_checker.rules.content import blocks_in
from lockstep_checker.rules.sequels import is_sound
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    call_again,
    call_each_tool,
    has_succeeded,
    is_refusal,
    quick_tools,
    tool_params,
)
from lockstep_checker.scenarios.steps import Steps
from lockstep_checker.spec import facts
from lockstep_checker.spec.shapes import CallToolResult, misfit
from lockstep_checker.spec.validation import violations
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP
from lockstep_checker.wire.oddities import Oddity

_ALWAYS_FAILS = "test_error_handling"
"""In the official suite's surface, a tool whose own work fails."""
_NEVER_RAN = (None, facts.METHOD_NOT_FOUND, facts.MISSING_CAPABILITY, *ENVELOPE_CODES)
_OWNS_UP = re.compile(r"(?i)\binternal (server )?error\b|^Traceback \(most recent")


def _call_result(exchange: Exchange) -> Json | None:
    """None for a task of either revision, and for a result type of some other extension."""
    result = exchange.result
    if result is None or "task" in result:
        return None
    return result if result.get("resultType", "complete") == "complete" else None


@watch(
    "MCP300",
    "tool-result-shape",
    "tools.result-shape",
    on="tools/call",
    title="The result of tools/call is malformed",
    fix="Always send `content` as an array of blocks, and `isError` as a boolean or not at all.",
    eras=BOTH,
    needs="needs --allow-tool",
    stage=Stage.CALLS,
    traffic=(call_again,),
)
def tool_result_shape(exchange: Exchange) -> Verdicts:
    if (result := _call_result(exchange)) is not None:
        problem = misfit(result, CallToolResult)
        yield problem and f"{problem}."


@watch(
    "MCP301",
    "output-schema-broken",
    "tools.output-schema",
    on=asking("tools/call"),
    title="A tool's result does not fit its outputSchema",
    fix="Return `structuredContent` that the schema accepts, or set `isError`.",
    owner="application",
    eras=BOTH,
    since="2025-06-18",
    needs="needs --allow-tool for a tool with an outputSchema",
    unless=(ANY_ROW, "MCP300"),
    stage=Stage.CALLS,
    traffic=(call_each_tool,),
)
def output_schema_broken(exchange: Exchange) -> Verdicts:
    result, request = _call_result(exchange), exchange.request
    if result is None or result.get("isError") or request.oddities - {Oddity.BIG_NUMBER}:
        return
    schema = dig(request.surface.tools, str(request.name), "outputSchema")
    if not isinstance(schema, dict):
        return
    if "structuredContent" not in result:
        yield f"{show(request.name)} returned no structuredContent."
    elif (found := violations(schema, result["structuredContent"])) is not None:
        yield f"In the structuredContent of {show(request.name)}, {found[0]}." if found else None


@watch(
    "MCP302",
    "structured-without-text",
    "tools.structured-as-text",
    on="tools/call",
    title="A structured result has no text for older clients",
    fix="Add a text block that holds the same JSON.",
    eras=BOTH,
    since="2025-06-18",
    needs="needs --allow-tool for a tool that returns structuredContent",
    unless=("MCP300", "MCP270"),
    stage=Stage.CALLS,
    traffic=(call_each_tool,),
)
def structured_without_text(exchange: Exchange) -> Verdicts:
    # The specification's own examples put prose in that block, so any text will do.
    if dig(_call_result(exchange), "structuredContent") is not None:
        has_text = any(block.get("type") == "text" for block in blocks_in(exchange))
        yield None if has_text else "A result has structuredContent and no text block."


@watch(
    "MCP303",
    "embedded-without-resources",
    "tools.embedded-needs-resources",
    on="tools/call",
    title="A tool embeds a resource, but the server has no resources capability",
    fix="Declare and serve `resources`, or return the content in another kind of block.",
    owner="application",
    eras=BOTH,
    since="2025-06-18",
    needs="needs --allow-tool for a tool that embeds a resource",
    stage=Stage.CALLS,
    traffic=(call_each_tool,),
)
def embedded_without_resources(exchange: Exchange) -> Verdicts:
    surface = exchange.request.surface
    if any(block.get("type") == "resource" for block in blocks_in(exchange)):
        # A server that lists resources has only forgotten to declare them.
        is_lacking = surface.lacks("resources") and not surface.resources
        yield "A result has a `resource` block." if is_lacking else None


def _is_valid_call(request: Request) -> bool:
    """Whether nothing in it could keep its tool from running."""
    schema = dig(request.surface.tools, str(request.name), "inputSchema")
    arguments = request.params.get("arguments")
    if schema is None or not isinstance(arguments, dict) or not is_sound(request):
        return False
    is_known = arguments.keys() <= as_object(dig(schema, "properties")).keys()
    is_plain = request.params.keys() <= {"name", "arguments", "_meta"}
    return is_plain and is_known and not violations(schema, arguments)


@watch(
    "MCP304",
    "tool-failure-as-error",
    "tools.execution-error",
    on=asking("tools/call"),
    title="A failure inside a tool is reported as a protocol error",
    fix="Catch it, and return a result with `isError`, which the model gets to read.",
    eras=BOTH,
    needs=f"needs --allow-tool for a tool that fails, such as {_ALWAYS_FAILS}",
    unless=(ANY_ROW,),
    stage=Stage.CALLS,
    traffic=(call_each_tool,),
)
def tool_failure_as_error(call: Exchange) -> Verdicts:
    request = call.request
    # For any other tool, an error may be the server's own, which is a protocol error.
    is_wrong = request.name == _ALWAYS_FAILS and call.code not in _NEVER_RAN and call.status != 403
    if (is_wrong or dig(call.result, "isError") is True) and _is_valid_call(request):
        yield f"{show(request.name)} got {call.describe()}." if is_wrong else None


async def _call_in_other_case(run: Run) -> None:
    trips = await quick_tools(run)
    usable = [n for n in trips if has_succeeded(trips[n].first)]
    for name in [n for n in usable if n.swapcase() not in run.surface.tools][:1]:
        steps = Steps(run.client)
        for other in (MADE_UP, name.swapcase()):
            await steps.call(other, tool_params(run, name)["arguments"])


@watch(
    "MCP305",
    "tool-name-case-ignored",
    "tools.name-case-sensitive",
    on=SEQUELS,
    title="A tool answers to its name in another case",
    fix="Look tools up by their exact name.",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs="needs --allow-tool for a tool that succeeds",
    stage=Stage.CALLS,
    traffic=(_call_in_other_case,),
)
def tool_name_case_ignored(call: Exchange) -> Verdicts:
    """The step before has to show that the server does not answer to every name."""
    request, unknown = call.request, call.request.earlier[-1]
    name, tools = str(request.name), request.surface.tools
    if not request.is_plain_call or name in tools or name.swapcase() not in tools:
        return
    is_control = unknown.request.params == {**request.params, "name": MADE_UP}
    if is_control and is_sound(request) and is_sound(unknown.request):
        is_found = has_succeeded(call) and is_refusal(unknown)
        yield breach(f"A call to {show(name)} succeeded.", unknown, call) if is_found else None


@watch(
    "MCP306",
    "internal-error-code",
    "rpc.internal-error",
    on=ERRORS,
    title="An internal failure is not reported as -32603",
    fix="Give unexpected failures the code -32603.",
    eras=BOTH,
    needs="no resource, prompt or completion failed with an internal error",
    unless=(ANY_ROW, "MCP116"),
)
def internal_error_code(exchange: Exchange) -> Verdicts:
    method = exchange.request.method
    if method in ("resources/read", "prompts/get", "completion/complete"):
        if exchange.code == facts.INTERNAL_ERROR:
            yield None
        # Only the server can tell that a failure is internal.
        elif _OWNS_UP.match(str(dig(exchange.error, "message"))):
            yield f"{method} got an error that calls itself internal, with code {exchange.code}."
