"""What is drilled: a user's drill file, or the one that comes with `atlas`."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from lockstep_checker.target import TargetError
from lockstep_servers.config import unknown_name
from mcp_lockstep.drilling.workflow import (
    FEWEST_REPLICAS,
    MOST_REPLICAS,
    Workflow,
    read_workflow,
)
from mcp_lockstep.targets.fixtures import load_fixture, serve_command
from mcp_lockstep.targets.servers import Command

DESIGNS = {
    "handles": "atlas",
    "memory": "atlas+state-in-memory",
    "session": "atlas+state-in-session",
}
ATLAS = Path(__file__).with_name("atlas")


@dataclass(frozen=True)
class Subject:
    label: str
    workflow: Workflow
    folder: Path
    secrets: Sequence[str]


def choose(
    file: str | os.PathLike[str] | None = None,
    *,
    design: str | None = None,
    fixture: str | None = None,
    urls: Sequence[str] = (),
    start: Command | None = None,
    replicas: int | None = None,
) -> Subject:
    """The keywords after `fixture` take the place of what the file says of its replicas."""
    if sum(each is not None for each in (file, design, fixture)) > 1:
        raise TargetError("give one of a drill file, --design and --fixture")
    if file is None and (urls or start):
        raise TargetError("--http and --start need a drill file that names the workflow's calls")
    if urls and start:
        raise TargetError("give --http for each replica or --start, not both")
    subject = _built_in(design, fixture) if file is None else _own(Path(file).expanduser())
    table = subject.workflow.replicas
    if urls:
        table = replace(table, urls=list(urls), start=None)
    elif start:
        words = start if isinstance(start, str) else [*map(str, start)]
        table = replace(table, urls=[], start=words, cwd=str(Path.cwd()))
    if not (table.urls or table.start):
        raise TargetError("name the replicas: start or urls in [replicas], or --start or --http")
    count = len(table.urls) or (table.count if replicas is None else replicas)
    if replicas not in (None, count):
        raise TargetError(f"--replicas is {replicas}, but the number of URLs is {count}")
    if not FEWEST_REPLICAS <= count <= MOST_REPLICAS:
        raise TargetError(f"a drill needs {FEWEST_REPLICAS} to {MOST_REPLICAS} replicas")
    workflow = replace(subject.workflow, replicas=replace(table, count=count))
    return Subject(f"{subject.label}, {count} replicas", workflow, subject.folder, subject.secrets)


def _own(path: Path) -> Subject:
    workflow, secrets = read_workflow(path, os.environ)
    return Subject(str(path), workflow, path.absolute().parent, secrets)


def _built_in(design: str | None, fixture: str | None) -> Subject:
    from lockstep_servers.auth.tokens import mint

    design = design or "handles"
    if design not in DESIGNS:
        raise TargetError(str(unknown_name("design", design, DESIGNS)))
    base, plus, additions = (fixture or DESIGNS[design]).partition("+")
    if base != "atlas":
        raise TargetError("only atlas has a workflow to drill, as in atlas+tenant-unchecked")
    served = f"{ATLAS / 'server.toml'}{plus}{additions}"
    config = load_fixture(served)
    audience = config.options["auth"]["resource"]
    variables = {
        "SERVE_ATLAS": shlex.join(serve_command(served)),
        "ALICE_TOKEN": mint(config, audience, user="alice"),
        "BOB_TOKEN": mint(config, audience, user="bob"),
    }
    workflow, secrets = read_workflow(ATLAS / "drill.toml", variables)
    return Subject(fixture or f"{DESIGNS[design]} (design {design})", workflow, ATLAS, secrets)
