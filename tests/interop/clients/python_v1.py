import asyncio
import json
import os

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


async def elicit(context, params):
    return ElicitResult(action="accept", content={"name": "Ada", "color": "red"})


def connect(target):
    if isinstance(target, str):
        return streamable_http_client(target)
    return stdio_client(StdioServerParameters(command=target[0], args=target[1:]))


async def visit(target):
    async with (
        connect(target) as streams,
        ClientSession(*streams[:2], elicitation_callback=elicit) as session,
    ):
        greeting = await session.initialize()
        listed = await session.list_tools()
        results = [
            await session.call_tool("add", {"a": 1, "b": 2}),
            await session.call_tool("route", {"region": "Zürich"}),
            await session.read_resource("test://template/7/data"),
            await session.call_tool("test_input_required_result_multi_round"),
        ]
    blocks = [results[1].content[0], results[2].contents[0], results[3].content[0]]
    return {
        "version": greeting.protocolVersion,
        "tools": [tool.name for tool in listed.tools],
        "sum": results[0].structuredContent["sum"],
        "texts": [block.text for block in blocks],
    }


for target in json.loads(os.environ["TARGETS"]):
    print(json.dumps(asyncio.run(visit(target))))
