"""The workflow: open a snapshot, score it, evaluate it."""

import asyncio
import copy
import secrets
from dataclasses import replace
from datetime import UTC, datetime

from lockstep_servers.atlas import evidence
from lockstep_servers.atlas.service import KEY, LONGEST_LIFE, Atlas
from lockstep_servers.call import Call
from lockstep_servers.catalogue import ToolError, structured, tool
from lockstep_servers.codec import Json
from lockstep_servers.inputs import TaskWanted, as_task, ask, form
from lockstep_servers.methods import tasks

_LIFE = 900
_WORK = 0.05
_STRING = {"type": "string"}
_INTEGER = {"type": "integer"}
_RELEASE = {"type": "string", "enum": list(evidence.RELEASES)}
_HANDLE = {"type": "string", "description": "From open_snapshot."}
_KEY = {
    "type": "string",
    "minLength": 1,
    "maxLength": 200,
    "description": "Requests with the same key have one effect, for an hour.",
}


def _atlas(call: Call) -> Atlas:
    atlas: Atlas = call.server.state["atlas"]
    return atlas


def _open(call: Call) -> Json:
    release, seconds = call.arguments["release"], call.arguments.get("ttl_seconds", _LIFE)
    handle, expires = _atlas(call).open(call, release, float(seconds))
    moment = datetime.fromtimestamp(expires, UTC).isoformat(timespec="milliseconds")
    return structured({"handle": handle, "release": release, "expiresAt": moment})


def _score(call: Call) -> Json:
    return structured(evidence.score(_atlas(call).use(call).release))


def _revoke(call: Call) -> str:
    _atlas(call).revoke(call)
    return "The handle is revoked."


def _wants_task(call: Call) -> bool:
    try:
        as_task(call)
    except TaskWanted:
        return True
    return False


async def _evaluate(call: Call) -> Json:
    if call.task_id:
        return await _work(call.arguments)
    atlas = _atlas(call)
    release = atlas.use(call).release

    def begin() -> Json:
        seconds = float(call.arguments.get("seconds", _WORK))
        job = {"evaluation": secrets.token_hex(8), "release": release, "seconds": seconds}
        if not _wants_task(call):
            return {"job": job}
        # A task's record holds its call's arguments, so it is made from a call with no handle.
        bare = copy.copy(call)
        bare.arguments = job
        return {"job": job, "task": tasks.create(bare)["taskId"]}

    outcome, _ = atlas.once(call, begin)
    if "task" not in outcome or not _wants_task(call):
        return await _work(outcome["job"])
    task = atlas.tasks.get(outcome["task"])
    if task is None or task.expired:
        raise ToolError(f"The task that this {KEY} started has expired.")
    return {"resultType": "task", **tasks.describe(call.server, replace(task, detail={}))}


async def _work(job: Json) -> Json:
    await asyncio.sleep(job["seconds"])
    release = job["release"]
    judged = {"score": evidence.score(release)["score"], "verdict": evidence.verdict(release)}
    return structured({"evaluation": job["evaluation"], "release": release, **judged})


def _review(call: Call) -> str:
    release = call.arguments["release"]
    question = form(f"Would you ship {release}?", {"ship": {"type": "boolean"}})
    choice = "ship" if ask(call, opinion=question)["opinion"]["content"]["ship"] else "hold"
    return f"You would {choice} {release}; the evidence says {evidence.verdict(release)}."


def _returns(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _seconds(default: float, least: float, most: float) -> Json:
    return {"type": "number", "default": default, "minimum": least, "maximum": most}


TOOLS = (
    tool(
        "open_snapshot",
        "Opens a snapshot of a release's evidence, and returns its handle. The handle works only "
        "for the caller, and expires after ttl_seconds.",
        _open,
        {"release": _RELEASE, "ttl_seconds": _seconds(_LIFE, 0.1, LONGEST_LIFE), KEY: _KEY},
        ["release"],
        outputSchema=_returns(handle=_STRING, release=_STRING, expiresAt=_STRING),
    ),
    tool(
        "score_snapshot",
        "Scores a snapshot's tests, scans and approvals, out of 100.",
        _score,
        {"handle": _HANDLE},
        ["handle"],
        outputSchema=_returns(release=_STRING, score=_INTEGER, parts={"type": "object"}),
        annotations={"readOnlyHint": True},
    ),
    tool(
        "start_evaluation",
        "Decides whether to ship a snapshot's release, as a task if the client allows.",
        _evaluate,
        {"handle": _HANDLE, "seconds": _seconds(_WORK, 0, 60), KEY: _KEY},
        ["handle"],
        outputSchema=_returns(evaluation=_STRING, release=_STRING, score=_INTEGER, verdict=_STRING),
    ),
    tool(
        "revoke_snapshot",
        "Revokes a handle, on every replica at once.",
        _revoke,
        {"handle": _HANDLE},
        ["handle"],
        annotations={"idempotentHint": True},
    ),
    tool(
        "review_release",
        "Asks the user whether to ship a release, and compares that with the evidence.",
        _review,
        {"release": _RELEASE},
        ["release"],
        annotations={"readOnlyHint": True},
    ),
)
