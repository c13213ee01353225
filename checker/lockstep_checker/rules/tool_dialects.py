"""A tool's arguments are validated by the dialect that its schema declares, and by all of it."""

from lockstep_checker.rule import BOTH, SEQUELS, Stage, Verdicts, asking, watch
from lockstep_checker.rules.sequels import is_sound, steps_to
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import has_succeeded, quick_tools, tool_params
from lockstep_checker.scenarios.misfits import (
    ONE_OF_EACH_TYPE,
    dialect_mistakes,
    external_arguments,
)
from lockstep_checker.scenarios.steps import Steps
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dump, show
from lockstep_checker.wire.exchange import Exchange

_MOST_ARGUMENTS = 3


def _tool_of(call: Exchange) -> Json:
    request = call.request
    return request.surface.tools.get(str(request.name), {}) if request.is_plain_call else {}


def _arguments(call: Exchange) -> Json:
    return as_object(call.request.params.get("arguments"))


async def _call_with_dialect_mistakes(run: Run) -> None:
    for name in await quick_tools(run):
        valid = tool_params(run, name)["arguments"]
        for _, bad in dialect_mistakes(run.surface.tools[name], valid):
            await Steps(run.client).call(name, bad)


@watch(
    "MCP311",
    "schema-dialect-ignored",
    "jsonschema.supports-2020-12",
    on=asking("tools/call"),
    title="Arguments are validated by another dialect than the schema's",
    fix="Validate by `$schema`, and by 2020-12 where there is none; many libraries use draft-07.",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs="needs --allow-tool for a tool whose schema has dependentRequired or prefixItems",
    yields_to=("MCP310",),
    stage=Stage.CALLS,
    traffic=(_call_with_dialect_mistakes,),
)
def schema_dialect_ignored(call: Exchange) -> Verdicts:
    """Only our own mistakes count, since coercion may mend any other."""
    for keyword, bad in dialect_mistakes(_tool_of(call), _arguments(call)):
        if bad == _arguments(call) and is_sound(call.request):
            observed = f"{show(call.request.name)} ran with arguments that break `{keyword}`."
            yield observed if has_succeeded(call) else None


async def _call_with_every_type(run: Run) -> None:
    tools = run.surface.tools
    external = [(n, key) for n in await quick_tools(run) for key in external_arguments(tools[n])]
    for name, key in external[:_MOST_ARGUMENTS]:
        steps, valid = Steps(run.client), tool_params(run, name)["arguments"]
        for value in ONE_OF_EACH_TYPE:
            if not has_succeeded(await steps.call(name, {**valid, key: value})) and steps.made[1:]:
                break


@watch(
    "MCP312",
    "unresolved-ref-allows-all",
    "jsonschema.unresolved-ref",
    on=SEQUELS,
    title="An external $ref is read as allowing everything",
    fix="Put the definition under `$defs`, and refuse a schema whose `$ref` cannot be resolved.",
    needs="needs --allow-tool for a tool whose schema has an external $ref",
    yields_to=("MCP310",),
    stage=Stage.CALLS,
    traffic=(_call_with_every_type,),
)
def unresolved_ref_allows_all(call: Exchange) -> Verdicts:
    """The server may know the definition from elsewhere, and then refuses some of the values."""
    name = call.request.name
    for key in external_arguments(_tool_of(call)):
        own = (e for e in steps_to(call) if e.request.is_plain_call and e.request.name == name)
        values = (_arguments(e).get(key, ABSENT) for e in own if has_succeeded(e))
        taken = {dump(value) for value in values if value is not ABSENT}
        is_open = has_succeeded(call) and taken >= set(map(dump, ONE_OF_EACH_TYPE))
        yield f"{show(name)} took a value of every type for {show(key)}." if is_open else None
