"""Content blocks, and the annotations and icons on them and on listed things."""

from collections.abc import Iterator

from lockstep_checker.rule import BOTH, NEEDS_READS, RESULTS, Breach, Verdicts, watch
from lockstep_checker.spec import facts, shapes, syntax
from lockstep_checker.wire.codec import Json, as_object, dig, objects_in, show
from lockstep_checker.wire.exchange import Exchange

_WITH_BLOCKS = ("tools/call", "prompts/get", "tasks/get")


def blocks_in(exchange: Exchange) -> list[Json]:
    result = as_object(exchange.result)
    if exchange.request.method == "prompts/get":
        return objects_in(
            [message.get("content") for message in objects_in(result.get("messages"))]
        )
    return objects_in(result.get("content") or dig(result, "result", "content"))


@watch(
    "MCP270",
    "content-block-shape",
    "content.block-shape",
    "prompts.media-mime-type",
    "prompts.embedded-resource",
    on=_WITH_BLOCKS,
    title="A content block is malformed",
    fix="Use one of the five block types, with the members that it requires.",
    eras=BOTH,
    needs=f"{NEEDS_READS}, or --allow-tool",
)
def content_block_shape(exchange: Exchange) -> Verdicts:
    for block in blocks_in(exchange):
        problem = shapes.misfit(block, shapes.ContentBlock)
        method = exchange.request.method
        cites = ("content.block-shape", *(_also_broken(block) if method == "prompts/get" else ()))
        yield problem and Breach(f"In a block of {method}: {problem}.", cites=cites)


def _also_broken(block: Json) -> Iterator[str]:
    """The prompts page has requirements of its own for some kinds of block."""
    if block.get("type") in ("image", "audio") and not isinstance(block.get("mimeType"), str):
        yield "prompts.media-mime-type"
    resource = as_object(block.get("resource"))
    has_body = any(isinstance(resource.get(key), str) for key in ("text", "blob"))
    if block.get("type") == "resource" and not (has_body and isinstance(resource.get("uri"), str)):
        yield "prompts.embedded-resource"


@watch(
    "MCP271",
    "content-base64",
    "content.base64",
    on=(*_WITH_BLOCKS, "resources/read"),
    title="Binary content is not Base64",
    fix="Encode the bytes as standard Base64, with no `data:` prefix.",
    owner="application",
    eras=BOTH,
    needs="the server sent no binary content",
)
def content_base64(exchange: Exchange) -> Verdicts:
    blocks = blocks_in(exchange)
    encoded = [block.get("data") for block in blocks if block.get("type") in ("image", "audio")]
    encoded += [dig(block, "resource", "blob") for block in blocks]
    encoded += [item.get("blob") for item in objects_in(dig(exchange.result, "contents"))]
    for text in encoded:
        if isinstance(text, str):
            observed = f"Binary content from {exchange.request.method} is not Base64."
            yield None if syntax.is_base64(text) else observed


def _listed(exchange: Exchange) -> Iterator[Json]:
    if member := facts.LIST_MEMBERS.get(exchange.request.method):
        yield from objects_in(dig(exchange.result, member))


@watch(
    "MCP272",
    "annotations-shape",
    "content.annotations-shape",
    on=(*_WITH_BLOCKS, "resources/list", "resources/templates/list"),
    title="Annotations are malformed",
    fix="Keep `priority` from 0 to 1, and `audience` a list of `user` and `assistant`.",
    owner="application",
    eras=BOTH,
    needs="the server sent no annotations",
)
def annotations_shape(exchange: Exchange) -> Verdicts:
    for item in (*blocks_in(exchange), *_listed(exchange)):
        if "annotations" in item:
            problem = shapes.misfit(item["annotations"], shapes.Annotations)
            yield problem and f"In annotations from {exchange.request.method}: {problem}."


@watch(
    "MCP273",
    "icon-shape",
    "content.icon-shape",
    on=RESULTS,
    title="An icon is malformed",
    fix="Give `src` as an absolute URI, `sizes` as a list and `theme` as `light` or `dark`.",
    owner="application",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs="the server sent no icons",
)
def icon_shape(exchange: Exchange) -> Verdicts:
    result = exchange.result
    identity = as_object(dig(result, "_meta", facts.SERVER_INFO_KEY) or dig(result, "serverInfo"))
    for item in (identity, *blocks_in(exchange), *_listed(exchange)):
        if "icons" in item:
            problem = shapes.misfit(item["icons"], list[shapes.Icon])
            yield problem and f"In the icons of {show(item.get('name'))}: {problem}."
            for icon in objects_in(item["icons"]):
                source = icon.get("src")
                # Inline SVG is often written into a data: URI unescaped, and clients cope.
                if isinstance(source, str) and not source.startswith("data:"):
                    yield None if syntax.is_uri(source) else f"An icon's src is {show(source)}."
