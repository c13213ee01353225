"""Handles as a client sees them: found in a result, kept out of reports, and forged."""

import contextlib
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from lockstep_checker.wire.codec import Json
from lockstep_checker.wire.redaction import MASK, SHORTEST_SECRET, Redactor
from mcp_lockstep.drilling.paths import at, paths_in
from mcp_lockstep.drilling.workflow import Opening

Value = str | int

_SCRAMBLED = 12
_SHORTEST_FORGERY = 11
# These fit hex, base32, base58 and base64 alike.
_ALPHABETS = ((str.isdigit, "234567"), (str.islower, "abcdef"), (str.isupper, "ABCDEF"))
_LARGEST_STEP = 64
_PATHS_SHOWN = 8


@dataclass(frozen=True)
class Handle:
    value: Value
    name: str
    """What reports call it."""
    session: str | None = None
    """The `Mcp-Session-Id` that came with it, though 2026-07-28 has none."""


class Secrets:
    """All that one drill must keep out of its report."""

    def __init__(self, given: Iterable[str]) -> None:
        self.redactor = Redactor(given)
        self.minted: dict[Value, str] = {}
        self._tasks: dict[str, str] = {}

    def name(self, value: Value) -> str:
        self.redactor.add(str(value))
        return self.minted.setdefault(value, f"handle {len(self.minted) + 1}")

    def name_task(self, task_id: str) -> str:
        return self._tasks.setdefault(task_id, f"task {len(self._tasks) + 1}")

    def forge(self, handle: Handle) -> Handle:
        """One of the same look that was never minted. A short one gets longer, to be sure."""
        text = str(handle.value)
        kept = len(text) - min(_SCRAMBLED, (len(text) + 1) // 2)
        forged = text[:kept] + "".join(map(_another, text[kept:]))
        if len(text) < _SHORTEST_FORGERY or forged == text:
            forged += str(10**7 + secrets.randbelow(9 * 10**7))
        self.redactor.add(forged)
        return replace(handle, value=type(handle.value)(forged), name="a made-up handle")

    def mask(self, text: str) -> str:
        """For the server's own words, in which even a short handle is masked."""
        text = self.redactor.text(text)
        for value in map(str, [*self.minted, *self._tasks]):
            if len(value) < SHORTEST_SECRET:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", MASK, text)
        return text


def _another(character: str) -> str:
    choices = (letters.replace(character, "") for fits, letters in _ALPHABETS if fits(character))
    return secrets.choice(next(choices, character))


def are_counted(values: Sequence[Value]) -> bool:
    """Whether handles, in the order in which they were minted, differ only by a counter."""
    words = [re.split("([0-9A-Za-z]+)", str(value)) for value in values]
    if len(set(map(len, words))) > 1:
        return False
    varying = [column for column in zip(*words, strict=True) if len(set(column)) > 1]
    if len(varying) != 1:
        return False
    suffixes = [re.sub(".*[^0-9]", "", word) for word in varying[0]]
    stems = {word.rstrip("0123456789") for word in varying[0]}
    readings = [(varying[0], 16), (varying[0], 36), *([(suffixes, 10)] if len(stems) == 1 else [])]
    for digits, base in readings:
        with contextlib.suppress(ValueError):
            numbers = [int(each, base) for each in digits]
            if all(0 < later - earlier <= _LARGEST_STEP for earlier, later in pairwise(numbers)):
                return True
    return False


def find_handle(result: Json, opening: Opening) -> Value:
    """Raises LookupError, which says where the result does have values but never what they are."""
    value: Value = at(result, opening.handle)
    if type(value) not in (str, int) or value == "":
        paths = ", ".join(islice(paths_in(result), _PATHS_SHOWN)) or "nothing"
        raise LookupError(f"its result has no handle at {opening.handle}; it has {paths}")
    if opening.pattern is None:
        return value
    found = re.search(opening.pattern, str(value))
    if not found or not found[found.re.groups]:
        raise LookupError(f"the pattern of [open] finds nothing in {opening.handle}")
    return found[found.re.groups]
