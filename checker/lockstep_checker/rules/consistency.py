"""What shows only when an answer is set beside its request, or beside an earlier answer."""

import json
from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, EXCHANGES, NEEDS_READS, Breach, Verdicts, watch
from lockstep_checker.rules.pagination import names_on
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import as_object, dump
from lockstep_checker.wire.exchange import Exchange

_ECHOING = ("prompts/get", "tools/call")
_INVARIANT = {f"{f}/list": f"{f}.list-invariant" for f in ("tools", "resources", "prompts")}


def _in_raw_utf8(run: Run) -> Iterator[Draft]:
    for draft in run.named():
        if arguments := as_object(draft.message["params"].get("arguments")):
            changed = draft.with_param("arguments", {k: f"{v}-é" for k, v in arguments.items()})
            yield changed.spelled(lambda body: body.replace(b"\\u00e9", "é".encode()))


@watch(
    "MCP800",
    "utf8-misread",
    "rpc.utf8",
    on=EXCHANGES,
    title="A request's UTF-8 is read in another encoding",
    fix="Decode input as UTF-8, whatever the locale or the Content-Type's default.",
    eras=BOTH,
    needs=NEEDS_READS,
    witnesses=_in_raw_utf8,
)
def utf8_misread(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.method not in _ECHOING or request.sent.body.isascii() or request.oddities:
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


def _asks_the_same(one: Request, other: Request) -> bool:
    is_same_body = one.method == other.method and one.params == other.params
    return is_same_body and one.sent.headers == other.sent.headers


@watch(
    "MCP801",
    "list-changed-by-request",
    *_INVARIANT.values(),
    on=EXCHANGES,
    title="A request that changes nothing takes items off a list",
    fix="Keep what one request did out of what the next one is shown.",
    owner="application",
    needs="only `diff` and `replay` send the sequences that show it",
)
def list_changed_by_request(exchange: Exchange) -> Verdicts:
    """Lists may change with time, so it takes one that had not, and items that go, not come."""
    request = exchange.request
    if not request.earlier or request.method not in _INVARIANT or exchange.result is None:
        return
    surveyed = request.surface.listings[request.method].pages[0]
    if "cursor" in request.params or "nextCursor" in as_object(surveyed.result):
        return
    has_other_between = False
    for before in reversed(request.earlier):
        if before.request.method in ("tools/call", *facts.TASK_METHODS) and before.error is None:
            return
        if not _asks_the_same(before.request, request):
            has_other_between = True
        elif has_other_between and names_on(before) == names_on(surveyed):
            gone = len(set(names_on(before)) - set(names_on(exchange)))
            observed = f"The same {request.method} had fewer items after another request."
            yield (
                Breach(observed, (before, exchange), (_INVARIANT[request.method],))
                if gone
                else None
            )
            return
