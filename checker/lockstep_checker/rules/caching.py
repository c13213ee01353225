"""Cache hints. Their absence from lists is a migration rule."""

from lockstep_checker.rule import NEEDS_READS, SEQUELS, Verdicts, breach, watch
from lockstep_checker.rules.pagination import NO_PAGES, follows, link_pages
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import as_object, dig, is_integer, show
from lockstep_checker.wire.exchange import Exchange

_FIX = 'Send both; `"ttlMs": 0` and `"cacheScope": "private"` are always safe.'
_SCOPES = ("public", "private")


def hint_faults(exchange: Exchange, presence: str) -> Verdicts:
    result, method = as_object(exchange.result), exchange.request.method
    missing = [key for key in ("ttlMs", "cacheScope") if key not in result]
    observed = f"The result of {method} has no {' or '.join(missing)}."
    yield breach(observed, cites=presence) if missing else None
    ttl, scope = result.get("ttlMs", 0), result.get("cacheScope", "private")
    if not is_integer(ttl) or ttl < 0:
        yield breach(f"The ttlMs of {method} is {show(ttl)}.", cites="cache.ttl-value")
    if scope not in _SCOPES:
        yield breach(f"The cacheScope of {method} is {show(scope)}.", cites="cache.scope-value")


@watch(
    "MCP285",
    "discover-cache-hints",
    "cache.hints-on-discover",
    "cache.ttl-value",
    "cache.scope-value",
    on=facts.DISCOVER,
    title="server/discover lacks a valid ttlMs or cacheScope",
    fix=_FIX,
)
def discover_cache_hints(exchange: Exchange) -> Verdicts:
    return hint_faults(exchange, "cache.hints-on-discover")


@watch(
    "MCP286",
    "read-cache-hints",
    "cache.hints-on-read",
    "cache.ttl-value",
    "cache.scope-value",
    on="resources/read",
    title="A read lacks a valid ttlMs or cacheScope",
    fix=_FIX,
    needs=NEEDS_READS,
)
def read_cache_hints(exchange: Exchange) -> Verdicts:
    return hint_faults(exchange, "cache.hints-on-read")


@watch(
    "MCP287",
    "cache-scope-varies",
    "cache.scope-across-pages",
    on=SEQUELS,
    title="The pages of one list differ in cacheScope",
    fix="Choose the scope for the list, not for the page.",
    needs=NO_PAGES,
    traffic=(link_pages,),
)
def cache_scope_varies(page: Exchange) -> Verdicts:
    method, before = page.request.method, page.request.earlier[-1]
    if method in facts.LIST_MEMBERS and follows(before, page):
        scopes = [dig(each.result, "cacheScope") for each in (before, page)]
        observed = f"{method} has both public and private pages."
        yield breach(observed, before, page) if all(s in scopes for s in _SCOPES) else None
