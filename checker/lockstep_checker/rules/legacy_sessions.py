"""Sessions over HTTP in 2025-11-25, and the version header that goes with them."""

import re
from collections.abc import AsyncIterator, Callable, Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.latitude import LATITUDES
from lockstep_checker.outcome import HANDLED, RESULT, Outcome, is_client_error, status
from lockstep_checker.request import Request
from lockstep_checker.rule import (
    EXCHANGES,
    LEGACY,
    Row,
    Rule,
    Skip,
    Verdict,
    Verdicts,
    Witnesses,
    breach,
    probe,
    watch,
)
from lockstep_checker.run import Run
from lockstep_checker.scenarios.legacy import (
    NEEDS_SECOND_SESSION,
    greet,
    leave,
    session_of_its_own,
)
from lockstep_checker.spec.entropy import predictability
from lockstep_checker.spec.facts import SESSION_HEADER, VERSION_HEADER
from lockstep_checker.spec.legacy import HEADERLESS_VERSION, NO_SUCH_VERSION, is_no_version
from lockstep_checker.wire.codec import ABSENT
from lockstep_checker.wire.exchange import Exchange

_NO_SESSIONS = "the server issues no session id"
_MORE_SESSIONS = 2


@watch(
    "MCP620",
    "session-id-characters",
    "legacy.session-id-ascii",
    on=EXCHANGES,
    title="A session id has characters outside visible ASCII",
    fix="Use only 0x21 to 0x7E, as a UUID or Base64 does.",
    eras=LEGACY,
    needs=_NO_SESSIONS,
)
def session_id_characters(exchange: Exchange) -> Verdicts:
    if exchange.request.method != "initialize" or exchange.result is None:
        return
    for name, value in exchange.headers:
        if name.lower() == SESSION_HEADER.lower():
            stray = re.search(r"[^!-~]", value)
            yield stray and f"It holds the byte 0x{ord(stray[0]):02X}."


def _has_sessions(run: Run) -> bool:
    return run.client.session is not None and run.client.session.id is not None


@probe(
    "MCP621",
    "session-id-guessable",
    "legacy.session-id-secure",
    title="Session ids repeat or can be predicted",
    fix="Draw each id from a secure random source, such as a version 4 UUID.",
    eras=LEGACY,
    needs=_NO_SESSIONS,
)
async def session_id_guessable(run: Run) -> AsyncIterator[Verdict]:
    if not _has_sessions(run):
        return
    for _ in range(_MORE_SESSIONS):
        client = run.fresh(legacy=True)
        await client.open()
        await leave(run, client)
    openings = [e for e in run.exchanges if e.request.method == "initialize" and e.is_served]
    issued = [(e, value) for e in openings if (value := e.header(SESSION_HEADER))]
    ids, evidence = {value for _, value in issued}, [e for e, _ in issued[:2]]
    if len(issued) < 2:
        yield Skip(NEEDS_SECOND_SESSION)
    elif len(ids) < len(issued):
        yield breach("Two sessions were given the same id.", *evidence)
    else:
        weakness = predictability(ids)
        yield weakness and breach(f"The ids of several sessions {weakness}.", *evidence)


def _lacks_session(request: Request) -> bool:
    is_due = request.session is not None and request.session.id is not None
    return is_due and request.method != "initialize" and request.header(SESSION_HEADER) is None


def _has_bad_version(request: Request) -> bool:
    values = request.header_values(VERSION_HEADER)
    return request.method != "initialize" and len(values) == 1 and is_no_version(values[0])


def is_unremarkable(request: Request) -> bool:
    """Whether only its session or its version header could give cause to refuse it."""
    return not any(each.when(request) for each in LATITUDES if each.name != "off-session")


def _has_one_defect(request: Request) -> bool:
    session = request.session
    if session is None or not request.has_served_twin or not is_unremarkable(request):
        return False
    is_in_session = request.header(SESSION_HEADER) == session.id
    return is_in_session != (request.header(VERSION_HEADER) == session.version)


