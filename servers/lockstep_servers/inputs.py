"""How a handler asks the client for something, or asks to become a task.

Both work by replay: the handler is interrupted, and run again from its start once the answers
are in. So one handler serves a modern round trip, a legacy server request and a task alike. It
should ask before it acts.
"""

from collections.abc import Sequence

from lockstep_servers import shapes
from lockstep_servers.call import Call
from lockstep_servers.catalogue import text
from lockstep_servers.codec import Json
from lockstep_servers.protocol import INVALID_PARAMS, TASKS, RpcError
from lockstep_servers.schemas import validator


class InputNeeded(Exception):
    def __init__(self, requests: Json) -> None:
        self.requests = requests


class TaskWanted(Exception):
    pass


class Declined(Exception):
    """The user declined or cancelled an elicitation. Uncaught, it ends the call in order."""


def form(message: str, fields: Json, required: Sequence[str] | None = None) -> Json:
    """An elicitation in form mode. Every field is required, unless `required` says otherwise."""
    names = list(fields if required is None else required)
    schema = {"type": "object", "properties": fields, "required": names}
    params = {"mode": "form", "message": message, "requestedSchema": schema}
    return {"method": "elicitation/create", "params": params}


def visit(message: str, url: str) -> Json:
    """An elicitation in URL mode."""
    params = {"mode": "url", "message": message, "url": url}
    return {"method": "elicitation/create", "params": params}


def sample(question: str, **params: object) -> Json:
    messages = [{"role": "user", "content": text(question)}]
    params = {"messages": messages, "maxTokens": 100, **params}
    return {"method": "sampling/createMessage", "params": params}


def roots() -> Json:
    return {"method": "roots/list", "params": {}}


def ask(call: Call, **requests: Json) -> Json:
    """The client's result for each request, under the same key."""
    given = {key: call.answers[key] for key in requests if key in call.answers}
    for key, answer in given.items():
        check_answer(key, requests[key], answer)
        if requests[key]["method"] == "elicitation/create" and answer["action"] != "accept":
            raise Declined(f"The user chose to {answer['action']}.")
    call.state.setdefault("asked", {}).update(given)
    if missing := {key: request for key, request in requests.items() if key not in given}:
        call.require(*map(_capability, missing.values()))
        raise InputNeeded(missing)
    return given


def check_answer(key: str, request: Json, answer: Json) -> None:
    shapes.insist(answer, shapes.ANSWERS[request["method"]], f"inputResponses.{key}")
    schema = request.get("params", {}).get("requestedSchema")
    if schema and answer["action"] == "accept":
        flaw = validator(schema)(answer.get("content", {}))
        if flaw:
            raise RpcError(INVALID_PARAMS, f"Invalid params: in the answer to {key}, {flaw}")


def _capability(request: Json) -> tuple[str, ...]:
    family, params = request["method"].partition("/")[0], request.get("params", {})
    if family == "elicitation":
        return family, params.get("mode", "form")
    return (family, "tools") if "tools" in params else (family,)


def as_task(call: Call, *, required: bool = False) -> None:
    """From here on, run as a task if both sides have the extension.

    Otherwise the tool just carries on, unless a task is `required` and only the client lacks it.
    """
    offered = call.server.config.offers_tasks
    if call.task_id or not call.modern or not offered or call.method != "tools/call":
        return
    if required:
        call.require(("extensions", TASKS))
    if call.declares("extensions", TASKS):
        raise TaskWanted
