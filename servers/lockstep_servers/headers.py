"""Gates on HTTP: the origin, the verb, and the headers that mirror the body."""

import binascii
import re
from typing import Any

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Tool
from lockstep_servers.codec import encode, exact
from lockstep_servers.config import Config
from lockstep_servers.protocol import HEADER_MISMATCH, INVALID_REQUEST, NAMED_BY, VERSION, RpcError

_LOOPBACK = r"(?i)https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?"
_NUMBER = r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_STANDARD = ("mcp-protocol-version", "mcp-method", "mcp-name")


def origin_allowed(config: Config, sent: str | None) -> bool:
    return sent is None or sent in config.allowed_origins or bool(re.fullmatch(_LOOPBACK, sent))


def origin(call: Call) -> None:
    if not origin_allowed(call.server.config, call.headers.get("origin")):
        raise RpcError(INVALID_REQUEST, "Forbidden: this Origin is not allowed", status=403)


def http_method(call: Call) -> None:
    if call.http is None or call.http.method == "POST":
        return
    config = call.server.config
    if config.era == "dual" and call.headers.get("mcp-protocol-version") not in config.versions:
        call.era = "legacy"
    verbs = call.server.plan.verbs[call.era]
    if call.http.method not in verbs:
        allow = {"allow": ", ".join(["POST", *verbs])}
        raise RpcError(INVALID_REQUEST, "Method not allowed", status=405, headers=allow)


def mismatch(header: str, problem: str) -> RpcError:
    return RpcError(HEADER_MISMATCH, f"Header mismatch: {header} {problem}", status=400)


def decoded(value: str) -> str | None:
    """A header's value without its Base64 wrapping; None if that wrapping is broken."""
    if not (value.startswith("=?base64?") and value[9:].endswith("?=")):
        return value
    try:
        return binascii.a2b_base64(value[9:-2], strict_mode=True).decode()
    except ValueError:
        return None


def _check_characters(call: Call, header: str) -> None:
    value = call.headers.get(header, "")
    if not (value.isascii() and value.replace("\t", " ").isprintable()):
        raise mismatch(header, "holds characters that a header may not")


def _check_present(call: Call, header: str) -> None:
    if header not in call.headers:
        raise mismatch(header, "is missing")


def _check_equal(call: Call, header: str, expected: object) -> None:
    if type(expected) is str and call.headers.get(header, expected) != expected:
        raise mismatch(header, "differs from the body")


def characters(call: Call) -> None:
    for header in _STANDARD:
        _check_characters(call, header)


def version_present(call: Call) -> None:
    _check_present(call, "mcp-protocol-version")


def version_match(call: Call) -> None:
    _check_equal(call, "mcp-protocol-version", call.meta.get(VERSION))


def method_present(call: Call) -> None:
    _check_present(call, "mcp-method")


def method_match(call: Call) -> None:
    _check_equal(call, "mcp-method", call.method)


def name_present(call: Call) -> None:
    if type(call.params.get(NAMED_BY[call.method])) is str:
        _check_present(call, "mcp-name")


def name_match(call: Call) -> None:
    name = call.params.get(NAMED_BY[call.method])
    sent = call.headers.get("mcp-name")
    if type(name) is str and sent is not None and decoded(sent) != name:
        raise mismatch("mcp-name", "differs from the body")


def mirrored(call: Call) -> list[tuple[str, Any]]:
    """Each `Mcp-Param-*` header of the tool, with its argument or None."""
    found = []
    for header, path in call.entry.mirrored if isinstance(call.entry, Tool) else ():
        value: Any = call.arguments
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        found.append((header, value))
    return found


def param_characters(call: Call) -> None:
    for header, _ in mirrored(call):
        _check_characters(call, header)


def param_present(call: Call) -> None:
    for header, value in mirrored(call):
        if isinstance(value, str | int | float):
            _check_present(call, header)


def param_match(call: Call) -> None:
    for header, value in mirrored(call):
        if header in call.headers and not _mirrors(decoded(call.headers[header]), value):
            raise mismatch(header, "differs from the body")


def _mirrors(sent: str | None, value: object) -> bool:
    if sent is None or not isinstance(value, str | int | float):
        return False
    if isinstance(value, str):
        return sent == value
    spelled = encode(value).decode()
    if isinstance(value, bool):
        return sent == spelled
    return re.fullmatch(_NUMBER, sent) is not None and exact(sent) == exact(spelled)
