import asyncio
import json
import os

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


async def elicit(context, params):
    return ElicitResult(action="accept", content={"name": "Ada", "color": "red"})


async def visit(target):
    if isinstance(target, list):
        target = StdioServerParameters(command=target[0], args=target[1:])
    async with Client(target, elicitation_callback=elicit) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        added = await client.call_tool("add", {"a": 1, "b": 2})
        routed = await client.call_tool("route", {"region": "Zürich", "priority": 1})
        read = await client.read_resource("test://template/7/data")
        asked = await client.call_tool("test_input_required_result_multi_round")
        return {
            "version": client.protocol_version,
            "tools": tools,
            "sum": added.structured_content["sum"],
            "texts": [routed.content[0].text, read.contents[0].text, asked.content[0].text],
        }


for target in json.loads(os.environ["TARGETS"]):
    print(json.dumps(asyncio.run(visit(target))))
