"""Cursors that lead nowhere, and wrong answers to unknown ones."""

from lockstep_servers.call import Call
from lockstep_servers.declaration import fault
from lockstep_servers.methods.pagination import cursor_for
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_PARAMS, RpcError
from lockstep_servers.seams import configure, on_refusal, on_result, refuse, refuse_with

PAGED = configure(page_size=20)


def _start_again(call: Call, error: RpcError) -> None:
    del call.params["cursor"]


DECLARATIONS = (
    fault(
        "cursor-in-a-circle",
        "Ends the list of prompts with the cursor of its second page.",
        configure(page_size=2),
        on_result(
            lambda call, result: result.setdefault("nextCursor", cursor_for(call.method, 2)),
            "prompts/list",
        ),
        breaks="pagination.stable-cursors",
        trips="MCP280",
    ),
    fault(
        "own-cursor-refused",
        "Refuses the cursors that it gives out for prompts.",
        configure(page_size=2),
        refuse(
            lambda call: call.method == "prompts/list" and "cursor" in call.params,
            INVALID_PARAMS,
            "The cursor has expired",
        ),
        breaks="pagination.stable-cursors",
        trips="MCP280",
    ),
    fault(
        "bad-cursor-starts-again",
        "Answers a cursor that it does not know with the first page.",
        PAGED,
        on_refusal("cursor", _start_again),
        breaks="pagination.invalid-cursor",
        trips="MCP281",
    ),
    fault(
        "bad-cursor-internal-error",
        "Answers a cursor that it does not know with -32603.",
        refuse_with("cursor", INTERNAL_ERROR),
        breaks="pagination.invalid-cursor",
        trips="MCP281",
    ),
)
