"""Fixtures by name: a base or a TOML file, then any number of `+NAME`.

    config = load("modern+ping-served")          # A frozen `config.Config`, or FixtureError.
    config = extend(config, my_declaration)      # Also switches on what it `needs`.
    app = asgi.asgi_app(config)                  # In memory; `app.close()` when done.
    pipe = stdio.StdioConnection(config, write, exit)    # `feed(data)`, `eof()`, `close()`.

`BASES` and `declarations()` list what there is. A new base is a row of `BASES`. A new module of
faults or variants has a tuple `DECLARATIONS`, made with `declaration` and `seams`, and a line in
`MODULES`. To mirror another server, replace the config's `era`, `versions`, `legacy_versions`,
`capabilities` and `catalogue`, whose entries are `Tool(listed_json, reply)` and its kin.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import MappingProxyType

from lockstep_servers.config import Config, FixtureError, unknown_name
from lockstep_servers.declaration import Declaration

# Imported in this order, and only until each `+NAME` of a fixture is found.
MODULES = (
    "variants.features",
    "variants.refusals",
    "variants.spelling",
    "variants.lists",
    "variants.timing",
    "variants.tools",
    "auth",
    "faults.migration",
    "faults.messages",
    "faults.responses",
    "faults.error_codes",
    "faults.versioning",
    "faults.statelessness",
    "faults.meta",
    "faults.stdio",
    "faults.http",
    "faults.headers",
    "faults.param_headers",
    "faults.capabilities",
    "faults.tools",
    "faults.tool_calls",
    "faults.resources",
    "faults.prompts",
    "faults.completion",
    "faults.pagination",
    "faults.caching",
    "faults.subscriptions",
    "faults.changes",
    "faults.logs_and_progress",
    "faults.cancellation",
    "faults.input_requests",
    "faults.retries",
    "faults.elicitation",
    "faults.sampling",
    "faults.tasks.creation",
    "faults.tasks.methods",
    "faults.tasks.status",
    "faults.tasks.life",
    "faults.tasks.old_design",
    "faults.legacy_lifecycle",
    "faults.legacy_http",
    "faults.auth.metadata",
    "faults.auth.tokens",
    "faults.auth.scopes",
    "faults.auth.users",
    "atlas.faults",
    "faults.values",
    "faults.values_http",
    "faults.values_history",
    "hostile",
)


@dataclass(frozen=True)
class Base:
    name: str
    summary: str
    build: Callable[[], Config]
    # The revision by which it is judged, and the rules that it is expected to trip.
    revision: str = "2026-07-28"
    trips: tuple[str, ...] = ()


def _showcase() -> Config:
    from lockstep_servers.showcase import CATALOGUE

    return Config(catalogue=CATALOGUE, instructions="A fixture for testing MCP software.")


def _atlas() -> Config:
    from lockstep_servers.atlas.fixture import build

    return build()


# The showcase keeps Logging, Sampling and Roots, which `+no-deprecated` removes.
BASES = {
    base.name: base
    for base in (
        Base("modern", "Speaks 2026-07-28 only.", _showcase, trips=("MCP015",)),
        Base(
            "legacy",
            "Speaks 2025-11-25, with its handshake and sessions.",
            lambda: replace(_showcase(), era="legacy"),
            revision="2025-11-25",
        ),
        Base(
            "dual",
            "Speaks both revisions at once.",
            lambda: replace(_showcase(), era="dual"),
            trips=("MCP015",),
        ),
        Base("atlas", "Release evidence, and a workflow that any replica can carry on.", _atlas),
    )
}


def _every_declaration() -> Iterator[Declaration]:
    for module in MODULES:
        yield from import_module(f"lockstep_servers.{module}").DECLARATIONS


@cache
def declarations() -> Mapping[str, Declaration]:
    """Every fault, variant and hostile target of the library, by name."""
    found: dict[str, Declaration] = {}
    for declaration in _every_declaration():
        if found.setdefault(declaration.name, declaration) is not declaration:
            raise FixtureError(f"{declaration.name!r} is declared twice")
    return MappingProxyType(found)


@lru_cache(maxsize=1024)
def _declared(name: str) -> Declaration | None:
    return next((each for each in _every_declaration() if each.name == name), None)


def load(spec: str, own: Iterable[Declaration] = ()) -> Config:
    """`own` holds declarations of the caller's, which `spec` may then name."""
    # A file's path may itself hold a `+`.
    if file := re.fullmatch(r"(.*\.toml)(\+.*)?", spec, re.IGNORECASE):
        from lockstep_servers.config_file import read

        config, names = read(Path(file[1])), (file[2] or "").split("+")[1:]
    else:
        base, *names = spec.split("+")
        config = base_named(base).build()
    return extend(config, *names, own=own)


def base_named(name: str) -> Base:
    if name in BASES:
        return BASES[name]
    if name in declarations():
        raise FixtureError(f"{name!r} goes after a base, as in {declarations()[name].fixture!r}")
    raise unknown_name("base fixture", name, BASES)


def extend(config: Config, *wanted: str | Declaration, own: Iterable[Declaration] = ()) -> Config:
    """Add faults and variants, each once, and each after those that it needs."""
    mine = {declaration.name: declaration for declaration in own}
    chosen = {declaration.name: declaration for declaration in config.declarations}
    seen = set(chosen)

    def add(item: str | Declaration) -> None:
        if isinstance(item, str):
            found = chosen.get(item) or mine.get(item) or _declared(item)
            if found is None:
                raise unknown_name("fault or variant", item, [*mine, *declarations()])
            item = found
        if item.name not in seen:
            seen.add(item.name)
            for need in item.needs:
                add(need)
            chosen[item.name] = item

    for item in wanted:
        add(item)
    return replace(config, declarations=tuple(chosen.values()))
