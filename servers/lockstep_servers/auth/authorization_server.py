"""The metadata documents, and an authorization server that approves every valid request.

Codes and client ids are signed and not stored, so a flow can move between replicas.
"""

import base64
import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

from lockstep_servers.asgi import read_body, respond, route_path
from lockstep_servers.auth import clients, tokens
from lockstep_servers.auth.clients import OAuthError
from lockstep_servers.auth.options import MAIN_USER, RESOURCE_METADATA, Options, Site
from lockstep_servers.auth.resource_server import is_same_resource, settings
from lockstep_servers.codec import Json, decode, encode
from lockstep_servers.plan import Asgi, Receive, Scope, Send
from lockstep_servers.wire import Head

if TYPE_CHECKING:
    from lockstep_servers.core import Server

SERVER_METADATA = "/.well-known/oauth-authorization-server"

_CODE = "code+jwt"
_CODE_SECONDS = 60
_MOST_CODES = 10_000
_MOST_BYTES = 16 * 1024

Answer = tuple[Head, bytes]


@dataclass(frozen=True)
class _Request:
    options: Options
    site: Site
    key: str
    data: bytes  # The query of a GET, or the body of a POST.

    def form(self) -> dict[str, str]:
        pairs = parse_qsl(self.data.decode("latin-1"))
        if len(dict(pairs)) != len(pairs):
            raise OAuthError("invalid_request", "A parameter is repeated")
        return dict(pairs)

    def check_resource(self, form: dict[str, str]) -> None:
        if not is_same_resource(form.get("resource"), self.site):
            raise OAuthError("invalid_target", f"resource must be {self.site.resource}")


class AuthorizationServer:
    def __init__(self, app: Asgi, server: "Server") -> None:
        self._app, self._server = app, server
        self._used_codes: dict[str, None] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, mount = route_path(scope), scope.get("root_path", "")
        if path == "/mcp":
            await self._app(scope, receive, send)
            return
        options = settings(self._server)
        site = Site.of(options, scope)
        routes = {
            f"{RESOURCE_METADATA}{mount}/mcp": ("GET", _resource_metadata),
            f"{RESOURCE_METADATA}{site.path}": ("GET", _resource_metadata),
            f"{SERVER_METADATA}{site.issuer.removeprefix(site.origin)}": ("GET", _server_metadata),
            "/authorize": ("GET", _authorize),
            "/token": ("POST", self._token),
            "/register": ("POST", _register),
        }
        if path not in routes:
            await self._app(scope, receive, send)
            return
        verb, serve = routes[path]
        if scope["method"] != verb:
            await respond(send, Head(405, {"allow": verb}))
            return
        data = scope["query_string"] if verb == "GET" else await read_body(receive, _MOST_BYTES)
        try:
            if len(data or b"") > _MOST_BYTES:
                raise OAuthError("invalid_request", "The request is over 16 KiB")
            key = tokens.key_for(self._server, options, scope)
            answer = await serve(_Request(options, site, key, data or b""))
        except OAuthError as error:
            answer = _json(error.fields, 400)
        await respond(send, *answer)

    async def _token(self, request: _Request) -> Answer:
        form = request.form()
        if form.get("grant_type") != "authorization_code":
            raise OAuthError("unsupported_grant_type", "grant_type must be authorization_code")
        grant = self._redeem(request, form.get("code", ""))
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        if base64.urlsafe_b64encode(digest).decode().rstrip("=") != grant.get("code_challenge"):
            raise OAuthError("invalid_grant", "code_verifier does not fit the code_challenge")
        if form.get("client_id") != grant["client_id"]:
            raise OAuthError("invalid_grant", "The code was issued to another client")
        if form.get("redirect_uri", grant["redirect_uri"]) != grant["redirect_uri"]:
            raise OAuthError("invalid_grant", "The code was issued for another redirect_uri")
        request.check_resource(form)
        site, seconds, scope = request.site, request.options.token_ttl_s, grant["scope"]
        token = tokens.access_token(
            request.key,
            site.issuer,
            site.resource,
            grant["sub"],
            [scope],
            seconds,
            form["client_id"],
        )
        return _json(
            {"access_token": token, "token_type": "Bearer", "expires_in": seconds, "scope": scope}
        )

    def _redeem(self, request: _Request, code: str) -> Json:
        grant = tokens.read(request.key, _CODE, code)
        if not grant or grant["exp"] < time.time() or grant["jti"] in self._used_codes:
            raise OAuthError("invalid_grant", "The code is unknown, expired or used")
        if grant["aud"] != request.site.resource:
            raise OAuthError("invalid_grant", "The code was issued for another resource")
        self._used_codes[grant["jti"]] = None
        if len(self._used_codes) > _MOST_CODES:
            del self._used_codes[next(iter(self._used_codes))]
        return grant


