"""Whether identifiers that should be unguessable plainly are not."""

import math
import string
from collections.abc import Collection
from os.path import commonprefix

_TOO_FEW_BITS = 30
_ALPHABETS = (string.digits, "0123456789abcdef", "0123456789ABCDEF")
_PRINTABLE = 95


def predictability(identifiers: Collection[str]) -> str | None:
    """Why one of these different ids gives the others away, as counters and clocks do.

    It takes all that varies among them as random, so it can only overrate them.
    """
    common = len(commonprefix(list(identifiers)))
    rests = [identifier[common:] for identifier in identifiers]
    if len({len(rest) for rest in rests}) == 1:
        columns = [set(column) for column in zip(*rests, strict=True) if len(set(column)) > 1]
        width, used = len(columns), set[str]().union(*columns)
    else:
        tail = len(commonprefix([rest[::-1] for rest in rests]))
        rests = [rest[: len(rest) - tail] for rest in rests]
        width, used = max(map(len, rests)), set("".join(rests))
    symbols = next((len(known) for known in _ALPHABETS if used <= set(known)), _PRINTABLE)
    if width * math.log2(symbols) > _TOO_FEW_BITS:
        return None
    return f"differ in only {width} character{'s' * (width != 1)}"
