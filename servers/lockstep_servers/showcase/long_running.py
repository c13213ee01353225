"""Tools that take time: progress, cancellation, resumed streams and tasks."""

import asyncio

from lockstep_servers.call import Call
from lockstep_servers.catalogue import ToolError, tool
from lockstep_servers.inputs import as_task, ask, form
from lockstep_servers.protocol import INTERNAL_ERROR, RpcError
from lockstep_servers.showcase.content import STRING

_TICK = 0.02
_SECONDS = {"type": "number", "minimum": 0, "maximum": 300, "default": 0.2}
_CONFIRM = {"confirm": {"type": "boolean"}}


def _seconds(call: Call) -> float:
    """Clamped as well as validated, so that no variation of the server can sleep for ever."""
    return float(max(0, min(call.arguments.get("seconds", _SECONDS["default"]), 300)))


def _three_steps(call: Call) -> str:
    for done in (0, 50, 100):
        call.progress(done, 100, f"{done}% done")
    return "Finished."


async def _slow(call: Call) -> str:
    ticks = round(_seconds(call) / _TICK)
    for tick in range(ticks):
        call.progress(tick, ticks, f"Step {tick + 1} of {ticks}")
        await asyncio.sleep(_TICK)
    return "Finished."


async def _reconnect(call: Call) -> str:
    call.channel.pause()
    await asyncio.sleep(_TICK)
    return "Finished after the stream was closed."


async def _compute(call: Call) -> str:
    as_task(call)
    await asyncio.sleep(_seconds(call))
    return f"Computed {call.arguments.get('label', 'it')}."


def _fail(call: Call) -> str:
    as_task(call, required=True)
    raise ToolError("The job failed, as it always does.")


def _break(call: Call) -> str:
    as_task(call)
    raise RpcError(INTERNAL_ERROR, "The job met an internal error, as it always does")


def _confirm_delete(call: Call) -> str:
    as_task(call)
    answer = ask(call, confirm=form("Pretend to delete the file?", _CONFIRM))["confirm"]
    verb = "Pretended to delete" if answer["content"]["confirm"] else "Kept"
    return f"{verb} {call.arguments.get('filename', 'the file')}."


def _two_inputs(call: Call) -> str:
    as_task(call)
    ask(
        call,
        name=form("What is your name?", {"name": STRING}, required=()),
        confirm=form("Go ahead?", _CONFIRM, required=()),
    )
    return "Both questions were answered."


def _round_then_task(call: Call) -> str:
    answer = ask(call, user_name=form("What is your name?", {"name": STRING}))["user_name"]
    as_task(call)
    return f"Hello, {answer['content']['name']}!"


ENTRIES = (
    tool("test_tool_with_progress", "Reports progress three times.", _three_steps),
    tool(
        "slow_progress", "Reports progress until done or cancelled.", _slow, {"seconds": _SECONDS}
    ),
    tool("test_reconnection", "Closes a legacy stream before it answers.", _reconnect),
    tool(
        "slow_compute",
        "Sleeps, as a task if the client allows.",
        _compute,
        {"seconds": _SECONDS, "label": STRING},
    ),
    tool("failing_job", "Must be a task, and ends in a tool error.", _fail),
    tool("protocol_error_job", "A task that ends in a JSON-RPC error.", _break),
    tool(
        "confirm_delete",
        "A task that waits for a confirmation. It deletes nothing.",
        _confirm_delete,
        {"filename": STRING},
    ),
    tool("multi_input", "A task that waits for two answers.", _two_inputs),
    tool("test_tool_with_task", "Asks for a name, then becomes a task.", _round_then_task),
)
