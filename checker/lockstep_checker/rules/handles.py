"""Handles: the ordinary strings by which tools refer to state from an earlier call."""

import re
from collections.abc import Iterator

from lockstep_checker.rule import NEEDS_TOOL, SEQUELS, Stage, Verdicts, breach, watch
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import call_again, call_each_tool, plain_params
from lockstep_checker.wire.codec import as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

_HANDLE = re.compile(r"(?i)handle|session|basket|cart|transaction|workflow|browser")
_LARGEST_STEP = 20


def _handles(exchange: Exchange) -> Iterator[tuple[str, str]]:
    """Members of a result that are named like a handle, and that some tool takes back."""
    tools = exchange.request.surface.tools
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


async def _call_twice(run: Run) -> None:
    firsts = await run.once(call_each_tool)
    for name, again in (await run.once(call_again)).items():
        again.last.request.earlier = (firsts[name].last,)


@watch(
    "MCP307",
    "handle-guessable",
    "handle.unguessable",
    on=SEQUELS,
    title="State handles are handed out in sequence",
    fix="Make each handle from at least 128 random bits.",
    owner="application",
    needs=f"{NEEDS_TOOL}: one that returns a handle which another tool takes",
    stage=Stage.CALLS,
    traffic=(_call_twice,),
)
def handle_guessable(again: Exchange) -> Verdicts:
    request, first = again.request, again.request.earlier[-1]
    # With credentials, a handle is only a name.
    if again.own_headers or not request.is_plain_call or plain_params(first) != plain_params(again):
        return
    earlier = dict(_handles(first))
    for key, handle in _handles(again):
        observed = f"Two calls to {show(request.name)} gave a {show(key)} that counts up."
        is_counted = _counts_up(earlier.get(key, handle), handle)
        yield breach(observed, first, again) if is_counted else None
