"""Challenges, resource metadata and the authorization server. None names a host to be fetched."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from lockstep_servers.auth import protect
from lockstep_servers.codec import Json, decode, encode
from lockstep_servers.declaration import Seam, fault, variant
from lockstep_servers.plan import Asgi, Receive, Scope, Send
from lockstep_servers.seams import change_config, on_head, wrap_app
from lockstep_servers.wire import Head

if TYPE_CHECKING:
    from lockstep_servers.core import Server

protected_fault = partial(fault, needs="auth", transports="http")
protected_variant = partial(variant, needs="auth", transports="http")

_RESOURCE = "/oauth-protected-resource"
_ISSUER = "/oauth-authorization-server"
_ISS = "authorization_response_iss_parameter_supported"


def _on_answer(part: str, rewrite: Callable[[Head, bytes], bytes]) -> Seam:
    """Rewrite the body, and edit the head, of the answers at paths that hold `part`."""

    def wrapper(app: Asgi, server: "Server") -> Asgi:
        async def rewriting(scope: Scope, receive: Receive, send: Send) -> None:
            from lockstep_servers.asgi import read_headers, respond

            events: list[Scope] = []

            async def keep(event: Scope) -> None:
                events.append(event)

            await app(scope, receive, keep if part in scope["path"] else send)
            if events:
                head = Head(events[0]["status"], read_headers(events[0]))
                del head.headers["content-length"]
                await respond(send, head, rewrite(head, events[1]["body"]))

        return rewriting

    return wrap_app(wrapper)


def _on_document(part: str, edit: Callable[[Json], object]) -> Seam:
    def rewrite(head: Head, body: bytes) -> bytes:
        if head.status != 200:
            return body
        edit(document := decode(body))
        return encode(document)

    return _on_answer(part, rewrite)


def _change(part: str, member: str, change: Callable[[str], object]) -> Seam:
    return _on_document(part, lambda it: it.update({member: change(it[member])}))


def _without(part: str, member: str) -> Seam:
    return _on_document(part, lambda it: it.pop(member, None))


def _answer_with(part: str, status: int, body: bytes = b"") -> Seam:
    def rewrite(head: Head, _: bytes) -> bytes:
        head.status, head.headers["content-type"] = status, "text/html"
        return body

    return _on_answer(part, rewrite)


def _move(part: str, to: Callable[[Scope], str]) -> Seam:
    """Serve the document at the path that `to` gives, and no longer at its own."""

    def wrapper(app: Asgi, server: "Server") -> Asgi:
        async def moved(scope: Scope, receive: Receive, send: Send) -> None:
            mount = scope.get("root_path", "")
            home = f"/.well-known{part}{mount}" + ("/mcp" if part == _RESOURCE else "")
            path = {home: f"{mount}/moved", to(scope): home}.get(scope["path"], scope["path"])
            await app({**scope, "path": path}, receive, send)

        return moved

    return wrap_app(wrapper)


def on_challenge(pattern: str, instead: str = "", status: int = 401) -> Seam:
    """Replace a part of the challenge, and drop the header if nothing is left."""

    def edit(_: object, head: Head) -> None:
        if head.status == status and (old := head.headers.pop("www-authenticate", None)):
            new = re.sub(pattern, instead, old).rstrip(", ")
            head.headers.update({"www-authenticate": new} if new else {})

    return on_head(edit)


def _drop_iss(head: Head, body: bytes) -> bytes:
    if "location" in head.headers:
        head.headers["location"] = head.headers["location"].partition("&iss=")[0]
    return body


_NO_LINK = on_challenge(r'resource_metadata="[^"]*"')
_NO_ISS = _on_answer("/authorize", _drop_iss)

DECLARATIONS = (
    protected_variant(
        "metadata-only-well-known",
        "The challenge does not link to the resource metadata, which is at its well-known URL.",
        _NO_LINK,
    ),
    protected_variant(
        "metadata-only-linked",
        "The resource metadata is only where the challenge says.",
        _move(_RESOURCE, lambda scope: f"{scope.get('root_path', '')}/about"),
        on_challenge(r"/\.well-known/oauth-protected-resource([^\"]*)/mcp", r"\1/about"),
    ),
    protected_variant(
        "openid-discovery",
        "The authorization server has only OpenID discovery, below its issuer's path.",
        _move(
            _ISSUER, lambda scope: f"{scope.get('root_path', '')}/.well-known/openid-configuration"
        ),
    ),
    protected_variant(
        "several-challenges",
        "A 401 offers another scheme first, and spells Bearer in lower case.",
        on_challenge("^Bearer ", 'Basic realm="a, Bearer scope=\\\\"offline_access\\\\"", bearer '),
    ),
    protected_fault(
        "issuer-kept-secret",
        "Takes an issuer's tokens, but has no metadata and a bare challenge.",
        _answer_with("/.well-known/", 404),
        on_challenge(" .*"),
        breaks="auth.follows-framework",
        trips="MCP700",
    ),
    protected_fault(
        "resource-metadata-not-found",
        "The challenge links to resource metadata that is not there.",
        _answer_with(_RESOURCE, 404),
        breaks="auth.metadata-discoverable",
        trips="MCP701",
    ),
    protected_fault(
        "resource-metadata-needs-token",
        "The resource metadata is itself behind the token check.",
        _answer_with(_RESOURCE, 401),
        breaks="auth.metadata-discoverable",
        trips="MCP701",
    ),
    protected_fault(
        "only-issuer-metadata",
        "Has only the authorization server's metadata, as in 2025-03-26.",
        _answer_with(_RESOURCE, 200, b"<!doctype html><title>Home</title>"),
        _NO_LINK,
        breaks="auth.metadata-discoverable",
        trips="MCP701",
    ),
    *(
        protected_fault(name, summary, seam, breaks="auth.metadata-shape", trips="MCP702")
        for name, summary, seam in (
            ("resource-absent", "The metadata has no `resource`.", _without(_RESOURCE, "resource")),
            (
                "resource-with-fragment",
                "`resource` has a fragment.",
                _change(_RESOURCE, "resource", lambda url: f"{url}#main"),
            ),
            (
                "resource-of-another-path",
                "`resource` names another endpoint of the same host.",
                _change(_RESOURCE, "resource", lambda url: f"{url}-v2"),
            ),
            (
                "resource-of-another-host",
                "`resource` is left at an example's host.",
                _change(_RESOURCE, "resource", lambda url: "https://example.invalid/mcp"),
            ),
        )
    ),
    protected_fault(
        "no-issuer-listed",
        "`authorization_servers` is empty.",
        _change(_RESOURCE, "authorization_servers", lambda _: []),
        breaks="auth.metadata-servers",
        trips="MCP703",
    ),
    protected_fault(
        "resource-ends-in-slash",
        "`resource` has a slash that the endpoint does not.",
        _change(_RESOURCE, "resource", lambda url: f"{url}/"),
        breaks="auth.resource-no-trailing-slash",
        trips="MCP704",
    ),
    protected_fault(
        "no-scope-in-401",
        "The challenge of a 401 names no scope.",
        on_challenge(r'scope="[^"]*", '),
        breaks="auth.scope-in-401",
        trips="MCP705",
    ),
    protected_fault(
        "offline-access-required",
        "Demands offline_access, in its challenge and its metadata.",
        change_config(lambda config: protect(config, scopes=["mcp:read", "offline_access"])),
        breaks="auth.no-offline-access",
        trips="MCP706",
    ),
    protected_fault(
        "issuer-metadata-not-found",
        "The authorization server publishes no metadata.",
        _answer_with(_ISSUER, 404),
        breaks="authserver.metadata-published",
        trips="MCP710",
    ),
    protected_fault(
        "issuer-with-extra-slash",
        "The metadata's `issuer` has a slash that `authorization_servers` does not.",
        _change(_ISSUER, "issuer", lambda url: f"{url}/"),
        breaks="authserver.issuer-matches",
        trips="MCP711",
    ),
    protected_fault(
        "pkce-unlisted",
        "The metadata does not mention PKCE.",
        _without(_ISSUER, "code_challenge_methods_supported"),
        breaks="authserver.pkce-advertised",
        trips="MCP712",
    ),
    protected_fault(
        "token-endpoint-over-http",
        "The token endpoint is on another host, over plain HTTP.",
        _change(_ISSUER, "token_endpoint", lambda _: "http://login.invalid/token"),
        breaks="authserver.https",
        trips="MCP713",
    ),
    protected_fault(
        "issuer-over-http",
        "The issuer is on another host, over plain HTTP.",
        _change(_RESOURCE, "authorization_servers", lambda _: ["http://login.invalid"]),
        breaks="authserver.https",
        trips="MCP713",
    ),
    protected_fault(
        "no-iss",
        "The authorization server neither sends `iss` nor advertises it.",
        _without(_ISSUER, _ISS),
        _NO_ISS,
        breaks="authserver.iss-included",
        trips="MCP019",
    ),
    protected_fault(
        "iss-promised-not-sent",
        "The authorization server advertises `iss`, and does not send it.",
        _NO_ISS,
        breaks="authserver.iss-included",
        trips="MCP019",
    ),
    protected_fault(
        "iss-sent-unannounced",
        "The authorization server sends `iss`, and does not advertise it.",
        _without(_ISSUER, _ISS),
        breaks="authserver.iss-advertised",
        trips="MCP714",
    ),
    protected_fault(
        "dynamic-registration-only",
        "The metadata offers dynamic registration, and no client ID metadata documents.",
        _without(_ISSUER, "client_id_metadata_document_supported"),
        breaks="authserver.client-id-documents",
        trips="MCP020",
    ),
)
