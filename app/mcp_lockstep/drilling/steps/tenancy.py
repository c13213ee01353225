"""A handle is of no use to anyone but its owner, and tells them nothing."""

from mcp_lockstep.drilling.answer import Answer
from mcp_lockstep.drilling.fleet import Caller, Replica
from mcp_lockstep.drilling.handles import Handle, are_counted
from mcp_lockstep.drilling.stage import Request, Stage
from mcp_lockstep.drilling.step import Verdict, failed, passed, reach, skipped

_NOBODY = Caller("nobody", ())
_BIND = (
    "Store the principal of the verified token with each handle, and compare it with the "
    "caller's on every call."
)


async def cross_tenant(stage: Stage) -> Verdict:
    first = stage.replicas[0]
    handles = [await stage.open(first) for _ in range(3)]
    if are_counted([handle.value for handle in handles]):
        reason = "Three handles in a row differ only by a counter, so others can be guessed."
        return failed(reason, "Make each handle from 128 or more bits of a secure random source.")
    handle = handles[-1]
    if (await stage.use(first, stage.secrets.forge(handle))).is_served:
        fix = (
            "Refuse a handle that you did not mint, with isError. If the refusal is in an ordinary "
            "result, say in the drill file what to expect of a served call."
        )
        return failed("A handle that was never minted was served.", fix)
    if len(stage.tenants) < 2:
        return skipped("A made-up handle is refused. The rest needs two [[tenants]].")
    # Unless the second tenant's credentials are good, its being refused means nothing.
    await stage.open(first, Request(stage.workflow.open, caller=stage.tenants[1]))
    homes = await stage.homes(handle)
    for look in (_serves_others, _reveals_handles, _shows_tasks, _shares_keys):
        if verdict := await look(stage, homes, handle):
            return verdict
    return passed(f"Another tenant's handle and a made-up one are refused {reach(stage, homes)}.")


async def _shares_keys(stage: Stage, homes: list[Replica], _: Handle) -> Verdict | None:
    opening, other = stage.workflow.open, stage.tenants[1]
    if not opening.takes("key"):
        return None
    request = Request(opening)
    ours = await stage.open(homes[0], request)
    theirs = await stage.try_open(homes[0], Request(opening, caller=other, key=request.key))
    if isinstance(theirs, Answer) or theirs.value != ours.value:
        return None
    reason = f"{other.name} got another tenant's handle by sending the same idempotency key."
    return failed(reason, "Keep idempotency records under the tenant as well as the key.")


async def _serves_others(stage: Stage, homes: list[Replica], handle: Handle) -> Verdict | None:
    workflow, (owner, other) = stage.workflow, stage.tenants
    tries = [(home, call) for home in homes for call in workflow.use]
    for home, call in tries:
        if (await stage.call(home, Request(call, handle, other))).is_served:
            reason = f"{home.name} served {call.tool} to {other.name} with {owner.name}'s handle."
            return failed(reason, _BIND)
    if workflow.revoke:
        # Saying yes and doing nothing is safe too, so it is judged by whether the handle lasts.
        await stage.call(homes[-1], Request(workflow.revoke, handle, other))
        if not (await stage.use(homes[-1], handle)).is_served:
            return failed(f"{other.name} could revoke {owner.name}'s handle.", _BIND)
    if owner.headers and other.headers and (await stage.use(homes[0], handle, _NOBODY)).is_served:
        reason = "A request with a handle but no credentials was served."
        return failed(reason, "Authenticate every request. A handle is a name, not a credential.")
    return None


async def _reveals_handles(stage: Stage, homes: list[Replica], handle: Handle) -> Verdict | None:
    tried = [stage.secrets.forge(handle), handle, stage.secrets.forge(handle)]
    answers = [await stage.use(homes[0], each, stage.tenants[1]) for each in tried]
    before, foreign, after = (
        answer.wording.replace(str(each.value), "")
        for each, answer in zip(tried, answers, strict=True)
    )
    # Refusals that vary anyway, by a time or an id, or for a longer forgery, cannot be compared.
    is_comparable = before == after and len(str(tried[0].value)) == len(str(handle.value))
    if foreign == before or not is_comparable:
        return None
    reason = (
        f"Another tenant's handle ({answers[1].refusal}) is refused differently from a made-up "
        f"one ({answers[0].refusal}), which reveals that it exists."
    )
    return failed(reason, "Answer for another tenant's handle exactly as for an unknown one.")


async def _shows_tasks(stage: Stage, homes: list[Replica], _: Handle) -> Verdict | None:
    if not (started := await stage.start_task(homes[0])):
        return None
    (request, begun), other = started, stage.tenants[1]
    asked = Request(request.call, caller=other)
    answer = await stage.send(homes[0], "tasks/get", {"taskId": begun.task_id}, asked)
    stage.note(homes[0].name, f"tasks/get, as {other.name}", answer.outcome)
    if not answer.is_served:
        return None
    reason = f"{other.name} can read another tenant's task. Each tasks/get MUST check its caller."
    return failed(reason, "Store each task's principal, and check it on every request.", "protocol")
