"""A handle stops working, everywhere, once it is revoked or has expired."""

import asyncio
import time
from functools import partial

from msgspec.structs import replace

from mcp_lockstep.drilling.answer import NoVerdict
from mcp_lockstep.drilling.fleet import Replica, on_each
from mcp_lockstep.drilling.handles import Handle
from mcp_lockstep.drilling.stage import Request, Stage
from mcp_lockstep.drilling.step import Verdict, failed, passed, reach, skipped

_TRIES = 3
# Past its lifetime: at once, and then allowing for clocks that count whole seconds.
_GRACES = (0.05, 2.0)


async def _still_served(stage: Stage, homes: list[Replica], handle: Handle) -> str | None:
    for home in homes:
        for call in stage.workflow.use:
            if (await stage.call(home, Request(call, handle))).is_served:
                return f"{home.name} served {call.tool}"
    return None


async def revoked(stage: Stage) -> Verdict:
    revoke = stage.workflow.revoke
    if revoke is None:
        return skipped("The drill file has no [revoke].")
    handle = await stage.open(stage.replicas[0])
    homes = await stage.homes(handle)
    answer = await stage.call(homes[-1], Request(revoke, handle))
    if not answer.is_served:
        raise NoVerdict(f"{homes[-1].name} refused {revoke.tool} ({answer.refusal})")
    if served := await _still_served(stage, homes, handle):
        fix = "Record a revocation in the shared store, and look there on every call: no cache."
        return failed(f"{served} with a handle that {homes[-1].name} had revoked.", fix)
    return passed(f"A revoked handle is refused {reach(stage, homes)}.")


async def expired(stage: Stage) -> Verdict:
    expiry, opening = stage.workflow.expire, stage.workflow.open
    if expiry is None:
        return skipped("The drill file has no [expire].")
    brief = replace(opening, arguments=opening.arguments | expiry.arguments)
    homes: list[Replica] = []
    for _ in range(_TRIES):  # On a busy machine a handle may expire before its first use.
        began = time.monotonic()
        handle = await stage.open(stage.replicas[0], Request(brief))
        answers = await on_each(stage.replicas, partial(stage.use, handle=handle))
        homes = [home for home, a in zip(stage.replicas, answers, strict=True) if a.is_served]
        if len(homes) == len(answers) or time.monotonic() - began < expiry.after_seconds:
            break
    if not homes:
        return skipped("The short-lived handle never worked; give it a longer life in [expire].")
    for grace in _GRACES:
        # The handle is left alone meanwhile, since each use may lengthen its life.
        await asyncio.sleep(expiry.after_seconds + grace)
        if not (served := await _still_served(stage, homes, handle)):
            return passed(f"An expired handle is refused {reach(stage, homes)}.")
    reason = f"{served} well after the handle's life of {expiry.after_seconds:g} s."
    return failed(reason, "Store when each handle expires, and compare it on every call.")
