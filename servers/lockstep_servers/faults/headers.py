"""Standard request headers that go unchecked, or are checked wrongly."""

import base64
import re

from lockstep_servers.call import Call
from lockstep_servers.declaration import Seam, fault
from lockstep_servers.faults.http import http_fault
from lockstep_servers.headers import decoded, mismatch
from lockstep_servers.protocol import INVALID_REQUEST, NAMED_BY
from lockstep_servers.seams import add_gate, drop_gate, on_headers, refuse_with, replace_gate
from lockstep_servers.wire import RAW_HEAD


def _name_never_decoded(call: Call) -> None:
    name = call.params.get(NAMED_BY[call.method])
    if type(name) is str and call.headers.get("mcp-name", name) != name:
        raise mismatch("mcp-name", "differs from the body")


def _lower_sentinel(call: Call, headers: dict[str, str]) -> None:
    if "mcp-name" in headers:
        headers["mcp-name"] = re.sub(r"(?i)^=\?base64\?", "=?base64?", headers["mcp-name"])


def _strip_byte_order_mark(call: Call, headers: dict[str, str]) -> None:
    name = decoded(headers.get("mcp-name", "")) or ""
    if name.startswith("\ufeff"):
        headers["mcp-name"] = f"=?base64?{base64.b64encode(name[1:].encode()).decode()}?="


def _fold_method(call: Call) -> None:
    if call.headers.get("mcp-method", call.method).lower() != call.method.lower():
        raise mismatch("mcp-method", "differs from the body")


def _mismatch_if_written(pattern: bytes) -> Seam:
    def check(call: Call) -> None:
        if call.http and re.search(pattern, call.http.scope.get("state", {}).get(RAW_HEAD, b"")):
            raise mismatch("mcp-method", "differs from the body")

    return add_gate(check)


def _refuse_template_lists(call: Call) -> None:
    if call.http:
        raise mismatch("mcp-method", "differs from the body")


def _is_real_tool(call: Call) -> bool:
    name = str(call.params.get("name"))
    return call.method == "tools/call" and name in call.server.catalogue.tool_named


def _skip_name_if_cut(call: Call, headers: dict[str, str]) -> None:
    if headers.get("mcp-method") == "prompts/get" and (sent := headers.get("mcp-name")):
        names = (name for name in call.server.catalogue.prompt_named if name[:-1] == sent)
        headers["mcp-name"] = next(names, sent)


DECLARATIONS = (
    http_fault(
        "latin-1-headers-accepted",
        "Reads Mcp-Name as Latin-1, and compares that with the body.",
        drop_gate("header-characters"),
        drop_gate("resource-uri", when=lambda call: not call.headers.get("mcp-name", "").isascii()),
        breaks="header.invalid-characters",
        trips="MCP180",
    ),
    http_fault(
        "version-header-optional",
        "Serves a request with no MCP-Protocol-Version.",
        drop_gate("version-header-present"),
        breaks="header.version-required",
        trips="MCP181",
    ),
    http_fault(
        "version-header-unchecked",
        "Never compares MCP-Protocol-Version with the body.",
        drop_gate("version-header-match"),
        breaks="header.version-mismatch",
        trips="MCP182",
    ),
    http_fault(
        "method-header-optional",
        "Serves a request with no Mcp-Method.",
        drop_gate("method-header-present"),
        breaks="header.method-required",
        trips="MCP183",
    ),
    http_fault(
        "method-header-unchecked",
        "Never compares Mcp-Method with the body.",
        drop_gate("method-header-match"),
        breaks="header.method-mismatch",
        trips="MCP184",
    ),
    http_fault(
        "method-header-case-ignored",
        "Compares Mcp-Method without regard to case.",
        replace_gate("method-header-match", _fold_method),
        breaks="header.method-mismatch",
        trips="MCP184",
    ),
    http_fault(
        "header-mismatch-status-200",
        "Sends -32020 for a wrong Mcp-Method with HTTP 200.",
        refuse_with("method-header-match", status=200),
        breaks="header.method-mismatch",
        trips="MCP184",
    ),
    http_fault(
        "name-header-optional",
        "Serves a call, prompt or read with no Mcp-Name.",
        drop_gate("name-header-present"),
        breaks="header.name-required",
        trips="MCP185",
    ),
    http_fault(
        "name-header-wrong-code",
        "Answers a missing Mcp-Name with -32600.",
        refuse_with("name-header-present", INVALID_REQUEST),
        breaks="header.name-required",
        trips="MCP185",
    ),
    http_fault(
        "name-header-unchecked",
        "Never compares Mcp-Name with the URI of a read.",
        drop_gate("name-header-match", when=lambda call: call.method == "resources/read"),
        breaks="header.name-mismatch",
        trips="MCP186",
    ),
    http_fault(
        "name-header-bom-stripped",
        "Drops a byte-order mark as it decodes Mcp-Name.",
        on_headers(_strip_byte_order_mark),
        breaks="header.name-mismatch",
        trips="MCP186",
    ),
    http_fault(
        "name-header-not-decoded",
        "Compares a Base64 Mcp-Name as it is written.",
        replace_gate("name-header-match", _name_never_decoded),
        breaks="header.name-base64",
        trips="MCP187",
    ),
    http_fault(
        "sentinel-case-ignored",
        "Decodes `=?BASE64?` too.",
        on_headers(_lower_sentinel),
        breaks="header.sentinel-exact",
        trips="MCP188",
    ),
    http_fault(
        "header-names-by-case",
        "Does not find Mcp-Method when its name is in capitals.",
        _mismatch_if_written(rb"\nMCP-METHOD:"),
        real=True,
        breaks="header.names-case-insensitive",
        trips="MCP189",
    ),
    http_fault(
        "header-whitespace-kept",
        "Compares Mcp-Method with the spaces round it.",
        _mismatch_if_written(rb"(?i)\nmcp-method:[^\r]*[ \t]\r"),
        real=True,
        breaks="header.outer-whitespace",
        trips="MCP190",
    ),
    http_fault(
        "long-method-header-refused",
        "Takes an Mcp-Method with two slashes for a mismatch.",
        add_gate(_refuse_template_lists, "resources/templates/list"),
        breaks="header.accepted",
        trips="MCP191",
    ),
    http_fault(
        "name-header-unchecked-for-real-tools",
        "Compares Mcp-Name with the body only when no tool has that name.",
        drop_gate("name-header-match", when=_is_real_tool),
        breaks="header.name-mismatch",
        trips="MCP186",
    ),
    http_fault(
        "name-header-optional-for-real-tools",
        "Runs a tool that is called with no Mcp-Name.",
        drop_gate("name-header-present", when=_is_real_tool),
        breaks="header.name-required",
        trips="MCP185",
    ),
    fault(
        "name-header-one-short",
        "Accepts an Mcp-Name that lacks the last character of a prompt's name.",
        on_headers(_skip_name_if_cut),
        breaks="header.name-mismatch",
        trips="MCP186",
        transports="http",
    ),
)
