"""Cursors and cache hints."""

from lockstep_servers.call import Call
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.methods.pagination import cursor_for
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_PARAMS, LISTS, RpcError
from lockstep_servers.seams import configure, on_refusal, on_result, refuse, refuse_with

_PAGED = configure(page_size=20)


def _hints(method: str, **hints: object) -> Seam:
    return on_result(lambda call, result: "ttlMs" in result and result.update(hints), method)


def _without_hints(method: str) -> Seam:
    return on_result(lambda call, result: result.pop("ttlMs", None), method)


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
        _PAGED,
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
    fault(
        "no-discover-cache-hints",
        "Leaves ttlMs out of server/discover.",
        _without_hints("server/discover"),
        breaks="cache.hints-on-discover",
        trips="MCP285",
    ),
    fault(
        "no-read-cache-hints",
        "Leaves ttlMs out of reads.",
        _without_hints("resources/read"),
        breaks="cache.hints-on-read",
        trips="MCP286",
    ),
    fault(
        "no-hints-on-later-pages",
        "Gives cache hints on the first page only.",
        _PAGED,
        on_result(lambda call, result: "cursor" in call.params and result.pop("ttlMs"), *LISTS),
        breaks="cache.hints-on-lists",
        trips="MCP005",
    ),
    fault(
        "negative-ttl",
        "Gives its templates a ttlMs of -1.",
        _hints("resources/templates/list", ttlMs=-1),
        breaks="cache.ttl-value",
        trips="MCP005",
    ),
    fault(
        "cache-scope-shared",
        "Gives its reads the cacheScope `shared`.",
        _hints("resources/read", cacheScope="shared"),
        breaks="cache.scope-value",
        trips="MCP286",
    ),
    fault(
        "cache-scope-by-page",
        "Makes every page public but the first.",
        _PAGED,
        on_result(
            lambda call, result: "cursor" in call.params and result.update(cacheScope="public"),
            *LISTS,
        ),
        breaks="cache.scope-across-pages",
        trips="MCP287",
    ),
)
