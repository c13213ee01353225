"""The plain requests that suit a target. Those that it serves become the twins of odd ones."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from lockstep_checker.answers import FULL_CAPABILITIES
from lockstep_checker.arguments import WORD, arguments_for, takes_duration
from lockstep_checker.client import Client
from lockstep_checker.scenarios.calls import MOST_TOOLS, has_succeeded, is_interim
from lockstep_checker.spec import facts
from lockstep_checker.spec.mirrored import mirrored
from lockstep_checker.spec.tasks import WITH_OLD_TASKS
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import Json, as_object, dump, objects_in
from lockstep_checker.wire.exchange import Ending, Exchange
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.mutations.params import is_addressable
from lockstep_diff.recipe import Base

UNKNOWN_METHOD = Base(f"{MADE_UP}/method")
_MOST_CORE_TOOLS = 3
_QUICK = 0.03
_VARIABLE = re.compile(r"\{([^{}]?)[^{}]*\}")
_WITH_TASKS = {**FULL_CAPABILITIES, "extensions": {facts.TASKS_EXTENSION: {}}}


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


async def find_bases(client: Client, tools: Container[str] | None = None) -> Bases:
    """Calls each allowed tool once, or only those in `tools`."""
    surface = client.surface
    always = [surface.anchor, "ping" if client.is_legacy else facts.DISCOVER, *facts.LIST_MEMBERS]
    bases = Bases([Base(method) for method in dict.fromkeys(always)])
    for read in sorted(surface.reads, key=lambda read: "arguments" not in read.request.params):
        params = {key: value for key, value in read.request.params.items() if key != "_meta"}
        base = Base(read.request.method, params)
        is_first = all(base.method != other.method for other in bases.core)
        (bases.core if is_first and has_succeeded(read) else bases.others).append(base)
    for base in _learnt(surface, reads=client.link.settings.reads):
        served = (await client.call(base.method, base.params)).is_served
        (bases.core if served else bases.others).append(base)
    await _add_tools(client, bases, tools)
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
    ref = {"type": "ref/prompt", "name": name}
    yield Base("completion/complete", {"ref": ref, "argument": {"name": argument, "value": ""}})
    usable = [template for template in surface.templates if not is_addressable(template)]
    for template in usable[:1] if reads else ():
        yield Base("resources/read", {"uri": _VARIABLE.sub(_filled, template)})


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
        wanted = {key: True for key, value in surface.announcements.items() if value is True}
        yield Base(facts.LISTEN, {"notifications": wanted})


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
        yield Base("tasks/list", {}, _WITH_TASKS)
        yield Base("tasks/get", {"taskId": MADE_UP})
        yield Base("tasks/get", {"taskId": MADE_UP}, _WITH_TASKS)
        yield Base("tasks/cancel", {"taskId": MADE_UP}, _WITH_TASKS)
        yield Base("tasks/update", {"taskId": MADE_UP, "inputResponses": {}}, _WITH_TASKS)
        yield Base("tasks/result", {"taskId": MADE_UP}, _WITH_TASKS)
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
        able = replace(plain, capabilities=_WITH_TASKS)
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
        elif as_object(answer.result).get("resultType") == "task":
            bases.tasks.append(able)
        elif answer.seconds < _QUICK + 4 * link.typical and not takes_duration(tool, link.settings):
            kind = frozenset({*map(type, arguments.values()), any(mirrored(tool))})
            is_core = has_succeeded(answer) and kind not in kinds and len(kinds) < _MOST_CORE_TOOLS
            if is_core:
                kinds.add(kind)
            (bases.core if is_core else bases.others).append(plain)


def _dullness(tool: Json) -> tuple[bool, bool]:
    return not any(mirrored(tool)), not as_object(tool.get("inputSchema")).get("required")


async def _call_briefly(client: Client, base: Base) -> Exchange:
    draft = client.draft(base.method, base.params, base.capabilities)
    if client.surface.declares("logging") and not client.is_legacy:
        draft = draft.with_meta(facts.LOG_LEVEL_KEY, "debug")
    exchange = await client.begin(draft.with_meta("progressToken", f"call-{draft.message['id']}"))
    await exchange.until(exchange.is_over, client.link.patience)
    if exchange.response is None:
        await client.cancel(exchange)
    elif exchange.is_served:
        client.surface.served.add(exchange.request.gist)
    client.link.redactor.learn(exchange)
    return exchange
