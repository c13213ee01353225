"""The four list methods. A cursor names its list and an offset, so any replica can follow it."""

import base64

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.protocol import INVALID_PARAMS, LISTS, RpcError


def cursor_for(method: str, offset: int) -> str:
    return base64.urlsafe_b64encode(f"{offset}@{method}".encode()).decode()


def _offset(call: Call) -> int | None:
    """None unless the cursor is one that this list gives out."""
    sent = call.params["cursor"]
    try:
        offset = int(base64.urlsafe_b64decode(sent).partition(b"@")[0])
    except (ValueError, TypeError):
        return None
    size = call.server.config.page_size
    starts = range(size, len(call.server.catalogue.listed_by[call.method]) + 1, size)
    return offset if offset in starts and sent == cursor_for(call.method, offset) else None


def cursor(call: Call) -> None:
    if "cursor" in call.params and _offset(call) is None:
        raise RpcError(INVALID_PARAMS, "Invalid params: unknown cursor")


def page(call: Call) -> Json:
    entries = call.server.catalogue.listed_by[call.method]
    start = (_offset(call) or 0) if "cursor" in call.params else 0
    stop = start + call.server.config.page_size
    result: Json = {LISTS[call.method]: [entry.listing for entry in entries[start:stop]]}
    if stop < len(entries):
        result["nextCursor"] = cursor_for(call.method, stop)
    return result
