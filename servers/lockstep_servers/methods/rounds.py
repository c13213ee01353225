"""Runs a tool, prompt or resource, and carries it through its rounds of input."""

import logging
import re
from collections.abc import Awaitable, Callable
from functools import lru_cache

from lockstep_servers import request_state
from lockstep_servers.call import Call
from lockstep_servers.catalogue import ToolError, tool_failure
from lockstep_servers.codec import Json, encode
from lockstep_servers.inputs import Declined, InputNeeded, TaskWanted
from lockstep_servers.methods import legacy, tasks
from lockstep_servers.protocol import INVALID_PARAMS, RpcError

log = logging.getLogger(__name__)
# Makes the method's result from a reply that is only text.
Wrap = Callable[[Call, str], Json]
Answer = Json | Awaitable[Json]


def perform(call: Call, wrap: Wrap) -> Answer:
    if call.entry is None:
        raise RpcError(INVALID_PARAMS, "Invalid params: nothing has that name")
    reply = call.entry.reply
    if isinstance(reply, str):
        return wrap(call, _filled(reply, call.arguments))
    if isinstance(reply, dict):
        return reply
    try:
        outcome = reply(call)
    except Exception as error:
        return _interrupted(call, wrap, error)
    if isinstance(outcome, str):
        return wrap(call, outcome)
    return outcome if isinstance(outcome, dict) else _awaited(call, wrap, outcome)


@lru_cache(maxsize=1024)
def _parts(template: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The text before the first `{name}`, then each name with the text after it."""
    opening, *rest = re.split(r"\{(\w+)\}", template)
    return opening, tuple(zip(rest[::2], rest[1::2], strict=True))


def _filled(template: str, arguments: Json) -> str:
    words, parts = _parts(template)
    for name, after in parts:
        value = arguments.get(name, f"{{{name}}}")
        words += (value if isinstance(value, str) else encode(value).decode()) + after
    return words


async def settled(answer: Answer) -> Json:
    return answer if isinstance(answer, dict) else await answer


async def _awaited(call: Call, wrap: Wrap, pending: Awaitable[Json | str]) -> Json:
    try:
        outcome = await pending
    except Exception as error:
        return await settled(_interrupted(call, wrap, error))
    return wrap(call, outcome) if isinstance(outcome, str) else outcome


def _interrupted(call: Call, wrap: Wrap, error: Exception) -> Answer:
    if isinstance(error, TaskWanted):
        return tasks.create(call)
    if isinstance(error, InputNeeded) and not call.task_id:
        if not call.modern:
            return _ask_directly(call, wrap, error.requests)
        state = request_state.seal(call, call.state.get("asked", {}))
        interim = {"inputRequests": error.requests, "requestState": state}
        return {"resultType": "input_required", **interim}
    is_tool = call.method == "tools/call"
    if isinstance(error, Declined) and not is_tool:
        return wrap(call, str(error))
    if isinstance(error, InputNeeded | RpcError) or not is_tool:
        raise error
    if isinstance(error, ToolError | Declined):
        return tool_failure(str(error))
    log.error("The tool %r failed", call.params.get("name"), exc_info=error)
    return tool_failure("The tool failed.")


async def _ask_directly(call: Call, wrap: Wrap, requests: Json) -> Json:
    for key, request in requests.items():
        call.answers[key] = await legacy.request_of_client(call, request)
    return await settled(perform(call, wrap))
