"""State that one user was handed, presented by another: requestState and handles."""

import base64
import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass

from lockstep_checker.rule import Verdict, breach
from lockstep_checker.rules.auth_users import between_users
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import (
    has_succeeded,
    plain_params,
    quick_tools,
    retry_params,
    send,
    tool_params,
)
from lockstep_checker.scenarios.guests import (
    NEEDS_OTHER_USER,
    Ask,
    ask_once,
    authorization,
    is_granted,
    other_user,
    subject,
)
from lockstep_checker.scenarios.protection import find_protection
from lockstep_checker.wire.codec import as_object, dig
from lockstep_checker.wire.exchange import Exchange

_MOST_TRIED = 3
_SHORTEST_SEALED = 20
_NEEDS_HANDLE = "--allow-tool for a tool that gives out a `handle` and for one that takes it"


def _altered(text: str) -> str:
    at = len(text) * 3 // 4
    return text[:at] + ("1" if text[at] == "0" else "0") + text[at + 1 :]


def _is_unsealed(state: str) -> bool:
    """Such state may hold nothing worth protecting, and then needs no principal either."""
    padded = state.rstrip("=") + "=" * (-len(state.rstrip("=")) % 4)
    for read in (lambda: state, lambda: base64.b64decode(padded, b"-_", validate=True)):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(read()) is not None
    return len(state) < _SHORTEST_SEALED


@between_users(
    "MCP745",
    "state-works-for-others",
    "mrtr.state-principal",
    title="One user's requestState works for another",
    fix="Put the principal inside the protected state, and compare it on each retry.",
    needs=f"{NEEDS_OTHER_USER}, and --allow-tool for a tool that asks for input with sealed state",
)
async def state_works_for_others(run: Run) -> AsyncIterator[Verdict]:
    header = other_user(run)
    if header is None or await run.once(find_protection) is None:
        return
    trips = (await quick_tools(run)).values()
    fitting = [trip for trip in trips if len(trip.rounds) == 2 and has_succeeded(trip.last)]
    for trip in [t for t in fitting if "requestState" in t.last.request.params][:_MOST_TRIED]:
        retries = []
        # Each try has state of its own, since state may be good only once.
        for change in (str, _altered):
            interim = await send(run.client, "tools/call", plain_params(trip.first))
            params = retry_params(interim)
            if _is_unsealed(state := params.get("requestState", "")):
                break
            retry = Ask("tools/call", {**params, "requestState": change(state)})
            retries.append((interim, await ask_once(run, header, retry)))
            if not has_succeeded(retries[-1][1]):
                break
        if len(retries) == 1 and retries[0][1].status != 401:
            yield None
        elif len(retries) == 2 and not has_succeeded(retries[1][1]):
            yield breach(f"The other user finished {subject(trip.first)}.", *retries[0])


@dataclass(frozen=True)
class _Handle:
    minted: Exchange
    use: Ask
    misuse: Ask
    """The same call, with a handle that was never given out."""


async def _find_handles(run: Run) -> list[_Handle]:
    """Values that a tool calls a handle, makes anew each time, and another tool takes."""
    if authorization(run) is None or await run.once(find_protection) is None:
        return []
    found = []
    for name, trip in (await quick_tools(run)).items():
        for key, old in as_object(dig(trip.first.result, "structuredContent")).items():
            tools = run.allowed_tools if "handle" in key.lower() and type(old) is str else {}
            takers = [
                n
                for n, it in tools.items()
                if key in as_object(dig(it, "inputSchema", "properties"))
            ]
            for taker in [each for each in takers if each != name][:_MOST_TRIED]:
                minted = await send(run.client, "tools/call", plain_params(trip.first))
                new, params = dig(minted.result, "structuredContent", key), tool_params(run, taker)
                if isinstance(new, str) and new and new != old:
                    use, misuse = (
                        Ask("tools/call", {**params, "arguments": params["arguments"] | {key: it}})
                        for it in (new, _altered(new))
                    )
                    found.append(_Handle(minted, use, misuse))
        if len(found) >= _MOST_TRIED:
            break
    return found


async def _present_handles(run: Run, header: str | None, who: str) -> AsyncIterator[Verdict]:
    for handle in await run.once(_find_handles):
        used = await ask_once(run, header, handle.use)
        if not has_succeeded(used):
            if used.is_judged and (header is None or used.status != 401):
                yield None
            continue
        misused = await ask_once(run, header, handle.misuse)
        if misused.is_judged and not is_granted(misused) and (header or misused.status == 401):
            observed = f"{subject(used)} served {who}, given the main user's handle."
            yield breach(observed, handle.minted, misused, used)


@between_users(
    "MCP746",
    "handle-replaces-token",
    "handle.not-authentication",
    title="A handle is taken in place of a token",
    fix="Verify the token of every request, whatever handle it carries.",
    needs=f"needs a protected server, a token in --header, and {_NEEDS_HANDLE}",
)
async def handle_replaces_token(run: Run) -> AsyncIterator[Verdict]:
    async for verdict in _present_handles(run, None, "a caller with no token"):
        yield verdict


@between_users(
    "MCP747",
    "handle-works-for-others",
    "handle.bound-to-principal",
    title="One user's handle works for another",
    fix="Store the state under the token's user as well as the handle.",
    needs=f"{NEEDS_OTHER_USER}, and {_NEEDS_HANDLE}",
)
async def handle_works_for_others(run: Run) -> AsyncIterator[Verdict]:
    if header := other_user(run):
        async for verdict in _present_handles(run, header, "the other user"):
            yield verdict
