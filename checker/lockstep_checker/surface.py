"""What a target is and what it offers, as the survey found it."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json, as_object, dig
from lockstep_checker.wire.exchange import Exchange

ServerEra = Literal["modern", "dual", "legacy"]
_SMALL_ENOUGH_TO_REPEAT = 32 * 1024


@dataclass
class Listing:
    key: str
    """The member that identifies an item."""
    pages: list[Exchange] = field(default_factory=list)
    items: list[Json] = field(default_factory=list)
    cursors: set[str] = field(default_factory=set)
    is_whole: bool = False
    loops: bool = False

    @cached_property
    def by_name(self) -> dict[str, Json]:
        return {item[self.key]: item for item in self.items if isinstance(item.get(self.key), str)}

    @property
    def names(self) -> list[str]:
        """In order, with repeats."""
        return [item[self.key] for item in self.items if isinstance(item.get(self.key), str)]


@dataclass
class Surface:
    transport: str
    """`stdio`, `http`, or `sse` for a server that has only the 2024-11-05 transport."""
    revision: str
    """The revision by which it is judged."""
    is_local: bool = True
    era: ServerEra | None = None
    capabilities: Json | None = None
    """None if the server would not tell."""
    versions: list[str] = field(default_factory=lambda: [facts.MODERN_VERSION])
    """The modern versions that it serves."""
    legacy_version: str = facts.LEGACY_VERSION
    listings: dict[str, Listing] = field(default_factory=dict)
    served: set[tuple[str, str]] = field(default_factory=set)
    """The gist of each plain request that got a result."""
    quick_calls: dict[str, Json] = field(default_factory=dict)
    """By tool, arguments with which it was seen to finish at once."""
    reads: list[Exchange] = field(default_factory=list)
    """The resources and prompts that were fetched."""
    openers: list[Exchange] = field(default_factory=list)
    """Over HTTP, what went before discovery: a list with no capabilities, then a valid one."""
    discover: Exchange | None = None
    handshake: Exchange | None = None
    relapse: Exchange | None = None
    """A modern request that was sent while a legacy session was open."""
    old_stream: Exchange | None = None
    """The GET that showed the server to have only the 2024-11-05 transport."""
    challenge: Exchange | None = None
    """The 401 that kept us out."""

    @property
    def is_migrating(self) -> bool:
        """Whether a legacy server is being asked if it is ready for the modern revision."""
        return self.era == "legacy" and self.revision == facts.MODERN_VERSION

    @property
    def speaks_legacy(self) -> bool:
        """Whether the run goes through a legacy session."""
        return self.era == "legacy" or self.revision == facts.LEGACY_VERSION

    @property
    def unserved_version(self) -> str:
        dates = (f"{year}-01-01" for year in itertools.count(2099))
        return next(date for date in dates if date not in self.versions)

    def listed(self, method: str) -> dict[str, Json]:
        return self.listings[method].by_name if method in self.listings else {}

    @property
    def tools(self) -> dict[str, Json]:
        return self.listed("tools/list")

    @property
    def prompts(self) -> dict[str, Json]:
        return self.listed("prompts/list")

    @property
    def resources(self) -> dict[str, Json]:
        return self.listed("resources/list")

    @property
    def templates(self) -> dict[str, Json]:
        return self.listed("resources/templates/list")

    def serves(self, method: str) -> bool:
        return (method, "") in self.served

    def declares(self, capability: str) -> bool:
        if self.capabilities is None:
            return self.serves(f"{capability}/list")
        return self.capabilities.get(capability) not in (None, False)

    def lacks(self, capability: str) -> bool:
        """Known not to be declared, which is more than `not declares`."""
        return self.capabilities is not None and not self.declares(capability)

    @property
    def has_tasks(self) -> bool:
        return facts.TASKS_EXTENSION in as_object(dig(self.capabilities, "extensions"))

    @property
    def announcements(self) -> Json:
        """A `subscriptions/listen` filter for all that the server says it announces."""
        wanted: Json = {
            f"{feature}ListChanged": True
            for feature in ("tools", "prompts", "resources")
            if dig(self.capabilities, feature, "listChanged") is True
        }
        if dig(self.capabilities, "resources", "subscribe") is True:
            wanted["resourceSubscriptions"] = list(self.resources)[:20]
        return wanted

    @property
    def anchor(self) -> str:
        """A method that the server serves, and that changes nothing: the base of most probes."""
        bare = "ping" if self.speaks_legacy else facts.DISCOVER
        for method, listing in self.listings.items():
            is_small = bool(listing.pages) and listing.pages[0].size < _SMALL_ENOUGH_TO_REPEAT
            is_offered = self.serves(method) and self.declares(facts.CAPABILITY_OF[method])
            if is_offered and (is_small or not self.serves(bare)):
                return method
        return bare

    @property
    def serves_a_list(self) -> bool:
        return any(map(self.serves, facts.LIST_MEMBERS))

    def template_may_match(self, uri: str) -> bool:
        return any(uri.startswith(template.partition("{")[0]) for template in self.templates)
