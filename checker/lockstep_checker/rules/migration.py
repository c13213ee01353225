"""What 2026-07-28 renumbered or made required. These rules also judge a legacy-only server."""

from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.rule import (
    ERRORS,
    EXCHANGES,
    MADE_STATELESS,
    RESULTS,
    Breach,
    Migration,
    Verdicts,
    breach,
    watch,
)
from lockstep_checker.rules.caching import hint_faults
from lockstep_checker.rules.headers import header_defects
from lockstep_checker.rules.resources import absent_reads
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import ABSENT, as_object, dig
from lockstep_checker.wire.exchange import Exchange

_OLD_CODES = {
    -32001: (facts.HEADER_MISMATCH, "header.method-mismatch"),
    -32003: (facts.MISSING_CAPABILITY, "caps.missing-capability-error"),
    -32004: (facts.UNSUPPORTED_VERSION, "version.unsupported-error"),
}


@watch(
    "MCP003",
    "session-id",
    "http.no-session-id",
    on=EXCHANGES,
    title="Mcp-Session-Id is still used",
    fix="Stop issuing sessions. Keep state behind handles that tools return and accept.",
    level="error",
    migration=Migration("major-changes", 2567),
)
def session_id(exchange: Exchange) -> Verdicts:
    request = exchange.request
    # A dual-era server keeps its sessions, but has to serve a modern request without one.
    is_plainly_modern = request.header(facts.VERSION_HEADER) == facts.MODERN_VERSION
    if request.surface.era == "dual" and (
        "mcp-session-id" in request.headers or not is_plainly_modern or not exchange.is_served
    ):
        return
    has_one = exchange.header(facts.SESSION_HEADER) is not None
    yield "A response carries the Mcp-Session-Id header." if has_one else None


@watch(
    "MCP004",
    "result-type-missing",
    "rpc.result-type-present",
    on=RESULTS,
    title="A result lacks resultType",
    fix='Put `"resultType": "complete"` in every final result.',
    migration=Migration("major-changes", 2322),
)
def result_type_missing(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.method == "initialize":
        return
    is_present = isinstance(dig(exchange.result, "resultType"), str)
    yield None if is_present else f"The result of {request.method} has no string resultType."


@watch(
    "MCP005",
    "cache-hints-missing",
    "cache.hints-on-lists",
    "cache.ttl-value",
    "cache.scope-value",
    on=facts.LIST_MEMBERS,
    title="A list lacks ttlMs or cacheScope",
    fix='Give every page both; `"ttlMs": 0` and `"cacheScope": "private"` are always safe.',
    needs="the server serves no list",
    migration=Migration("minor-changes", 2549),
)
def cache_hints_missing(exchange: Exchange) -> Verdicts:
    return hint_faults(exchange, "cache.hints-on-lists")


@watch(
    "MCP011",
    "old-not-found-code",
    "resources.not-found",
    "error.no-retired-codes",
    on=ERRORS,
    title="A missing resource gives -32002",
    fix="Answer with -32602.",
    needs="the server has no resources",
    migration=Migration("minor-changes"),
    witnesses=absent_reads,
)
def old_not_found_code(exchange: Exchange) -> Verdicts:
    if exchange.request.method == "resources/read":
        is_old = exchange.code == facts.LEGACY_NOT_FOUND
        observed = "Reading a resource that does not exist got error -32002."
        yield Breach(observed, cites=old_not_found_code.tests) if is_old else None


def _protocol_errors(run: Run) -> Iterator[Draft]:
    if not run.surface.is_migrating:
        yield run.plain().with_meta(facts.VERSION_KEY, run.surface.unserved_version)
        yield run.plain().with_header(facts.METHOD_HEADER, "completion/complete")


@watch(
    "MCP012",
    "old-error-codes",
    *(requirement for _, requirement in reversed(_OLD_CODES.values())),
    on=ERRORS,
    title="A protocol error has its old number",
    fix="Renumber: -32001 is now -32020, -32003 is -32021, and -32004 is -32022.",
    needs="a legacy server has none of these errors",
    migration=Migration("minor-changes"),
    witnesses=_protocol_errors,
)
def old_error_codes(exchange: Exchange) -> Verdicts:
    request, code = exchange.request, exchange.code
    if request.surface.is_migrating:
        return
    # Others use these numbers for other things, so the request has to fit the old meaning.
    fits = {
        -32001: code == -32001 and bool(header_defects(request)),
        -32003: dig(exchange.error, "data", "requiredCapabilities") is not None,
        -32004: request.version is not ABSENT and request.version not in request.surface.versions,
    }
    if code in _OLD_CODES and fits[code]:
        new, cited = _OLD_CODES[code]
        observed = f"{request.method} got error {code} where {new} is due."
        yield Breach(observed, cites=header_defects(request) if code == -32001 else (cited,))
    elif code in (facts.HEADER_MISMATCH, facts.UNSUPPORTED_VERSION):
        yield None


@watch(
    "MCP015",
    "deprecated-feature",
    "deprecated.logging",
    "deprecated.sampling-roots",
    on=RESULTS,
    title="Roots, Sampling or Logging is in use",
    fix="Log to stderr or OpenTelemetry, call a model yourself, and take paths as arguments.",
    owner="application",
    migration=Migration("deprecated", 2577),
)
def deprecated_feature(exchange: Exchange) -> Verdicts:
    result = as_object(exchange.result)
    if exchange.request.method in (facts.DISCOVER, "initialize"):
        is_declared = isinstance(dig(result, "capabilities", "logging"), dict)
        yield "The server declares the logging capability." if is_declared else None
    for asked in as_object(result.get("inputRequests")).values():
        if (method := dig(asked, "method")) in ("sampling/createMessage", "roots/list"):
            yield breach(f"A result asks for {method}.", cites="deprecated.sampling-roots")


@watch(
    "MCP018",
    "server-info-missing",
    "meta.server-info",
    on=RESULTS,
    title="Results lack serverInfo in `_meta`",
    fix=f"Put the server's name and version under `{facts.SERVER_INFO_KEY}` in each result.",
    migration=MADE_STATELESS,
)
def server_info_missing(exchange: Exchange) -> Verdicts:
    method = exchange.request.method
    if method != "initialize" and method not in facts.REMOVED_METHODS:
        is_present = facts.SERVER_INFO_KEY in as_object(dig(exchange.result, "_meta"))
        yield None if is_present else f"The result of {method} has no serverInfo."
