"""`token`: mint a test token for a `+auth` fixture."""

import click

from lockstep_checker.wire.address import Address
from lockstep_servers.auth import protect
from lockstep_servers.auth.options import KEY_VARIABLE, MAIN_USER
from lockstep_servers.auth.tokens import mint
from lockstep_servers.fixtures import load
from mcp_lockstep.cli import CannotRun
from mcp_lockstep.targets.servers import http

_EXAMPLES = """\b
Examples:
  mcp-lockstep token http://127.0.0.1:8000/mcp
  mcp-lockstep token http://127.0.0.1:8000/mcp --user bob --scope mcp:read
  mcp-lockstep token http://127.0.0.1:8000/mcp --fixture my-server.toml --seconds -60
"""


@click.command(
    epilog=_EXAMPLES,
    help=f"""Print a token for the +auth fixture at URL. Nothing is sent.

    More URLs make one token for several replicas. The key is the `key` in the fixture's [auth]
    table, or else {KEY_VARIABLE}. With neither, the token works only from the machine that the
    fixture runs on.
    """,
)
@click.argument("urls", metavar="URL...", nargs=-1, required=True)
@click.option(
    "--fixture", default="modern", metavar="FIXTURE", help="Its TOML file, if it has one."
)
@click.option("--user", default=MAIN_USER, show_default=True, help="Whom the token is for.")
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    help="A scope; repeatable, and '' for none. By default, all that any request needs.",
)
@click.option("--seconds", type=int, help="How long it lasts; below zero, it has expired.")
@click.option("--audience", metavar="URI", help="Make it for this resource instead.")
def token(
    urls: tuple[str, ...],
    fixture: str,
    user: str,
    scopes: tuple[str, ...],
    seconds: int | None,
    audience: str | None,
) -> None:
    endpoints = [Address.parse(http(url).url).url for url in urls]
    config = protect(load(fixture))
    try:
        minted = mint(
            config, *endpoints, user=user, scopes=scopes or None, seconds=seconds, audience=audience
        )
    except UnicodeEncodeError:
        raise CannotRun("an option holds bytes that are not UTF-8") from None
    click.echo(minted)
