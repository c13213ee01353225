"""Legal variants: servers that are unusual and right. No rule may call one of them an error."""

from lockstep_servers.declaration import variant
from lockstep_servers.seams import change_capabilities, configure, withdraw

DECLARATIONS = (
    variant(
        "no-deprecated",
        "Uses no deprecated feature: no Logging, Sampling or Roots.",
        change_capabilities(lambda declared: declared.pop("logging", None)),
        withdraw(lambda entry: entry.deprecated),
        clears="MCP015",
    ),
    variant(
        "sse-replies",
        "Sends every result as an SSE stream.",
        configure(sse_replies=True),
        transports="http",
    ),
    variant("pages-of-one", "Lists one item a page.", configure(page_size=1)),
)
