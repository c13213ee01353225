"""Access tokens (RFC 9068), and the other things that the authorization server signs."""

import hashlib
import secrets
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import OctKey

from lockstep_servers.auth.options import MAIN_USER, Options, Site, is_loopback, options_of
from lockstep_servers.codec import Json
from lockstep_servers.config import Config
from lockstep_servers.plan import Scope

if TYPE_CHECKING:
    from lockstep_servers.core import Server

ACCESS = "at+jwt"
# Anyone can sign with it, so it counts only for requests from this machine.
_PUBLISHED_KEY = "mcp-lockstep: for loopback only"


def key_for(server: "Server", options: Options, scope: Scope) -> str:
    if options.key:
        return options.key
    peer = scope.get("client")
    return _PUBLISHED_KEY if peer is None or is_loopback(peer[0]) else server.state_key.hex()


@lru_cache(maxsize=16)
def _stretched(key: str) -> OctKey:
    return OctKey.import_key(hashlib.sha256(key.encode(errors="replace")).digest())


def sign(key: str, kind: str, claims: Json) -> str:
    return jwt.encode({"alg": "HS256", "typ": kind}, claims, _stretched(key))


def read(key: str, kind: str, signed: str) -> Json | None:
    """The claims, if this key signed them as that kind of thing. They may have expired."""
    claims = _verified(key, kind, signed)
    return claims and dict(claims)


@lru_cache(maxsize=64)  # A client sends the same token with every request.
def _verified(key: str, kind: str, signed: str) -> Json | None:
    try:
        token = jwt.decode(signed, _stretched(key), algorithms=["HS256"])
    except (JoseError, ValueError, TypeError, RecursionError):
        return None
    return token.claims if token.header.get("typ") == kind else None


def access_token(
    key: str,
    issuer: str,
    audience: str | list[str],
    user: str,
    scopes: Iterable[str],
    seconds: int,
    client: str = "mcp-lockstep",
) -> str:
    now = int(time.time())
    claims = {
        "iss": issuer,
        "aud": audience,
        "sub": user,
        "client_id": client,
        "scope": " ".join(scopes),
        "iat": min(now, now + seconds),
        "exp": now + seconds,
        "jti": secrets.token_urlsafe(9),
    }
    return sign(key, ACCESS, claims)


def mint(
    config: Config,
    url: str,
    *replicas: str,
    user: str = MAIN_USER,
    scopes: Iterable[str] | None = None,
    seconds: int | None = None,
    audience: str | None = None,
) -> str:
    """A token for the fixture at `url`, and at any further URLs of its replicas.

    By default it has every scope that a request needs. Negative `seconds` make one that has
    expired, and `audience` replaces the resource that it is for.
    """
    options = options_of(config)
    sites = [Site.at(options.resource or each) for each in (url, *replicas)]
    resources = list(dict.fromkeys(site.resource for site in sites))
    return access_token(
        options.key or _PUBLISHED_KEY,
        sites[0].issuer,
        audience or (resources if replicas else resources[0]),
        user,
        options.every_scope if scopes is None else scopes,
        options.token_ttl_s if seconds is None else seconds,
    )
