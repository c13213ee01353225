"""The small grammars that the specification borrows or defines."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

_LABEL = r"[A-Za-z](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_NAME = r"(?:[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)?"
_PERCENT = r"%[0-9A-Fa-f]{2}"
_URI_CHARACTER = rf"(?:[A-Za-z0-9._~:/?@!$&'()*+,;=\[\]-]|{_PERCENT})"
_VARIABLE = rf"(?:\w|{_PERCENT})(?:\.?(?:\w|{_PERCENT}))*+(?::[1-9]\d{{0,3}}|\*)?"
_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_BAGGAGE_MEMBER = rf"[ \t]*{_TOKEN}[ \t]*=[ \t]*[!#-+\--:<-\[\]-~]*[ \t]*(?:;[^,]*)?"
_STATE_MEMBER = r"[ \t]*+(?:[a-z0-9][a-z0-9_*/@-]*=[ -+\--<>-~]+)?\t*"


def _grammar(pattern: str) -> Callable[[Any], bool]:
    compiled = cache(partial(re.compile, pattern, re.ASCII))  # On first use, for start-up's sake.

    def matches(value: Any) -> bool:
        return isinstance(value, str) and compiled().fullmatch(value) is not None

    return matches


is_token = _grammar(_TOKEN)
is_meta_key = _grammar(rf"(?:{_LABEL}(?:\.{_LABEL})*/)?{_NAME}")
is_reserved_key = _grammar(r"[^./]*\.(?:modelcontextprotocol|mcp)[./].*")
is_uri = _grammar(rf"[A-Za-z][A-Za-z0-9+.-]*:{_URI_CHARACTER}*+(?:#{_URI_CHARACTER}*+)?")
is_uri_template = _grammar(
    rf"(?:[^\x00-\x20\x7f\"%<>\\^`{{|}}]|{_PERCENT}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*+"
)
is_media_type = _grammar(rf"{_TOKEN}/{_TOKEN}(?:[ \t]*;.*)?")
is_header_safe = _grammar(r"[\t -~]*")

TRACE_FORMATS = {
    "traceparent": _grammar(
        r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-.*)?"
    ),
    "tracestate": _grammar(rf"{_STATE_MEMBER}(?:,{_STATE_MEMBER})*"),
    "baggage": _grammar(rf"(?:{_BAGGAGE_MEMBER}(?:,{_BAGGAGE_MEMBER})*)?"),
}


def is_base64(text: str) -> bool:
    """Padding may be left out, and lines may be wrapped as in MIME."""
    digits = text.replace("\r", "").replace("\n", "")
    bare = digits.rstrip("=")
    is_padded_right = digits == bare or (len(digits) % 4 == 0 and len(digits) - len(bare) <= 2)
    return is_padded_right and len(bare) % 4 != 1 and not re.search(r"[^A-Za-z0-9+/]", bare)
