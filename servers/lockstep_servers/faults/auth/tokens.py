"""Tokens that are checked badly."""

import base64
from collections.abc import Callable
from urllib.parse import parse_qsl

from lockstep_servers.call import Call
from lockstep_servers.codec import Json, decode
from lockstep_servers.declaration import Seam
from lockstep_servers.faults.auth.metadata import on_challenge, protected_fault, protected_variant
from lockstep_servers.protocol import INTERNAL_ERROR, RpcError
from lockstep_servers.seams import before_gate, drop_gate, on_refusal, refuse_with


def unverified_claims(call: Call) -> Json:
    """What the token says of itself, unverified."""
    try:
        claims = decode(
            base64.urlsafe_b64decode(call.headers["authorization"].split(".")[1] + "==")
        )
    except (LookupError, ValueError, RecursionError):
        return {}
    return claims if isinstance(claims, dict) else {}


def _believe_if(is_believed: Callable[[Call], object]) -> Seam:
    def believe(call: Call, error: RpcError) -> None:
        from lockstep_servers.auth.resource_server import admit

        if not is_believed(call) or not isinstance(unverified_claims(call).get("sub"), str):
            raise error
        admit(call, unverified_claims(call))

    return on_refusal("token-signature", believe)


def _remember_token(call: Call) -> None:
    if "authorization" in call.headers:
        call.channel.state["authorization"] = call.headers["authorization"]
    elif "authorization" in call.channel.state:
        call.headers["authorization"] = call.channel.state["authorization"]


def _token_from_query(call: Call) -> None:
    query = dict(parse_qsl(call.http.scope["query_string"].decode("latin-1"))) if call.http else {}
    if "access_token" in query:
        call.headers.setdefault("authorization", f"Bearer {query['access_token']}")


def _exact_scheme(call: Call) -> None:
    if not call.headers.get("authorization", "").startswith("Bearer"):
        call.headers.pop("authorization", None)


def _exact_audience(call: Call) -> None:
    if "claims" in call.state and str(call.state["claims"].get("aud")).startswith("HTTP"):
        call.state["claims"]["aud"] = None


DECLARATIONS = (
    protected_variant(
        "malformed-token-401",
        "A malformed Authorization header gets 401, as an invalid token would.",
        drop_gate("token-syntax"),
    ),
    protected_fault(
        "no-token-403",
        "A request with no token gets 403.",
        refuse_with("token-present", status=403),
        breaks="auth.missing-token-401",
        trips="MCP720",
    ),
    protected_fault(
        "no-token-200",
        "A request with no token gets a JSON-RPC error with HTTP 200.",
        refuse_with("token-present", status=200),
        breaks="auth.missing-token-401",
        trips="MCP720",
    ),
    protected_fault(
        "token-remembered",
        "Once a connection has shown a token, it needs none.",
        before_gate("token-present", _remember_token),
        breaks="auth.missing-token-401",
        trips="MCP720",
    ),
    *(
        protected_fault(name, summary, seam, breaks="auth.invalid-token-401", trips="MCP721")
        for name, summary, seam in (
            (
                "signature-unchecked",
                "Any token's claims are believed.",
                _believe_if(lambda call: True),
            ),
            (
                "unsigned-token-accepted",
                "A token with no signature is believed.",
                _believe_if(lambda call: call.headers["authorization"].endswith(".")),
            ),
            ("expired-token-accepted", "Tokens never expire.", drop_gate("token-expiry")),
            (
                "expired-token-403",
                "An expired token gets 403.",
                refuse_with("token-expiry", status=403),
            ),
        )
    ),
    protected_fault(
        "no-challenge",
        "A 401 has no WWW-Authenticate header.",
        on_challenge(".*"),
        breaks="auth.bearer-challenge",
        trips="MCP722",
    ),
    protected_fault(
        "malformed-token-500",
        "An Authorization header with no usable token gets 500.",
        refuse_with("token-syntax", INTERNAL_ERROR, 500),
        breaks="auth.malformed-400",
        trips="MCP723",
    ),
    protected_fault(
        "bearer-case-sensitive",
        "A good token is refused if the scheme is written `bearer`.",
        before_gate("token-present", _exact_scheme),
        breaks="auth.bearer-header",
        trips="MCP724",
    ),
    protected_fault(
        "token-taken-from-query",
        "A token may come as `access_token` in the URL.",
        before_gate("token-present", _token_from_query),
        breaks="auth.no-query-token",
        trips="MCP725",
    ),
    protected_fault(
        "audience-unchecked",
        "A token for another resource is accepted.",
        drop_gate("token-audience"),
        breaks="auth.audience",
        trips="MCP726",
    ),
    protected_fault(
        "audience-case-sensitive",
        "A token is refused if its audience has the scheme in capitals.",
        before_gate("token-audience", _exact_audience),
        breaks="auth.resource-case",
        trips="MCP727",
    ),
)
