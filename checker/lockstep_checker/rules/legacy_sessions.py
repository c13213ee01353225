"""Sessions over HTTP in 2025-11-25, and the version header that goes with them."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import replace

from lockstep_checker.draft import Draft
from lockstep_checker.latitude import LATITUDES
from lockstep_checker.outcome import ANYTHING, HANDLED, RESULT, Outcome, is_client_error, status
from lockstep_checker.request import Request
from lockstep_checker.rule import (
    EXCHANGES,
    LEGACY,
    SEQUELS,
    Row,
    Rule,
    Skip,
    Verdict,
    Verdicts,
    Witnesses,
    asking,
    breach,
    probe,
    watch,
)
from lockstep_checker.rules.sequels import ENOUGH_IDS, is_sound, steps_to
from lockstep_checker.run import Run
from lockstep_checker.scenarios.legacy import NEEDS_SECOND_SESSION, greet, leave, session_of_its_own
from lockstep_checker.scenarios.steps import Steps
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
    on=asking("initialize"),
    title="A session id has characters outside visible ASCII",
    fix="Use only 0x21 to 0x7E, as a UUID or Base64 does.",
    eras=LEGACY,
    needs=_NO_SESSIONS,
)
def session_id_characters(exchange: Exchange) -> Verdicts:
    if exchange.result is None:
        return
    for name, value in exchange.headers:
        if name.lower() == SESSION_HEADER.lower():
            stray = re.search(r"[^!-~]", value)
            yield stray and f"It holds the byte 0x{ord(stray[0]):02X}."


def _has_sessions(run: Run) -> bool:
    return run.client.session is not None and run.client.session.id is not None


def _openings(exchanges: Iterable[Exchange]) -> list[Exchange]:
    """The handshakes that came with no session id, and were given one."""
    served = (e for e in exchanges if e.request.method == "initialize" and e.is_served)
    return [e for e in served if e.header(SESSION_HEADER) and not e.request.header(SESSION_HEADER)]


def _guessable(openings: list[Exchange]) -> Verdict:
    ids = {opening.header(SESSION_HEADER) or "" for opening in openings}
    if len(ids) < len(openings):
        return breach("Two sessions were given the same id.", *openings[:2])
    weakness = predictability(ids)
    return weakness and breach(f"The ids of several sessions {weakness}.", *openings[:2])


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
    openings = _openings(run.exchanges)
    yield _guessable(openings) if len(openings) > 1 else Skip(NEEDS_SECOND_SESSION)


def _guessable_in_case(last: Exchange) -> Verdicts:
    if len(openings := _openings(steps_to(last))) >= ENOUGH_IDS:
        yield _guessable(openings)


session_id_guessable = replace(
    session_id_guessable, on=asking("initialize"), watch=_guessable_in_case
)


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


async def _end_a_session(run: Run) -> None:
    if not _has_sessions(run):
        return
    async with session_of_its_own(run) as client:
        if client is not None:
            steps = Steps(client)
            ending = await steps.send(client.draft("ping").as_bodiless("DELETE"))
            await ending.until(ending.has_ended, run.link.patience)
            if _has_ended_session(ending):
                await steps.send(run.plain())
                client.session = None


def _has_ended_session(step: Exchange) -> bool:
    """202 only promises that the session will end."""
    return step.request.sent.verb == "DELETE" and step.status in (200, 204)


@watch(
    "MCP624",
    "ended-session-status",
    "legacy.ended-session-404",
    on=SEQUELS,
    title="A request in an ended session does not get HTTP 404",
    fix="Answer 404 to an id that you no longer know: that is what makes a client start afresh.",
    eras=LEGACY,
    needs="the server issues no session id, or lets no client end a session",
    traffic=(_end_a_session,),
    rows=(
        Row(
            "A request in an ended session",
            lambda request: any(map(_has_ended_session, request.earlier)),
            ANYTHING,
        ),
    ),
)
def ended_session_status(late: Exchange) -> Verdicts:
    request, ending = late.request, late.request.earlier[-1]
    if not _has_ended_session(ending) or late.status is None or not is_sound(request):
        return
    if ending.request.header(SESSION_HEADER) == request.header(SESSION_HEADER) is not None:
        observed = f"After a DELETE that succeeded, a request got {late.describe()}."
        yield None if late.status == 404 else breach(observed, ending, late)


async def _speak_without_header(run: Run) -> None:
    client = run.fresh(legacy=True)
    await greet(client, HEADERLESS_VERSION)
    if client.session is not None and client.session.version == HEADERLESS_VERSION:
        done = client.draft("notifications/initialized").as_notification()
        await client.send(done.with_header(VERSION_HEADER, HEADERLESS_VERSION))
        steps = Steps(client)
        for version in (HEADERLESS_VERSION, ABSENT):
            await steps.send(run.plain().with_header(VERSION_HEADER, version))
        steps.made[0].is_explained = True
    await leave(run, client)


@watch(
    "MCP625",
    "version-header-demanded",
    "legacy.default-version",
    on=SEQUELS,
    title=f"A client of {HEADERLESS_VERSION} is refused for sending no MCP-Protocol-Version",
    fix=f"Without the header, assume the session's version or {HEADERLESS_VERSION}.",
    eras=LEGACY,
    since="2025-06-18",
    needs=f"the server does not speak {HEADERLESS_VERSION}",
    traffic=(_speak_without_header,),
)
def version_header_demanded(bare: Exchange) -> Verdicts:
    request, marked = bare.request, bare.request.earlier[-1]
    if request.session is None or request.session.version != HEADERLESS_VERSION:
        return
    dropped = set(marked.request.sent.headers) ^ set(request.sent.headers)
    is_twin = (
        marked.request.gist == request.gist and request.is_request and is_unremarkable(request)
    )
    is_bare = dropped == {(VERSION_HEADER, HEADERLESS_VERSION)} and not request.header(
        VERSION_HEADER
    )
    if marked.is_served and is_twin and is_bare:
        observed = f"It is served with the header, and gets {bare.describe()} without."
        yield None if bare.is_served else breach(observed, marked, bare)
