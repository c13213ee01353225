"""The plain requests that suit a target. Those that it serves become the twins of odd ones."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from lockstep_checker.answers import FULL_CAPABILITIES, FULL_WITH_TASKS
from lockstep_checker.arguments import WORD, arguments_for, takes_duration
from lockstep_checker.client import Client
from lockstep_checker.scenarios.calls import (
    MOST_TOOLS,
    Trip,
    has_succeeded,
    is_interim,
    is_refusal,
    make_trip,
    plain_params,
)
from lockstep_checker.scenarios.decoy import exposed_folders
from lockstep_checker.scenarios.retrying import most_telling
from lockstep_checker.scenarios.tasks import is_task
from lockstep_checker.spec import facts
from lockstep_checker.spec.mirrored import mirrored
from lockstep_checker.spec.tasks import WITH_OLD_TASKS
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import Json, as_object, dump, objects_in
from lockstep_checker.wire.exchange import Ending, Exchange
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.mutations import edit
from lockstep_diff.mutations.params import is_addressable
from lockstep_diff.recipe import Base, Move

UNKNOWN_METHOD = Base(f"{MADE_UP}/method")
MOST_TASK_TOOLS = 6
_MOST_CORE_TOOLS = 3
_MOST_FOLLOWED = 24
_QUICK = 0.03
_VARIABLE = re.compile(r"\{([^{}]?)[^{}]*\}")


@dataclass
class Bases:
    core: list[Base]
    """Each of these gets every mutation. The first is the simplest that the server serves."""
    others: list[Base] = field(default_factory=list)
    interim: list[tuple[Base, Json]] = field(default_factory=list)
    """Requests that were answered with input_required, each with that result."""
    tasks: list[Base] = field(default_factory=list)
    """Calls that made a task."""
    calls: list[Base] = field(default_factory=list)
    """Every call that was answered, with all the capabilities that we can declare."""
    talkative: dict[str, list[Base]] = field(default_factory=dict)
    """Calls that sent notifications, by the method of those."""
    trips: list[Trip] = field(default_factory=list)
    """A few round trips that ended well, and differ from one another."""
    task_only: list[Base] = field(default_factory=list)
    """Those of `tasks` that are refused without the extension."""
    task_optional: list[Base] = field(default_factory=list)
    """Those of `tasks` that succeed at once without it."""
    folders: list[str] = field(default_factory=list)
    """The `file://` folders that we may try to climb out of."""

    def first_calls(self, surface: Surface) -> list[Move]:
        """As they were made while the bases were found, which is part of the server's past."""
        logs = () if surface.speaks_legacy else (edit("log-level", "debug"),)
        return [Move(call, logs) for call in self.calls]


async def find_bases(client: Client, tools: Container[str] | None = None) -> Bases:
    """Tries out each allowed tool, or only calls those in `tools` once."""
    surface = client.surface
    always = [surface.anchor, "ping" if client.is_legacy else facts.DISCOVER, *facts.LIST_MEMBERS]
    bases = Bases([Base(method) for method in dict.fromkeys(always)])
    for read in sorted(surface.reads, key=lambda read: "arguments" not in read.request.params):
        base = Base(read.request.method, plain_params(read))
        is_first = all(base.method != other.method for other in bases.core)
        (bases.core if is_first and has_succeeded(read) else bases.others).append(base)
    for base in _learnt(surface, reads=client.link.settings.reads):
        served = (await client.call(base.method, base.params)).is_served
        (bases.core if served else bases.others).append(base)
    await _add_tools(client, bases, tools)
    if tools is None:
        await _add_trips(client, bases)
        await _sort_tasks(client, bases)
        bases.folders = exposed_folders(surface, client.link.settings)
    await _try_listening(client)
    bases.core += _unserved(surface)
    bases.others += _rare(surface)
    for group in (bases.core, bases.others):
        group[:] = [base for base in group if not _holds_secret(client, base)]
    return bases


