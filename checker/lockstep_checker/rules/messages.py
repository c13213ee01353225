"""JSON-RPC, on the way in: input that is broken, unknown or wants no answer."""

from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.outcome import (
    ANY_ERROR,
    BARE_REFUSAL,
    NO_RESPONSE,
    SILENCE,
    Outcome,
    error,
    outcome,
)
from lockstep_checker.request import Kind, Request
from lockstep_checker.rule import ALWAYS, BOTH, Row, table
from lockstep_checker.rules.subscriptions import listen_briefly
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import Era
from lockstep_checker.wire.codec import ABSENT
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

_NO_ERROR = outcome("no error", lambda e: e.error is None)


def _broken_json(run: Run) -> Iterator[Draft]:
    yield run.plain().spelled(lambda body: body[:-1])
    yield run.plain().spelled(lambda _: b"not json")


def _invalid_requests(run: Run) -> Iterator[Draft]:
    yield run.plain().with_member("jsonrpc", ABSENT)
    yield run.plain().with_member("jsonrpc", "1.0")
    yield run.plain().with_member("jsonrpc", 2.0)
    for method in (ABSENT, 5):
        draft = run.plain().with_member("method", method)
        is_routed = not run.client.is_legacy
        yield draft.with_header(facts.METHOD_HEADER, run.surface.anchor) if is_routed else draft
    yield run.plain().spelled(lambda _: b"{}")


def _refusal_of_garbage(code: int) -> Outcome:
    """With no body to read, headers match nothing, and a legacy session may not be found."""
    return (
        error(code)
        | BARE_REFUSAL
        | Outcome((), lambda e: e.request.is_http and _is_refused_for_headers(e.request, e.code))
    )


def _is_refused_for_headers(request: Request, code: int | None) -> bool:
    if request.era is not Era.MODERN:
        return request.session is None and code is not None
    if code == facts.UNSUPPORTED_VERSION:
        return request.header(facts.VERSION_HEADER) not in request.surface.versions
    is_routed = "mcp-method" in request.headers and "mcp-protocol-version" in request.headers
    is_matched = request.method == request.header(facts.METHOD_HEADER)
    return code == facts.HEADER_MISMATCH and not (is_routed and (is_matched or not request.is_json))


def _is_not_json(request: Request) -> bool:
    return request.kind is Kind.NOT_JSON or (request.kind is Kind.BLANK and request.is_http)


def _is_invalid(request: Request) -> bool:
    return request.kind is Kind.INVALID


# With no id there is nobody to answer, and the official SDKs stay silent.
_NOT_JSON_ANSWERS = _refusal_of_garbage(facts.PARSE_ERROR) | SILENCE
_INVALID_ANSWERS = (
    _refusal_of_garbage(facts.INVALID_REQUEST)
    | Outcome((), lambda e: SILENCE.fits(e) and type(e.request.id) not in (str, int))
    | Outcome((), lambda e: e.code == facts.METHOD_NOT_FOUND and _lacks_known_method(e.request))
)


def _lacks_known_method(request: Request) -> bool:
    return bool(request.method) and request.method not in facts.KNOWN_METHODS


def _garbage_rows(blames: Outcome) -> tuple[Row, Row]:
    return (
        Row(
            "Input that is not JSON",
            _is_not_json,
            _NOT_JSON_ANSWERS,
            _broken_json,
            blames=blames,
            requests_only=False,
        ),
        Row(
            "JSON with a missing or wrong `jsonrpc` or `method`",
            _is_invalid,
            _INVALID_ANSWERS,
            _invalid_requests,
            blames=blames,
            requests_only=False,
        ),
    )


malformed_not_refused = table(
    "MCP101",
    "malformed-not-refused",
    "rpc.malformed-refused",
    title="Malformed input is not refused",
    fix="Answer with -32700 or -32600, and carry on.",
    eras=ALWAYS,
    rows=_garbage_rows(_NO_ERROR),
)

parse_error_code = table(
    "MCP102",
    "parse-error-code",
    "rpc.parse-error-code",
    title="Broken JSON gets the wrong error code",
    fix="Use -32700 for input that does not parse.",
    eras=ALWAYS,
    rows=_garbage_rows(ANY_ERROR)[:1],
)

