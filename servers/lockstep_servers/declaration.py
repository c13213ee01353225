"""One type declares a fault, a legal variant or a hostile target; `seams` has what they do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from lockstep_servers.plan import Plan

Kind = Literal["fault", "variant", "hostile"]
Finder = Literal["check", "diff", "drill"]
Seam = Callable[["Plan"], object]


@dataclass(frozen=True)
class Declaration:
    kind: Kind
    name: str
    summary: str
    seams: tuple[Seam, ...] = ()
    # Ids of the requirements that it violates.
    breaks: tuple[str, ...] = ()
    # Codes or names of exactly the rules that fire, besides those of its base and of what it
    # needs. For a variant, the warnings that it is allowed.
    trips: tuple[str, ...] = ()
    # Rules that its base is expected to trip, and that it puts right.
    clears: tuple[str, ...] = ()
    base: str = "modern"
    # Variants that are switched on with it.
    needs: tuple[str, ...] = ()
    transports: tuple[str, ...] = ("stdio", "http")
    # Whether it shows only through a real process or socket.
    real: bool = False
    found_by: Finder = "check"

    @property
    def fixture(self) -> str:
        """The fixture on which it is proved."""
        return f"{self.base}+{self.name}"


def declare(
    kind: Kind,
    name: str,
    summary: str,
    *seams: Seam,
    breaks: str = "",
    trips: str = "",
    clears: str = "",
    base: str = "modern",
    needs: str = "",
    transports: str = "stdio http",
    real: bool = False,
    found_by: Finder = "check",
) -> Declaration:
    """Lists are written as words: `breaks="rpc.result-id rpc.error-id"`."""
    return Declaration(
        kind,
        name,
        summary,
        seams,
        breaks=tuple(breaks.split()),
        trips=tuple(trips.split()),
        clears=tuple(clears.split()),
        base=base,
        needs=tuple(needs.split()),
        transports=tuple(transports.split()),
        real=real,
        found_by=found_by,
    )


fault = partial(declare, "fault")
variant = partial(declare, "variant")
hostile = partial(declare, "hostile")
