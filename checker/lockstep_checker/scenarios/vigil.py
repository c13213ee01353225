"""Subscriptions that stay open while tools run, and looks at what those tools have changed."""

import asyncio
from dataclasses import dataclass, field

from lockstep_checker.listing import fetch_listing
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, as_object
from lockstep_checker.wire.exchange import Exchange

FEATURES = ("tools", "prompts", "resources")
RESOURCE_FILTER = "resourceSubscriptions"
_MOST_PAGES = 10


@dataclass(frozen=True)
class Sight:
    """The names in a list, or the contents of a resource."""

    value: object
    exchange: Exchange = field(compare=False)


Look = dict[str, Sight]
"""By feature, or by the resource's URI."""


@dataclass
class Vigil:
    listens: list[Exchange] = field(default_factory=list)
    """The first asks for all that the server announces, and each other for one kind."""
    looks: list[Look] = field(default_factory=list)

    async def look(self, run: Run) -> Look:
        granted = self._granted()
        uris = granted.get(RESOURCE_FILTER)
        subjects = [feature for feature in FEATURES if granted.get(f"{feature}ListChanged")]
        subjects += [
            read.request.name
            for read in run.surface.reads
            if isinstance(uris, list) and read.request.name in uris and read.result is not None
        ]
        sights = await asyncio.gather(*(_see(run, subject) for subject in subjects))
        self.looks.append({k: v for k, v in zip(subjects, sights, strict=True) if v is not None})
        return self.looks[-1]

    @property
    def is_open(self) -> bool:
        return any(
            not listen.is_over() and not listen.notifications(facts.CANCELLED)
            for listen in self.listens[:1]
        )

    def _granted(self) -> Json:
        acknowledged = self.listens[0].notifications(facts.ACKNOWLEDGED) if self.is_open else []
        return as_object(acknowledged[0].get("notifications")) if acknowledged else {}


async def _see(run: Run, subject: str) -> Sight | None:
    if subject not in FEATURES:
        read = await run.send(run.draft("resources/read", {"uri": subject}))
        contents = as_object(read.result).get("contents")
        return None if contents is None else Sight(contents, read)
    method = f"{subject}/list"
    if len(run.surface.listings[method].pages) > _MOST_PAGES:
        return None
    listing = await fetch_listing(run.client, method)
    return Sight(set(listing.names), listing.pages[0]) if listing.is_whole else None


async def open_vigil(run: Run) -> Vigil:
    """For `run.once`. It holds nothing if no tool may run, or the server announces nothing."""
    vigil, everything = Vigil(), run.surface.announcements
    if not everything or not run.allowed_tools or run.client.is_legacy:
        return vigil
    kinds = [
        {key: want[:1] if key == RESOURCE_FILTER else want} for key, want in everything.items()
    ]
    is_answered = any(e.request.is_listen and e.is_served for e in run.exchanges)
    for wanted in (everything, *(kind for kind in kinds if kind != everything)):
        draft = run.draft(facts.LISTEN, {"notifications": wanted})
        listen = await run.send(draft, hasty=not is_answered)
        if not listen.is_served:
            await run.client.cancel(listen)
            # Subscriptions have rules of their own, and a server may limit how many it holds.
            listen.is_explained = True
            break
        vigil.listens.append(listen)
    await vigil.look(run)
    return vigil
