"""Shapes and facts that only 2025-11-25 and its forerunners have."""

import re
from typing import Any

from msgspec import UNSET

from lockstep_checker.spec.facts import MODERN_VERSION
from lockstep_checker.spec.shapes import Implementation, ServerCapabilities, Shape, Text

NO_SUCH_VERSION = "1900-01-01"
FAR_OFF_VERSION = "2099-01-01"
HEADERLESS_VERSION = "2025-03-26"
"""The last revision whose clients send no `MCP-Protocol-Version`."""

INTRODUCED = {
    "audio": "2025-03-26",
    "resource_link": "2025-06-18",
    "elicitation/create": "2025-06-18",
}
"""The first revision of each content type and server request that older clients cannot read."""

_MOVED_PAGES = {
    r"/basic/transports.*": "/basic/transports",
    r"/basic/authorization.*": "/basic/authorization",
    r"/basic/patterns/(\w+).*": r"/basic/utilities/\1",
    r"/schema#.*": "/basic#messages",
}


class InitializeResult(Shape):
    protocol_version: str
    capabilities: ServerCapabilities
    server_info: Implementation
    instructions: Text = UNSET


def is_no_version(value: Any) -> bool:
    """Whether it can be no revision of MCP: past, draft, or of the years to come."""
    return isinstance(value, str) and not re.search(r"(?i)202[4-9]|20[3-8]\d|draft|^$", value)


def link_in(link: str, version: str) -> str:
    """Where a legacy revision has what a page of the modern one says. Other links are kept."""
    site, is_modern, page = link.partition(f"/specification/{MODERN_VERSION}")
    if not is_modern:
        return link
    if page.startswith("/schema#") and not page.endswith("error") and version >= "2025-06-18":
        return f"{site}/specification/{version}{page}"
    for modern, legacy in _MOVED_PAGES.items():
        page = re.sub(modern, legacy, page)
    return f"{site}/specification/{version}{page}"
