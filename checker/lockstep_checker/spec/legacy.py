"""Shapes and facts that only 2025-11-25 and its forerunners have."""

import re
from typing import Any

from msgspec import UNSET

from lockstep_checker.spec.shapes import Implementation, ServerCapabilities, Shape, Text

NO_SUCH_VERSION = "1900-01-01"
HEADERLESS_VERSION = "2025-03-26"
"""The last revision whose clients send no `MCP-Protocol-Version`."""

INTRODUCED = {
    "audio": "2025-03-26",
    "resource_link": "2025-06-18",
    "elicitation/create": "2025-06-18",
}
"""The first revision of each content type and server request that older clients cannot read."""


class InitializeResult(Shape):
    protocol_version: str
    capabilities: ServerCapabilities
    server_info: Implementation
    instructions: Text = UNSET


def is_no_version(value: Any) -> bool:
    """Whether it can be no revision of MCP: past, future or draft."""
    return isinstance(value, str) and not re.search(r"(?i)202[4-9]|20[3-9]\d|draft|^$", value)
