"""A bare Starlette app that echoes, for the ceiling of uvicorn. Takes a port."""

import sys

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


async def echo(request):
    return JSONResponse((await request.json())["params"]["arguments"])


if __name__ == "__main__":
    app = Starlette(routes=[Route("/mcp", echo, methods=["POST"])])
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", access_log=False)
