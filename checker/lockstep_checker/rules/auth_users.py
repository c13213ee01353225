"""What one user has, as seen by another user and by a caller with no token.

A list may leave out what anyone can use, so only `--private` says that something is forbidden.
"""

import re
from collections.abc import AsyncIterator
from functools import partial

from lockstep_checker.rule import BOTH, Breach, Stage, Verdict, breach, probe
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import has_succeeded, tool_params
from lockstep_checker.scenarios.guests import (
    NEEDS_OTHER_USER,
    Ask,
    ask_as,
    ask_once,
    every_ask,
    guest,
    is_granted,
    other_user,
    plain_asks,
    subject,
)
from lockstep_checker.scenarios.protection import find_protection
from lockstep_checker.spec import facts
from lockstep_checker.survey import prompt_params
from lockstep_checker.wire.codec import Json, dig, objects_in, show
from lockstep_checker.wire.exchange import Exchange

_NEEDS_PRIVATE = f"{NEEDS_OTHER_USER}, and --private for something of this kind"
_LIST_OF = {
    "tools/call": "tools/list",
    "resources/read": "resources/list",
    "prompts/get": "prompts/list",
}
_MOST_COMPLETIONS = 20
_REFUSAL = re.compile(
    r"(?i)denied|forbidden|authori[sz]|authenticat|permission|not allowed|sign in"
)

between_users = partial(probe, owner="application", stage=Stage.CALLS)


def _is_delivered(exchange: Exchange) -> bool:
    """A request for input is no service yet, and some servers refuse in a result's text."""
    return has_succeeded(exchange) and not _REFUSAL.search(str(exchange.result)[:1000])


def _private_asks(run: Run) -> list[Ask]:
    asks, surface = [], run.surface
    for name in run.settings.tokens.private:
        if name in run.allowed_tools:
            asks.append(Ask("tools/call", tool_params(run, name)))
        if name in surface.prompts and run.settings.reads:
            asks.append(Ask("prompts/get", prompt_params(surface.prompts[name])))
        if ":" in name and name not in {*surface.tools, *surface.prompts} and run.settings.reads:
            asks.append(Ask("resources/read", {"uri": name}))
    return asks


def _leaves_out(listed: Exchange, name: object) -> bool:
    """Whether a whole list, marked private, does not have the entry."""
    result = listed.result or {}
    items = objects_in(result.get(facts.LIST_MEMBERS[listed.request.method]))
    is_absent = all(name not in (item.get("name"), item.get("uri")) for item in items)
    return is_absent and result.get("cacheScope") == "private" and "nextCursor" not in result


async def _as_other_user(run: Run) -> list[tuple[str, Breach | None]]:
    header = other_user(run)
    found: list[tuple[str, Breach | None]] = []
    for ask in _private_asks(run) if header else ():
        listed, exchange = await ask_as(run, header, [Ask(_LIST_OF[ask.method], {}), ask])
        if exchange.status == 401 or not exchange.is_judged:
            continue
        observed = f"{subject(exchange)} was served to the other user"
        if not _is_delivered(exchange):
            found += [(ask.method, None), ("hidden", None)]
        elif listed.is_served and _leaves_out(listed, exchange.request.name):
            observed += ", though that user's private list leaves it out."
            found.append(("hidden", breach(observed, listed, exchange)))
        else:
            found.append((ask.method, breach(f"{observed}.", exchange)))
    return found


async def _with_no_token(run: Run) -> list[tuple[str, Breach | None]]:
    """What cannot even be listed without a token is not meant to be used without one."""
    if await run.once(find_protection) is None or not run.link.credentials:
        return []
    found: list[tuple[str, Breach | None]] = []
    asks = await every_ask(run)
    lists = await ask_as(run, None, [Ask(method, {}) for method in _LIST_OF.values()])
    for method, listed in zip(_LIST_OF, lists, strict=True):
        uses = [ask for ask in asks if ask.method == method and listed.status == 401]
        for exchange in await ask_as(run, None, uses):
            observed = f"{subject(exchange)} was served with no token, though its list needs one."
            found.append(
                (method, breach(observed, listed, exchange) if _is_delivered(exchange) else None)
            )
    return found


async def _verdicts_on(run: Run, *kinds: str) -> list[Verdict]:
    found = [*await run.once(_as_other_user), *await run.once(_with_no_token)]
    return [verdict for kind, verdict in found if kind in kinds]


