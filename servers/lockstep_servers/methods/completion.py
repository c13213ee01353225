"""completion/complete."""

from lockstep_servers import shapes
from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.protocol import INVALID_PARAMS, RpcError, quoted

_MOST = 100
_REFS = {key: shapes.shape({key: str}) for key in ("name", "uri")}


def reference(call: Call) -> None:
    catalogue, ref = call.server.catalogue, call.params["ref"]
    key = "name" if ref["type"] == "ref/prompt" else "uri"
    shapes.insist(ref, _REFS[key], "params.ref")
    if key == "name":
        call.entry = catalogue.prompt_named.get(ref[key])
    else:
        templates = (template for template in catalogue.templates if template.uri == ref[key])
        call.entry = next(templates, catalogue.resource_at.get(ref[key]))
    if call.entry is None:
        raise RpcError(INVALID_PARAMS, f"Nothing to complete is called {quoted(ref[key])}")


def complete(call: Call) -> Json:
    argument = call.params["argument"]
    offered = call.entry.completions.get(argument["name"], ()) if call.entry else ()
    typed = argument["value"].lower()
    values = [value for value in offered if typed in value.lower()]
    values.sort(key=lambda value: value.lower().index(typed))
    found = {"values": values[:_MOST], "total": len(values), "hasMore": len(values) > _MOST}
    return {"completion": found}
