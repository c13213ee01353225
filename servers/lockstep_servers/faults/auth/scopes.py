"""Scopes that are checked badly, or badly asked for."""

import re

from lockstep_servers.call import Call
from lockstep_servers.faults.auth.metadata import on_challenge, protected_fault
from lockstep_servers.faults.auth.tokens import unverified_claims
from lockstep_servers.protocol import RpcError
from lockstep_servers.seams import before_gate, on_refusal, refuse_with


def _literal_scopes(call: Call) -> None:
    call.scopes = frozenset(str(unverified_claims(call).get("scope", "")).split())


def _first_missing_scope(call: Call, error: RpcError) -> None:
    def first(named: re.Match[str]) -> str:
        return f'scope="{next(each for each in named[1].split() if each not in call.scopes)}"'

    challenge = re.sub(r'scope="([^"]+)"', first, error.headers["www-authenticate"])
    error.headers = {"www-authenticate": challenge}
    raise error


DECLARATIONS = (
    *(
        protected_fault(
            f"low-scope-{status}",
            f"A token with too little scope gets HTTP {status}.",
            refuse_with("token-scope", status=status),
            breaks="auth.insufficient-403",
            trips="MCP730",
        )
        for status in (401, 200)
    ),
    protected_fault(
        "no-scope-in-403",
        "The challenge of a 403 does not name the scopes needed.",
        on_challenge(r' scope="[^"]*",', status=403),
        breaks="auth.scope-challenge",
        trips="MCP731",
    ),
    protected_fault(
        "one-scope-at-a-time",
        "A 403 names only the first scope that is missing.",
        on_refusal("token-scope", _first_missing_scope),
        breaks="auth.scope-challenge-complete",
        trips="MCP732",
    ),
    protected_fault(
        "scopes-compared-literally",
        "The scope that implies all others is not taken for them.",
        before_gate("token-scope", _literal_scopes),
        breaks="auth.scope-hierarchy",
        trips="MCP733",
    ),
)
