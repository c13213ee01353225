import asyncio
import json
import os

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth, ServerSettings
from mcp.client.streamable_http import streamable_http_client


async def browse(url, seen):
    async with httpx2.AsyncClient(follow_redirects=True) as browser:
        response = await browser.get(url)
    seen += [
        dict(hop.url.params) for hop in response.history if hop.url.path.endswith("/authorize")
    ]


async def visit(url):
    seen, pages = [], []

    async def open_url(page):
        pages.append(asyncio.create_task(browse(page, seen)))

    redirect = os.environ.get("REDIRECT_URI")
    fixed = {"redirect_uri": redirect, "allow_fixed_redirect_uri": True} if redirect else {}
    auth = BrowserAuth(
        "interop",
        open_url=open_url,
        client_metadata_url=os.environ.get("CLIENT_DOCUMENT"),
        server_settings={url: ServerSettings(**fixed)},
    )
    async with (
        httpx2.AsyncClient(auth=auth) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        await client.list_tools()
        added = await client.call_tool("add", {"a": 1, "b": 2})
    await asyncio.gather(*pages)
    return {"sum": added.structured_content["sum"], "authorizations": seen}


for target in json.loads(os.environ["TARGETS"]):
    print(json.dumps(asyncio.run(visit(target))))
