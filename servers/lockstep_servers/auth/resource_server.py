"""The gates that a token has to pass, and what keeps one user's entries from another."""

import re
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from lockstep_servers.auth import tokens
from lockstep_servers.auth.options import Options, Site, options_of
from lockstep_servers.call import Call
from lockstep_servers.catalogue import Template
from lockstep_servers.codec import Json
from lockstep_servers.plan import Gate, Plan, Scope
from lockstep_servers.protocol import LISTS, NAMED_BY, ROUND_TRIPS, RpcError
from lockstep_servers.seams import on_result

if TYPE_CHECKING:
    from lockstep_servers.core import Server

NOT_AUTHORIZED = -31001  # Our own, so outside the range that JSON-RPC reserves.
_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]+=*")  # RFC 6750 section 2.1.


def install(plan: Plan) -> None:
    options_of(plan.config)  # So that a mistake is told before anything is served.
    places = {
        "http-method": (
            Gate("token-present", present, "arrival", http_only=True),
            Gate("token-syntax", syntax, "arrival", http_only=True),
            Gate("token-signature", signature, "arrival", http_only=True),
            Gate("token-expiry", expiry, "arrival", http_only=True),
            Gate("token-audience", audience, "arrival", http_only=True),
        ),
        "era": (Gate("token-scope", enough_scope, "message", http_only=True),),
        "legacy-version-header": (Gate("stream-scope", stream_scope, "session", http_only=True),),
        "retry-shape": (
            Gate("owner", owner, http_only=True, methods=(*ROUND_TRIPS, "completion/complete")),
        ),
    }
    for before, gates in places.items():
        at = plan.position(before)
        plan.gates[at:at] = gates
    on_result(_hide_entries, *LISTS)(plan)
    on_result(_hide_suggestions, "completion/complete")(plan)
    on_result(_keep_private, "resources/read", *LISTS)(plan)


def settings(server: "Server") -> Options:
    if "auth" not in server.state:
        server.state["auth"] = options_of(server.config)
    options: Options = server.state["auth"]
    return options


def _asgi_scope(call: Call) -> Scope:
    return dict(call.http.scope) if call.http else {}


def site_of(call: Call) -> Site:
    return Site.of(settings(call.server), _asgi_scope(call))


def refusal(
    call: Call, status: int, error: str, why: str, scopes: Iterable[str] | None = None
) -> RpcError:
    """A request with no token is told of no `error`, as RFC 6750 section 3.1 asks."""
    parameters = {
        "error": error,
        "error_description": error and why,
        "scope": " ".join(settings(call.server).scopes if scopes is None else scopes),
        "resource_metadata": site_of(call).resource_metadata,
    }
    challenge = ", ".join(f'{name}="{value}"' for name, value in parameters.items() if value)
    headers = {"www-authenticate": f"Bearer {challenge}"}
    return RpcError(NOT_AUTHORIZED, why, status=status, headers=headers)


def token_of(call: Call) -> str | None:
    scheme, _, token = call.headers.get("authorization", "").partition(" ")
    return token.lstrip(" ") if scheme.lower() == "bearer" else None


def present(call: Call) -> None:
    if token_of(call) is None:
        raise refusal(call, 401, "", "An access token is needed")


def syntax(call: Call) -> None:
    if (token := token_of(call)) is not None and not _TOKEN.fullmatch(token):
        raise refusal(call, 400, "invalid_request", "The Authorization header is malformed")


def signature(call: Call) -> None:
    if (token := token_of(call)) is None:
        return
    key = tokens.key_for(call.server, settings(call.server), _asgi_scope(call))
    claims = tokens.read(key, tokens.ACCESS, token)
    if claims is None or not isinstance(claims.get("sub"), str):
        raise refusal(call, 401, "invalid_token", "The token was not signed with this server's key")
    admit(call, claims)


def admit(call: Call, claims: Json) -> None:
    options = settings(call.server)
    call.state["claims"], call.principal = claims, claims["sub"]
    call.scopes = frozenset(str(claims.get("scope", "")).split())
    if options.admin_scope in call.scopes:
        call.scopes |= set(options.every_scope)


def expiry(call: Call) -> None:
    if claims := call.state.get("claims"):
        ends = claims.get("exp")
        if not isinstance(ends, int | float) or ends <= time.time():
            raise refusal(call, 401, "invalid_token", "The token has expired")


def is_same_resource(named: object, site: Site) -> bool:
    try:
        return isinstance(named, str) and "#" not in named and Site.at(named) == site
    except ValueError:
        return False


def audience(call: Call) -> None:
    if claims := call.state.get("claims"):
        named, site = claims.get("aud"), site_of(call)
        if not any(is_same_resource(one, site) for one in named_in(named)):
            raise refusal(call, 401, "invalid_token", "The token is for another resource")


def named_in(claim: object) -> list[object]:
    return claim if isinstance(claim, list) else [claim]


def needed_scopes(call: Call) -> tuple[str, ...]:
    name = call.params.get(NAMED_BY.get(call.method, ""))
    return settings(call.server).scopes_for([call.method, name if type(name) is str else ""])


def enough_scope(call: Call) -> None:
    needed = needed_scopes(call)
    if "claims" in call.state and not call.scopes.issuperset(needed):
        raise refusal(call, 403, "insufficient_scope", "The token has too little scope", needed)


def stream_scope(call: Call) -> None:
    if call.http and call.http.method != "POST":
        enough_scope(call)


def _is_foreign(call: Call, name: object) -> bool:
    owners = settings(call.server).owners
    return bool(call.http) and owners.get(str(name), call.principal) != call.principal


def owner(call: Call) -> None:
    names = [call.params.get("uri"), call.entry and call.entry.key[1]]
    if any(_is_foreign(call, name) for name in names):
        raise RpcError(NOT_AUTHORIZED, "That belongs to another user", status=403)


def _hide_entries(call: Call, result: Json) -> None:
    member = LISTS[call.method]
    if settings(call.server).owners and member in result:
        key = {"resources": "uri", "resourceTemplates": "uriTemplate"}.get(member, "name")
        result[member] = [item for item in result[member] if not _is_foreign(call, item.get(key))]


def _hide_suggestions(call: Call, result: Json) -> None:
    if settings(call.server).owners and isinstance(call.entry, Template):
        found, variable = result["completion"], f"{{{call.params['argument']['name']}}}"
        uris = {value: call.entry.uri.replace(variable, value) for value in found["values"]}
        found["values"] = [value for value, uri in uris.items() if not _is_foreign(call, uri)]
        found["total"] -= len(uris) - len(found["values"])


def _keep_private(call: Call, result: Json) -> None:
    if settings(call.server).owners and "cacheScope" in result:
        result["cacheScope"] = "private"
