"""Wrong handling of the `Mcp-Param-*` headers, and of `Mcp-Name` for a tool that exists."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lockstep_servers.call import Call
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.headers import decoded, mirrored, mismatch
from lockstep_servers.seams import add_gate, before_gate, drop_gate, refuse_with

_http_fault = partial(fault, transports="http")


def _refusing(is_refused: Callable[[str | None, Any], object]) -> Seam:
    """`is_refused(header, argument)` refuses calls that are right."""

    def check(call: Call) -> None:
        for header, value in mirrored(call) if call.http and call.modern else ():
            if is_refused(call.headers.get(header), value):
                raise mismatch(header, "does not match the body")

    return add_gate(check, "tools/call", before="param-header-match")


def _ignore_case(call: Call) -> None:
    for header, value in mirrored(call):
        if isinstance(value, str) and call.headers.get(header, "").lower() == value.lower():
            call.headers.pop(header, None)


def _trust_for(kind: type) -> Seam:
    def forget(call: Call) -> None:
        for header, value in mirrored(call):
            if type(value) is kind:
                call.headers.pop(header, None)

    return before_gate("param-header-match", forget, "tools/call")


def _is_real_tool(call: Call) -> bool:
    name = str(call.params.get("name"))
    return call.method == "tools/call" and name in call.server.catalogue.tool_named


DECLARATIONS = (
    _http_fault(
        "param-header-latin-1",
        "Reads a raw byte in an Mcp-Param header as Latin-1.",
        drop_gate("param-header-characters"),
        breaks="header.param-invalid-characters",
        trips="MCP320",
    ),
    _http_fault(
        "param-header-optional",
        "Serves a call that lacks an Mcp-Param header.",
        drop_gate("param-header-present"),
        breaks="header.param-required",
        trips="MCP321",
    ),
    _http_fault(
        "param-header-unchecked",
        "Never compares an Mcp-Param header with its argument.",
        drop_gate("param-header-match"),
        breaks="header.param-mismatch",
        trips="MCP322",
    ),
    _http_fault(
        "param-header-in-any-case",
        "Compares Mcp-Param values without regard to case.",
        before_gate("param-header-match", _ignore_case, "tools/call"),
        breaks="header.param-mismatch",
        trips="MCP322",
    ),
    _http_fault(
        "boolean-param-header-unchecked",
        "Never compares the header of a boolean argument.",
        _trust_for(bool),
        breaks="header.param-mismatch",
        trips="MCP322",
    ),
    _http_fault(
        "param-header-mismatch-as-invalid-params",
        "Refuses a wrong Mcp-Param header with -32602.",
        refuse_with("param-header-match", code=-32602),
        breaks="header.param-mismatch",
        trips="MCP322",
    ),
    _http_fault(
        "param-header-compared-as-text",
        "Refuses 1.0 as the header of the integer 1.",
        _refusing(lambda sent, value: type(value) is int and sent not in (None, str(value))),
        breaks="header.param-numeric",
        trips="MCP323",
    ),
    _http_fault(
        "param-header-not-decoded",
        "Compares a Base64 Mcp-Param header without decoding it.",
        _refusing(lambda sent, _: sent is not None and decoded(sent) != sent),
        breaks="header.param-base64",
        trips="MCP324",
    ),
    _http_fault(
        "param-header-always-demanded",
        "Demands every Mcp-Param header, even for an argument that is absent.",
        _refusing(lambda sent, _: sent is None),
        breaks="header.param-not-expected",
        trips="MCP325",
    ),
    _http_fault(
        "name-header-unchecked-for-real-tools",
        "Compares Mcp-Name with the body only when no tool has that name.",
        drop_gate("name-header-match", when=_is_real_tool),
        breaks="header.name-mismatch",
        trips="MCP186",
    ),
    _http_fault(
        "name-header-optional-for-real-tools",
        "Runs a tool that is called with no Mcp-Name.",
        drop_gate("name-header-present", when=_is_real_tool),
        breaks="header.name-required",
        trips="MCP185",
    ),
)
