"""Named ways to get a retry wrong. `check` and saved cases make them, and watches know them."""

import base64
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from lockstep_checker.answers import ELICIT, answer_all
from lockstep_checker.arguments import WORD
from lockstep_checker.wire.codec import Json, as_object, dig

ILL_TYPED = f"{WORD}-ill-typed"
FORGED = "forged00"
"""As long as WORD, so that it can take its place in any encoding."""
_SURPLUS = {f"{WORD}-not-asked-for": {"action": "accept", "content": {WORD: WORD}}}


def _answering(change: Callable[[Json, Json], Any]) -> Callable[[Json], Json]:
    """`change(request, answer)` gives what is sent in place of each right answer."""
    return lambda asked: {k: change(asked[k], right) for k, right in answer_all(asked).items()}


def _refusing(action: str) -> Callable[[Json], Json]:
    return _answering(
        lambda request, answer: {"action": action} if request["method"] == ELICIT else answer
    )


def _ill_typed(request: Json, answer: Json) -> Json:
    """Each value is one that a form may return, but not for that field."""
    fields = as_object(dig(request, "params", "requestedSchema", "properties"))
    wrong = {
        name: [ILL_TYPED] if dig(field, "type") == "string" else ILL_TYPED
        for name, field in fields.items()
    }
    return {**answer, "content": wrong} if wrong else answer


ANSWER_CHANGES: dict[str, Callable[[Json], Json]] = {
    "none": lambda _: {},
    "first only": lambda asked: dict(islice(answer_all(asked).items(), 1)),
    "one too many": lambda asked: {**answer_all(asked), **_SURPLUS},
    "numbers": _answering(lambda *_: 7),
    "wrong types": _answering(_ill_typed),
    "decline": _refusing("decline"),
    "cancel": _refusing("cancel"),
}
"""Each makes the `inputResponses` for an `inputRequests`."""


def _altered(place: float) -> Callable[[str], str]:
    """Changes one character, and never the last few, whose bits Base64 may not use."""

    def alter(state: str) -> str:
        at = int(max(len(state) - 5, 0) * place)
        other = "1" if state[at : at + 1] == "0" else "0"
        return state[:at] + other + state[at + 1 :]

    return alter


def _forge(state: str) -> str:
    """The state with another word for an answer that it carries, in the clear or in Base64."""

    def reencoded(run_of_digits: re.Match[str]) -> str:
        digits = run_of_digits[0]
        altchars = b"+/" if re.search("[+/]", digits) else b"-_"
        try:
            data = base64.b64decode(digits + "==", altchars)
        except ValueError:
            return digits
        if WORD.encode() not in data:
            return digits
        forged = data.replace(WORD.encode(), FORGED.encode())
        return base64.b64encode(forged, altchars).decode().rstrip("=")

    return re.sub(r"[A-Za-z0-9+/_-]{12,}", reencoded, state.replace(WORD, FORGED))


ALTERATIONS = {
    "altered early": _altered(0.3),
    "altered midway": _altered(0.6),
    "altered late": _altered(0.9),
    "altered at the end": _altered(1),
}
STATE_CHANGES: dict[str, Callable[[str], str]] = {**ALTERATIONS, "forged": _forge}
