"""Lists that are empty, oddly paged, cached or changing."""

import time

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Catalogue
from lockstep_servers.codec import Json
from lockstep_servers.declaration import variant
from lockstep_servers.methods import pagination
from lockstep_servers.protocol import LISTS
from lockstep_servers.seams import before_gate, configure, on_result, on_start


def _read_empty_cursor(call: Call) -> None:
    if call.params.get("cursor") == "":
        call.params["cursor"] = pagination.cursor_for(call.method, call.server.config.page_size)


def _write_empty_cursor(call: Call, result: Json) -> None:
    if result.get("nextCursor") == pagination.cursor_for(call.method, call.server.config.page_size):
        result["nextCursor"] = ""


def _load_late(call: Call, result: Json) -> None:
    is_loaded = time.monotonic() - call.server.state["started"] > 0.1
    if is_loaded and "nextCursor" not in result:
        result["resources"].append({"uri": "test://static-text?late", "name": "late"})


def _list_the_time(call: Call, result: Json) -> None:
    if "nextCursor" not in result:
        now = time.time_ns() // 1_000_000
        result["resourceTemplates"].append({"uriTemplate": f"at://{now}/{{key}}", "name": str(now)})


def _overlap(call: Call, result: Json) -> None:
    listed = [entry.listing for entry in call.server.catalogue.listed_by[call.method]]
    names = [listing["name"] for listing in listed]
    if result["tools"] and (start := names.index(result["tools"][0]["name"])):
        result["tools"].insert(0, listed[start - 1])


DECLARATIONS = (
    variant(
        "empty-lists", "Declares everything and lists nothing.", configure(catalogue=Catalogue())
    ),
    variant("pages-of-one", "Lists one item a page.", configure(page_size=1)),
    variant(
        "empty-string-cursor",
        "Uses the empty string as the cursor of each second page.",
        configure(page_size=2),
        before_gate("cursor", _read_empty_cursor, *LISTS),
        on_result(_write_empty_cursor, *LISTS),
    ),
    variant(
        "cached-for-a-day",
        "Marks results as public and fresh for a day.",
        configure(ttl_ms=86_400_000, cache_scope="public"),
    ),
    variant(
        "pages-overlap",
        "Begins each page of tools with the last tool of the page before.",
        configure(page_size=10),
        on_result(_overlap, "tools/list"),
    ),
    variant(
        "resource-loaded-late",
        "Lists one more resource once it has been running for a moment.",
        on_start(lambda server: server.state.update(started=time.monotonic())),
        on_result(_load_late, "resources/list"),
    ),
    variant(
        "last-page-changes",
        "Ends its list of templates with one that changes every millisecond.",
        configure(page_size=1),
        on_result(_list_the_time, "resources/templates/list"),
    ),
)
