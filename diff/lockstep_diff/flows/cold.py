"""What has to be the first that a process or a session hears."""

from collections.abc import Iterator
from dataclasses import replace

from lockstep_checker.answers import FULL_CAPABILITIES, FULL_WITH_TASKS
from lockstep_checker.draft import CLIENT_INFO
from lockstep_checker.rules.sequels import ENOUGH_IDS
from lockstep_checker.scenarios.legacy import LAST_EVENT_ID
from lockstep_checker.scenarios.tasks import OLD_OPT_IN, old_task_methods
from lockstep_checker.spec import facts
from lockstep_checker.spec.legacy import FAR_OFF_VERSION, HEADERLESS_VERSION, NO_SUCH_VERSION
from lockstep_checker.spec.tasks import WITH_EXTENSION, WITH_OLD_TASKS
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import Json, dig
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.bases import Bases
from lockstep_diff.case import FIRST_EVENT_ID, placeholder
from lockstep_diff.flows.lists import lists_in
from lockstep_diff.flows.making import flow, using
from lockstep_diff.mutation import Edit, Mutation
from lockstep_diff.mutations import BY_NAME, edit
from lockstep_diff.recipe import Base, Move, Recipe
from lockstep_diff.values import FEW_TEXTS, interleaved

_RESUME = Mutation(
    "last-event-id",
    lambda draft, text: draft.with_header(LAST_EVENT_ID, text),
    [placeholder(FIRST_EVENT_ID)],
)
_INITIALIZED = Base("notifications/initialized")


def cold_flows(surface: Surface, bases: Bases) -> list[Recipe]:
    """On stdio, each of these costs a start of the server."""
    anchor, rest = bases.core[0], [Move(base) for base in bases.core]
    if surface.speaks_legacy:
        groups = (
            *(_handshakes(surface, anchor), _greetings(surface, anchor)),
            *(_tasks(surface, bases), _sessions(surface, anchor)),
        )
        return interleaved(*map(list, groups))
    firsts = [
        *(Move(anchor, (edit(name),)) for name in ("version", "meta-missing", "client-absent")),
        *(Move(anchor, (edit("id-integer", 0),)), Move(anchor, (edit("broken-json"),))),
        *(Move(Base(facts.CANCELLED, {"requestId": MADE_UP})), *rest[1:]),
    ]
    handshakes = [_handshake(v) for v in (facts.LEGACY_VERSION, "2024-11-05", facts.MODERN_VERSION)]
    harmless = [base for base in bases.core if base.method != "tools/call"]
    return interleaved(
        [flow("lists", *harmless, *lists_in(bases), is_cold=True)],
        # Reads and prompts before their lists, and those before discovery.
        [flow("cold start", *reversed(harmless), is_cold=True)],
        [flow("cold start", first, *rest, is_cold=True) for first in firsts],
        [
            flow("mixed eras", *before, handshake, anchor, is_cold=True)
            for handshake in handshakes
            for before in ((anchor,), ())
        ],
    )


def _handshake(version: str, capabilities: Json | None = None) -> Base:
    params = {
        "protocolVersion": version,
        "capabilities": capabilities or {},
        "clientInfo": CLIENT_INFO,
    }
    return Base("initialize", params, is_legacy=True)


def _opening(version: str, capabilities: Json | None = None) -> Move:
    """In place of the usual handshake, and with no notifications/initialized after it."""
    return Move(_handshake(version, capabilities), (edit("session-absent"),))


def _handshakes(surface: Surface, anchor: Base) -> Iterator[Recipe]:
    ping = Base("ping")
    for version in (NO_SUCH_VERSION, surface.legacy_version):
        yield flow("handshake", _opening(version, FULL_CAPABILITIES), ping, ping, is_cold=True)
    yield flow("cold start", _handshake(facts.LEGACY_VERSION), anchor, is_cold=True)
    for version in (FAR_OFF_VERSION, *facts.LEGACY_VERSIONS, facts.MODERN_VERSION):
        yield flow("handshake", _opening(version), is_cold=True)


def _greetings(surface: Surface, anchor: Base) -> Iterator[Recipe]:
    """Valid handshakes with several unusual values each, since each may cost a process."""
    opening = _opening(surface.legacy_version)
    capabilities = [FULL_WITH_TASKS, *reversed(BY_NAME["greeting-capabilities"].values)]
    for turn, declared in enumerate(capabilities):
        names = ("id-integer" if turn % 2 else "id-string", "greeting-client-name", "meta-key")
        edits = [edit(name, BY_NAME[name].values[turn]) for name in names]
        edits += [edit("greeting-client-version", FEW_TEXTS[-turn])]
        odd = (edit("greeting-capabilities", declared), *edits, *opening.edits)
        yield flow("handshake", replace(opening, edits=odd), _INITIALIZED, anchor, is_cold=True)


def _tasks(surface: Surface, bases: Bases) -> Iterator[Recipe]:
    """A server of both eras may mix up its two designs of tasks."""

    def lacks_tasks(call: Base) -> bool:
        support = dig(surface.tools, call.params["name"], "execution", "taskSupport")
        return support not in ("optional", "required")

    if surface.era != "dual" or not bases.calls:
        return
    opening = _opening(surface.legacy_version, WITH_EXTENSION)
    yield flow("session", opening, _INITIALIZED, *bases.calls, is_cold=True)
    if methods := old_task_methods(surface):
        call, opening = (
            min(bases.calls, key=lacks_tasks),
            _opening(surface.legacy_version, WITH_OLD_TASKS),
        )
        opted = replace(call, params={**call.params, **OLD_OPT_IN})
        asks = (using(Base(method), taskId="taskId") for method in methods)
        yield flow("session", opening, _INITIALIZED, opted, *asks, is_cold=True)


def _sessions(surface: Surface, anchor: Base) -> Iterator[Recipe]:
    listing = Base("tools/list")
    if surface.transport != "http":
        return
    if surface.handshake is not None and surface.handshake.header(facts.SESSION_HEADER):
        yield flow("session", Move(listing, (edit("verb", "DELETE"),)), anchor, is_cold=True)
        yield flow("session", *[_opening(surface.legacy_version)] * ENOUGH_IDS, is_cold=True)
    old = (edit("version-header-other", HEADERLESS_VERSION),)
    marked = Move(_INITIALIZED, old), Move(anchor, old)
    bare = Move(anchor, (edit("version-header-absent"),))
    yield flow("session", _opening(HEADERLESS_VERSION), *marked, bare, is_cold=True)
    resume = edit("verb", "GET"), Edit(_RESUME, _RESUME.values[0])
    replay = Move(replace(listing, uses=(FIRST_EVENT_ID,)), resume)
    yield flow("session", anchor, anchor, replay, Base("ping"), Base("ping"), is_cold=True)
