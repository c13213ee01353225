"""Wrong handling of the `Mcp-Param-*` headers."""

from collections.abc import Callable
from typing import Any

from lockstep_servers.call import Call
from lockstep_servers.declaration import Seam
from lockstep_servers.faults.http import http_fault
from lockstep_servers.headers import decoded, mirrored, mismatch
from lockstep_servers.seams import add_gate, before_gate, drop_gate, refuse_with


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


DECLARATIONS = (
    http_fault(
        "param-header-latin-1",
        "Reads a raw byte in an Mcp-Param header as Latin-1.",
        drop_gate("param-header-characters"),
        breaks="header.param-invalid-characters",
        trips="MCP320",
    ),
    http_fault(
        "param-header-optional",
        "Serves a call that lacks an Mcp-Param header.",
        drop_gate("param-header-present"),
        breaks="header.param-required",
        trips="MCP321",
    ),
    http_fault(
        "param-header-unchecked",
        "Never compares an Mcp-Param header with its argument.",
        drop_gate("param-header-match"),
        breaks="header.param-mismatch",
        trips="MCP322",
    ),
    http_fault(
        "param-header-in-any-case",
        "Compares Mcp-Param values without regard to case.",
        before_gate("param-header-match", _ignore_case, "tools/call"),
        breaks="header.param-mismatch",
        trips="MCP322",
    ),
    http_fault(
        "boolean-param-header-unchecked",
        "Never compares the header of a boolean argument.",
        _trust_for(bool),
        breaks="header.param-mismatch",
        trips="MCP322",
    ),
    http_fault(
        "param-header-mismatch-as-invalid-params",
        "Refuses a wrong Mcp-Param header with -32602.",
        refuse_with("param-header-match", code=-32602),
        breaks="header.param-mismatch",
        trips="MCP322",
    ),
    http_fault(
        "param-header-compared-as-text",
        "Refuses 1.0 as the header of the integer 1.",
        _refusing(lambda sent, value: type(value) is int and sent not in (None, str(value))),
        breaks="header.param-numeric",
        trips="MCP323",
    ),
    http_fault(
        "param-header-not-decoded",
        "Compares a Base64 Mcp-Param header without decoding it.",
        _refusing(lambda sent, _: sent is not None and decoded(sent) != sent),
        breaks="header.param-base64",
        trips="MCP324",
    ),
    http_fault(
        "param-header-always-demanded",
        "Demands every Mcp-Param header, even for an argument that is absent.",
        _refusing(lambda sent, _: sent is None),
        breaks="header.param-not-expected",
        trips="MCP325",
    ),
)
