"""What a step acts through: the workflow's calls, each on a chosen replica and in the timeline."""

import asyncio
import secrets
import time
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

from lockstep_checker.client import Client
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, as_object, dig
from mcp_lockstep.drilling.answer import Answer, NoVerdict, ended, judged, read_answer
from mcp_lockstep.drilling.fleet import Caller, Replica
from mcp_lockstep.drilling.handles import Handle, Secrets, find_handle
from mcp_lockstep.drilling.templates import filled
from mcp_lockstep.drilling.workflow import ToolCall, Workflow
from mcp_lockstep.report.model import TimelineEntry

_MOST_ROUNDS = 10
_LEAST_POLL_MS, _USUAL_POLL_MS, _MOST_POLL_MS = 20, 250, 5000


@dataclass(frozen=True)
class Request:
    call: ToolCall
    handle: Handle | None = None
    caller: Caller | None = None
    """The first tenant, if not given."""
    key: str = field(default_factory=lambda: str(uuid.uuid4()))
    client: Client | None = None
    """In place of the caller's modern conversation with the replica."""


@dataclass
class Stage:
    workflow: Workflow
    replicas: list[Replica]
    tenants: list[Caller]
    secrets: Secrets
    folder: Path
    """Where the paths in the drill file start."""
    scratch: Path
    began: float
    task_place: int | None = None
    """Which of the `use` calls becomes a task, as the rehearsal found."""
    needs_session: bool = False
    timeline: list[TimelineEntry] = field(default_factory=list)
    trace_ids: dict[str, str] = field(default_factory=dict)
    """For each kind of tool call in the step, that of the latest."""

    def note(self, place: str, action: str, outcome: str) -> None:
        now = round((time.monotonic() - self.began) * 1000)
        self.timeline.append(
            TimelineEntry(at_ms=now, replica=place, action=action, outcome=outcome)
        )

    async def open(self, replica: Replica, request: Request | None = None) -> Handle:
        """A new handle. Without one, nothing can be said of any property."""
        handle = await self.try_open(replica, request)
        if isinstance(handle, Answer):
            raise NoVerdict(f"{replica.name} refused {self.workflow.open.tool} ({handle.refusal})")
        return handle

    async def try_open(self, replica: Replica, request: Request | None = None) -> Handle | Answer:
        request = request or Request(self.workflow.open)
        answer = await self.call(replica, request, is_noted=False)
        if not answer.is_served:
            self.note(replica.name, self._action(request), answer.outcome)
            return answer
        try:
            value = find_handle(answer.result, self.workflow.open)
        except LookupError as error:
            raise NoVerdict(f"{request.call.tool} was served, but {error}") from None
        handle = Handle(value, self.secrets.name(value), answer.session)
        extra = f", and an {facts.SESSION_HEADER}" if answer.session else ""
        self.note(replica.name, self._action(request), f"gave {handle.name}{extra}")
        return handle

    async def use(self, replica: Replica, handle: Handle, caller: Caller | None = None) -> Answer:
        """The workflow's first use of a handle, which can be made any number of times."""
        return await self.call(replica, Request(self.workflow.use[0], handle, caller))

    async def homes(self, handle: Handle) -> list[Replica]:
        """The replicas that serve the handle, which the first one minted.

        Steps keep to these, so that state which is not shared fails `spread` and not them too.
        """
        homes = [each for each in self.replicas if (await self.use(each, handle)).is_served]
        if self.replicas[0] not in homes:
            raise NoVerdict(f"{self.replicas[0].name} refused a handle that it had just minted")
        return homes

    async def start_task(self, replica: Replica) -> tuple[Request, Answer] | None:
        """Take a new handle through the workflow as far as its task, if it has one."""
        if self.task_place is None:
            return None
        handle = await self.open(replica)
        for call in self.workflow.use[: self.task_place]:
            await self.call(replica, Request(call, handle))
        request = Request(self.workflow.use[self.task_place], handle)
        answer = await self.begin(replica, request)
        return (request, answer) if answer.task_id else None

    async def call(self, replica: Replica, request: Request, *, is_noted: bool = True) -> Answer:
        """Make the call, and see it through its rounds of input and its task."""
        answer = await self.begin(replica, request, is_noted=is_noted)
        return await self.finish(replica, request, answer)

    async def finish(self, replica: Replica, request: Request, answer: Answer) -> Answer:
        for _ in range(_MOST_ROUNDS):
            if not answer.wants_input:
                break
            answer = await self.begin(replica, request, after=answer)
        if answer.task_id:
            answer = await self.follow(replica, request, answer.task_id)
        if answer.wants_input or answer.is_running:
            limit = f"{_MOST_ROUNDS} rounds" if answer.wants_input else "its task_seconds"
            raise NoVerdict(f"{request.call.tool} had not finished after {limit}")
        return answer

    async def begin(
        self,
        replica: Replica,
        request: Request,
        after: Answer | None = None,
        *,
        is_noted: bool = True,
    ) -> Answer:
        """One `tools/call`; with `after`, the retry that answers its input requests."""
        values = {"key": request.key, "handle": request.handle and request.handle.value}
        params = {"name": request.call.tool, "arguments": filled(request.call.arguments, **values)}
        action = self._action(request)
        if after is not None:
            params["inputResponses"] = _responses(request.call, after.result)
            if "requestState" in after.result:
                params["requestState"] = after.result["requestState"]
            action += ", retried with its answer"
        answer = await self._call_tool(replica, request, params)
        if not answer.is_served and request.handle and request.handle.session:
            # A modern client would stop here. Going on lets the other properties be judged.
            self.note(replica.name, action, answer.outcome)
            action += f" and its {facts.SESSION_HEADER}"
            answer = await self._call_tool(replica, request, params, request.handle.session)
            self.needs_session |= answer.is_served
        if is_noted:
            self.note(replica.name, action, answer.outcome)
        return answer

    async def _call_tool(
        self, replica: Replica, request: Request, params: Json, session: str | None = None
    ) -> Answer:
        answer = await self.send(replica, "tools/call", params, request, session)
        if not answer.is_served or answer.wants_input:
            return answer
        if answer.result.get("resultType") == "task":
            return self._as_task(answer, str(answer.result.get("taskId")))
        final = judged(answer.result, request.call.expect, self.secrets)
        return replace(final, session=None if request.client else answer.session)

    def _as_task(self, answer: Answer, task_id: str) -> Answer:
        name = self.secrets.name_task(task_id)
        return replace(answer, task_id=task_id, task_name=name, is_running=answer.is_served)

    async def follow(self, replica: Replica, request: Request, task_id: str) -> Answer:
        """Poll until the task ends. Past the call's `task_seconds`, the answer is still running."""
        deadline, noted = time.monotonic() + request.call.task_seconds, ""
        while True:
            is_last = time.monotonic() > deadline
            answer = await self.send(replica, "tasks/get", {"taskId": task_id}, request)
            task, status = answer.result, answer.result.get("status")
            if answer.is_served and status not in ("working", "input_required"):
                answer = ended(task, request.call.expect, self.secrets)
                completed = f"{self.secrets.name_task(task_id)} has completed"
                self.note(replica.name, "tasks/get", answer.refusal or completed)
                return replace(answer, task_id=task_id)
            answer = self._as_task(answer, task_id)
            if noted != answer.outcome or is_last:
                self.note(replica.name, "tasks/get", noted := answer.outcome)
            if is_last or not answer.is_served:
                return answer
            if status == "input_required":
                given = {"taskId": task_id, "inputResponses": _responses(request.call, task)}
                await self.send(replica, "tasks/update", given, request)
            pause = task.get("pollIntervalMs")
            pause = pause if type(pause) is int else _USUAL_POLL_MS
            await asyncio.sleep(min(max(pause, _LEAST_POLL_MS), _MOST_POLL_MS) / 1000)

    async def send(
        self,
        replica: Replica,
        method: str,
        params: Json,
        request: Request | None = None,
        session: str | None = None,
    ) -> Answer:
        """Any request, with a trace id of its own. It is left out of the timeline."""
        caller = (request and request.caller) or self.tenants[0]
        client = (request and request.client) or replica.client(caller)
        capabilities: Json = {"extensions": {facts.TASKS_EXTENSION: {}}}
        if request and request.call.answer is not None:
            capabilities["elicitation"] = {"form": {}}
        trace_id = secrets.token_hex(16)
        parent = f"00-{trace_id}-{secrets.token_hex(8)}-01"
        draft = client.draft(method, params, capabilities).with_meta("traceparent", parent)
        draft = draft.with_header("traceparent", parent)
        if session:
            draft = draft.with_header(facts.SESSION_HEADER, session)
        what = self._action(request) if request and method == "tools/call" else method
        exchange = await client.send(draft)
        if method == "tools/call" and exchange.status == 200:  # Others may never reach a tool.
            self.trace_ids[what] = trace_id
        try:
            if exchange.status == 401 and caller.headers == self.tenants[0].headers:
                raise NoVerdict("HTTP 401 for credentials that were good before")
            return read_answer(exchange, self.secrets)
        except NoVerdict as error:
            self.note(replica.name, what, str(error))
            raise NoVerdict(f"{replica.name} did not answer {what} ({error})") from None

    def _action(self, request: Request) -> str:
        words = request.call.tool + (f" with {request.handle.name}" if request.handle else "")
        return words + (f", as {request.caller.name}" if request.caller else "")


def _responses(call: ToolCall, interim: Json) -> Json:
    requests = as_object(interim.get("inputRequests"))
    is_form = all(dig(each, "method") == "elicitation/create" for each in requests.values())
    if requests and (call.answer is None or not is_form):
        raise NoVerdict(f"{call.tool} asks for input that its answer in the drill file cannot give")
    return {key: {"action": "accept", "content": call.answer} for key in requests}
