"""`_meta`, in requests and in results."""

from collections.abc import Iterator

from lockstep_checker.draft import CLIENT_INFO, Draft
from lockstep_checker.outcome import HEADER_REFUSAL, Outcome, error
from lockstep_checker.request import Request
from lockstep_checker.rule import ASIDES, BOTH, RESULTS, Row, Verdicts, table, watch
from lockstep_checker.rules.content import blocks_in
from lockstep_checker.run import Run
from lockstep_checker.spec import facts, syntax
from lockstep_checker.spec.facts import CAPABILITIES_KEY, CLIENT_INFO_KEY, VERSION_KEY
from lockstep_checker.spec.shapes import Implementation, misfit
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dig, objects_in, show
from lockstep_checker.wire.exchange import Exchange

_KNOWN_KEYS = {VERSION_KEY, CAPABILITIES_KEY, CLIENT_INFO_KEY, facts.LOG_LEVEL_KEY, "progressToken"}
_KNOWN_CAPABILITIES = {"elicitation", "sampling", "roots"}
_TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01"


def lacks_required_meta(request: Request) -> bool:
    return request.version is ABSENT or CAPABILITIES_KEY not in request.meta


def _incomplete_envelopes(run: Run) -> Iterator[Draft]:
    for draft in run.each_method():
        yield draft.with_meta(CAPABILITIES_KEY, ABSENT)
    # With no version, a dual-era stdio server may take the request for a legacy one.
    if run.surface.era == "modern" or run.surface.transport == "http":
        yield run.plain().with_member("params", ABSENT)
        for draft in run.each_plain():
            yield draft.with_param("_meta", ABSENT)
        for draft in run.each_plain():
            yield draft.with_meta(VERSION_KEY, ABSENT)


def _has_no_version_to_match(exchange: Exchange) -> bool:
    return exchange.request.version is ABSENT and HEADER_REFUSAL.fits(exchange)


required_meta = table(
    "MCP140",
    "required-meta",
    "meta.required-fields",
    title="A request that lacks required `_meta` fields does not get -32602",
    fix="Refuse any request without protocolVersion or clientCapabilities; assume neither.",
    rows=(
        Row(
            "A request without a required `_meta` field",
            lambda request: lacks_required_meta(request) and request.method != "initialize",
            error(facts.INVALID_PARAMS) | Outcome((), _has_no_version_to_match),
            _incomplete_envelopes,
        ),
    ),
)

client_info_required = table(
    "MCP141",
    "client-info-required",
    "meta.client-info-optional",
    title="A request with no clientInfo is refused",
    fix="Treat clientInfo as optional.",
    rows=(
        Row(
            "A request with no clientInfo",
            lambda request: CLIENT_INFO_KEY not in request.meta and request.has_served_twin,
            witnesses=lambda run: [d.with_meta(CLIENT_INFO_KEY, ABSENT) for d in run.each_plain()],
        ),
    ),
)


def _has_unknown_keys(request: Request) -> bool:
    is_unknown = (
        request.meta.keys() - _KNOWN_KEYS or request.capabilities.keys() - _KNOWN_CAPABILITIES
    )
    return bool(is_unknown) and request.has_served_twin


def _unknown_keys(run: Run) -> Iterator[Draft]:
    for draft in run.each_plain():
        yield draft.with_meta("com.example/unknown", {"any": [1, None, "é"]})
    yield run.plain().with_meta("unprefixed", True)
    yield run.plain().with_meta("traceparent", _TRACEPARENT).with_meta("baggage", "a=b")
    if not run.client.is_legacy:
        yield run.plain().with_meta(CAPABILITIES_KEY, {"com.example/unknown": {}})
        extensions: Json = {
            "extensions": {"com.example/unknown": {}},
            "experimental": {"unknown": {}},
        }
        yield run.plain().with_meta(CAPABILITIES_KEY, extensions)


unknown_keys_refused = table(
    "MCP142",
    "unknown-keys-refused",
    "meta.unknown-keys-tolerated",
    title="Unknown `_meta` keys or capabilities are refused",
    fix="Ignore the keys and capabilities that the server does not know.",
    eras=BOTH,
    rows=(
        Row("A request with an unknown key or capability", _has_unknown_keys, None, _unknown_keys),
    ),
)

