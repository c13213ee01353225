"""The library as data: a row for each base, fault, variant and hostile target."""

from lockstep_servers.codec import Json
from lockstep_servers.fixtures import BASES, declarations


def rows() -> list[Json]:
    bases = [
        {
            "name": base.name,
            "kind": "base",
            "fixture": base.name,
            "summary": base.summary,
            "revision": base.revision,
            "transports": ["stdio", "http"],
            "breaks": [],
            "trips": list(base.trips),
        }
        for base in BASES.values()
    ]
    return bases + [
        {
            "name": declared.name,
            "kind": declared.kind,
            "fixture": declared.fixture,
            "summary": declared.summary,
            "revision": BASES[declared.base].revision,
            "transports": list(declared.transports),
            "breaks": list(declared.breaks),
            "trips": list(declared.trips),
            "needs": list(declared.needs),
            "foundBy": declared.found_by,
        }
        for kind in ("variant", "fault", "hostile")
        for declared in declarations().values()
        if declared.kind == kind
    ]
