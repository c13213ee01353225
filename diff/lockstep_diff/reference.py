"""The reference server, which runs in this process."""

import contextlib
from collections.abc import Iterator
from functools import partial

from lockstep_checker.surface import Surface
from lockstep_checker.target import AsgiTarget, MemoryStdioTarget
from lockstep_checker.wire.codec import Json, as_object, objects_in
from lockstep_servers.asgi import asgi_app
from lockstep_servers.catalogue import Catalogue, Prompt, Resource, Template, Tool
from lockstep_servers.config import Config
from lockstep_servers.stdio import StdioConnection


@contextlib.contextmanager
def memory_target(
    config: Config, transport: str, label: str = "reference"
) -> Iterator[AsgiTarget | MemoryStdioTarget]:
    """A fixture as a target, with no process and no socket. Leave it inside the running loop."""
    if transport != "http":
        yield MemoryStdioTarget(partial(StdioConnection, config), label=label)
        return
    app = asgi_app(config)
    try:
        yield AsgiTarget(app, lifespan=False, label=label)
    finally:
        app.close()


def mirror(surface: Surface) -> Config:
    """A compliant server with the target's era, versions, capabilities and catalogue."""
    declared = surface.capabilities or {
        feature: {} for feature in ("tools", "prompts", "resources") if surface.declares(feature)
    }
    first_pages = [
        len(each.items) // len(each.pages) for each in surface.listings.values() if each.cursors
    ]
    return Config(
        era=surface.era or "modern",
        versions=tuple(surface.versions),
        legacy_versions=(surface.legacy_version,),
        capabilities={k: as_object(v) for k, v in declared.items() if v not in (None, False)},
        catalogue=Catalogue(
            tuple(map(Tool, surface.tools.values())),
            tuple(map(Resource, surface.resources.values())),
            tuple(map(Template, surface.templates.values())),
            tuple(map(_prompt, surface.prompts.values())),
        ),
        page_size=max(1, min(first_pages, default=100_000)),
    )


def _prompt(listed: Json) -> Prompt:
    named = [a for a in objects_in(listed.get("arguments")) if isinstance(a.get("name"), str)]
    return Prompt({**listed, "arguments": named} if "arguments" in listed else listed)
