"""Error codes that may not be used, or not with that meaning."""

from lockstep_servers.declaration import Declaration, fault
from lockstep_servers.protocol import HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION
from lockstep_servers.seams import refuse_with


def _cursor_error(name: str, code: int, breaks: str, trips: str) -> Declaration:
    """These use a code for a bad cursor, where -32602 is only a SHOULD."""
    summary = f"Answers a cursor that it does not know with {code}."
    return fault(name, summary, refuse_with("cursor", code), breaks=breaks, trips=trips)


def _meta_error(name: str, code: int, breaks: str, trips: str) -> Declaration:
    """These use a code where the specification sets none."""
    summary = f"Answers an ill-formed `_meta` value with {code}."
    return fault(name, summary, refuse_with("meta-shape", code), breaks=breaks, trips=trips)


DECLARATIONS = (
    _cursor_error("reserved-error-code", -32050, "error.no-undefined-reserved", "MCP120"),
    _cursor_error("retired-error-code", -32042, "error.no-retired-codes", "MCP121"),
    _meta_error("legacy-range-code", -32000, "error.avoid-legacy-range", "MCP122"),
    _meta_error("invented-error-code", -32500, "error.app-codes-outside-reserved", "MCP123"),
    fault(
        "version-code-misused",
        "Answers an unknown prompt with -32022.",
        refuse_with("prompt-known", UNSUPPORTED_VERSION, 400),
        breaks="error.defined-meaning",
        trips="MCP124",
    ),
    fault(
        "header-code-on-stdio",
        "Answers a cursor that it does not know with -32020.",
        refuse_with("cursor", HEADER_MISMATCH),
        breaks="error.defined-meaning",
        trips="MCP124",
        transports="stdio",
    ),
    fault(
        "unknown-prompt-as-missing-capability",
        "Answers an unknown prompt with -32021.",
        refuse_with("prompt-known", MISSING_CAPABILITY, 400),
        breaks="error.defined-meaning",
        trips="MCP124",
    ),
    fault(
        "unknown-tool-as-header-mismatch",
        "Answers an unknown tool with -32020.",
        refuse_with("tool-known", HEADER_MISMATCH, 400),
        breaks="error.defined-meaning",
        trips="MCP191",
        transports="http",
    ),
)
