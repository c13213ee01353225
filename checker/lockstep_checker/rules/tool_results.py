"""What a tool gives back, and how failures are reported."""

import re
from collections.abc import AsyncIterator, Iterator

from lockstep_checker.outcome import ENVELOPE_CODES
from lockstep_checker.rule import (
    ANY_ROW,
    BOTH,
    ERRORS,
    EXCHANGES,
    NEEDS_TOOL,
    Stage,
    Verdict,
    Verdicts,
    breach,
    probe,
    watch,
)
from lockstep_checker.rules.content import blocks_in
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    call_again,
    call_each_tool,
    has_succeeded,
    quick_tools,
    send,
    tool_params,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.shapes import CallToolResult, misfit
from lockstep_checker.spec.validation import violations
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

_ALWAYS_FAILS = "test_error_handling"
"""In the official suite's surface, a tool whose own work fails."""
_NEVER_RAN = (None, facts.METHOD_NOT_FOUND, facts.MISSING_CAPABILITY, *ENVELOPE_CODES)
_OWNS_UP = re.compile(r"(?i)\binternal (server )?error\b|^Traceback \(most recent")
_HANDLE = re.compile(r"(?i)handle|session|basket|cart|transaction|workflow|browser")
_LARGEST_STEP = 20


def _call_result(exchange: Exchange) -> Json | None:
    """None for a task of either revision, and for a result type of some other extension."""
    result = exchange.result
    if exchange.request.method != "tools/call" or result is None or "task" in result:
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
    on=EXCHANGES,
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
    if result is None or result.get("isError") or request.oddities:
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


@probe(
    "MCP304",
    "tool-failure-as-error",
    "tools.execution-error",
    title="A failure inside a tool is reported as a protocol error",
    fix="Catch it, and return a result with `isError`, which the model gets to read.",
    eras=BOTH,
    needs=f"needs --allow-tool for a tool that fails, such as {_ALWAYS_FAILS}",
    stage=Stage.CALLS,
)
async def tool_failure_as_error(run: Run) -> AsyncIterator[Verdict]:
    for name, trip in (await run.once(call_each_tool)).items():
        if dig(trip.last.result, "isError") is True:
            yield None
        # For any other tool, an error may be the server's own, which is a protocol error.
        elif (
            name == _ALWAYS_FAILS
            and trip.last.code not in _NEVER_RAN
            and trip.last.status not in (401, 403)
        ):
            yield breach(f"{show(name)} got {trip.last.describe()}.", trip.last)


@probe(
    "MCP305",
    "tool-name-case-ignored",
    "tools.name-case-sensitive",
    title="A tool answers to its name in another case",
    fix="Look tools up by their exact name.",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs="needs --allow-tool for a tool that succeeds",
    stage=Stage.CALLS,
)
async def tool_name_case_ignored(run: Run) -> AsyncIterator[Verdict]:
    trips = await quick_tools(run)
    usable = [n for n in trips if has_succeeded(trips[n].first)]
    for name in [n for n in usable if n.swapcase() not in run.surface.tools][:1]:
        params = {**tool_params(run, name), "name": name.swapcase()}
        other = await send(run.client, "tools/call", params)
        if not has_succeeded(other):
            yield None
        elif not has_succeeded(await send(run.client, "tools/call", {**params, "name": MADE_UP})):
            yield breach(f"A call to {show(name.swapcase())} succeeded.", trips[name].first, other)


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


def _handles(run: Run, exchange: Exchange) -> Iterator[tuple[str, str]]:
    """Members of a result that are named like a handle, and that some tool takes back."""
    tools = run.surface.tools
    for key, value in as_object(dig(exchange.result, "structuredContent")).items():
        takers = (name for name in tools if dig(tools[name], "inputSchema", "properties", key))
        is_handle = _HANDLE.search(key) and set(takers) - {exchange.request.name}
        if is_handle and type(value) in (str, int):
            yield key, str(value)


def _counts_up(first: str, second: str) -> bool:
    before, after = (re.split(r"([0-9]{1,18})", handle) for handle in (first, second))
    changed = [pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]]
    if len(before) != len(after) or len(changed) != 1 or not "".join(changed[0]).isdecimal():
        return False
    return 0 < int(changed[0][1] or 0) - int(changed[0][0] or 0) <= _LARGEST_STEP


@probe(
    "MCP307",
    "handle-guessable",
    "handle.unguessable",
    title="State handles are handed out in sequence",
    fix="Make each handle from at least 128 random bits.",
    owner="application",
    needs=f"{NEEDS_TOOL}: one that returns a handle which another tool takes",
    stage=Stage.CALLS,
)
async def handle_guessable(run: Run) -> AsyncIterator[Verdict]:
    # With credentials, a handle is only a name.
    if run.link.credentials:
        return
    firsts = await run.once(call_each_tool)
    for name, again in (await run.once(call_again)).items():
        earlier = dict(_handles(run, firsts[name].last))
        for key, handle in _handles(run, again.last):
            observed = f"Two calls to {show(name)} gave a {show(key)} that counts up."
            found = breach(observed, firsts[name].last, again.last)
            yield found if _counts_up(earlier.get(key, handle), handle) else None
