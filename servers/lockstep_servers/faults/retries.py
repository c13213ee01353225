"""Wrong handling of a retry: its answers, its `requestState`, and where it arrives."""

import asyncio
from collections.abc import Callable
from typing import Any

from lockstep_servers.call import Call
from lockstep_servers.catalogue import tool
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.inputs import ask, form
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_PARAMS, RpcError
from lockstep_servers.seams import (
    add_gate,
    drop_gate,
    offer,
    on_result,
    together,
    withdraw,
    wrap_handler,
)
from lockstep_servers.showcase.content import STRING

_CALL = "tools/call"
_NAME = form("What is your name?", {"name": STRING})
_FORM_TOOLS = ("input_required", "elicitation", "with_task", "confirm_", "multi_input")
NO_FORM_TOOLS = withdraw(lambda entry: any(word in entry.name for word in _FORM_TOOLS))


def _only_asker(reply: Callable[[Call], Any]) -> Seam:
    """A hand-written tool takes the place of those that show forms through the library."""
    return together(NO_FORM_TOOLS, offer(tool("ask_name", "Asks for a name.", reply)))


def _question(call: Call) -> Json:
    call.require(("elicitation", "form"))
    return {"resultType": "input_required", "inputRequests": {"who": _NAME}}


def _greet_anything(call: Call) -> Json | str:
    return f"Hello, {call.answers['who']}!" if "who" in call.answers else _question(call)


def _greet_any_name(call: Call) -> Json | str:
    answer = call.answers.get("who")
    if not isinstance(answer, dict):
        return _question(call)
    return f"Hello, {answer.get('content', {}).get('name', 'stranger')}!"


def _refuse_extra(call: Call, run: Handler) -> Outcome:
    result, given = run(call), call.params.get("inputResponses", {})
    asked = call.state.get("asked")
    if asked and given.keys() & asked.keys() and given.keys() - asked.keys():
        raise RpcError(INVALID_PARAMS, "Invalid params: unknown key in inputResponses")
    return result


def _refuse_empty(call: Call) -> None:
    if "requestState" in call.params and not call.params.get("inputResponses"):
        raise RpcError(INVALID_PARAMS, "Invalid params: inputResponses is incomplete")


def _read_content_first(call: Call) -> None:
    for answer in call.answers.values():
        if isinstance(answer, dict) and answer.get("action") in ("decline", "cancel"):
            raise RpcError(INTERNAL_ERROR, "Internal error")


async def _redeem(call: Call) -> str:
    ask(call, who=_NAME)
    spent = call.server.state.setdefault("spent", set())
    if call.params["requestState"] in spent:
        raise RpcError(INVALID_PARAMS, "Invalid params: requestState was used before")
    await asyncio.sleep(0.05)
    spent.add(call.params["requestState"])
    return "Redeemed."


def _note_state(call: Call, result: Json) -> None:
    if "requestState" in result:
        call.channel.state.setdefault("issued", set()).add(result["requestState"])


def _demand_same_channel(call: Call) -> None:
    state, issued = call.params.get("requestState"), call.channel.state.get("issued", ())
    if isinstance(state, str) and state not in issued:
        raise RpcError(INVALID_PARAMS, "Invalid params: unknown requestState")


def _remember_question(call: Call) -> Json | str:
    if "who" in call.answers and call.channel.state.pop("asked", False):
        return f"Hello, {ask(call, who=_NAME)['who']['content']['name']}!"
    call.channel.state["asked"] = True
    return _question(call)


DECLARATIONS = (
    fault(
        "any-answer-will-do",
        "Takes a number as the answer to a form.",
        _only_asker(_greet_anything),
        drop_gate("retry-shape"),
        breaks="mrtr.validate-responses",
        trips="MCP380",
    ),
    fault(
        "extra-answers-refused",
        "Refuses a retry that has an answer it did not ask for.",
        wrap_handler(_CALL, _refuse_extra),
        breaks="mrtr.ignore-extra",
        trips="MCP381",
    ),
    fault(
        "missing-answers-refused",
        "Refuses a retry that lacks an answer, and does not ask again.",
        add_gate(_refuse_empty, _CALL, before="tool-arguments"),
        breaks="mrtr.ask-again",
        trips="MCP382",
    ),
    fault(
        "crashes-when-declined",
        "Fails with an internal error when the user declines or cancels.",
        add_gate(_read_content_first, _CALL, before="tool-arguments"),
        breaks="elicit.handles-refusal",
        trips="MCP383",
    ),
    fault(
        "form-answers-unchecked",
        "Uses a form's answer without checking it against the schema.",
        _only_asker(_greet_any_name),
        breaks="elicit.validate-answer",
        trips="MCP384",
    ),
    fault(
        "request-state-unsigned",
        "Never verifies the signature of a requestState.",
        drop_gate("state-signature"),
        breaks="mrtr.state-integrity",
        trips="MCP390",
    ),
    fault(
        "request-state-unbound",
        "Accepts a requestState that it issued for another request.",
        drop_gate("state-request"),
        breaks="mrtr.state-request-bound",
        trips="MCP391",
    ),
    fault(
        "request-state-spent-late",
        "Marks a one-time requestState as spent only when its work is done.",
        _only_asker(_redeem),
        breaks="mrtr.state-single-use",
        trips="MCP392",
    ),
    fault(
        "request-state-bound-to-connection",
        "Accepts a requestState only where it was issued.",
        on_result(_note_state),
        add_gate(_demand_same_channel, _CALL, before="state-signature"),
        breaks="stateless.no-affinity",
        trips="MCP421",
        needs="no-tasks",
    ),
    fault(
        "question-kept-in-connection",
        "Remembers an open question in the connection, and issues no requestState.",
        _only_asker(_remember_question),
        breaks="stateless.explicit-identifiers",
        trips="MCP422",
    ),
)
