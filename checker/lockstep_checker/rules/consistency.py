"""What shows only when an answer is set beside its request."""

import json
from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.rule import BOTH, NEEDS_READS, Verdicts, asking, watch
from lockstep_checker.run import Run
from lockstep_checker.wire.codec import as_object, dump
from lockstep_checker.wire.exchange import Exchange

_ECHOING = ("prompts/get", "tools/call")


def _in_raw_utf8(run: Run) -> Iterator[Draft]:
    for draft in run.named():
        if arguments := as_object(draft.message["params"].get("arguments")):
            changed = draft.with_param("arguments", {k: f"{v}-é" for k, v in arguments.items()})
            yield changed.spelled(lambda body: body.replace(b"\\u00e9", "é".encode()))


@watch(
    "MCP800",
    "utf8-misread",
    "rpc.utf8",
    on=asking(*_ECHOING),
    title="A request's UTF-8 is read in another encoding",
    fix="Decode input as UTF-8, whatever the locale or the Content-Type's default.",
    eras=BOTH,
    needs=NEEDS_READS,
    witnesses=_in_raw_utf8,
)
def utf8_misread(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.sent.body.isascii() or request.oddities:
        return
    given = as_object(request.params.get("arguments")).values()
    texts = [text for text in given if isinstance(text, str) and not text.isascii()]
    if texts and exchange.result is not None:
        answer = dump(exchange.result).decode()
        for text in texts:
            misread = (text.encode().decode(other, "replace") for other in ("latin-1", "cp1252"))
            is_garbled = _written(text) not in answer and any(
                _written(wrong) in answer for wrong in misread
            )
            yield "An argument came back with a character for each byte." if is_garbled else None


def _written(text: str) -> str:
    return json.dumps(text)[1:-1]
