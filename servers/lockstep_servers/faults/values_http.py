"""Faults that hide behind one value of a header."""

from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from lockstep_servers.call import Call
from lockstep_servers.declaration import Seam
from lockstep_servers.faults.values import hidden_fault
from lockstep_servers.headers import decoded
from lockstep_servers.protocol import HEADER_MISMATCH, NAMED_BY
from lockstep_servers.seams import drop_gate, refuse

_header_fault = partial(hidden_fault, transports="http")


def _name_matches(is_same: Callable[[str, str], object]) -> Seam:
    def when(call: Call) -> object:
        sent = decoded(call.headers.get("mcp-name", "")) or ""
        return is_same(sent, str(call.params.get(NAMED_BY[call.method])))

    return drop_gate("name-header-match", when=when)


def _has_plus_in_base64(call: Call) -> bool:
    sent = call.headers.get("mcp-name", "")
    return sent.startswith("=?base64?") and "+" in sent


DECLARATIONS = (
    _header_fault(
        "name-header-url-decoded",
        "Percent-decodes Mcp-Name before it compares it.",
        _name_matches(lambda sent, name: unquote(sent) == name),
        breaks="header.name-mismatch",
        trips="name-header-mismatch",
    ),
    _header_fault(
        "name-header-first-of-list",
        "Reads Mcp-Name as a list, and compares only its first item.",
        _name_matches(lambda sent, name: sent.partition(",")[0] == name),
        breaks="header.name-mismatch",
        trips="name-header-mismatch",
    ),
    _header_fault(
        "empty-method-header-passes",
        "Compares Mcp-Method only if it is not empty.",
        drop_gate("method-header-match", when=lambda call: not call.headers.get("mcp-method")),
        breaks="header.method-mismatch",
        trips="method-header-mismatch",
    ),
    _header_fault(
        "listen-skips-method-header",
        "Routes subscriptions/listen before it looks for Mcp-Method.",
        drop_gate("method-header-present", when=lambda c: c.method == "subscriptions/listen"),
        breaks="header.method-required",
        trips="method-header-required",
    ),
    _header_fault(
        "base64-read-as-url-safe",
        "Decodes Mcp-Name with the URL-safe alphabet, which has no `+`.",
        refuse(_has_plus_in_base64, HEADER_MISMATCH, "Header mismatch"),
        breaks="header.name-base64",
        trips="name-header-base64",
    ),
    _header_fault(
        "origin-user-taken-for-host",
        "Takes the user name in an Origin for its host.",
        drop_gate(
            "origin", when=lambda c: c.headers.get("origin", "").startswith("http://localhost:")
        ),
        breaks="http.origin-403",
        trips="origin-unchecked",
    ),
    _header_fault(
        "charset-refused",
        "Compares Content-Type with `application/json` as a whole.",
        refuse(lambda c: "charset" in c.headers.get("content-type", ""), -32600, "Bad type", 415),
        breaks="meta.envelope-accepted",
        trips="valid-request-refused",
    ),
)
