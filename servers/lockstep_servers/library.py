"""Every HTTP fixture from one application, each at `/FIXTURE/mcp`, with an index."""

import re
from collections import OrderedDict
from collections.abc import Callable
from html import escape

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from lockstep_servers.asgi import App
from lockstep_servers.codec import Json
from lockstep_servers.config import Config, FixtureError
from lockstep_servers.fixtures import base_named, extend
from lockstep_servers.index import rows
from lockstep_servers.plan import Receive, Scope, Send

# RFC 8414 and RFC 9728 put the well-known part before the path of the thing described.
_FIXTURE_PATH = re.compile(r"(?:/\.well-known/[^/]+/|/(?=[^/.]+/))([^/]+)")
_KEPT_SERVERS = 1000
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>mcp-lockstep fixtures</title>
<style>
:root {{ color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }}
body {{ margin: 2rem }} table {{ border-collapse: collapse }}
th, td {{ padding: .3rem .8rem; border-bottom: 1px solid #8884; text-align: left }}
</style>
<h1>mcp-lockstep fixtures</h1>
<p>Join more faults and variants to a name with <code>+</code>.
The same list is at <a href="index.json">index.json</a>.</p>
<table><tr><th>URL<th>Kind<th>What it does<th>Breaks</tr>
{rows}
</table></html>
"""


class Library:
    """A fixture is built on its first request. One that exits only cuts its connection."""

    def __init__(self, adjust: Callable[[Config], Config] = lambda config: config) -> None:
        self._adjust = adjust
        self._apps: OrderedDict[str, App] = OrderedDict()
        self._index = Starlette(routes=[Route("/", _page), Route("/index.json", _json)])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _FIXTURE_PATH.match(scope.get("path", ""))
        if not found:
            await self._index(scope, receive, send)
            return
        try:
            app = self._app(found[1])
        except FixtureError as error:
            await PlainTextResponse(f"{error}\n", 404)(scope, receive, send)
            return
        await app({**scope, "root_path": f"/{found[1]}"}, receive, send)

    def close(self) -> None:
        for app in self._apps.values():
            app.close()

    def _app(self, name: str) -> App:
        if name not in self._apps:
            base, *additions = name.split("+")  # Not `load`: a URL must never name a file.
            self._apps[name] = App(self._adjust(extend(base_named(base).build(), *additions)))
            if len(self._apps) > _KEPT_SERVERS:
                self._apps.popitem(last=False)[1].close()
        self._apps.move_to_end(name)
        return self._apps[name]


def _served(request: Request) -> list[Json]:
    served = (row for row in rows() if "http" in row["transports"])
    return [{**row, "url": f"{request.base_url}{row['fixture']}/mcp"} for row in served]


async def _json(request: Request) -> Response:
    return JSONResponse({"schemaVersion": 1, "fixtures": _served(request)})


async def _page(request: Request) -> Response:
    if request.headers.get("accept") == "application/json":
        return await _json(request)
    lines = (
        f"<tr><td><code>{escape(row['url'])}</code><td>{row['kind']}"
        f"<td>{escape(row['summary'])}<td>{escape(', '.join(row['breaks']))}</tr>"
        for row in _served(request)
    )
    return HTMLResponse(_PAGE.format(rows="\n".join(lines)))