def _json(document: Json, status: int = 200) -> Answer:
    headers = {"content-type": "application/json", "cache-control": "no-store"}
    return Head(status, headers), encode(document)


async def _resource_metadata(request: _Request) -> Answer:
    return _json(
        {
            "resource": request.site.resource,
            "authorization_servers": [request.site.issuer],
            "scopes_supported": list(request.options.scopes),
            "bearer_methods_supported": ["header"],
        }
    )


async def _server_metadata(request: _Request) -> Answer:
    issuer = request.site.issuer
    return _json(
        {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/authorize",
            "token_endpoint": f"{issuer}/token",
            "registration_endpoint": f"{issuer}/register",
            "scopes_supported": [*request.options.every_scope, request.options.admin_scope],
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code"],
            "token_endpoint_auth_methods_supported": ["none"],
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": True,
            "client_id_metadata_document_supported": True,
        }
    )


async def _register(request: _Request) -> Answer:
    try:
        metadata = decode(request.data)
    except (ValueError, RecursionError):
        raise OAuthError("invalid_client_metadata", "The body is not JSON") from None
    uris = {"redirect_uris": clients.redirect_uris_in(metadata, "invalid_redirect_uri")}
    client = {
        **uris,
        "client_id": tokens.sign(request.key, clients.CLIENT, uris),
        "token_endpoint_auth_method": "none",
        "grant_types": ["authorization_code"],
        "response_types": ["code"],
    }
    return _json(client, 201)


async def _authorize(request: _Request) -> Answer:
    form = request.form()
    # Until the redirect URI is known to be the client's, errors are not sent there.
    known = await clients.redirect_uris(form.get("client_id", ""), request.options, request.key)
    back = form.setdefault("redirect_uri", known[0] if len(known) == 1 else "")
    if not clients.is_listed(back, known):
        raise OAuthError("invalid_request", "redirect_uri is not one of the client's")
    try:
        outcome = {"code": _code(request, form)}
    except OAuthError as error:
        outcome = error.fields
    state = {"state": form["state"]} if "state" in form else {}
    query = urlencode({**outcome, **state, "iss": request.site.issuer})
    return Head(302, {"location": f"{back}{'&' if '?' in back else '?'}{query}"}), b""


def _code(request: _Request, form: dict[str, str]) -> str:
    options = request.options
    if form.get("response_type") != "code":
        raise OAuthError("unsupported_response_type", "response_type must be code")
    if form.get("code_challenge_method") != "S256" or len(form.get("code_challenge", "")) != 43:
        raise OAuthError("invalid_request", "PKCE with S256 is required")
    request.check_resource(form)
    scopes = form.get("scope", "").split() or options.scopes
    if not {*options.every_scope, options.admin_scope}.issuperset(scopes):
        raise OAuthError("invalid_scope", "A scope is not one of scopes_supported")
    grant = {
        **{name: form[name] for name in ("client_id", "redirect_uri", "code_challenge")},
        "aud": request.site.resource,
        "sub": form.get("login_hint", MAIN_USER),
        "scope": " ".join(scopes),
        "exp": int(time.time()) + _CODE_SECONDS,
        "jti": secrets.token_urlsafe(9),
    }
    return tokens.sign(request.key, _CODE, grant)
