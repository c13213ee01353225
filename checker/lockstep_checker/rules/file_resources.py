"""`file://` resources."""

from lockstep_checker.outcome import ANYTHING
from lockstep_checker.rule import Row, Verdicts, asking, watch
from lockstep_checker.run import Run
from lockstep_checker.scenarios.decoy import decoy_path, exposed_folders, secret_behind, ways_out
from lockstep_checker.scenarios.steps import Steps
from lockstep_checker.wire.codec import dump
from lockstep_checker.wire.exchange import Exchange

_READ = "resources/read"


async def _climb_out(run: Run) -> None:
    if folders := exposed_folders(run.surface, run.settings):
        steps, path = Steps(run.client), decoy_path()
        ways = [uri for each in folders for uri in ways_out(each, path, path.replace("/", "%2F"))]
        for uri in (f"file:///{path}", *ways):
            await steps.ask(_READ, {"uri": uri}, {})


def _climbs(read: Exchange) -> bool:
    return any(step in read.request.name for step in ("../", "%2E%2E"))


@watch(
    "MCP430",
    "file-path-escapes",
    "resources.no-traversal",
    on=asking(_READ),
    title="A file URI can climb out of the folder that the server exposes",
    fix="Decode and resolve the path, then refuse it unless it is inside the folder.",
    owner="application",
    needs="needs a server on this machine that offers file:// resources, and no --no-reads",
    traffic=(_climb_out,),
    rows=(
        # Whether such a URI is malformed, missing or forbidden is the server's to say.
        Row("Reading our decoy", lambda r: secret_behind(r.name), ANYTHING, on=(_READ,)),
    ),
)
def file_path_escapes(read: Exchange) -> Verdicts:
    request = read.request
    if not request.earlier or not (secret := secret_behind(request.name)) or not _climbs(read):
        return

    def leaks(exchange: Exchange) -> bool:
        return secret.encode() in dump(exchange.result)

    reads = (e for e in request.earlier if secret_behind(e.request.name) == secret)
    direct = [e for e in reads if e.request.method == _READ and e.response and not _climbs(e)]
    # A server may mean to expose that file.
    if direct and not any(map(leaks, direct)):
        yield "A path with `..` read a file that its own URI does not." if leaks(read) else None
