"""JSON-RPC, on the way out: the frame of every message, and one response for each request."""

from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.latitude import may_be_refused_unread
from lockstep_checker.outcome import is_client_error
from lockstep_checker.request import Kind, Request
from lockstep_checker.rule import (
    ALWAYS,
    ANY_ROW,
    ASIDES,
    ERRORS,
    EXCHANGES,
    RESULTS,
    Breach,
    Verdicts,
    watch,
)
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import Era
from lockstep_checker.wire.codec import ABSENT, as_object, dump, is_integer, same_id, show
from lockstep_checker.wire.exchange import Ending, Exchange, Flaw
from lockstep_checker.wire.guard import MADE_UP
from lockstep_checker.wire.oddities import Oddity

_ID_IS_UNCERTAIN = frozenset(
    {Oddity.DUPLICATE_KEY, Oddity.NOT_UTF8, Oddity.LONE_SURROGATE, Oddity.LINE_BREAK}
)
_FEW_WORDS = 300
_KNOWN_EXTENSIONS = {facts.TASKS_EXTENSION, "io.modelcontextprotocol/ui"}


@watch(
    "MCP110",
    "jsonrpc-version",
    "rpc.version-field",
    on=EXCHANGES,
    title='A message lacks `"jsonrpc": "2.0"`',
    fix="Put it in every message.",
    eras=ALWAYS,
)
def jsonrpc_version(exchange: Exchange) -> Verdicts:
    for message in exchange.messages:
        version = message.get("jsonrpc", ABSENT)
        yield None if version == "2.0" else f"In a message, `jsonrpc` is {show(version)}."


@watch(
    "MCP111",
    "not-utf8",
    "rpc.utf8",
    on=EXCHANGES,
    title="A message is not UTF-8",
    fix="Encode all output as UTF-8, whatever the locale.",
    eras=ALWAYS,
)
def not_utf8(exchange: Exchange) -> Verdicts:
    for frame in exchange.frames:
        if frame.is_message:
            yield "A message has bytes that are not UTF-8." if frame.flaw is Flaw.NOT_UTF8 else None


def _awkward_requests(run: Run) -> list[Draft]:
    """Each is valid JSON-RPC with a usable id, and some SDK drops it."""
    nested: list[object] = []
    for _ in range(300):
        nested = [nested]
    return [
        run.plain().with_member("extra", 1),
        run.plain().with_member("params", []),
        run.plain().with_param("_meta", "text"),
        run.plain().with_meta("progressToken", 1.5),
        run.plain().with_meta("com.example/nested", nested),
        run.plain().with_meta("com.example/text", "\ud800"),
    ]


@watch(
    "MCP112",
    "one-response",
    "rpc.one-response",
    "rpc.malformed-refused",
    on=EXCHANGES,
    title="A request does not get exactly one response",
    fix="Answer every request that has a usable id once, with an error if need be, and stay up.",
    eras=ALWAYS,
    unless=("MCP101", "MCP161", "MCP173", "MCP153", "MCP172"),
    witnesses=_awkward_requests,
)
def one_response(exchange: Exchange) -> Verdicts:
    request = exchange.request
    what = f"A {request.method} request" if request.method in facts.KNOWN_METHODS else "A message"
    if (
        request.surface.era == "legacy"
        and request.session is None
        and request.method != "initialize"
    ):
        return
    if exchange.ending.is_fatal:
        if not _is_tool_timeout(exchange):
            observed = f"{what}{_peculiarity(exchange)} was the last: {exchange.ending.value}."
            yield Breach(observed, cites=one_response.tests[: 1 + (request.kind is Kind.NOT_JSON)])
    elif exchange.response is not None:
        repeats = [m for m in exchange.others if "method" not in m and _answers(exchange, m)]
        yield f"{what} got {len(repeats) + 1} responses." if repeats else None
    elif _is_left_unanswered(exchange):
        yield f"{what}{_peculiarity(exchange)} got {exchange.describe()}."


def _answers(exchange: Exchange, response: dict[str, object]) -> bool:
    request = exchange.request
    is_settled_id = request.is_request and request.oddities.isdisjoint(_ID_IS_UNCERTAIN)
    return is_settled_id and same_id(response.get("id"), request.id)


