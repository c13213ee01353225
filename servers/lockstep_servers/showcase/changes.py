"""Tools that really change the server, so that subscriptions have something to announce."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Entry, Tool, prompt, resource, tool
from lockstep_servers.methods.subscriptions import change_catalogue, resource_updated

WATCHED = "test://watched-resource"


def _toggle(kind: str, extra: Entry) -> Tool:
    def toggle(call: Call) -> str:
        before = call.server.catalogue
        after = before.without(lambda entry: entry is extra)
        added = after == before
        change_catalogue(call.server, before.plus(extra) if added else after)
        return f"{'Added' if added else 'Removed'} the {kind} {extra.name}."

    return tool(f"test_trigger_{kind}_change", f"Adds one {kind}, or removes it again.", toggle)


def _read_watched(call: Call) -> str:
    return f"Revision {call.server.state.get(WATCHED, 0)}."


def _update_watched(call: Call) -> str:
    call.server.count(WATCHED)
    resource_updated(call.server, WATCHED)
    return f"Updated {WATCHED}."


ENTRIES = (
    _toggle("tool", tool("extra_tool", "Comes and goes.")),
    _toggle("prompt", prompt("extra_prompt", "Comes and goes.")),
    _toggle("resource", resource("test://extra-resource", "Comes and goes.")),
    tool("test_trigger_resource_update", f"Changes {WATCHED}.", _update_watched),
    resource(WATCHED, "Changes when test_trigger_resource_update is called.", _read_watched),
)
