"""Follows a list to its last page."""

import time

from lockstep_checker.client import Client
from lockstep_checker.spec import facts
from lockstep_checker.surface import Listing
from lockstep_checker.wire.codec import Json, objects_in

MAX_PAGES = 3000
MAX_LIST_WEIGHT = 64 * 2**20
_TIMEOUTS_FOR_A_LIST = 30
_KEYS = {"resources/list": "uri", "resources/templates/list": "uriTemplate"}


async def fetch_listing(client: Client, method: str) -> Listing:
    listing = Listing(_KEYS.get(method, "name"))
    link = client.link
    issued = link.surface.listings.setdefault(method, Listing(listing.key)).cursors
    deadline = time.monotonic() + _TIMEOUTS_FOR_A_LIST * link.settings.timeout
    params: Json = {}
    seen: set[tuple[str, str]] = set()
    size = 0
    while len(listing.pages) < MAX_PAGES and size < MAX_LIST_WEIGHT and time.monotonic() < deadline:
        page = await client.call(method, params)
        listing.pages.append(page)
        if page.result is None:
            return listing
        items = objects_in(page.result.get(facts.LIST_MEMBERS[method]))
        cursor, size = page.result.get("nextCursor"), size + page.weight
        if not isinstance(cursor, str):
            listing.items += items
            listing.is_whole = isinstance(page.result.get(facts.LIST_MEMBERS[method]), list)
            return listing
        # A cursor is opaque, so it takes the same items as well to show a loop.
        place = cursor, str([item.get(listing.key) for item in items])
        if place in seen:
            listing.loops = True
            return listing
        seen.add(place)
        listing.items += items
        listing.cursors.add(cursor)
        issued.add(cursor)
        params = {"cursor": cursor}
    link.complain(f"{method} had not ended after {len(listing.pages)} pages")
    return listing
