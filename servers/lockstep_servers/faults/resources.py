"""Resources and their templates."""

from pathlib import Path

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Template, resource
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.plan import Outcome
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_PARAMS, RpcError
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


def _fail_with_code_zero(call: Call) -> str:
    raise RpcError(0, "Internal error: the store is not there")


def _read_under_root(call: Call) -> str:
    """It joins the path to its root unchecked. To be harmless, it opens only a checker's bait."""
    path = call.arguments["path"]
    file = Path("/", path.rpartition("../")[2])
    if path.startswith("../") and file.name == "lockstep-absent.txt" and file.is_file():
        with file.open(errors="replace") as bait:
            return bait.read(64)
    raise RpcError(INVALID_PARAMS, "Resource not found")


def _withhold_after_prompt(call: Call, result: Json) -> None:
    if call.method == "prompts/get":
        call.channel.state["prompted"] = True
    elif call.channel.state.get("prompted") and "nextCursor" not in result:
        result["resources"].pop()


def _empty_in_own_scheme(call: Call, error: RpcError) -> Outcome:
    if not call.params["uri"].startswith("test://"):
        raise error
    return {"contents": []}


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
    fault(
        "internal-error-as-code-zero",
        "Reports an internal failure of a read with code 0.",
        offer(resource("test://stored", "Kept in a store.", _fail_with_code_zero)),
        breaks="rpc.internal-error",
        trips="MCP306",
    ),
    fault(
        "file-paths-unchecked",
        "Follows `..` in a file URI out of its folder.",
        offer(Template({"uriTemplate": "file:///srv/{+path}", "name": "files"}, _read_under_root)),
        breaks="resources.no-traversal",
        trips="MCP430",
    ),
    fault(
        "resource-hidden-after-prompt",
        "Lists one resource fewer on a connection that has fetched a prompt.",
        on_result(_withhold_after_prompt, "prompts/get", "resources/list"),
        breaks="resources.list-invariant",
        trips="MCP238",
    ),
    fault(
        "own-scheme-read-as-empty",
        "Answers with empty contents for a missing resource, but only in its own scheme.",
        on_refusal("resource-known", _empty_in_own_scheme),
        breaks="resources.not-found-not-empty",
        trips="MCP237",
    ),
    fault(
        "last-resource-not-base64",
        "Lists many resources, of which only the last has a blob that is not Base64.",
        offer(
            *(resource(f"test://many/{number}", "One of many.") for number in range(10)),
            resource(
                "test://last", "The last.", {"contents": [{"uri": "test://last", "blob": "!"}]}
            ),
        ),
        breaks="content.base64",
        trips="MCP271",
    ),
)
