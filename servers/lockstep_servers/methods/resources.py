"""resources/read. Nothing is read from disk, so no URI can reach a file."""

import re

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.methods.rounds import Answer, perform
from lockstep_servers.protocol import INVALID_PARAMS, LEGACY_NOT_FOUND, RpcError

# A scheme, then only the characters of RFC 3986.
_URI = r"[A-Za-z][A-Za-z0-9+.-]*+:(?:[\w.~:/?#\[\]@!$&'()*+,;=-]++|%[0-9A-Fa-f]{2})*+"


def is_uri(value: str) -> bool:
    return re.fullmatch(_URI, value, re.ASCII) is not None


def _not_found(call: Call, message: str) -> RpcError:
    code = INVALID_PARAMS if call.modern else LEGACY_NOT_FOUND
    return RpcError(code, message, {"uri": call.params.get("uri")})


def uri_syntax(call: Call) -> None:
    uri = str(call.params.get("uri"))
    if uri not in call.server.catalogue.resource_at and not is_uri(uri):
        raise _not_found(call, "Resource not found: the URI is malformed")


def known(call: Call) -> None:
    catalogue = call.server.catalogue
    uri = str(call.params.get("uri"))
    call.entry, call.arguments = catalogue.resource_at.get(uri), {}
    if call.entry:
        return
    for template in catalogue.templates:
        if (variables := template.match(uri)) is not None:
            call.entry, call.arguments = template, variables
            return
    raise _not_found(call, "Resource not found")


def read(call: Call) -> Answer:
    return perform(call, _result)


def _result(call: Call, words: str) -> Json:
    listing = call.entry.listing if call.entry else {}
    mime_type = listing.get("mimeType", "text/plain")
    return {"contents": [{"uri": call.params["uri"], "mimeType": mime_type, "text": words}]}