def _holds_secret(client: Client, base: Base) -> bool:
    """A server may list a URI with our token in it, and cases are saved unmasked."""
    text = dump(base.params).decode()
    return MADE_UP not in text and client.link.redactor.text(text) != text


def _learnt(surface: Surface, *, reads: bool) -> Iterator[Base]:
    """Requests that only the server can say whether it serves."""
    named = (
        (name, argument.get("name"))
        for name, prompt in surface.prompts.items()
        for argument in objects_in(prompt.get("arguments"))
    )
    name, argument = next(named, (MADE_UP, "argument"))
    yield _completion({"type": "ref/prompt", "name": name}, argument)
    for template in list(surface.templates)[:1]:
        variable = template.partition("{")[2].partition("}")[0].strip("+#./;?&*")
        yield _completion({"type": "ref/resource", "uri": template}, variable)
    usable = [template for template in surface.templates if not is_addressable(template)]
    for template in usable[:1] if reads else ():
        yield Base("resources/read", {"uri": _VARIABLE.sub(_filled, template)})


def _completion(ref: Json, argument: object) -> Base:
    return Base("completion/complete", {"ref": ref, "argument": {"name": argument, "value": "t"}})


def _filled(variable: re.Match[str]) -> str:
    return {"?": "", "&": "", "#": "", "/": f"/{WORD}", ".": f".{WORD}"}.get(variable[1], WORD)


def _unserved(surface: Surface) -> Iterator[Base]:
    """Requests that are refused or stay open, and so take other paths through a server."""
    yield UNKNOWN_METHOD
    yield Base("tools/call", {"name": MADE_UP, "arguments": {}})
    if surface.declares("resources"):
        yield Base("resources/read", {"uri": f"{MADE_UP}://nothing/here"})
    if surface.declares("prompts"):
        yield Base("prompts/get", {"name": MADE_UP})
    if not surface.speaks_legacy:
        yield _listen(surface)
    if surface.has_tasks and not surface.speaks_legacy:
        yield Base("tasks/get", {"taskId": MADE_UP}, FULL_WITH_TASKS)


def _listen(surface: Surface) -> Base:
    wanted = {key: True for key, value in surface.announcements.items() if value is True}
    return Base(facts.LISTEN, {"notifications": wanted})


async def _try_listening(client: Client) -> None:
    if client.surface.announcements and not client.is_legacy:
        listen = await client.begin(
            _listen(client.surface).draft(client.surface, next(client.link.ids))
        )
        if await listen.until(listen.is_settled, client.link.patience) and listen.is_served:
            client.surface.served.add(listen.request.gist)
        await client.cancel(listen)


def _rare(surface: Surface) -> Iterator[Base]:
    uri = next(iter(surface.resources), f"{MADE_UP}://nothing")
    scheme, mark, _ = uri.partition("://")
    if surface.resources and mark and not is_addressable(uri):
        yield Base("resources/read", {"uri": f"{scheme}://{MADE_UP}"})
    yield Base("logging/setLevel", {"level": "error"})
    yield Base("resources/unsubscribe", {"uri": uri})
    if not surface.speaks_legacy:
        yield Base("ping")
        yield Base("resources/subscribe", {"uri": uri})
        yield Base("tasks/list", {}, FULL_WITH_TASKS)
        yield Base("tasks/get", {"taskId": MADE_UP})
        yield Base("tasks/get", {"taskId": MADE_UP}, FULL_WITH_TASKS)
        yield Base("tasks/cancel", {"taskId": MADE_UP}, FULL_WITH_TASKS)
        yield Base("tasks/update", {"taskId": MADE_UP, "inputResponses": {}}, FULL_WITH_TASKS)
        yield Base("tasks/result", {"taskId": MADE_UP}, FULL_WITH_TASKS)
        for lacking in ({}, WITH_OLD_TASKS) if surface.has_tasks else ():
            yield Base("tasks/cancel", {"taskId": MADE_UP}, lacking)
            yield Base("tasks/update", {"taskId": MADE_UP, "inputResponses": {}}, lacking)
            yield Base(facts.LISTEN, {"notifications": {"taskIds": [MADE_UP]}}, lacking)


