"""The `[auth]` table, and the addresses at which a protected fixture finds itself."""

import ipaddress
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote, urlsplit

import msgspec

from lockstep_servers.config import Config, FixtureError, unknown_name
from lockstep_servers.plan import Scope

KEY_VARIABLE = "MCP_LOCKSTEP_AUTH_KEY"
MAIN_USER = "alice"
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"

# RFC 6749 section 3.3. Nothing that fits needs escaping in a challenge.
_Scope = Annotated[str, msgspec.Meta(pattern=r"\A[!#-\[\]-~]+\Z")]
_Url = Annotated[str, msgspec.Meta(pattern=r"\Ahttps?://[\w.:\[\]-]+(/[\w.~%+:@/-]*)?\Z")]
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?", re.ASCII)


class Options(msgspec.Struct, frozen=True):
    # Signs the tokens. Replicas with the same key accept each other's tokens and codes.
    key: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    # The endpoint as clients know it, where that is not the address that requests arrive at.
    resource: _Url | None = None
    scopes: tuple[_Scope, ...] = ("mcp:read",)  # Every request needs these.
    # More scopes for a method, a tool's or prompt's name, or a resource's URI.
    needs: dict[str, tuple[_Scope, ...]] = msgspec.field(
        default_factory=lambda: {"tools/call": ("mcp:call",)}
    )
    admin_scope: _Scope = "mcp:admin"  # Implies every other scope.
    # The one user who may see and use a tool, a prompt or a resource.
    owners: dict[str, str] = {}
    token_ttl_s: Annotated[int, msgspec.Meta(ge=1, le=10**9)] = 3600
    # Registered clients, with their redirect URIs.
    clients: dict[str, tuple[str, ...]] = msgspec.field(
        default_factory=lambda: {"mcp-lockstep": ("http://127.0.0.1/callback",)}
    )
    # Hosts besides loopback from which client ID metadata documents are fetched.
    client_hosts: tuple[str, ...] = ()

    @property
    def every_scope(self) -> tuple[str, ...]:
        """All that any request needs."""
        return self.scopes_for(self.needs)

    def scopes_for(self, names: Iterable[str]) -> tuple[str, ...]:
        further = (scope for name in names for scope in self.needs.get(name, ()))
        return tuple(dict.fromkeys((*self.scopes, *further)))


def options_of(config: Config) -> Options:
    table = {"key": os.environ.get(KEY_VARIABLE) or None, **config.options.get("auth", {})}
    for name in table:
        if name not in Options.__struct_fields__:
            raise FixtureError(f"auth: {unknown_name('key', name, Options.__struct_fields__)}")
    try:
        return msgspec.convert(table, Options)
    except msgspec.ValidationError as error:
        raise FixtureError(f"auth: {error}") from None


@dataclass(frozen=True)
class Site:
    origin: str
    path: str  # Of the MCP endpoint.

    @classmethod
    def at(cls, url: str) -> "Site":
        parts = urlsplit(url)
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()
        return cls(_without_default_port(origin), parts.path.rstrip("/").replace("%2B", "+"))

    @classmethod
    def of(cls, options: Options, scope: Scope) -> "Site":
        if options.resource:
            return cls.at(options.resource)
        host = dict(scope["headers"]).get(b"host", b"").decode("latin-1").lower()
        origin = f"{scope.get('scheme', 'http')}://{host if _HOST.fullmatch(host) else 'localhost'}"
        return cls(_without_default_port(origin), quote(scope.get("root_path", ""), "/+") + "/mcp")

    @property
    def resource(self) -> str:
        return self.origin + self.path

    @property
    def resource_metadata(self) -> str:
        return f"{self.origin}{RESOURCE_METADATA}{self.path}"

    @property
    def issuer(self) -> str:
        return self.origin + self.path.rpartition("/")[0]


def _without_default_port(origin: str) -> str:
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
