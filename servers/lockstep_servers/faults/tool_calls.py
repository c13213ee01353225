"""Tools that take or give the wrong things."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Resource, Template, structured, tool
from lockstep_servers.codec import Json
from lockstep_servers.declaration import fault
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.protocol import INTERNAL_ERROR, RpcError
from lockstep_servers.schemas import validator
from lockstep_servers.seams import (
    before_gate,
    change_capabilities,
    drop_gate,
    offer,
    on_result,
    withdraw,
    wrap_gate,
    wrap_handler,
)
from lockstep_servers.showcase.content import STRING

_CALL = "tools/call"
_PAYMENT = {
    "type": "object",
    "properties": {"card": STRING, "expiry": STRING},
    "dependentRequired": {"card": ["expiry"]},
}
_POINT = {"point": {"type": "array", "prefixItems": [{"type": "number"}, {"type": "number"}]}}
# That tool would put an unchecked argument in a sampling request, which is another fault.
_NO_PASSING_ON = withdraw(lambda entry: entry.name == "test_sampling")
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def _retype_sum(call: Call, result: Json) -> None:
    if "structuredContent" in result:
        result["structuredContent"] = {k: str(v) for k, v in result["structuredContent"].items()}


def _drop_text(call: Call, result: Json) -> None:
    if "structuredContent" in result:
        result["content"] = []


def _quote_is_error(call: Call, result: Json) -> None:
    if result.get("isError"):
        result["isError"] = "true"


def _failure_as_error(call: Call, run: Handler) -> Outcome:
    result = run(call)
    if isinstance(result, dict) and result.get("isError") and not call.params.get("inputResponses"):
        raise RpcError(INTERNAL_ERROR, "The tool failed")
    return result


def _fold_case(call: Call) -> None:
    call.params["name"] = str(call.params.get("name")).lower()


def _next_basket(call: Call) -> Json:
    number = 1000 + call.server.count("baskets")
    return structured({"basket_id": f"bsk_{number}"})


def _only_require(call: Call, check: Handler) -> Outcome:
    required = call.entry.listing["inputSchema"].get("required", ()) if call.entry else ()
    return None if all(name in call.arguments for name in required) else check(call)


def _crash_on_invalid(call: Call, check: Handler) -> None:
    if check(call):
        raise RpcError(INTERNAL_ERROR, "Internal error")


def _as_draft_7(call: Call, check: Handler) -> Outcome:
    schema = {"$schema": _DRAFT_7, **call.entry.listing["inputSchema"]} if call.entry else {}
    return check(call) if validator(schema)(call.arguments) else None


DECLARATIONS = (
    fault(
        "tool-result-without-content",
        "Leaves `content` out of a structured result.",
        on_result(lambda call, r: "structuredContent" in r and r.pop("content"), _CALL),
        breaks="tools.result-shape",
        trips="MCP300",
    ),
    fault(
        "is-error-as-text",
        'Sends `isError` as the string "true".',
        on_result(_quote_is_error, _CALL),
        breaks="tools.result-shape",
        trips="MCP300",
    ),
    fault(
        "output-of-wrong-type",
        "Returns a string where its outputSchema has a number.",
        on_result(_retype_sum, _CALL),
        breaks="tools.output-schema",
        trips="MCP301",
    ),
    fault(
        "output-not-structured",
        "Returns only text from a tool that has an outputSchema.",
        on_result(lambda call, result: result.pop("structuredContent", None), _CALL),
        breaks="tools.output-schema",
        trips="MCP301",
    ),
    fault(
        "structured-output-only",
        "Returns structuredContent with no text block.",
        on_result(_drop_text, _CALL),
        breaks="tools.structured-as-text",
        trips="MCP302",
    ),
    fault(
        "embeds-without-resources",
        "Embeds resources in tool results, and has no resources capability.",
        change_capabilities(lambda declared: declared.pop("resources", None)),
        withdraw(lambda entry: isinstance(entry, Resource | Template)),
        breaks="tools.embedded-needs-resources",
        trips="MCP303",
    ),
    fault(
        "tool-failure-as-rpc-error",
        "Turns a failure inside a tool into error -32603.",
        wrap_handler(_CALL, _failure_as_error),
        breaks="tools.execution-error",
        trips="MCP304",
    ),
    fault(
        "tool-names-in-any-case",
        "Finds a tool by its name in any case.",
        before_gate("tool-known", _fold_case, _CALL),
        breaks="tools.name-case-sensitive",
        trips="MCP305",
    ),
    fault(
        "handles-in-sequence",
        "Numbers its shopping baskets one after another.",
        offer(
            tool("create_basket", "Makes a basket.", _next_basket),
            tool("show_basket", "Shows a basket.", "Empty.", {"basket_id": STRING}, ["basket_id"]),
        ),
        breaks="handle.unguessable",
        trips="MCP307",
    ),
    fault(
        "arguments-unchecked",
        "Runs a tool whatever its arguments are.",
        drop_gate("tool-arguments"),
        _NO_PASSING_ON,
        breaks="tools.validate-input",
        trips="MCP310",
    ),
    fault(
        "argument-types-unchecked",
        "Checks that required arguments are there, and nothing else.",
        wrap_gate("tool-arguments", _only_require),
        _NO_PASSING_ON,
        breaks="tools.validate-input",
        trips="MCP310",
    ),
    fault(
        "invalid-arguments-as-internal-error",
        "Answers invalid arguments with -32603.",
        wrap_gate("tool-arguments", _crash_on_invalid),
        breaks="tools.validate-input",
        trips="MCP310",
    ),
    fault(
        "dependent-required-ignored",
        "Validates by draft-07, which does not know dependentRequired.",
        offer(tool("pay", "Takes a card with its expiry.", inputSchema=_PAYMENT)),
        wrap_gate("tool-arguments", _as_draft_7),
        breaks="jsonschema.supports-2020-12",
        trips="MCP311",
    ),
    fault(
        "prefix-items-ignored",
        "Validates by draft-07, which does not know prefixItems.",
        offer(tool("plot", "Takes a pair of numbers.", properties=_POINT)),
        wrap_gate("tool-arguments", _as_draft_7),
        breaks="jsonschema.supports-2020-12",
        trips="MCP311",
    ),
    fault(
        "external-ref-allows-all",
        "Skips validation for a schema whose $ref it cannot resolve.",
        offer(tool("ship", "Takes an address.", "Sent.", {"to": {"$ref": "https://x.invalid/a"}})),
        drop_gate("tool-arguments", when=lambda call: call.params.get("name") == "ship"),
        breaks="jsonschema.unresolved-ref",
        trips="MCP312",
    ),
)
