"""`serve`: run a fixture on stdio or over HTTP."""

import asyncio
import os
import sys

import click

from lockstep_servers.config import Config, FixtureError
from lockstep_servers.fixtures import load


@click.command()
@click.argument("fixture")
@click.option("--stdio", is_flag=True, help="Serve on stdin and stdout.")
@click.option("--http", "port", type=click.IntRange(0, 65535), metavar="PORT")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def serve(fixture: str, stdio: bool, port: int | None, host: str) -> None:
    """Run a fixture server."""
    if stdio == (port is not None):
        raise click.UsageError("Give either --stdio or --http PORT.")
    try:
        config = load(fixture)
    except FixtureError as error:
        raise click.UsageError(str(error)) from error
    if port is None:
        from lockstep_servers.stdio import serve_stdio

        sys.exit(asyncio.run(serve_stdio(config)))
    _serve_http(config, host, port)


def _serve_http(config: Config, host: str, port: int) -> None:
    from lockstep_servers.asgi import asgi_app
    from lockstep_servers.hosting import HttpServer, bind, origin_of

    listener = bind(host, port)
    click.echo(f"{origin_of(listener)}/mcp")
    HttpServer(asgi_app(config, os._exit)).run([listener])