invalid_request_code = table(
    "MCP103",
    "invalid-request-code",
    "rpc.invalid-request-code",
    title="An invalid request gets the wrong error code",
    fix="Use -32600 for JSON that is no JSON-RPC message.",
    eras=ALWAYS,
    rows=_garbage_rows(ANY_ERROR)[1:],
)


def _unknown_methods(run: Run) -> Iterator[Draft]:
    anchor = run.surface.anchor
    for method in (f"{MADE_UP}/method", f"tools/{MADE_UP}", anchor.upper(), "constructor"):
        yield run.draft(method)


unknown_method = table(
    "MCP104",
    "unknown-method",
    "rpc.unknown-method",
    title="An unknown method does not get -32601",
    fix="Look the method up, exactly as written, before validating its params.",
    eras=BOTH,
    rows=(
        Row(
            "A request for a method that does not exist",
            lambda r: r.method not in facts.KNOWN_METHODS,
            error(facts.METHOD_NOT_FOUND)
            | Outcome((), lambda e: not e.request.method.strip() and _is_invalid_name(e.code)),
            _unknown_methods,
        ),
    ),
)


def _is_invalid_name(code: int | None) -> bool:
    return code in (facts.INVALID_REQUEST, facts.HEADER_MISMATCH)


def _invalid_params(run: Run) -> Iterator[Draft]:
    for method in facts.LIST_MEMBERS:
        if run.surface.serves(method):
            yield run.draft(method, {"cursor": 5})
    for method in facts.ROUND_TRIP_METHODS:
        if run.surface.declares(facts.CAPABILITY_OF[method]):
            key = facts.NAMED_BY[method]
            yield run.draft(method)
            named = run.draft(method, {key: 5})
            yield named if run.client.is_legacy else named.with_header(facts.NAME_HEADER, "5")
    if run.surface.declares("tools"):
        yield run.draft("tools/call", {"name": MADE_UP, "arguments": []})
    for draft in run.named():
        if draft.message["method"] == "prompts/get":
            yield draft.with_param("arguments", "text")
            if arguments := draft.message["params"].get("arguments"):
                numbers = dict.fromkeys(arguments, 5)
                yield draft.with_member("id", next(run.link.ids)).with_param("arguments", numbers)


def _may_lack_the_method(exchange: Exchange) -> bool:
    """Where discovery fails, nothing says which features the server has."""
    request = exchange.request
    capability = facts.CAPABILITY_OF.get(request.method)
    is_declared = capability is None or request.surface.declares(capability)
    return exchange.code == facts.METHOD_NOT_FOUND and not is_declared


invalid_params = table(
    "MCP105",
    "invalid-params",
    "rpc.invalid-params",
    title="Params that break the schema do not get -32602",
    fix="Validate `params` before the handler runs, and report a failure as -32602.",
    eras=BOTH,
    traffic=(listen_briefly,),
    rows=(
        Row(
            "A request whose params break its method's schema",
            lambda request: request.params_misfit,
            error(facts.INVALID_PARAMS) | Outcome((), _may_lack_the_method),
            _invalid_params,
            rank=1,
        ),
    ),
)


def notifications(run: Run) -> Iterator[Draft]:
    yield run.draft(f"notifications/{MADE_UP}").as_notification()
    yield run.draft(facts.CANCELLED, {"requestId": MADE_UP}).as_notification()
    yield run.plain().as_notification()


notification_answered = table(
    "MCP106",
    "notification-answered",
    "rpc.no-reply-to-notification",
    title="A notification is answered",
    fix="Send no JSON-RPC response to a message that has no id.",
    eras=ALWAYS,
    rows=(
        Row(
            "A notification",
            lambda request: request.kind is Kind.NOTIFICATION,
            NO_RESPONSE | outcome("an HTTP error", lambda e: (e.status or 0) >= 400),
            notifications,
            blames=outcome("a response", lambda e: e.response is not None),
            requests_only=False,
        ),
    ),
)
