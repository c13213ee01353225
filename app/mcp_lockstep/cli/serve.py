"""`serve`: run a fixture, or all of them."""

import contextlib
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from lockstep_servers.config import Config
from lockstep_servers.fixtures import extend, load
from mcp_lockstep.cli import CannotRun

_EXAMPLES = """\b
Examples:
  mcp-lockstep serve modern --stdio
  mcp-lockstep serve dual+sse-replies --http 8000
  mcp-lockstep serve my-server.toml+no-result-type --http 0 --record traffic.jsonl
  mcp-lockstep serve --all --http 8000
"""


@click.command(epilog=_EXAMPLES)
@click.argument("fixture", required=False)
@click.option("--stdio", is_flag=True, help="Serve on stdin and stdout.")
@click.option(
    "--http",
    "port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Serve at /mcp and print the URL; 0 picks a free port.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--all", "everything", is_flag=True, help="Serve every fixture, at /FIXTURE/mcp.")
@click.option(
    "--record",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Append the traffic to this file as JSON Lines, secrets removed.",
)
@click.option(
    "--state-key",
    envvar="MCP_LOCKSTEP_STATE_KEY",
    show_envvar=True,
    help="Replicas with the same key accept each other's requestState.",
)
def serve(
    fixture: str | None,
    stdio: bool,
    port: int | None,
    host: str,
    everything: bool,
    record: Path | None,
    state_key: str | None,
) -> None:
    """Run a fixture server.

    FIXTURE is a base (modern, legacy, dual, atlas) or a TOML file, then any number of +NAME for
    faults and legal variants. `mcp-lockstep fixtures` lists them.
    """
    if stdio == (port is not None):
        raise click.UsageError("Give either --stdio or --http PORT.")
    if everything == (fixture is not None):
        raise click.UsageError("Give either a FIXTURE, such as modern, or --all.")
    config = None if fixture is None else load(fixture)
    if port is not None:
        _serve_http(config, _adjuster(record, state_key), host, port)
    elif config:
        from lockstep_servers.process import serve_stdio

        sys.exit(serve_stdio(_adjuster(record, state_key)(config)))
    else:
        raise click.UsageError("--all needs --http PORT.")


def _adjuster(record: Path | None, state_key: str | None) -> Callable[[Config], Config]:
    additions = []
    if record:
        from lockstep_servers.record import Recorder
        from mcp_lockstep.files import cannot_write

        try:
            file = click.get_current_context().with_resource(record.open("ab", buffering=0))
        except OSError as error:
            raise cannot_write(record, error) from None
        additions.append(Recorder(file.write).declaration)
    return lambda config: extend(
        replace(config, state_key=state_key or config.state_key), *additions
    )


def _serve_http(
    config: Config | None, adjust: Callable[[Config], Config], host: str, port: int
) -> None:
    from lockstep_servers.asgi import asgi_app
    from lockstep_servers.hosting import Hosted, HttpServer, bind, origin_of

    app: Hosted
    if config:
        app = asgi_app(adjust(config), os._exit)
    else:
        from lockstep_servers.library import Library

        app = Library(adjust)
    try:
        listener = bind(host, port)
    except OSError as error:
        raise CannotRun(f"cannot listen on {host} port {port}: {error.strerror}") from None
    click.echo(origin_of(listener) + ("/mcp" if config else "/"))
    with contextlib.suppress(KeyboardInterrupt):
        HttpServer(app).run([listener])
