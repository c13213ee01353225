"""`+auth`: the fixture as an OAuth resource server, with an authorization server beside it.

    config = protect(load("modern"), key="shared by the replicas")    # Fields of `Options`.
    token = tokens.mint(config, "http://127.0.0.1:8000/mcp", user="bob")

Handlers find the token's user in `call.principal`, and its scopes in `call.scopes`.
"""

from dataclasses import replace
from typing import Any

from lockstep_servers.config import Config
from lockstep_servers.declaration import variant
from lockstep_servers.fixtures import extend
from lockstep_servers.plan import Plan


def _install(plan: Plan) -> None:
    # Imported here, so that other fixtures never load the JOSE library.
    from lockstep_servers.auth import authorization_server, resource_server

    resource_server.install(plan)
    plan.wrappers.append(authorization_server.AuthorizationServer)


def _add_private_notes(plan: Plan) -> None:
    from lockstep_servers.auth.notes import ENTRIES, OWNERS

    config = protect(
        plan.config, owners=OWNERS | plan.config.options.get("auth", {}).get("owners", {})
    )
    plan.config = replace(config, catalogue=config.catalogue.merged(*ENTRIES))


AUTH = variant(
    "auth",
    "Needs an OAuth access token, and has an authorization server that gives them out.",
    _install,
    transports="http",
)
DECLARATIONS = (
    AUTH,
    variant(
        "private-notes",
        "Has tools, a prompt and a resource for one user only, and handles for each user.",
        _add_private_notes,
        needs="auth",
        transports="http",
    ),
)


def protect(config: Config, **options: Any) -> Config:
    """Switch authorization on, and set the keys of the `[auth]` table."""
    table = config.options.get("auth", {}) | options
    return extend(replace(config, options=config.options | {"auth": table}), AUTH)
