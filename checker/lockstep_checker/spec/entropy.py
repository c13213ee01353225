"""Whether identifiers that should be unguessable plainly are not."""

import math
import string
from collections.abc import Collection
from itertools import zip_longest

_TOO_FEW_BITS = 30
_ALPHABETS = (string.digits, "0123456789abcdef", "0123456789ABCDEF")
_PRINTABLE = 95


def predictability(identifiers: Collection[str]) -> str | None:
    """Why one of these different ids gives the others away, as counters and clocks do.

    It takes all that varies among them as random, so it can only overrate them.
    """
    columns = (set(column) for column in zip_longest(*identifiers, fillvalue=""))
    varying = [column for column in columns if len(column) > 1]
    used = {character for column in varying for character in column if character}
    symbols = next((len(known) for known in _ALPHABETS if used <= set(known)), _PRINTABLE)
    if len(varying) * math.log2(symbols) > _TOO_FEW_BITS:
        return None
    return "differ in only one character" if len(varying) == 1 else "differ in a few characters"
