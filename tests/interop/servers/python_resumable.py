"""The Python SDK 1.x with an event store, so that its streams can be resumed."""

import asyncio
import sys

from mcp.server.fastmcp import Context, FastMCP
from mcp.server.streamable_http import EventMessage, EventStore


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events) - 1)

    async def replay_events_after(self, last_event_id, send_callback):
        resumed = self.events[int(last_event_id)][0]
        for number, (stream, message) in enumerate(self.events):
            if number > int(last_event_id) and stream == resumed and message is not None:
                await send_callback(EventMessage(message, str(number)))
        return resumed


server = FastMCP("resumable", port=int(sys.argv[1]), event_store=Events(), retry_interval=50)


@server.tool()
async def slow(context: Context) -> str:
    """Report progress for a moment."""
    for step in range(4):
        await context.report_progress(step, 4)
        await asyncio.sleep(0.05)
    return "Done."


server.run("streamable-http")
