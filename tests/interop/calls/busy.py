"""Structured output, progress, changes and rounds of input on the Python SDK 2.x."""

import sys
from typing import Annotated, Literal

import anyio
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve
from mcp_types import ListRootsResult
from pydantic import BaseModel, Field

server = MCPServer("busy", version="1.0.0", log_level="CRITICAL")
notes = []


class Order(BaseModel):
    item: str
    size: Literal["small", "large"]
    count: int = Field(ge=2)


class Who(BaseModel):
    name: str


class Sure(BaseModel):
    sure: bool


def who() -> Elicit[Who]:
    return Elicit("Who are you?", Who)


def sure(person: Annotated[Who, Resolve(who)]) -> Elicit[Sure]:
    return Elicit(f"Are you sure, {person.name}?", Sure)


def folders() -> ListRoots:
    return ListRoots()


@server.tool()
def order(order: Order, at: tuple[float, float], note: str | None = None) -> Order:
    return order


@server.tool()
def shard(
    number: Annotated[int, Field(json_schema_extra={"x-mcp-header": "Shard"})] = 0,
    fast: Annotated[bool, Field(json_schema_extra={"x-mcp-header": "Fast"})] = False,
) -> int:
    return number


@server.tool()
def test_error_handling() -> str:
    raise RuntimeError("It always fails.")


@server.tool()
async def work(seconds: float, ctx: Context) -> str:
    for step in range(round(seconds / 0.02)):
        await ctx.report_progress(step)
        await anyio.sleep(0.02)
    return "Done."


@server.tool()
async def note(text: str, ctx: Context) -> str:
    notes.append(text)
    server.add_tool(lambda: text, name=f"note_{len(notes)}")
    await ctx.notify_tools_changed()
    await ctx.notify_resource_updated("busy://notes")
    return "Noted."


@server.tool()
def sign(
    topic: str, person: Annotated[Who, Resolve(who)], ok: Annotated[Sure, Resolve(sure)]
) -> str:
    return f"{person.name} on {topic}: {ok.sure}"


@server.tool()
def count_roots(found: Annotated[ListRootsResult, Resolve(folders)]) -> int:
    return len(found.roots)


@server.resource("busy://notes", mime_type="text/plain")
def all_notes() -> str:
    return "\n".join(notes)


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run("stdio")
