"""Declarations that disagree with what is served, and lists that depend on the connection."""

from collections.abc import Callable

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Declaration, Seam, fault
from lockstep_servers.protocol import INVALID_PARAMS, LISTS
from lockstep_servers.seams import change_capabilities, drop_method, on_result, refuse_with


def _declared(edit: Callable[[Json], object]) -> Seam:
    return on_result(lambda call, result: edit(result["capabilities"]), "server/discover")


def _undeclared(feature: str, requirement: str, trips: str) -> Declaration:
    return fault(
        f"{feature}-undeclared",
        f"Serves {feature} without declaring them.",
        _declared(lambda capabilities: capabilities.pop(feature)),
        breaks=requirement,
        trips=trips,
    )


def _unlisted(feature: str, trips: str) -> Declaration:
    return fault(
        f"{feature}-not-listed",
        f"Declares {feature}, but does not implement {feature}/list.",
        drop_method(f"{feature}/list"),
        breaks=f"{feature}.list-answered",
        trips=trips,
    )


def _by_connection(feature: str, trips: str) -> Declaration:
    method = f"{feature}/list"

    def note_discovery(call: Call, result: Json) -> None:
        call.channel.state["discovered"] = True

    def withhold(call: Call, result: Json) -> None:
        if not call.channel.state.get("discovered"):
            del result[LISTS[method]][-1:]

    return fault(
        f"{feature}-by-connection",
        f"Lists one more of its {feature} on a connection that has called server/discover.",
        on_result(note_discovery, "server/discover"),
        on_result(withhold, method),
        breaks=f"{feature}.list-invariant",
        trips=trips,
        transports="stdio",
    )


def _with_extension(name: str, settings: object) -> Seam:
    return _declared(lambda capabilities: capabilities["extensions"].update({name: settings}))


DECLARATIONS = (
    _undeclared("tools", "tools.capability-declared", "MCP200"),
    _undeclared("resources", "resources.capability-declared", "MCP230"),
    _undeclared("prompts", "prompts.capability-declared", "MCP250"),
    _undeclared("completions", "completion.capability-declared", "MCP260"),
    _unlisted("tools", "MCP201"),
    _unlisted("resources", "MCP231"),
    _unlisted("prompts", "MCP251"),
    _by_connection("tools", "MCP206"),
    _by_connection("resources", "MCP238"),
    _by_connection("prompts", "MCP257"),
    fault(
        "undeclared-feature-invalid-params",
        "Has no prompts, and answers their methods with -32602.",
        change_capabilities(lambda capabilities: capabilities.pop("prompts")),
        refuse_with("capability-declared", INVALID_PARAMS),
        breaks="caps.undeclared-feature",
        trips="MCP156",
    ),
    fault(
        "no-completions-invalid-params",
        "Has no completions, and answers completion/complete with -32602.",
        change_capabilities(lambda capabilities: capabilities.pop("completions")),
        refuse_with("capability-declared", INVALID_PARAMS),
        breaks="completion.unsupported",
        trips="MCP261",
    ),
    fault(
        "extension-without-prefix",
        "Declares an extension whose name has no prefix.",
        _with_extension("analytics", {}),
        breaks="caps.extension-ids",
        trips="MCP157",
    ),
    fault(
        "extension-as-boolean",
        "Declares an extension with `true` for its settings.",
        _with_extension("com.example/analytics", True),
        breaks="caps.extension-ids",
        trips="MCP157",
    ),
)
