"""Argument completion."""

from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.outcome import error
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, Row, Verdicts, table, watch
from lockstep_checker.rules.shaped import shape_rule
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.spec.shapes import CompleteResult
from lockstep_checker.wire.codec import ABSENT, Json, dig, objects_in
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

_METHOD = "completion/complete"
_NO_COMPLETIONS = "the server does not declare completions"
_SINCE = "2025-03-26"


def _for_prompt(name: str, argument: object = "argument") -> Json:
    return {
        "ref": {"type": "ref/prompt", "name": name},
        "argument": {"name": argument, "value": ""},
    }


def _real_completions(run: Run) -> list[Json]:
    asked = [
        _for_prompt(name, argument["name"])
        for name, prompt in run.surface.prompts.items()
        for argument in objects_in(prompt.get("arguments"))
        if isinstance(argument.get("name"), str)
    ][:3]
    for uri in list(run.surface.templates)[:1]:
        variable = uri.partition("{")[2].partition("}")[0].strip("+#./;?&*")
        ref = {"type": "ref/resource", "uri": uri}
        asked.append({"ref": ref, "argument": {"name": variable, "value": ""}})
    return asked or [_for_prompt(MADE_UP)]


async def _complete(run: Run) -> None:
    for params in _real_completions(run):
        await run.call(_METHOD, params)


@watch(
    "MCP260",
    "completions-undeclared",
    "completion.capability-declared",
    on=_METHOD,
    title="The server offers completions without declaring them",
    fix="Add `completions` to the server's capabilities.",
    eras=BOTH,
    since=_SINCE,
    needs="the server offers no completions",
    traffic=(_complete,),
)
def completions_undeclared(exchange: Exchange) -> Verdicts:
    if dig(exchange.result, "completion", "values"):
        is_undeclared = exchange.request.surface.lacks("completions")
        yield "It made suggestions with no such capability." if is_undeclared else None


completion_unsupported = table(
    "MCP261",
    "completion-unsupported",
    "completion.unsupported",
    title="A server without completions does not answer with -32601",
    fix="Declare `completions`, or answer completion/complete with -32601.",
    eras=BOTH,
    since=_SINCE,
    needs="the server declares completions",
    yields_to=("MCP260",),
    traffic=(_complete,),
    rows=(
        Row(
            "completion/complete, which the server does not declare,",
            lambda request: request.surface.lacks("completions"),
            error(facts.METHOD_NOT_FOUND),
            cites=("completion.unsupported", "caps.undeclared-feature"),
            on=(_METHOD,),
            rank=-1,
        ),
    ),
)

completion_shape = shape_rule(
    *("MCP262", "completion-shape", "completion.result-shape", _METHOD),
    *(CompleteResult, _NO_COMPLETIONS, (_complete,)),
)


def _names_unknown_prompt(request: Request) -> bool:
    name = dig(request.params, "ref", "name")
    is_ours = isinstance(name, str) and MADE_UP in name
    return is_ours and dig(request.params, "ref", "type") == "ref/prompt" and _is_offered(request)


def _is_offered(request: Request) -> bool:
    return request.surface.declares("completions")


completion_unknown_prompt = table(
    "MCP263",
    "completion-unknown-prompt",
    "completion.unknown-prompt",
    title="Completing for a prompt that does not exist does not get -32602",
    fix="Look the prompt up first, and answer an unknown name with -32602.",
    eras=BOTH,
    needs=_NO_COMPLETIONS,
    rows=(
        Row(
            "Completing for a prompt that does not exist",
            _names_unknown_prompt,
            error(facts.INVALID_PARAMS),
            lambda run: [run.draft(_METHOD, _for_prompt(MADE_UP))],
            on=(_METHOD,),
        ),
    ),
)


def _incomplete(run: Run) -> Iterator[Draft]:
    for key in ("argument", "ref"):
        yield run.draft(_METHOD, _real_completions(run)[0]).with_param(key, ABSENT)
    for key in ("name", "value") if run.surface.declares("completions") else ():
        params = _real_completions(run)[0]
        del params["argument"][key]
        yield run.draft(_METHOD, params)


def _is_incomplete(params: Json) -> bool:
    argument = params.get("argument")
    is_partial = isinstance(argument, dict) and not {"name", "value"} <= argument.keys()
    return is_partial or not {"ref", "argument"} <= params.keys()


completion_missing_argument = table(
    "MCP264",
    "completion-missing-argument",
    "completion.missing-argument",
    title="completion/complete without `ref` or `argument` does not get -32602",
    fix="Validate the params before completing.",
    eras=BOTH,
    needs=_NO_COMPLETIONS,
    rows=(
        Row(
            "completion/complete without `ref` or a whole `argument`",
            lambda request: _is_offered(request) and _is_incomplete(request.params),
            error(facts.INVALID_PARAMS),
            _incomplete,
            cites=("completion.missing-argument", "rpc.invalid-params"),
            on=(_METHOD,),
        ),
    ),
)
