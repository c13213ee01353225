"""A tool's arguments have to be validated."""

import asyncio
from typing import Any

from lockstep_checker.arguments import invalid_arguments, required_in
from lockstep_checker.outcome import ENVELOPE_CODES, TOOL_ERROR, Outcome, error
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, ERRORS, Row, Stage, Verdicts, watch
from lockstep_checker.rules.sequels import contrasted
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import has_succeeded, quick_tools, tool_params
from lockstep_checker.scenarios.steps import Steps, holds_up
from lockstep_checker.spec import facts
from lockstep_checker.spec.json_schema import resolve
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

_MOST_TOOLS = 12
_DEEPEST = 4
_RIGHT_CODES = (facts.INVALID_PARAMS, facts.MISSING_CAPABILITY)
# A server may ask for what is missing, find the mistake inside a task, or fail for other reasons.
_NOT_RUN = Outcome(
    (),
    lambda e: e.code not in ENVELOPE_CODES and (not has_succeeded(e) or "task" in (e.result or {})),
)


def _is_numeral(text: str) -> bool:
    try:
        float(text.strip() or 0)
    except ValueError:
        return text[:2].lower() in ("0x", "0o", "0b")
    return True


def _is_beyond_coercion(value: Any, schema: Json, root: Json, depth: int = 0) -> bool:
    if schema.keys() - {"description", "title"} == {"$ref"}:
        schema = as_object(resolve(root, schema["$ref"]))
    kind, choices = schema.get("type"), schema.get("enum")
    if "$ref" in schema or value is None or depth > _DEEPEST:
        return False
    if kind == "object" and isinstance(value, dict):
        members = as_object(schema.get("properties"))
        return any(
            _is_beyond_coercion(item, as_object(members.get(key)), root, depth + 1)
            for key, item in value.items()
        )
    if kind == "integer" and type(value) is float:
        return not value.is_integer()
    if kind in ("string", "number", "integer") and isinstance(value, dict) and value:
        return True
    if not isinstance(value, str) or not value.strip():
        return False
    if isinstance(choices, list) and "default" not in schema:
        return value.strip().casefold() not in [str(choice).casefold() for choice in choices]
    return kind in ("number", "integer") and value.isascii() and not _is_numeral(value)


def _is_surely_needed(schema: Json) -> bool:
    kind = schema.get("type")
    return "default" not in schema and kind in ("string", "number", "integer", "boolean", "array")


def has_invalid_arguments(request: Request) -> bool:
    """Servers may drop unknown arguments, clamp numbers and read "1" as 1: those do not count."""
    schema = as_object(dig(request.surface.tools, str(request.name), "inputSchema"))
    arguments = request.params.get("arguments", {})
    if not isinstance(arguments, dict) or request.oddities or "$ref" in schema:
        return False
    properties = {k: as_object(v) for k, v in as_object(schema.get("properties")).items()}
    if any(
        n not in arguments and _is_surely_needed(properties.get(n, {})) for n in required_in(schema)
    ):
        return True
    return any(_is_beyond_coercion(v, properties.get(k, {}), schema) for k, v in arguments.items())


async def _call_with_invalid_arguments(run: Run) -> list[Exchange]:
    attempts = [
        [(name, bad) for bad in invalid_arguments(tool, tool_params(run, name)["arguments"])]
        for name in await quick_tools(run)
        if (tool := run.surface.tools[name])
    ]
    chosen = [attempt for of_tool in [*filter(None, attempts)][:_MOST_TOOLS] for attempt in of_tool]
    return list(await asyncio.gather(*(Steps(run.client).call(*each) for each in chosen)))


def _has_wrong_code(refused: Exchange) -> bool:
    has_other_code = refused.code not in (None, *_RIGHT_CODES, *ENVELOPE_CODES)
    return has_other_code and has_invalid_arguments(refused.request)


async def _is_due_to_arguments(run: Run, refused: Exchange) -> bool:
    steps, name = Steps(run.client), refused.request.name

    async def valid_succeed() -> bool:
        return has_succeeded(await steps.ask("tools/call", tool_params(run, name)))

    async def invalid_fail() -> bool:
        return (await steps.call(name, refused.request.params["arguments"])).code == refused.code

    return await holds_up(valid_succeed, invalid_fail)


async def _try_invalid_arguments(run: Run) -> None:
    for refused in await _call_with_invalid_arguments(run):
        if _has_wrong_code(refused) and await _is_due_to_arguments(run, refused):
            return


@watch(
    "MCP310",
    "arguments-not-validated",
    "tools.validate-input",
    on=ERRORS,
    title="A tool's arguments are not validated",
    fix="Check them against the inputSchema first; answer a mistake with `isError` or -32602.",
    eras=BOTH,
    needs="needs --allow-tool for a tool that takes arguments",
    stage=Stage.CALLS,
    traffic=(_try_invalid_arguments,),
    rows=(
        Row(
            "A call whose arguments break the tool's inputSchema",
            has_invalid_arguments,
            TOOL_ERROR | error(facts.INVALID_PARAMS) | _NOT_RUN,
            on=("tools/call",),
            rank=1,
        ),
    ),
)
def arguments_not_validated(refused: Exchange) -> Verdicts:
    """The row lets any error pass, since a tool may be out of order whatever it is given."""
    request = refused.request
    if not request.earlier or request.method != "tools/call" or not _has_wrong_code(refused):
        return
    valid, invalid = contrasted(refused)
    is_split = all(map(has_succeeded, valid)) and all(e.code == refused.code for e in invalid)
    if valid and is_split and valid[0].request.name == request.name:
        yield f"Invalid arguments for {show(request.name)} got {refused.describe()}."
