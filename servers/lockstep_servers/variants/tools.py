"""Legal variants whose tools and resources are hard to judge."""

import asyncio
import secrets

from lockstep_servers.call import Call
from lockstep_servers.catalogue import ToolError, resource, structured, text, tool
from lockstep_servers.declaration import variant
from lockstep_servers.faults.retries import NO_FORM_TOOLS
from lockstep_servers.inputs import ask, form
from lockstep_servers.protocol import INTERNAL_ERROR, RpcError
from lockstep_servers.seams import before_gate, offer
from lockstep_servers.showcase.content import STRING

_NAME = form("Which site, such as https://example.com, is yours?", {"name": STRING})
_BLOW_UP = {
    "$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    | {"d60": {"type": "object"}},
    "$ref": "#/$defs/d0",
}
_BACKTRACKING = {"type": "object", "properties": {"word": {"pattern": r"^(?:(a+)+\1b|a+!)$"}}}


def _count_reads(call: Call) -> str:
    return str(call.server.count("reads"))


def _out_of_order(call: Call) -> str:
    raise RpcError(INTERNAL_ERROR, "Internal error")


def _works_only_at_first(call: Call) -> str:
    ask(call, who=_NAME)
    if call.server.count("bookings") > 2:
        raise ToolError("Fully booked.")
    return "Booked."


async def _redeem_once(call: Call) -> str:
    ask(call, who=_NAME)
    await asyncio.sleep(0.002)  # Each state holds its millisecond, so no two are alike.
    spent = call.server.state.setdefault("spent", set())
    if call.params.get("requestState") in spent:
        raise ToolError("That voucher was used before.")
    spent.add(call.params.get("requestState"))
    return "Redeemed."


def _drop_unknown(call: Call) -> None:
    properties = call.entry.listing["inputSchema"].get("properties", {}) if call.entry else {}
    call.arguments = {key: value for key, value in call.arguments.items() if key in properties}


DECLARATIONS = (
    variant(
        "unreliable-tools",
        "Has tools that are out of order, or stop working, and a resource that never repeats.",
        NO_FORM_TOOLS,
        offer(
            tool("lookup", "Its backend is down.", _out_of_order, {"key": STRING}, ["key"]),
            tool("book", "Runs out of places.", _works_only_at_first),
            resource("test://visits", "Counts its reads.", _count_reads),
        ),
    ),
    variant(
        "output-schemas-hard-to-check",
        "Has output schemas that explode, backtrack or refer to another host.",
        offer(
            tool("deep", "Doubles sixty times.", structured({}), outputSchema=_BLOW_UP),
            tool(
                "word",
                "Backtracks.",
                structured({"word": "a" * 60 + "!"}),
                outputSchema=_BACKTRACKING,
            ),
            tool(
                "far", "Refers away.", structured({}), outputSchema={"$ref": "https://x.invalid/a"}
            ),
        ),
    ),
    variant(
        "prose-beside-structure",
        "Describes its structured results in words, with random handles and record numbers.",
        offer(
            tool(
                "open_session",
                "Opens a session, and files a ticket for it.",
                lambda call: {
                    "content": [text("Opened.")],
                    "structuredContent": {
                        "session_id": secrets.token_hex(16),
                        "ticket": call.server.count("tickets"),
                    },
                },
            ),
            tool("close_session", "Closes it.", properties={"session_id": STRING, "ticket": {}}),
        ),
    ),
    variant(
        "one-time-request-state",
        "Accepts each requestState once only.",
        NO_FORM_TOOLS,
        offer(tool("redeem", "Redeems a voucher.", _redeem_once)),
    ),
    variant(
        "unknown-arguments-dropped",
        "Drops arguments that a tool's schema does not name, and validates the rest.",
        before_gate("tool-arguments", _drop_unknown, "tools/call"),
    ),
)
