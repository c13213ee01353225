"""Error codes: which may be used, and for what."""

from lockstep_checker.latitude import LATITUDES, may_be_refused_unread
from lockstep_checker.request import Request
from lockstep_checker.rule import ANY_ROW, ERRORS, Rule, Verdicts, watch
from lockstep_checker.rules.headers import header_defects
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import dig
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

_JSON_RPC_CODES = (facts.PARSE_ERROR, *range(facts.INTERNAL_ERROR, facts.INVALID_REQUEST + 1))
_RETIRED = (facts.LEGACY_NOT_FOUND, -32042)


def _forbidden(code: str, name: str, requirement: str, codes: set[int], kind: str) -> Rule:
    @watch(
        code,
        name,
        requirement,
        on=ERRORS,
        title=f"An error code is {kind}",
        fix="Use the standard code where there is one, and else one outside -32768 to -32000.",
        unless=(ANY_ROW, "MCP011", "MCP012"),
    )
    def uses_code(exchange: Exchange) -> Verdicts:
        request = exchange.request
        # The body of a refusal at the HTTP level is optional, and its code free.
        if request.is_request and not may_be_refused_unread(request):
            yield f"An error has the code {exchange.code}." if exchange.code in codes else None

    return uses_code


undefined_reserved_code = _forbidden(
    *("MCP120", "undefined-reserved-code", "error.no-undefined-reserved"),
    set(range(-32099, -32022)) - set(_RETIRED),
    "reserved for later revisions",
)
retired_code = _forbidden(
    "MCP121", "retired-code", "error.no-retired-codes", set(_RETIRED), "retired"
)
legacy_range_code = _forbidden(
    *("MCP122", "legacy-range-code", "error.avoid-legacy-range"),
    set(range(-32019, -31999)) - set(_RETIRED),
    "in the legacy range",
)
invented_reserved_code = _forbidden(
    *("MCP123", "invented-reserved-code", "error.app-codes-outside-reserved"),
    set(range(-32768, -32099)) - set(_JSON_RPC_CODES),
    "made up inside JSON-RPC's range",
)


def _is_for_nothing(request: Request) -> bool:
    has_param_header = any(name.startswith("mcp-param-") for name in request.headers)
    is_named = request.method in facts.ROUND_TRIP_METHODS and MADE_UP in str(request.name)
    return is_named and not has_param_header and not request.oddities


def _may_have_header_fault(request: Request) -> bool:
    if not request.is_http:
        return False
    if header_defects(request) or not isinstance(request.version, str):
        return True
    # These have headers of their own, which a tool that does not exist cannot ask for.
    if request.method in ("tools/call", *facts.TASK_METHODS) and not _is_for_nothing(request):
        return True
    return any(each.when(request) for each in LATITUDES)


def _may_have_wrong_version(request: Request) -> bool:
    named = [request.version, *request.header_values(facts.VERSION_HEADER)]
    return any(version != facts.MODERN_VERSION for version in named) or bool(request.oddities)


def _may_lack_capability(request: Request) -> bool:
    if not isinstance(request.meta.get(facts.CAPABILITIES_KEY), dict):
        return True
    return (not request.has_served_twin and request.method in facts.KNOWN_METHODS) or (
        request.method in (*facts.ROUND_TRIP_METHODS, *facts.TASK_METHODS, facts.LISTEN)
    )


_MEANINGS = {
    facts.HEADER_MISMATCH: (_may_have_header_fault, "no header is wrong"),
    facts.UNSUPPORTED_VERSION: (_may_have_wrong_version, "the server supports the version"),
    facts.MISSING_CAPABILITY: (_may_lack_capability, "no capability is missing"),
}


@watch(
    "MCP124",
    "error-code-misused",
    "error.defined-meaning",
    on=ERRORS,
    title="A protocol error code is used for something else",
    fix="Keep -32020 for headers, -32021 for client capabilities and -32022 for versions.",
    unless=(ANY_ROW,),
)
def error_code_misused(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if request.is_request and exchange.code in _MEANINGS:
        may_mean_it, why_not = _MEANINGS[exchange.code]
        # A server may want a capability for every call, but then it says which.
        is_bare = exchange.code == facts.MISSING_CAPABILITY and not dig(exchange.error, "data")
        is_meant = may_mean_it(request) and not (is_bare and _is_for_nothing(request))
        yield None if is_meant else f"An error has code {exchange.code}, but {why_not}."
