"""No log, trace or store holds a handle or a credential, and a trace follows the trace id."""

import asyncio
import glob
import json
import re
import time
from dataclasses import dataclass
from urllib.parse import quote

from lockstep_checker.wire.redaction import SHORTEST_SECRET
from mcp_lockstep.drilling.answer import NoVerdict
from mcp_lockstep.drilling.fleet import MOST_SEARCHED, Replica, on_each
from mcp_lockstep.drilling.stage import Request, Stage
from mcp_lockstep.drilling.step import Verdict, failed, passed, skipped
from mcp_lockstep.drilling.templates import filled
from mcp_lockstep.report.wording import counted

# Other headers, such as a tenant's name, may well be logged.
_CREDENTIAL = re.compile("authorization|cookie|token|secret|key|passw", re.IGNORECASE)
_LOG_FIX = "Log a fingerprint of a handle, such as the start of its SHA-256, and no credential."
_STORE_FIX = (
    "Store only a hash of each handle, also in tasks, results and idempotency records, and no "
    "credential."
)


@dataclass(frozen=True)
class _Source:
    place: str
    name: str
    content: bytes
    is_store: bool = False


async def trace_redacted(stage: Stage) -> Verdict:
    first, traces = stage.replicas[0], stage.workflow.trace
    if not (first.is_ours or traces.logs or traces.stores):
        return skipped("The replicas' output is out of reach; name their logs in [trace].")
    await _live_a_life(stage)
    if first.is_ours:
        await on_each(stage.replicas, Replica.stop)  # So that all that they buffer is written.
    deadline = time.monotonic() + (0 if first.is_ours else first.link.settings.timeout)
    while (
        untraced := _untraced(stage, sources := _sources(stage))
    ) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    handles = [str(value) for value in stage.secrets.minted if len(str(value)) >= SHORTEST_SECRET]
    if leak := _leak(stage, sources, handles):
        return leak
    if untraced:
        fix = "Log the trace id of `_meta.traceparent` with each thing that happens to a handle."
        return failed(f"No log holds the trace id of: {'; '.join(untraced)}.", fix)
    if not handles:
        return skipped(f"Handles of under {SHORTEST_SECRET} characters cannot be searched for.")
    if not any(source.content.strip() for source in sources):
        return skipped("The replicas wrote nothing; name their logs in [trace].")
    searched = "log or store" if any(source.is_store for source in sources) else "log"
    reason = f"No {searched} holds a credential, or any of {counted(len(handles), 'handle')}."
    return passed(reason + (" Each call's trace id is logged." if traces.trace_ids else ""))


async def _live_a_life(stage: Stage) -> None:
    """Have a handle minted, used, refused and revoked, whichever other steps have run."""
    first, workflow = stage.replicas[0], stage.workflow
    handle = await stage.open(first)
    for call in workflow.use:
        await stage.call(first, Request(call, handle))
    await stage.use(first, stage.secrets.forge(handle))
    for other in stage.tenants[1:]:
        await stage.use(first, handle, other)
    if workflow.revoke:
        await stage.call(first, Request(workflow.revoke, handle))


def _sources(stage: Stage) -> list[_Source]:
    traces = stage.workflow.trace
    sources = [
        _Source(r.name, f"the output of {r.name}", r.output) for r in stage.replicas if r.is_ours
    ]
    for pattern in (*traces.logs, *traces.stores):
        whole = filled(pattern, dir=glob.escape(str(stage.scratch)))
        found = sorted(glob.glob(whole, root_dir=stage.folder, recursive=True))  # noqa: PTH207
        paths = [path for name in found if (path := stage.folder / name).is_file()]
        if not paths and "{dir}" not in pattern:
            raise NoVerdict(f"no file matches {pattern}, which [trace] names")
        for path in paths:
            try:
                with path.open("rb") as file:
                    content = file.read(MOST_SEARCHED + 1)
            except OSError as error:
                raise NoVerdict(f"cannot read {path.name}: {error.strerror}") from None
            sources.append(_Source("files", path.name, content, pattern in traces.stores))
    for source in sources:
        if len(source.content) > MOST_SEARCHED:
            raise NoVerdict(f"{source.name} is over the limit of {MOST_SEARCHED >> 20} MB")
    return sources


def _untraced(stage: Stage, sources: list[_Source]) -> list[str]:
    logs = [source.content for source in sources if not source.is_store]
    wanted = stage.trace_ids if stage.workflow.trace.trace_ids else {}
    return [what for what, id in wanted.items() if not any(id.encode() in log for log in logs)]


def _holds(content: bytes, secrets: list[str]) -> bool:
    """Whole values only, since a part of one may be there by chance."""
    spellings = (
        spelling.encode(errors="replace")
        for secret in secrets
        for spelling in {secret, json.dumps(secret)[1:-1], quote(secret, "", errors="replace")}
    )
    return any(spelling in content for spelling in spellings)


def _leak(stage: Stage, sources: list[_Source], handles: list[str]) -> Verdict | None:
    headers = (pair for tenant in stage.tenants for pair in tenant.headers)
    tokens = (re.sub(r"^\w+ +", "", value) for name, value in headers if _CREDENTIAL.search(name))
    sought = {"a handle": handles, "a credential": [t for t in tokens if len(t) >= SHORTEST_SECRET]}
    leaks = []
    for source in sources:
        held = " and ".join(kind for kind in sought if _holds(source.content, sought[kind]))
        outcome = f"holds {held}" if held else f"{counted(len(source.content), 'byte')}, clean"
        stage.note(source.place, f"search {source.name}", outcome)
        if held:
            fix = _STORE_FIX if source.is_store else _LOG_FIX
            leaks.append(failed(f"The value of {held} is in {source.name}.", fix))
    return next(iter(leaks), None)