def _is_tool_timeout(exchange: Exchange) -> bool:
    """A real tool may simply be slow, unless it has been seen to be quick."""
    request = exchange.request
    return (
        request.is_plain_call
        and exchange.ending in (Ending.SILENT, Ending.HUNG)
        and not request.params_misfit
        and request.name in request.surface.tools
        and not request.has_served_twin
        and not _is_like_a_quick_call(request)
    )


def _is_like_a_quick_call(request: Request) -> bool:
    """A number or a long text may ask for any amount of work, and a few other words do not."""
    quick = request.surface.quick_calls.get(request.name)
    given = as_object(request.params.get("arguments"))
    return quick is not None and all(
        value == quick.get(key) or (isinstance(value, str) and _is_few_words(value))
        for key, value in given.items()
    )


def _is_few_words(text: str) -> bool:
    return len(text) < _FEW_WORDS and not any(map(str.isdigit, text))


def _is_left_unanswered(exchange: Exchange) -> bool:
    request = exchange.request
    if not request.is_owed or exchange.is_served or exchange.abandoned or not exchange.has_ended():
        return False
    if is_client_error(exchange) or _is_tool_timeout(exchange):
        return False
    may_be_cut = Oddity.LONG in request.oddities or may_be_refused_unread(request)
    return not (may_be_cut and exchange.ending is Ending.CUT)


def _peculiarity(exchange: Exchange) -> str:
    request = exchange.request
    for text, is_so in (
        ("deeply nested params", Oddity.DEEP in request.oddities),
        ("a lone surrogate", Oddity.LONE_SURROGATE in request.oddities),
        ("a number past 2^53", Oddity.BIG_NUMBER in request.oddities),
        ("a long body", Oddity.LONG in request.oddities),
        ("params in an array", isinstance(request.message.get("params"), list)),
        ("an ill-formed `_meta`", request.has_ill_formed_meta),
        ("an extra member", request.is_request and request.may_be_unread),
    ):
        if is_so:
            return f" with {text}"
    return ""


def _varied_ids(run: Run) -> Iterator[Draft]:
    ids = (0, -7, 2**31, facts.MAX_SAFE_INTEGER, 2**53 + 1, "", "12", "null", 'é "😀"\\', "x" * 300)
    for request_id in ids:
        yield run.plain().with_member("id", request_id)
    for request_id in ("34", -8):
        yield run.draft(f"{MADE_UP}/method").with_member("id", request_id)
    for draft in run.each_plain():
        yield draft.with_member("id", str(draft.message["id"]))


@watch(
    "MCP113",
    "result-id",
    "rpc.result-id",
    on=EXCHANGES,
    title="A result does not carry the request's id",
    fix="Send the id back as it came, with the same type and every digit.",
    eras=ALWAYS,
    unless=("MCP172",),
    witnesses=_varied_ids,
)
def result_id(exchange: Exchange) -> Verdicts:
    request, response = exchange.request, exchange.response
    if response is None or exchange.error is not None or not request.is_request:
        return
    if request.oddities.isdisjoint(_ID_IS_UNCERTAIN):
        echoed = response.get("id", ABSENT)
        is_same = same_id(echoed, request.id)
        yield None if is_same else f"The id {show(request.id)} came back as {show(echoed)}."


@watch(
    "MCP114",
    "error-id",
    "rpc.error-id",
    on=ERRORS,
    title="An error does not carry the request's id",
    fix="Send the id back as it came; if it could not be read, leave it out.",
    eras=ALWAYS,
    unless=(ANY_ROW,),
    witnesses=_varied_ids,
)
def error_id(exchange: Exchange) -> Verdicts:
    request, echoed = exchange.request, as_object(exchange.response).get("id")
    if request.kind in (Kind.BATCH, Kind.BAD_ID) or request.oddities & _ID_IS_UNCERTAIN:
        return
    if request.kind is Kind.NOT_POST and exchange.is_stream:
        return  # It resumes another request's stream.
    if echoed is None:
        if _must_have_read_id(exchange):
            yield f"The error for the id {show(request.id)} has no id."
    elif "id" in request.message:
        is_same = same_id(echoed, request.id)
        yield None if is_same else f"The id {show(request.id)} came back as {show(echoed)}."
    else:
        is_salvaged = not request.is_json and dump(echoed) in request.sent.body
        yield None if is_salvaged else f"An error carries the made-up id {show(echoed)}."


