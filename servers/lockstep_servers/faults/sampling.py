"""Sampling requests that are misshapen, or ask for what the client did not declare."""

from collections.abc import Callable

from lockstep_servers.catalogue import text
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.faults.input_requests import on_asking, widened


def _last_message(edit: Callable[[Json], object]) -> Seam:
    return on_asking("tools", lambda params: edit(params["messages"][-1]))


DECLARATIONS = (
    fault(
        "sampling-without-max-tokens",
        "Leaves `maxTokens` out of sampling requests.",
        on_asking("messages", lambda params: params.pop("maxTokens")),
        breaks="sampling.request-shape",
        trips="MCP410",
    ),
    fault(
        "sampling-with-system-role",
        "Sends a sampling message with the role `system`.",
        on_asking("messages", lambda params: params["messages"][0].update(role="system")),
        breaks="sampling.request-shape",
        trips="MCP410",
    ),
    fault(
        "sampling-tools-for-any-client",
        "Offers the model tools, though the client did not declare sampling.tools.",
        widened("sampling", tools={}),
        breaks="sampling.tools-declared",
        trips="MCP411",
    ),
    fault(
        "sampling-with-all-context",
        "Sets includeContext to allServers.",
        on_asking("messages", lambda params: params.update(includeContext="allServers")),
        breaks="sampling.include-context",
        trips="MCP412",
    ),
    fault(
        "tool-result-beside-text",
        "Puts text in the sampling message that holds a tool result.",
        _last_message(lambda message: message["content"].append(text("Here it is."))),
        breaks="sampling.tool-results-alone",
        trips="MCP413",
    ),
    fault(
        "tool-result-for-another-use",
        "Answers a tool use with a result that has another id.",
        _last_message(lambda message: message["content"][0].update(toolUseId="use-2")),
        breaks="sampling.tool-use-answered",
        trips="MCP414",
    ),
)