def _bad_request_rule(
    code: str,
    name: str,
    requirement: str,
    *,
    what: str,
    when: Callable[[Request], bool],
    allows: Outcome,
    witnesses: Witnesses,
    since: str = "",
) -> Rule:
    """Any 4xx passes for a refusal off the session, so the watch holds it to the right one."""

    @watch(
        code,
        name,
        requirement,
        on=EXCHANGES,
        title=f"{what} does not get HTTP 400",
        fix="Check the header before dispatch, and refuse with 400 Bad Request.",
        eras=LEGACY,
        since=since,
        needs=_NO_SESSIONS,
        rows=(Row(what, when, allows, witnesses),),
    )
    def has_status(exchange: Exchange) -> Verdicts:
        request = exchange.request
        is_other_refusal = is_client_error(exchange) and exchange.status != 400
        if is_other_refusal and request.is_request and when(request) and _has_one_defect(request):
            yield f"{what} got {exchange.describe()}."

    return has_status


def _bad_versions(run: Run) -> Iterator[Draft]:
    for version in (NO_SUCH_VERSION, "not-a-version"):
        yield run.plain().with_header(VERSION_HEADER, version)


missing_session_status = _bad_request_rule(
    *("MCP622", "missing-session-status", "legacy.missing-session-400"),
    what="A request without its session id",
    when=_lacks_session,
    # A server may issue ids and yet not require them.
    allows=status(400)
    | RESULT
    | Outcome((), lambda e: not e.request.has_served_twin and HANDLED.fits(e)),
    witnesses=lambda run: [run.plain().with_header(SESSION_HEADER, ABSENT)][: _has_sessions(run)],
)

bad_version_status = _bad_request_rule(
    *("MCP623", "bad-version-status", "legacy.bad-version-400"),
    what="A request with an MCP-Protocol-Version that does not exist",
    when=_has_bad_version,
    allows=status(400),
    witnesses=_bad_versions,
    since="2025-06-18",
)


@probe(
    "MCP624",
    "ended-session-status",
    "legacy.ended-session-404",
    title="A request in an ended session does not get HTTP 404",
    fix="Answer 404 to an id that you no longer know: that is what makes a client start afresh.",
    eras=LEGACY,
    needs="the server issues no session id, or lets no client end a session",
)
async def ended_session_status(run: Run) -> AsyncIterator[Verdict]:
    if not _has_sessions(run):
        return
    async with session_of_its_own(run) as client:
        if client is None:
            yield Skip(NEEDS_SECOND_SESSION)
            return
        ending = await client.send(client.draft("ping").as_bodiless("DELETE"))
        await ending.until(ending.has_ended, run.link.patience)
        # 202 only promises that the session will end.
        if ending.status in (200, 204):
            late = await client.send(run.plain())
            late.is_explained, client.session = True, None
            if late.is_judged and late.status is not None:
                observed = f"After a DELETE that succeeded, a request got {late.describe()}."
                yield None if late.status == 404 else breach(observed, ending, late)


@probe(
    "MCP625",
    "version-header-demanded",
    "legacy.default-version",
    title=f"A client of {HEADERLESS_VERSION} is refused for sending no MCP-Protocol-Version",
    fix=f"Without the header, assume the session's version or {HEADERLESS_VERSION}.",
    eras=LEGACY,
    since="2025-06-18",
    needs=f"the server does not speak {HEADERLESS_VERSION}",
)
async def version_header_demanded(run: Run) -> AsyncIterator[Verdict]:
    client = run.fresh(legacy=True)
    handshake = await greet(client, HEADERLESS_VERSION)
    if client.session is not None and client.session.version == HEADERLESS_VERSION:
        done = client.draft("notifications/initialized").as_notification()
        await client.send(done.with_header(VERSION_HEADER, HEADERLESS_VERSION))
        marked = await client.send(run.plain().with_header(VERSION_HEADER, HEADERLESS_VERSION))
        bare = await client.send(run.plain().with_header(VERSION_HEADER, ABSENT))
        marked.is_explained = bare.is_explained = True
        if marked.is_served and bare.is_judged:
            observed = f"It is served with the header, and gets {bare.describe()} without."
            yield None if bare.is_served else breach(observed, handshake, marked, bare)
    await leave(run, client)
