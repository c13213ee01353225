"""`requestState`: the answers so far, signed, and bound to a time, a principal and a request.

It is readable, since it holds nothing but what the client itself said.
"""

import base64
import hmac
import json
import time
from typing import Any

from lockstep_servers import shapes
from lockstep_servers.call import Call
from lockstep_servers.codec import Json, decode, encode
from lockstep_servers.protocol import INVALID_PARAMS, NAMED_BY, RpcError


def _digest(call: Call, value: object) -> str:
    data = json.dumps(value, sort_keys=True).encode()
    return hmac.digest(call.server.state_key, data, "sha256")[:16].hex()


def _principal(call: Call) -> str:
    return _digest(call, ["principal", call.principal])


def _request(call: Call) -> str:
    return _digest(call, [call.method, call.params.get(NAMED_BY[call.method]), call.arguments])


def seal(call: Call, answers: Json) -> str:
    claims = {
        "answers": answers,
        "expires": time.time_ns() // 1_000_000 + call.server.config.state_ttl_ms,
        "principal": _principal(call),
        "request": _request(call),
    }
    body = base64.urlsafe_b64encode(encode(claims)).decode()
    return f"{body}.{_digest(call, body)}"


def _claim(call: Call, name: str) -> Any:
    """None where there is no state, or nothing can be read from it."""
    if "requestState" not in call.params:
        return None
    try:
        body = call.params["requestState"].partition(".")[0]
        return decode(base64.urlsafe_b64decode(body))[name]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _refused(reason: str) -> RpcError:
    return RpcError(INVALID_PARAMS, f"Invalid params: requestState {reason}")


def retry_shape(call: Call) -> None:
    shapes.insist(call.params, shapes.RETRY, "params")


def signature(call: Call) -> None:
    if "requestState" in call.params:
        body, _, signed = str(call.params["requestState"]).partition(".")
        if not (signed.isascii() and hmac.compare_digest(signed, _digest(call, body))):
            raise _refused("was not issued by this server, or was altered")


def expiry(call: Call) -> None:
    expires = _claim(call, "expires")
    if isinstance(expires, int) and expires < time.time() * 1000:
        raise _refused("has expired")


def principal(call: Call) -> None:
    if (claimed := _claim(call, "principal")) and claimed != _principal(call):
        raise _refused("was issued to someone else")


def same_request(call: Call) -> None:
    if (claimed := _claim(call, "request")) and claimed != _request(call):
        raise _refused("was issued for another request")


def answers(call: Call) -> None:
    """Answers of earlier rounds stand: a later round cannot change them."""
    for source in (call.params.get("inputResponses"), _claim(call, "answers")):
        if isinstance(source, dict):
            call.answers.update(source)