def _must_have_read_id(exchange: Exchange) -> bool:
    request = exchange.request
    if not request.is_request or request.may_be_unread or may_be_refused_unread(request):
        return False
    # The legacy transport page lets an HTTP refusal go without an id.
    is_sent_as_legacy = request.header(facts.VERSION_HEADER) in facts.LEGACY_VERSIONS
    may_be_legacy = request.era is not Era.MODERN or (
        is_sent_as_legacy and request.surface.era == "dual"
    )
    return not (may_be_legacy and is_client_error(exchange))


@watch(
    "MCP115",
    "result-or-error",
    "rpc.result-or-error",
    on=EXCHANGES,
    title="A response is not either a result or an error",
    fix="Send exactly one of `result` and `error`, as an object; leave the other out.",
    eras=ALWAYS,
)
def result_or_error(exchange: Exchange) -> Verdicts:
    if (response := exchange.response) is None:
        return
    present = [key for key in ("result", "error") if key in response]
    if len(present) != 1:
        members = "both `result` and" if present else "neither `result` nor"
        yield f"A response has {members} `error`."
    else:
        is_object = isinstance(response[present[0]], dict)
        yield None if is_object else f"A response's `{present[0]}` is not an object."


@watch(
    "MCP116",
    "error-shape",
    "rpc.error-shape",
    on=ERRORS,
    title="An error lacks an integer code or a message",
    fix="Give every error an integer `code` and a string `message`.",
    eras=ALWAYS,
)
def error_shape(exchange: Exchange) -> Verdicts:
    error = as_object(exchange.error)
    code = error.get("code", ABSENT)
    yield None if is_integer(code) else f"An error's `code` is {show(code)}."
    yield None if isinstance(error.get("message"), str) else "An error has no string `message`."


@watch(
    "MCP117",
    "notification-with-id",
    "rpc.notification-no-id",
    on=ASIDES,
    title="A notification carries an id",
    fix="Leave `id` out of notifications, even a null one.",
    eras=ALWAYS,
    needs="the server sent no notification",
)
def notification_with_id(exchange: Exchange) -> Verdicts:
    for message in exchange.others:
        if str(method := message.get("method")).startswith("notifications/"):
            yield f"{show(method)} has an id." if "id" in message else None


@watch(
    "MCP118",
    "server-request",
    "rpc.no-server-requests",
    on=EXCHANGES,
    title="The server sends a request of its own",
    fix="Ask through `inputRequests` in an input_required result.",
)
def server_request(exchange: Exchange) -> Verdicts:
    yield None
    for message in exchange.others:
        method = message.get("method")
        if "id" in message and method is not None and not str(method).startswith("notifications/"):
            yield f"The server sent a {show(method)} request."


@watch(
    "MCP119",
    "result-type-unknown",
    "rpc.result-type-known",
    "mrtr.allowed-methods",
    on=RESULTS,
    title="A result has a resultType that its method cannot have",
    fix="Use `complete`; only a call, a prompt or a read may be `input_required`.",
)
def result_type_unknown(exchange: Exchange) -> Verdicts:
    kind, request = as_object(exchange.result).get("resultType"), exchange.request
    observed = f"The result of {request.method} has resultType {show(kind)}."
    extensions = as_object(as_object(request.surface.capabilities).get("extensions"))
    if kind == "input_required" and request.method not in facts.ROUND_TRIP_METHODS:
        yield Breach(observed, cites=("mrtr.allowed-methods",))
    elif kind in ("complete", "input_required"):
        yield None
    # The Tasks rules judge `task`, and an extension that we do not know may add any value.
    elif isinstance(kind, str) and kind != "task" and not extensions.keys() - _KNOWN_EXTENSIONS:
        yield observed
