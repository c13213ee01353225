"""Sets up both servers for a run."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from lockstep_checker.client import Client
from lockstep_checker.link import Link
from lockstep_checker.rule import Rule
from lockstep_checker.settings import Settings
from lockstep_checker.spec import facts
from lockstep_checker.survey import UnreachableError, survey
from lockstep_checker.target import HttpTarget, Target, TargetError
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.footprint import Footprint
from lockstep_diff.reference import memory_target, mirror
from lockstep_diff.side import Side

REMOTE_RATE = 10.0


class UnusableError(Exception):
    """The server answers, but not so that it can be compared."""


@dataclass(frozen=True)
class Rig:
    target: Side
    client: Client
    reference: Side


def paced(target: Target, settings: Settings) -> Settings:
    """A host that is not loopback gets a modest rate, unless the user has set one."""
    is_remote = isinstance(target, HttpTarget) and not Address.parse(target.url).is_loopback
    return replace(settings, rate=settings.rate or REMOTE_RATE) if is_remote else settings


def fault_codes(rules: Sequence[Rule]) -> set[str]:
    """The rules that an answer can break. To offer a deprecated feature is for `check` to say."""
    return {
        rule.code
        for rule in rules
        if rule.severity != "note" and not "".join(rule.tests).startswith("deprecated.")
    }


@contextlib.asynccontextmanager
async def rig(link: Link, reference: Target | None = None) -> AsyncIterator[Rig]:
    """With no `reference`, one of our own mirrors the target."""
    if reference is not None and reference.transport != link.target.transport:
        raise TargetError("the reference and the target must use the same transport")
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(link)
        link.footprint = Footprint()
        client = await _surveyed(link)
        link.footprint = None  # From here on, answers are let go of once they are judged.
        surface = link.surface
        settings = replace(link.settings, revision=surface.revision)
        if reference is None:
            reference = stack.enter_context(memory_target(mirror(surface), surface.transport))
            settings = Settings(revision=surface.revision, allow_tools=("*",))
        other = await stack.enter_async_context(Link(reference, paced(reference, settings)))
        try:
            await (await _surveyed(other)).close()
        except (UnreachableError, UnusableError) as error:
            problem = other.redactor.text(str(error))
            raise UnusableError(f"the reference cannot be used: {problem}") from None
        if other.surface.revision != surface.revision:
            raise UnusableError(f"the reference is legacy; give --revision {facts.LEGACY_VERSION}")
        # Its evidence holds what the target was sent, and what the target listed.
        link.redactor.absorb(other.redactor)
        other.redactor = link.redactor
        yield Rig(Side(link), client, Side(other))


async def _surveyed(link: Link) -> Client:
    client, surface = await survey(link), link.surface
    if surface.challenge is not None:
        raise UnusableError("the server wants credentials; give them with --header")
    if surface.era is None or surface.transport == "sse":
        raise UnusableError("the server serves neither revision; `check` says why")
    if surface.era == "legacy":
        surface.revision = facts.LEGACY_VERSION
    elif surface.speaks_legacy and client.session is None:
        raise UnusableError(f"the server does not speak {facts.LEGACY_VERSION}")
    return client
