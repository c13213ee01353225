"""The tool arguments that `x-mcp-header` mirrors into HTTP headers."""

from collections.abc import Iterator
from typing import Any

from lockstep_checker.spec.facts import PARAM_HEADER_PREFIX
from lockstep_checker.spec.syntax import is_token

ANNOTATION = "x-mcp-header"


def mirrored(tool: dict[str, Any]) -> Iterator[tuple[str, tuple[str, ...], dict[str, Any]]]:
    """Each header's name, with the path of its argument and that argument's schema."""
    pending: list[tuple[tuple[str, ...], Any]] = [((), tool.get("inputSchema"))]
    while pending:
        path, schema = pending.pop(0)
        if not isinstance(schema, dict):
            continue
        if path and is_token(schema.get(ANNOTATION)):
            yield PARAM_HEADER_PREFIX + schema[ANNOTATION], path, schema
        if isinstance(properties := schema.get("properties"), dict):
            pending += [((*path, name), child) for name, child in properties.items()]
