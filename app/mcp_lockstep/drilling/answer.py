"""What a replica made of a call: it served it, or it refused it."""

import json
from dataclasses import dataclass

from lockstep_checker.wire.codec import Json, as_object, dig, objects_in, show
from lockstep_checker.wire.exchange import Exchange
from mcp_lockstep.drilling.handles import Secrets
from mcp_lockstep.drilling.paths import at, leaves
from mcp_lockstep.report.escape import clip

_LONGEST_QUOTE = 160
_OF_A_GATEWAY = (502, 503, 504)


class NoVerdict(Exception):
    """The step cannot go on, for a cause that says nothing of the property that it tests."""


@dataclass(frozen=True)
class Answer:
    result: Json
    refusal: str | None = None
    """Why it counts as refused, ready for a report."""
    wording: str = ""
    """All that a refusal tells its caller, unmasked."""
    task_id: str | None = None
    task_name: str = ""
    """What reports call the task."""
    is_running: bool = False
    """Whether the result is a task that has yet to be seen to end."""
    session: str | None = None

    @property
    def is_served(self) -> bool:
        return self.refusal is None

    @property
    def wants_input(self) -> bool:
        return self.result.get("resultType") == "input_required"

    @property
    def outcome(self) -> str:
        if self.refusal:
            return self.refusal
        if self.is_running:
            return f"{self.task_name} is {show(self.result.get('status'))}"
        return "asks for input" if self.wants_input else "served"


def read_answer(exchange: Exchange, secrets: Secrets) -> Answer:
    if not exchange.is_judged or exchange.status in (None, *_OF_A_GATEWAY):
        raise NoVerdict(exchange.describe())
    if exchange.result is not None:
        return Answer(exchange.result, session=exchange.header("mcp-session-id"))
    if exchange.error is None and exchange.status == 200:
        raise NoVerdict(exchange.describe())
    wording = json.dumps([exchange.status, exchange.error])
    return _refused(exchange.describe(), dig(exchange.error, "message"), wording, secrets)


def judged(result: Json, expect: Json, secrets: Secrets) -> Answer:
    """A tool's final result counts as served unless it is an error, or is not what is expected."""
    wording = json.dumps({key: value for key, value in result.items() if key != "_meta"})
    if result.get("isError"):
        texts = (str(block.get("text", "")) for block in objects_in(result.get("content")))
        return _refused("isError", " ".join(texts), wording, secrets)
    for path, value in leaves(expect):
        if at(result, path) != value:
            return Answer({}, f"{path} is not {show(value)}", wording)
    return Answer(result)


def ended(task: Json, expect: Json, secrets: Secrets) -> Answer:
    if task.get("status") == "completed":
        return judged(as_object(task.get("result")), expect, secrets)
    error = task.get("error")
    what = f"the task is {show(task.get('status'))}"
    return _refused(what, dig(error, "message"), json.dumps(error), secrets)


def _refused(what: str, message: object, wording: str, secrets: Secrets) -> Answer:
    quote = clip(secrets.mask(str(message or "")), _LONGEST_QUOTE)
    return Answer({}, f'{what}: "{quote}"' if quote else what, wording)
