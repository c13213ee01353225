"""One of our own fixtures as a target: a real `serve` process."""

import socket
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

from lockstep_checker.settings import Settings, Tokens
from lockstep_checker.target import Headers, HttpTarget, StdioTarget, Target, TargetError
from mcp_lockstep.targets.placeholders import shell_words

if TYPE_CHECKING:
    from lockstep_servers.config import Config
    from lockstep_servers.declaration import Declaration

Transport = Literal["stdio", "http"]


@dataclass(frozen=True, kw_only=True)
class StdioFixture(StdioTarget):
    name: str


@dataclass(frozen=True, kw_only=True)
class HttpFixture(HttpTarget):
    name: str
    tokens: Tokens


def fixture(name: str, transport: Transport | None = None) -> StdioFixture | HttpFixture:
    """A fixture, such as "modern+ping-served", which runs for as long as it is being tried."""
    fitting = transports_of(name)
    transport = known_transport(transport or fitting[0])
    arguments = shell_words("--fixture", name, "--transport", transport)
    if transport == "stdio":
        return StdioFixture(
            serve_command(name, "--stdio"), name=name, label=name, arguments=arguments
        )
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    headers, tokens = _credentials(name, url)
    start = StdioTarget(serve_command(name, "--http", str(port)))
    return HttpFixture(
        url, headers, start, name=name, tokens=tokens, label=name, arguments=arguments
    )


def known_transport(transport: Transport) -> Transport:
    if transport not in get_args(Transport):
        raise TargetError(f"the transport must be stdio or http, not {transport!r}")
    return transport


def load_fixture(name: str, own: Sequence["Declaration"] = ()) -> "Config":
    """Raises `TargetError` for a typo, or a file that cannot be used."""
    from lockstep_servers.config import FixtureError
    from lockstep_servers.fixtures import load

    try:
        return load(name, own)
    except FixtureError as error:
        raise TargetError(str(error)) from None


def transports_of(name: str) -> list[Transport]:
    """Where each of a fixture's faults and variants shows."""
    declared = load_fixture(name).declarations
    every = get_args(Transport)
    return [each for each in every if all(each in one.transports for one in declared)] or [*every]


def settings_for(target: Target, settings: Settings) -> Settings:
    """A fixture that we start may have every tool run, and brings its own test tokens."""
    if isinstance(target, StdioFixture | HttpFixture):
        settings = replace(settings, allow_tools=("*",))
    if isinstance(target, HttpFixture):
        given = {name: value for name, value in vars(settings.tokens).items() if value}
        settings = replace(settings, tokens=replace(target.tokens, **given))
    return settings


def serve_command(name: str, *options: str) -> tuple[str, ...]:
    # -P keeps the modules of the user's folder from shadowing ours.
    return (sys.executable, "-P", "-m", "mcp_lockstep", "serve", name, *options)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _credentials(name: str, url: str) -> tuple[Headers, Tokens]:
    """The Authorization header and the other test tokens of a `+auth` fixture at `url`."""
    from lockstep_servers.config import FixtureError
    from mcp_lockstep.targets.credentials import credentials_for

    try:
        return credentials_for(load_fixture(name), url)
    except FixtureError as error:
        raise TargetError(f"{name}: {error}") from None
