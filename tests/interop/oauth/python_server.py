"""A resource server whose issuer is $ISSUER. A token is `USER-token`, or `weak-token`."""

import os
import sys
from typing import Annotated

from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

PORT = int(sys.argv[1])
URL = f"http://127.0.0.1:{PORT}/mcp"
TOKENS = {
    "alice-token": {"subject": "alice"},
    "bob-token": {"subject": "bob"},
    "weak-token": {"subject": "alice", "scopes": []},
    "stale-token": {"subject": "alice", "expires_at": 1},
    "foreign-token": {"subject": "alice", "resource": "https://elsewhere.invalid/mcp"},
}


class Verifier:
    async def verify_token(self, token):
        usual = {"token": token, "client_id": "app", "scopes": ["use"], "resource": URL}
        return AccessToken(**usual | TOKENS[token]) if token in TOKENS else None


settings = AuthSettings(
    issuer_url=os.environ["ISSUER"],
    resource_server_url=URL,
    required_scopes=["use"],
    scopes_supported=["use"],
    validate_token_resource=True,
)
server = MCPServer("zoo", version="1", log_level="ERROR", token_verifier=Verifier(), auth=settings)


class Who(BaseModel):
    name: str


def who() -> Elicit[Who]:
    return Elicit("What is your name?", Who)


@server.tool()
def ask(answer: Annotated[Who, Resolve(who)]) -> str:
    """Ask for a name."""
    return f"Hello, {answer.name}!"


server.run("streamable-http", host="127.0.0.1", port=PORT)
