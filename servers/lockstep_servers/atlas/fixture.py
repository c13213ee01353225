"""The `atlas` base, and its settings: a fixture file's `[atlas]` table, or the environment."""

import os

from lockstep_servers.atlas.evidence import RESOURCES
from lockstep_servers.atlas.service import Atlas
from lockstep_servers.atlas.store import PRIVATE
from lockstep_servers.atlas.tools import TOOLS
from lockstep_servers.catalogue import Catalogue
from lockstep_servers.config import Config, FixtureError, unknown_name
from lockstep_servers.core import Server
from lockstep_servers.declaration import variant
from lockstep_servers.protocol import TASKS
from lockstep_servers.seams import before_gate, on_start

_SETTINGS = {"store": "MCP_LOCKSTEP_ATLAS_STORE", "trace": "MCP_LOCKSTEP_ATLAS_TRACE"}


def _settings(config: Config) -> dict[str, str]:
    table = config.options.get("atlas", {})
    for key, value in table.items():
        if key not in _SETTINGS:
            raise unknown_name("key of [atlas]", key, _SETTINGS)
        if not isinstance(value, str) or "\0" in value:
            raise FixtureError(f"{key} in [atlas] must be the path of a file")
    return {key: table.get(key, os.environ.get(name, "")) for key, name in _SETTINGS.items()}


def _start(server: Server) -> None:
    settings = _settings(server.config)
    store = settings["store"] or PRIVATE
    if store != PRIVATE and not server.config.state_key:
        raise FixtureError("an atlas store needs --state-key, the same for each of its replicas")
    atlas = server.state["atlas"] = Atlas(server.state_key, store, settings["trace"])
    server.tasks = atlas.tasks


_SERVICE = variant(
    "atlas",
    "Keeps snapshots, tasks and idempotency records in SQLite.",
    on_start(_start),
    # A server has no event loop until its first message.
    before_gate("size", lambda call: call.server.state["atlas"].tasks.keep(call.server)),
    base="atlas",
)


def build() -> Config:
    return Config(
        era="dual",
        name="atlas",
        instructions="Call open_snapshot, then give its handle to score_snapshot and "
        "start_evaluation. The releases are made up.",
        capabilities={"tools": {}, "resources": {}, "extensions": {TASKS: {}}},
        catalogue=Catalogue(TOOLS, RESOURCES),
        page_size=10,
        declarations=(_SERVICE,),
    )