@between_users(
    "MCP740",
    "tool-open-to-others",
    "tools.access-control",
    title="A tool runs for a caller who may not use it",
    fix="Check the caller's token and permission in every tools/call.",
    eras=BOTH,
    needs="needs a protected server, a token in --header, and --allow-tool",
)
async def tool_open_to_others(run: Run) -> AsyncIterator[Verdict]:
    for verdict in await _verdicts_on(run, "tools/call"):
        yield verdict


@between_users(
    "MCP741",
    "resource-open-to-others",
    "resources.access-control",
    title="A resource is served to a caller who may not read it",
    fix="Check the caller's token and permission in every resources/read.",
    eras=BOTH,
    needs="needs a protected server with a resource, a token in --header, and no --no-reads",
)
async def resource_open_to_others(run: Run) -> AsyncIterator[Verdict]:
    for verdict in await _verdicts_on(run, "resources/read"):
        yield verdict


@between_users(
    "MCP742",
    "entry-without-access-check",
    "cache.not-access-control",
    title="A tool, prompt or resource has no access check of its own",
    fix="Check permission when it is used; a private list that leaves it out protects nothing.",
    needs=_NEEDS_PRIVATE,
)
async def entry_without_access_check(run: Run) -> AsyncIterator[Verdict]:
    for verdict in await _verdicts_on(run, "hidden", "prompts/get"):
        yield verdict


def _completions_of_private_uris(run: Run) -> list[tuple[Ask, str]]:
    """For each template that a private URI fills in: a request, and the value to look for."""
    found = []
    for template in run.surface.templates:
        before, _, rest = template.partition("{")
        variable, _, after = rest.partition("}")
        for uri in run.settings.tokens.private:
            if uri.startswith(before) and uri.endswith(after) and "{" not in after:
                value = uri[len(before) : len(uri) - len(after)]
                argument = {"name": variable.lstrip("+"), "value": value[:1]}
                params = {"ref": {"type": "ref/resource", "uri": template}, "argument": argument}
                found.append((Ask("completion/complete", params), value))
    return found[:_MOST_COMPLETIONS]


@between_users(
    "MCP743",
    "completion-discloses",
    "completion.no-disclosure",
    title="Completion suggests what the caller may not see",
    fix="Filter suggestions by the same permissions as the resources that they name.",
    eras=BOTH,
    stage=Stage.PLAIN,
    needs=f"{NEEDS_OTHER_USER}, and --private for a URI that fits a template with completions",
)
async def completion_discloses(run: Run) -> AsyncIterator[Verdict]:
    header = other_user(run)
    if header is None or not run.surface.declares("completions"):
        return
    for ask, value in _completions_of_private_uris(run):
        exchange = await ask_once(run, header, ask)
        values = dig(exchange.result, "completion", "values")
        if isinstance(values, list) and value in values:
            template = show(ask.params["ref"]["uri"])
            yield breach(f"The other user is offered a private URI of {template}.", exchange)
        elif exchange.is_judged and exchange.status != 401:
            yield None


def _gist(exchange: Exchange) -> Json:
    """A result less what may differ for other reasons than who asks."""
    result = exchange.result or {}
    gist = {k: v for k, v in result.items() if k not in ("_meta", "ttlMs", "nextCursor")}
    if member := facts.LIST_MEMBERS.get(exchange.request.method):
        gist[member] = sorted(map(repr, objects_in(gist.get(member))))
    return gist


@between_users(
    "MCP744",
    "personal-result-public",
    "cache.public-is-shareable",
    title="A result that differs by user is marked public",
    fix='Use `"cacheScope": "private"`, or a shared cache gives one user\'s result to the next.',
    stage=Stage.PLAIN,
    needs=f"{NEEDS_OTHER_USER}, and a result that is marked public",
)
async def personal_result_public(run: Run) -> AsyncIterator[Verdict]:
    if (header := other_user(run)) is None:
        return
    async with guest(run, header) as other:
        for ask in plain_asks(run):
            mine = await run.send(run.draft(*ask))
            if dig(mine.result, "cacheScope") != "public":
                continue
            theirs = await other.send(other.draft(*ask))
            if not is_granted(theirs):
                continue
            if _gist(theirs) == _gist(mine):
                yield None
                continue
            # In this order, neither the passing of time nor replicas in turn look like users.
            turns = [(other, theirs), (run.client, mine), (run.client, mine), (other, theirs)] * 2
            if all([_gist(await c.send(c.draft(*ask))) == _gist(first) for c, first in turns]):
                observed = f"{subject(mine)} is public, and differs between the two users."
                yield breach(observed, theirs, mine)
