"""Prompts."""

from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.outcome import Outcome, error
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, NEEDS_READS, Row, Verdicts, table, watch
from lockstep_checker.rules.content import blocks_in
from lockstep_checker.rules.shaped import shape_rule
from lockstep_checker.rules.tools import unknown_name_rows
from lockstep_checker.run import Run
from lockstep_checker.spec import facts, shapes, syntax
from lockstep_checker.survey import prompt_params, required_arguments
from lockstep_checker.wire.codec import as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

_NO_PROMPTS = "the server does not declare prompts"

prompts_list_shape = shape_rule(
    *("MCP252", "prompts-list-shape", "prompts.list-shape", "prompts/list"),
    *(shapes.ListPromptsResult, _NO_PROMPTS),
)
prompt_shape = shape_rule(
    *("MCP253", "prompt-shape", "prompts.get-shape", "prompts/get"),
    *(shapes.GetPromptResult, NEEDS_READS),
)


@watch(
    "MCP254",
    "prompt-media-type",
    "prompts.media-mime-type",
    on="prompts/get",
    title="An image or audio in a prompt has a malformed mimeType",
    fix="Give a full media type, such as image/png.",
    owner="application",
    eras=BOTH,
    needs="no prompt that was fetched has an image or audio",
)
def prompt_media_type(exchange: Exchange) -> Verdicts:
    for block in blocks_in(exchange):
        given = block.get("mimeType")
        if block.get("type") in ("image", "audio") and isinstance(given, str):
            yield None if syntax.is_media_type(given) else f"A mimeType is {show(given)}."


@watch(
    "MCP258",
    "prompt-embedded-resource",
    "prompts.embedded-resource",
    on="prompts/get",
    title="A resource embedded in a prompt has a malformed URI or mimeType",
    fix="Give it a URI with a scheme, and a full media type.",
    owner="application",
    eras=BOTH,
    needs="no prompt that was fetched embeds a resource",
)
def prompt_embedded_resource(exchange: Exchange) -> Verdicts:
    # A URI may be made from the arguments, and only the plain request's are sure to be sound.
    is_plain = exchange.request.has_served_twin
    for block in blocks_in(exchange):
        uri, media_type = dig(block, "resource", "uri"), dig(block, "resource", "mimeType")
        if isinstance(uri, str) and is_plain:
            yield None if syntax.is_uri(uri) else f"Its URI is {show(uri)}."
        if isinstance(media_type, str):
            yield None if syntax.is_media_type(media_type) else f"Its type is {show(media_type)}."


unknown_prompt = table(
    "MCP255",
    "unknown-prompt",
    "prompts.unknown-prompt",
    title="A prompt that does not exist does not get -32602",
    fix="Answer an unknown prompt name with -32602.",
    eras=BOTH,
    needs=_NO_PROMPTS,
    rows=unknown_name_rows("prompt", "prompts/get", "prompts/list"),
)


def _lacks_argument(request: Request) -> bool:
    prompt = request.surface.prompts.get(request.name) if isinstance(request.name, str) else None
    given = as_object(request.params.get("arguments"))
    return prompt is not None and any(name not in given for name in required_arguments(prompt))


def _without_arguments(run: Run) -> Iterator[Draft]:
    needy = [name for name, prompt in run.surface.prompts.items() if required_arguments(prompt)]
    for name in needy[:2]:
        arguments = prompt_params(run.surface.prompts[name])["arguments"]
        arguments.popitem()
        yield run.draft("prompts/get", {"name": name, "arguments": arguments})
        yield run.draft("prompts/get", {"name": name})


missing_prompt_argument = table(
    "MCP256",
    "missing-prompt-argument",
    "prompts.missing-argument",
    title="A prompt that lacks a required argument does not get -32602",
    fix="Check the required arguments before rendering the prompt.",
    eras=BOTH,
    needs="needs a prompt with a required argument, and no --no-reads",
    rows=(
        Row(
            "prompts/get without a required argument",
            _lacks_argument,
            # The server may ask the user for what is missing.
            error(facts.INVALID_PARAMS)
            | Outcome((), lambda e: dig(e.result, "resultType") == "input_required"),
            _without_arguments,
            on=("prompts/get",),
        ),
    ),
)