OTHER_CLIENTS = (
    {"name": "another-client", "version": "0.0.1"},
    {"name": "Clïent 😀", "version": "", "title": "Another", "websiteUrl": "https://example.com"},
)


def _is_from_another_client(request: Request) -> bool:
    info = as_object(request.meta.get(CLIENT_INFO_KEY, CLIENT_INFO))
    return (
        any(info.get(key) != ours for key, ours in CLIENT_INFO.items()) and request.has_served_twin
    )


client_info_matters = table(
    "MCP143",
    "client-info-matters",
    "meta.client-info-inert",
    title="What the server does depends on clientInfo",
    fix="Use clientInfo for logs and display only; the client may put anything there.",
    owner="application",
    rows=(
        Row(
            "A request from a client of another name",
            _is_from_another_client,
            witnesses=lambda run: [
                run.plain().with_meta(CLIENT_INFO_KEY, c) for c in OTHER_CLIENTS
            ],
        ),
    ),
)


@watch(
    "MCP144",
    "server-info-shape",
    "meta.server-info-shape",
    on=RESULTS,
    title="serverInfo is malformed",
    fix="Give it a string `name` and a string `version`.",
    needs="the server sends no serverInfo",
)
def server_info_shape(exchange: Exchange) -> Verdicts:
    meta = as_object(dig(exchange.result, "_meta"))
    if facts.SERVER_INFO_KEY in meta:
        problem = misfit(meta[facts.SERVER_INFO_KEY], Implementation)
        yield problem and f"In serverInfo: {problem}."


def _metas(exchange: Exchange) -> Iterator[Json]:
    """Those of the result, of the items in it, and of each notification."""
    holders = [as_object(exchange.result), *(as_object(m.get("params")) for m in exchange.others)]
    for member in (*facts.LIST_MEMBERS.values(), "contents"):
        holders += objects_in(holders[0].get(member))
    blocks = blocks_in(exchange)
    holders += [*blocks, *objects_in([block.get("resource") for block in blocks])]
    for holder in holders:
        if isinstance(meta := holder.get("_meta"), dict):
            yield meta


@watch(
    "MCP145",
    "meta-key-format",
    "meta.key-format",
    on=(RESULTS, ASIDES),
    title="A `_meta` key is malformed",
    fix="Write keys as `com.example/name`, with letters, digits, `-`, `_` and `.` in the name.",
    owner="application",
    eras=BOTH,
    since="2025-06-18",
    needs="the server sends no `_meta`",
)
def meta_key_format(exchange: Exchange) -> Verdicts:
    for key in {key for meta in _metas(exchange) for key in meta} - exchange.request.meta.keys():
        yield None if syntax.is_meta_key(key) else f"A `_meta` has the key {show(key)}."


@watch(
    "MCP146",
    "trace-context-format",
    "meta.trace-context",
    on=(RESULTS, ASIDES),
    title="Trace context in `_meta` is not in its W3C format",
    fix="Have an OpenTelemetry propagator write traceparent, tracestate and baggage.",
    needs="the server sends no trace context",
    witnesses=_unknown_keys,
)
def trace_context_format(exchange: Exchange) -> Verdicts:
    for meta in _metas(exchange):
        for key in meta.keys() & syntax.TRACE_FORMATS.keys():
            is_right = syntax.TRACE_FORMATS[key](meta[key]) or exchange.request.has_ill_formed_meta
            yield None if is_right else f"`{key}` is {show(meta[key])}."


invalid_log_level = table(
    "MCP147",
    "invalid-log-level",
    "logging.invalid-level",
    title="An unknown log level does not get -32602",
    fix="Check logLevel against the eight levels of RFC 5424.",
    needs="the server does not declare logging",
    rows=(
        Row(
            "A request with an unknown logLevel",
            lambda r: (
                r.meta.get(facts.LOG_LEVEL_KEY, "info") not in facts.LOG_LEVELS
                and isinstance(r.meta[facts.LOG_LEVEL_KEY], str)
                and r.surface.declares("logging")
            ),
            error(facts.INVALID_PARAMS),
            lambda run: [run.plain().with_meta(facts.LOG_LEVEL_KEY, "loud")],
        ),
    ),
)
