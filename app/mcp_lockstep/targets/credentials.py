"""Test tokens for a fixture that needs them."""

from functools import partial

from lockstep_checker.settings import Tokens
from lockstep_checker.target import Headers
from lockstep_servers.config import Config

_A_WEEK = 7 * 24 * 3600  # Longer than any run.


def credentials_for(config: Config, url: str) -> tuple[Headers, Tokens]:
    """The main user's header and the other tokens, or none if the fixture has no `+auth`."""
    if not any(declaration.name == "auth" for declaration in config.declarations):
        return (), Tokens()
    from lockstep_servers.auth.options import MAIN_USER, Site, options_of
    from lockstep_servers.auth.tokens import mint
    from lockstep_servers.layout import lay_out

    config = lay_out(config).config  # Variants may change the options.
    options = options_of(config)
    site = Site.at(options.resource or url)
    token = partial(mint, config, url, seconds=_A_WEEK)
    clients = [(name, uris[0]) for name, uris in options.clients.items() if uris]
    return (("Authorization", f"Bearer {token()}"),), Tokens(
        other_user=token(user="bob"),
        expired=token(seconds=-3600),
        wrong_audience=token(audience="https://elsewhere.invalid/mcp"),
        low_scope=token(scopes=()),
        mid_scope=token(scopes=options.scopes),
        broad_scope=token(scopes=[options.admin_scope]),
        uppercase_audience=token(audience=site.origin.upper() + site.path),
        private=tuple(name for name, user in options.owners.items() if user == MAIN_USER),
        client=next(iter(clients), None),
    )
