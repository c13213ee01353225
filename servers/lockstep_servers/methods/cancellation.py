"""The ways in which a client calls work off: a notification, a disconnect, the end of input."""

import asyncio
import logging

from lockstep_servers.call import Call
from lockstep_servers.protocol import quoted
from lockstep_servers.shapes import is_identifier

log = logging.getLogger(__name__)
_GRACE_SECONDS = 1


def cancelled(call: Call) -> None:
    # Over modern HTTP an id says nothing: any other client may be using the same one.
    if (call.http and not call.session) or not is_identifier(call.params.get("requestId")):
        return
    for other in (*call.server.running, *call.server.listeners):
        if other.id == call.params["requestId"] and (
            not call.http or other.session is call.session
        ):
            log.info(
                "Request %s cancelled: %s", quoted(other.id), quoted(call.params.get("reason"))
            )
            other.cancel()


def disconnected(call: Call) -> None:
    """A legacy client may come back for the rest of its stream, so its request carries on."""
    if call.modern or call.done:
        call.cancel()


def end_of_input(call: Call) -> None:
    """Requests that were piped in get a moment to finish before the process exits."""
    server = call.server
    server.end_streams()

    def pending() -> list[asyncio.Task[None]]:
        work = (*server.sending, *(other.work for other in server.running))
        return [task for task in work if task and not task.done()]

    async def linger() -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _GRACE_SECONDS + server.config.latency_ms / 1000
        while pending() and loop.time() < deadline:
            await asyncio.wait(pending(), timeout=deadline - loop.time())
        call.channel.exit(0)

    if pending():
        server.spawn(linger())
    else:
        call.channel.exit(0)
