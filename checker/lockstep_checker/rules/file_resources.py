"""`file://` resources. The only file asked for outside the server's own is one that we make."""

import secrets
from collections.abc import AsyncIterator
from pathlib import Path

from lockstep_checker.rule import Verdict, breach, probe
from lockstep_checker.run import Run
from lockstep_checker.wire.codec import dump
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

_LEVELS = 12
_MOST_FOLDERS = 2


def _folders(run: Run) -> list[str]:
    starts = [template.partition("{")[0] for template in run.surface.templates]
    starts += [uri.rpartition("/")[0] + "/" for uri in run.surface.resources]
    folders = (start for start in starts if start.startswith("file://") and start.endswith("/"))
    return list(dict.fromkeys(folders))[:_MOST_FOLDERS]


@probe(
    "MCP430",
    "file-path-escapes",
    "resources.no-traversal",
    title="A file URI can climb out of the folder that the server exposes",
    fix="Decode and resolve the path, then refuse it unless it is inside the folder.",
    owner="application",
    needs="needs a server on this machine that offers file:// resources, and no --no-reads",
)
async def file_path_escapes(run: Run) -> AsyncIterator[Verdict]:
    if not (folders := _folders(run)) or not run.surface.is_local or not run.settings.reads:
        return
    from tempfile import TemporaryDirectory

    mark = secrets.token_hex(8)

    async def read(uri: str) -> Exchange | None:
        exchange = await run.send(run.draft("resources/read", {"uri": uri}))
        # Whether such a URI is malformed, missing or forbidden is the server's to say.
        exchange.is_explained = True
        return exchange if mark.encode() in dump(exchange.result) else None

    with TemporaryDirectory() as outside:
        file = Path(outside, f"{MADE_UP}.txt")
        file.write_text(mark)
        steps = [".."] * _LEVELS + file.as_uri().removeprefix("file:///").split("/")
        if await read(file.as_uri()):
            return  # It means to expose that file.
        for folder in folders:
            for path in ("/".join(steps), "%2F".join(steps).replace("..", "%2E%2E")):
                leak = await read(folder + path)
                observed = "A path with `..` read a file that its own URI does not."
                yield None if leak is None else breach(observed, leak)
