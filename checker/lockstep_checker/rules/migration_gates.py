"""The migration rules that say why a modern client cannot get in at all.

From outside, three failures look alike. Each is told from the others by changing one thing.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from lockstep_checker.client import Client
from lockstep_checker.draft import CLIENT_INFO, Draft
from lockstep_checker.rule import (
    MADE_STATELESS,
    Breach,
    Inconclusive,
    Migration,
    Stage,
    Verdict,
    breach,
    probe,
)
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import ABSENT
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

_ENVELOPE = {
    facts.VERSION_KEY: facts.MODERN_VERSION,
    facts.CAPABILITIES_KEY: {},
    facts.CLIENT_INFO_KEY: CLIENT_INFO,
}
_UNKNOWN = Inconclusive("the server served no request that could show it")


@dataclass
class Diagnosis:
    handshake: Verdict = _UNKNOWN
    envelope: Verdict = _UNKNOWN
    routing: Verdict = _UNKNOWN
    discover_can_work: bool = False


def _is_refused(exchange: Exchange) -> bool:
    return exchange.is_judged and (exchange.error is not None or (exchange.status or 0) >= 400)


def _without_routing(draft: Draft) -> Draft:
    return draft.with_header(facts.METHOD_HEADER, ABSENT).with_header(facts.NAME_HEADER, ABSENT)


def _contrast(what: str, served: Exchange, refused: Exchange) -> Verdict:
    if not _is_refused(refused):
        return None if refused.result is not None else _UNKNOWN
    observed = f"{refused.request.method} got {refused.describe()} {what}."
    return breach(observed, served, refused)


_NO_HANDSHAKE = "as the first message, and a result after the handshake"
_WITH_ENVELOPE = "with the `_meta` envelope, and a result without it"
_WITH_ROUTING = "with correct routing headers, and a result without them"


async def diagnose(run: Run) -> Diagnosis:
    surface = run.surface
    if surface.challenge is not None:
        return Diagnosis()
    found = Diagnosis()
    if surface.era == "legacy":
        await _diagnose_in_session(run, found)
    elif surface.serves_a_list or (surface.era and not _declares_a_list(run)):
        return Diagnosis(None, None, await _named_routing(run))
    await _diagnose_modern(run, found)
    return found


def _declares_a_list(run: Run) -> bool:
    return any(map(run.surface.declares, ("tools", "prompts", "resources")))


async def _named_routing(run: Run) -> Verdict:
    """`Mcp-Method` gets through, or nothing would be listed; `Mcp-Name` may still not."""
    if run.surface.transport != "http":
        return None
    reads = run.surface.reads
    if reads and all(map(_is_refused, reads)):
        asked = run.draft(reads[0].request.method, reads[0].request.params)
        without = await run.send(asked.with_header(facts.NAME_HEADER, ABSENT))
        if without.result is not None:
            return _contrast(_WITH_ROUTING, without, reads[0])
    return None


async def _diagnose_in_session(run: Run, found: Diagnosis) -> None:
    method = next(filter(run.surface.serves, facts.LIST_MEMBERS), "ping")
    served = await run.call(method)
    if served.result is None:
        return
    enveloped = await run.send(run.draft(method).with_param("_meta", _ENVELOPE))
    found.envelope = _contrast(_WITH_ENVELOPE, served, enveloped)
    if run.surface.transport == "http":
        routed = await run.send(run.draft(method).with_header(facts.METHOD_HEADER, method))
        found.routing = _contrast(_WITH_ROUTING, served, routed) or await _name_in_session(run)
    discover = await run.send(run.draft(facts.DISCOVER).with_param("_meta", _ENVELOPE))
    found.discover_can_work = "supportedVersions" in (discover.result or {})
    if method != "ping" and not run.link.runs_alone:
        cold = run.fresh(legacy=True)
        found.handshake = _contrast(_NO_HANDSHAKE, served, await cold.send(cold.draft(method)))
        await cold.close()


async def _name_in_session(run: Run) -> Verdict:
    for draft in run.named()[:1]:
        method = draft.message["method"]
        name = draft.message["params"][facts.NAMED_BY[method]]
        if name.isascii() and name.isprintable():
            routed = draft.with_header(facts.METHOD_HEADER, method).with_member(
                "id", next(run.link.ids)
            )
            refused = await run.send(routed.with_header(facts.NAME_HEADER, name))
            return _contrast(_WITH_ROUTING, await run.send(draft), refused)
    return None


async def _diagnose_modern(run: Run, found: Diagnosis) -> None:
    """Take one thing away from a refused modern request, or put the handshake before it."""
    if run.surface.era == "legacy" and run.surface.transport != "http":
        return
    client = run.fresh(legacy=False) if run.client.is_legacy else run.client
    for method in (facts.DISCOVER, *list(facts.LIST_MEMBERS)[:3]):
        refused = await client.send(client.draft(method))
        if not _is_refused(refused) or refused.code == facts.METHOD_NOT_FOUND:
            continue
        if await _find_obstacle(run, client, refused, found):
            found.discover_can_work |= method == facts.DISCOVER
            return


async def _find_obstacle(run: Run, client: Client, refused: Exchange, found: Diagnosis) -> bool:
    method = refused.request.method
    if run.surface.transport == "http":
        served = await client.send(_without_routing(client.draft(method)))
        if served.result is not None:
            found.routing = _contrast(_WITH_ROUTING, served, refused)
            return True
    served = await client.send(client.draft(method).with_param("_meta", ABSENT))
    is_legacy_service = run.surface.era == "dual" and "resultType" not in (served.result or {})
    if served.result is not None and not is_legacy_service:
        found.envelope = _contrast(_WITH_ENVELOPE, served, refused)
        return True
    if run.surface.era == "dual" and not run.link.runs_alone:
        greeted = run.fresh(legacy=True)
        await greeted.open()
        served = await greeted.send(client.draft(method))
        is_lifted = served.error != refused.error
        if served.result is None:
            served = await greeted.send(greeted.draft(method))
        # The handshake may turn the process legacy, so that nothing modern is ever served.
        if served.result is not None and (
            "resultType" in served.result or (is_lifted and await _refuses_all(client, refused))
        ):
            found.handshake = _contrast(_NO_HANDSHAKE, served, refused)
            return True
    return False


async def _refuses_all(client: Client, refused: Exchange) -> bool:
    """Whether the refusal comes before the method is looked up."""
    return (await client.send(client.draft(f"{MADE_UP}/method"))).code == refused.code


@probe(
    "MCP001",
    "discover-missing",
    "discover.implemented",
    title="server/discover is not implemented",
    fix="Answer server/discover with the supported versions and the capabilities.",
    migration=MADE_STATELESS,
    stage=Stage.GATE,
)
async def discover_missing(run: Run) -> AsyncIterator[Verdict]:
    surface, discover = run.surface, run.surface.discover
    assert discover is not None
    if discover.result is not None and not surface.is_migrating:
        yield None
    elif surface.challenge is not None or (await run.once(diagnose)).discover_can_work:
        yield Inconclusive("the request was refused before it reached the method")
    elif surface.is_migrating:
        observed = f"The server speaks only {surface.legacy_version}: server/discover got"
        yield breach(f"{observed} {discover.describe()}.", discover)
    elif discover.code == facts.UNSUPPORTED_VERSION or not discover.is_judged:
        yield Inconclusive(f"server/discover got {discover.describe()}")
    elif surface.era is not None or discover.code == facts.METHOD_NOT_FOUND:
        yield breach(f"server/discover got {discover.describe()}.", discover)


@probe(
    "MCP002",
    "handshake-required",
    "stateless.no-handshake",
    title="The initialize handshake is still needed",
    fix="Serve each request from its own `_meta`, with nothing before it.",
    migration=MADE_STATELESS,
    stage=Stage.GATE,
)
async def handshake_required(run: Run) -> AsyncIterator[Verdict]:
    yield (await run.once(diagnose)).handshake


@probe(
    "MCP013",
    "envelope-refused",
    "meta.envelope-accepted",
    title="The `_meta` envelope is refused",
    fix="Let `params._meta` through your validation; every modern request carries it.",
    owner="application",
    migration=MADE_STATELESS,
    stage=Stage.GATE,
)
async def envelope_refused(run: Run) -> AsyncIterator[Verdict]:
    yield (await run.once(diagnose)).envelope


@probe(
    "MCP014",
    "routing-headers-refused",
    "header.accepted",
    title="Mcp-Method or Mcp-Name is refused",
    fix="Accept both headers, in the server and in any proxy in front of it.",
    migration=Migration("minor-changes", 2243),
    stage=Stage.GATE,
)
async def routing_headers_refused(run: Run) -> AsyncIterator[Verdict]:
    yield (await run.once(diagnose)).routing


@probe(
    "MCP021",
    "dual-era",
    title="The server also serves legacy clients",
    fix=f"Nothing to fix. --revision {facts.LEGACY_VERSION} checks the legacy side.",
    level="note",
    stage=Stage.GATE,
)
async def dual_era(run: Run) -> AsyncIterator[Verdict]:
    surface = run.surface
    if surface.era == "dual" and surface.handshake is not None:
        observed = f"initialize opened a {surface.legacy_version} session, which is allowed."
        yield Breach(observed, (surface.handshake,))
    elif surface.era is not None:
        yield None
