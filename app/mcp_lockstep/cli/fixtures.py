"""`fixtures`: list the library."""

import json
import re
import shutil
import textwrap
from itertools import groupby

import click

from lockstep_servers.codec import Json
from lockstep_servers.index import rows

_HEADINGS = {
    "base": "Bases",
    "variant": "Legal variants: unusual, and right",
    "fault": "Faults",
    "hostile": "Hostile targets",
}
_EXAMPLES = """\b
Examples:
  mcp-lockstep fixtures cache
  mcp-lockstep fixtures MCP006 --format json
"""


@click.command(epilog=_EXAMPLES)
@click.argument("words", nargs=-1)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def fixtures(words: tuple[str, ...], form: str) -> None:
    """List the base fixtures, faults, legal variants and hostile targets.

    WORDS keep only those that mention them all: in a name, summary, requirement or rule.
    """
    listed = [row for row in rows() if all(_mentions(row, word) for word in words)]
    if form == "json":
        click.echo(json.dumps({"schemaVersion": 1, "fixtures": listed}, indent=2))
        return
    width = shutil.get_terminal_size().columns
    for kind, group in groupby(listed, lambda row: row["kind"]):
        click.secho(_HEADINGS[kind], bold=True)
        click.echo("".join(_entry(row, width) for row in group))
    click.echo("Serve one with: mcp-lockstep serve NAME --stdio" if listed else "None matches.")


def _mentions(row: Json, word: str) -> bool:
    """At the start of a word, so that `sse` does not find "passes"."""
    parts = [row["kind"], row["fixture"], row["summary"], *row["breaks"], *row["trips"]]
    return bool(re.search(rf"(?:\b|(?=\W)){re.escape(word)}", " ".join(parts), re.IGNORECASE))


def _entry(row: Json, width: int) -> str:
    only = f" ({row['transports'][0]} only)" if len(row["transports"]) == 1 else ""
    breaks = f" Breaks {', '.join(row['breaks'])}." if row["breaks"] else ""
    lines = textwrap.wrap(row["summary"] + breaks, max(width - 6, 20), break_on_hyphens=False)
    return f"  {row['fixture']}{only}\n" + "".join(f"      {line}\n" for line in lines)
