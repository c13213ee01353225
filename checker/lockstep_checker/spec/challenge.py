"""Reads `WWW-Authenticate` (RFC 9110 section 11.6.1), which may hold several challenges."""

import re

_LONGEST = 16_384
# A parameter, or a bare word. Clients read unquoted URLs too, so a value may be any word.
_PART = re.compile(r'([^\s,="]++)(?:\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*+)))?')


def bearer_parameters(header: str | None) -> dict[str, str] | None:
    """The parameters of the Bearer challenge, by lower-case name; None if there is none."""
    found: dict[str, str] | None = None
    is_bearer = False
    for part in _PART.finditer((header or "")[:_LONGEST]):
        name, quoted, bare = part.groups()
        if quoted is None and bare is None:
            # Words after an unquoted value are no new scheme, as in `scope=a b`.
            if not part.string[: part.start()].rstrip().rpartition(",")[2]:
                is_bearer = name.lower() == "bearer"
            if is_bearer and found is None:
                found = {}
        elif is_bearer and found is not None:
            value = bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
            found.setdefault(name.lower(), value)
    return found
