"""The table of what MCP asks of a server. Its rows are model-labelled."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from lockstep_checker.spec.facts import LEGACY_VERSION, MODERN_VERSION

SITE = "https://modelcontextprotocol.io"
_TASKS_REPOSITORY = "https://github.com/modelcontextprotocol/ext-tasks"
_SECURITY_GUIDES = f"{SITE}/docs/{MODERN_VERSION}/tutorials/security"
_OUTSIDE_SOURCES = {
    "jsonrpc": "https://www.jsonrpc.org/specification",
    "ext-tasks": f"{_TASKS_REPOSITORY}/blob/main/specification/draft/tasks.md",
    "sep-2663": f"{SITE}/seps/2663-tasks-extension",
    "security_best_practices": f"{_SECURITY_GUIDES}/security_best_practices",
}


class Requirement(NamedTuple):
    id: str
    level: str
    transports: tuple[str, ...]
    reach: str
    text: str
    source: str

    @property
    def link(self) -> str:
        page, mark, anchor = self.source.partition("#")
        if page in _OUTSIDE_SOURCES:
            return _OUTSIDE_SOURCES[page] + mark + anchor
        if not page.startswith(LEGACY_VERSION):
            page = f"{MODERN_VERSION}/{page}"
        return f"{SITE}/specification/{page.removesuffix('/index')}{mark}{anchor}"


@cache
def requirements() -> dict[str, Requirement]:
    lines = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
    table = {}
    for line in lines[1:]:
        name, level, transports, reach, text, sources = line.split("\t")[:6]
        text = text.removeprefix("[implied] ").removeprefix("[guide] ")
        table[name] = Requirement(
            name, level, tuple(transports.split(",")), reach, text, sources.split()[0]
        )
    return table
