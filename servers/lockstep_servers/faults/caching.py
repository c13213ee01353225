"""Cache hints that are missing or wrong."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.faults.pagination import PAGED
from lockstep_servers.protocol import LISTS
from lockstep_servers.seams import on_result


def _hints(method: str, **hints: object) -> Seam:
    return on_result(lambda call, result: "ttlMs" in result and result.update(hints), method)


def _without_hints(method: str) -> Seam:
    return on_result(lambda call, result: result.pop("ttlMs", None), method)


def _drop_hints_of_templates(call: Call, result: Json) -> None:
    if call.params["uri"] not in call.server.catalogue.resource_at:
        result.pop("ttlMs", None)


DECLARATIONS = (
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
        PAGED,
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
        PAGED,
        on_result(
            lambda call, result: "cursor" in call.params and result.update(cacheScope="public"),
            *LISTS,
        ),
        breaks="cache.scope-across-pages",
        trips="MCP287",
    ),
    fault(
        "template-reads-without-hints",
        "Leaves ttlMs out of reads that go through a template.",
        on_result(_drop_hints_of_templates, "resources/read"),
        breaks="cache.hints-on-read",
        trips="MCP286",
    ),
)
