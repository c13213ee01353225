"""What the user has allowed, held against what the server offers."""

from collections.abc import AsyncIterator

from lockstep_checker.rule import BOTH, Verdict, probe
from lockstep_checker.run import Run
from lockstep_checker.wire.codec import show
from lockstep_checker.wire.guard import Guard


@probe(
    "MCP023",
    "allowed-tool-not-listed",
    title="An --allow-tool pattern matches no listed tool",
    fix="Check its spelling, and give the option once for each tool.",
    level="note",
    eras=BOTH,
    needs="no --allow-tool names a tool",
)
async def allowed_tool_not_listed(run: Run) -> AsyncIterator[Verdict]:
    for pattern in run.settings.allow_tools:
        if pattern != "*":
            is_matched = any(map(Guard([pattern]).allows, run.surface.tools))
            yield (
                None
                if is_matched
                else f"No tool matches {show(pattern)}, so none was called for it."
            )
