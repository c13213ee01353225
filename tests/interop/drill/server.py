"""Shopping baskets on the official Python SDK: `server.py --port PORT [--wrong]`.

The wrong version keeps its baskets in memory, numbers them, lets anyone use them, logs their
ids, and leaves the SDK's own key on `requestState`, which is one for each process.
"""

import argparse
import hashlib
import hmac
import logging
import os
import secrets
import sqlite3
import time
from typing import Annotated

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Elicit, MCPServer, RequestStateSecurity, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--wrong", action="store_true")
options = parser.parse_args()

KEY = os.environ["SHOP_KEY"]
db = sqlite3.connect(
    ":memory:" if options.wrong else os.environ["SHOP_DB"], 20, isolation_level=None
)
db.execute("CREATE TABLE IF NOT EXISTS baskets (digest PRIMARY KEY, owner, expires)")
db.execute("CREATE TABLE IF NOT EXISTS lines (basket, key, id, sku, UNIQUE (basket, key))")


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        for user in ("ACME", "GLOBEX"):
            if hmac.compare_digest(token.encode(), os.environ[f"{user}_TOKEN"].encode()):
                return AccessToken(token=token, client_id=user, scopes=[])
        return None


server = MCPServer(
    "shop",
    token_verifier=Verifier(),
    auth=AuthSettings(issuer_url="http://127.0.0.1", resource_server_url=None),
    request_state_security=None if options.wrong else RequestStateSecurity(keys=[KEY]),
)


def digest(basket_id: str) -> str:
    return hashlib.sha256(basket_id.encode()).hexdigest()


def admit(basket_id: str) -> str:
    logging.info("basket %s", basket_id if options.wrong else digest(basket_id)[:12])
    query = "SELECT owner, expires FROM baskets WHERE digest = ?"
    for owner, expires in db.execute(query, [digest(basket_id)]).fetchall():
        if options.wrong or (owner == get_access_token().client_id and expires > time.time()):
            return digest(basket_id)
    raise ToolError("The basket is unknown, or has expired.")


@server.tool()
async def create_basket(ttl_seconds: float = 3600) -> dict[str, str]:
    """Create a basket, which expires after ttl_seconds."""
    (count,) = db.execute("SELECT coalesce(max(rowid), 0) FROM baskets").fetchone()
    basket_id = f"basket-{count + 1}" if options.wrong else f"bsk_{secrets.token_urlsafe(24)}"
    row = [digest(basket_id), get_access_token().client_id, time.time() + ttl_seconds]
    db.execute("INSERT INTO baskets VALUES (?, ?, ?)", row)
    return {"basket_id": basket_id}


@server.tool()
async def show_basket(basket_id: str) -> list[str]:
    """List what is in a basket."""
    return [
        sku for (sku,) in db.execute("SELECT sku FROM lines WHERE basket = ?", [admit(basket_id)])
    ]


@server.tool()
async def add_item(basket_id: str, sku: str, request_id: str) -> dict[str, str]:
    """Add an item, once for each request_id."""
    place = [admit(basket_id), secrets.token_hex() if options.wrong else request_id]
    db.execute(
        "INSERT OR IGNORE INTO lines VALUES (?, ?, ?, ?)", [*place, secrets.token_hex(8), sku]
    )
    [(line,)] = db.execute("SELECT id FROM lines WHERE basket = ? AND key = ?", place).fetchall()
    return {"line_id": line}


@server.tool()
async def discard_basket(basket_id: str) -> str:
    """Discard a basket."""
    db.execute("DELETE FROM baskets WHERE digest = ?", [admit(basket_id)])
    return "Discarded."


class Address(BaseModel):
    country: str


def address() -> Elicit[Address]:
    return Elicit("Where to?", Address)


@server.tool()
async def quote_shipping(where: Annotated[Address, Resolve(address)]) -> str:
    """Ask for a country, and say what shipping there costs."""
    return f"Shipping to {where.country} is free."


server.run("streamable-http", host="127.0.0.1", port=options.port)