async def _add_tools(client: Client, bases: Bases, wanted: Container[str] | None) -> None:
    link = client.link
    tools = [
        tool
        for name, tool in link.surface.tools.items()
        if link.guard.allows(name) and (wanted is None or name in wanted)
    ]
    kinds: set[frozenset[object]] = set()
    for tool in sorted(tools, key=_dullness)[:MOST_TOOLS]:
        arguments = arguments_for(tool, link.settings)
        plain = Base("tools/call", {"name": tool["name"], "arguments": arguments})
        able = replace(plain, capabilities=FULL_WITH_TASKS)
        answer = await _call_briefly(client, able)
        # A legacy server may close the stream, and have its client poll for the response.
        is_polled = client.is_legacy and answer.is_stream and answer.ending is Ending.DONE
        if (answer.response is None and not is_polled) or _holds_secret(client, plain):
            continue
        bases.calls.append(able)
        if answer.response is None:
            continue
        for method in {str(message.get("method")) for message in answer.others}:
            bases.talkative.setdefault(method, []).append(plain)
        if is_interim(answer):
            bases.interim.append((able, as_object(answer.result)))
        elif is_task(answer):
            bases.tasks.append(able)
        elif answer.seconds < _QUICK + 4 * link.typical and not takes_duration(tool, link.settings):
            link.surface.quick_calls[tool["name"]] = arguments
            kind = frozenset({*map(type, arguments.values()), any(mirrored(tool))})
            is_core = has_succeeded(answer) and kind not in kinds and len(kinds) < _MOST_CORE_TOOLS
            if is_core:
                kinds.add(kind)
            (bases.core if is_core else bases.others).append(plain)


async def _add_trips(client: Client, bases: Bases) -> None:
    reads = [e for e in client.surface.reads if is_interim(e) or e.code == facts.MISSING_CAPABILITY]
    askers = [Base(read.request.method, plain_params(read)) for read in reads]
    askers += [base for base, _ in bases.interim]
    safe = [base for base in askers[:_MOST_FOLLOWED] if not _holds_secret(client, base)]
    trips = [await _follow_briefly(client, base) for base in safe]
    bases.trips = most_telling(t for t in trips if is_interim(t.first) and has_succeeded(t.last))
    for request in (trip.first.request for trip in bases.trips):
        if request.method == "tools/call":
            client.surface.quick_calls[request.name] = request.params["arguments"]


async def _follow_briefly(client: Client, asker: Base) -> Trip:
    async def ask(params: Json) -> Exchange:
        base = Base(asker.method, params, FULL_CAPABILITIES)
        return await _call_briefly(client, base, is_twin=False)

    return await make_trip(ask, asker.params)


async def _sort_tasks(client: Client, bases: Bases) -> None:
    for base in bases.tasks[:MOST_TASK_TOOLS]:
        direct = await _call_briefly(client, replace(base, capabilities=FULL_CAPABILITIES))
        if has_succeeded(direct) or is_refusal(direct):
            (bases.task_only if is_refusal(direct) else bases.task_optional).append(base)


def _dullness(tool: Json) -> tuple[bool, bool]:
    return not any(mirrored(tool)), not as_object(tool.get("inputSchema")).get("required")


async def _call_briefly(client: Client, base: Base, *, is_twin: bool = True) -> Exchange:
    draft = client.draft(base.method, base.params, base.capabilities)
    if client.surface.declares("logging") and not client.is_legacy:
        draft = draft.with_meta(facts.LOG_LEVEL_KEY, "debug")
    exchange = await client.begin(draft.with_meta("progressToken", f"call-{draft.message['id']}"))
    await exchange.until(exchange.is_over, client.link.patience)
    if exchange.response is None:
        await client.cancel(exchange)
    elif exchange.is_served and is_twin:
        client.surface.served.add(exchange.request.gist)
    client.link.redactor.learn(exchange)
    return exchange
