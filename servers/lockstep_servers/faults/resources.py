"""Resources and their templates."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import resource
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.protocol import INTERNAL_ERROR, RpcError
from lockstep_servers.seams import offer, on_refusal, on_result, refuse_with


def editing_first(method: str, member: str, **changes: object) -> Seam:
    """Change the first item of a result's list; None takes a member out."""

    def edit(call: Call, result: Json) -> None:
        for item in result.get(member, [])[:1]:
            item.update(changes)
            for key in [key for key, value in changes.items() if value is None]:
                del item[key]

    return on_result(edit, method)


def _placeholder(call: Call, error: RpcError) -> Json:
    return {"contents": [{"uri": "test://placeholder", "text": "Nothing here."}]}


DECLARATIONS = (
    fault(
        "resource-without-name",
        "Lists a resource with no name.",
        editing_first("resources/list", "resources", name=None),
        breaks="resources.list-shape",
        trips="MCP232",
    ),
    fault(
        "contents-without-uri",
        "Leaves the URI out of a resource's contents.",
        editing_first("resources/read", "contents", uri=None),
        breaks="resources.read-shape",
        trips="MCP233",
    ),
    fault(
        "template-unclosed",
        "Lists a URI template with an unclosed brace.",
        editing_first("resources/templates/list", "resourceTemplates", uriTemplate="test://t/{id"),
        breaks="resources.templates-shape",
        trips="MCP234",
    ),
    fault(
        "uri-with-space",
        "Lists a resource with a space in its URI.",
        offer(resource("test://my notes", "Some notes.")),
        breaks="resources.uri-syntax",
        trips="MCP235",
    ),
    fault(
        "not-found-internal-error",
        "Answers a missing resource with -32603.",
        refuse_with("resource-known", INTERNAL_ERROR),
        breaks="resources.not-found",
        trips="MCP236",
    ),
    fault(
        "not-found-placeholder",
        "Answers a missing resource with placeholder text.",
        on_refusal("resource-known", _placeholder),
        breaks="resources.not-found",
        trips="MCP236",
    ),
    fault(
        "not-found-empty",
        "Answers a missing resource with empty contents.",
        on_refusal("resource-known", lambda call, error: {"contents": []}),
        breaks="resources.not-found-not-empty",
        trips="MCP237",
    ),
    fault(
        "malformed-uri-read",
        "Answers a read of something that is no URI with a result.",
        on_refusal("resource-uri", _placeholder),
        breaks="resources.validate-uri",
        trips="MCP240",
    ),
    fault(
        "blob-as-data-uri",
        "Sends a resource's blob as a data: URI.",
        on_result(
            lambda call, result: [
                item.update(blob=f"data:image/png;base64,{item['blob']}")
                for item in result.get("contents", ())
                if "blob" in item
            ],
            "resources/read",
        ),
        breaks="content.base64",
        trips="MCP271",
    ),
    fault(
        "priority-out-of-range",
        "Gives a resource the priority 5.",
        editing_first("resources/list", "resources", annotations={"priority": 5}),
        breaks="content.annotations-shape",
        trips="MCP272",
    ),
    fault(
        "icon-sizes-as-string",
        "Gives an icon's sizes as one string.",
        editing_first(
            "resources/list",
            "resources",
            icons=[{"src": "https://example.com/icon.png", "sizes": "48x48"}],
        ),
        breaks="content.icon-shape",
        trips="MCP273",
    ),
)
