"""A case: the bytes of a few messages. It is the reproduction of a finding."""

import base64
import binascii
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import msgspec

from lockstep_checker.answers import answer_all
from lockstep_checker.scenarios.decoy import decoy_path
from lockstep_checker.scenarios.legacy import event_ids
from lockstep_checker.scenarios.tampering import ANSWER_CHANGES, STATE_CHANGES
from lockstep_checker.scenarios.tasks import old_task_id, task_id_of
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dump, encode_header_value
from lockstep_checker.wire.exchange import Exchange, Sent
from lockstep_diff.near_misses import NEAR_MISSES

SCHEMA_VERSION = 1
MOST_STEPS = 1000
_MOST_UNPACKED = 64 * 2**20
DECOY_PATH, FIRST_EVENT_ID, FIRST_TASK_ID = "decoyPath", "firstEventId", "firstTaskId"
"""Uses that are no members of a result."""
_TEXT_CHANGES = {**NEAR_MISSES, **STATE_CHANGES}

Pace = Literal["wait", "overlap", "cancel"]


class CaseError(ValueError):
    """Says what is wrong with a case, to follow its name."""


def placeholder(use: str) -> str:
    return "{{" + use + "}}"


@dataclass(frozen=True, slots=True)
class Step:
    sent: Sent
    uses: tuple[str, ...] = ()
    """Members of earlier results, each with an optional change: `requestState:shorter`."""
    pace: Pace = "wait"
    """`overlap` goes out together with the next step, and `cancel` is cancelled at once."""
    is_sessionless: bool = False
    """Whether it goes without the legacy session: as a first `initialize`, or with no header."""

    def filled(self, earlier: Sequence[Exchange]) -> Sent | None:
        """What to send now, or None if no earlier answer has what it uses."""
        sent = self.sent
        for use in self.uses:
            value, mark = _taken(use, earlier), placeholder(use)
            if value is ABSENT:
                return None
            sent = (_spliced if use.partition(":")[0] == DECOY_PATH else _replaced)(
                sent, mark, value
            )
        return sent


def _replaced(sent: Sent, mark: str, value: Any) -> Sent:
    headers = tuple(
        (name, encode_header_value(value) if text == mark else text) for name, text in sent.headers
    )
    return replace(sent, body=sent.body.replace(dump(mark), dump(value)), headers=headers)


def _spliced(sent: Sent, mark: str, part: str) -> Sent:
    headers = tuple((name, text.replace(mark, part)) for name, text in sent.headers)
    return replace(sent, body=sent.body.replace(mark.encode(), dump(part)[1:-1]), headers=headers)


def _source(name: str, earlier: Sequence[Exchange]) -> Any:
    if name == DECOY_PATH:
        return decoy_path()
    if name == FIRST_EVENT_ID:
        return next((each.decode("latin-1") for e in earlier for each in event_ids(e)), ABSENT)
    if name in (FIRST_TASK_ID, "taskId"):
        calls = (each for each in earlier if each.request.method == "tools/call")
        made = [task_id for call in calls if (task_id := task_id_of(call) or old_task_id(call))]
        if made:
            return made[0 if name == FIRST_TASK_ID else -1]
    results = (as_object(exchange.result) for exchange in reversed(earlier))
    return next((result[name] for result in results if name in result), ABSENT)


def _taken(use: str, earlier: Sequence[Exchange]) -> Any:
    name, _, change = use.partition(":")
    if name == "inputResponses":
        asked = _source("inputRequests", earlier)
        return (
            asked if asked is ABSENT else ANSWER_CHANGES.get(change, answer_all)(as_object(asked))
        )
    value = _source(name, earlier)
    return _TEXT_CHANGES[change](value) if change and isinstance(value, str) else value


@dataclass(frozen=True, slots=True)
class Case:
    transport: str
    revision: str
    steps: tuple[Step, ...]
    note: Any = field(default=None, compare=False)

    def to_json(self) -> Json:
        steps = [_step_json(step, self.transport) for step in self.steps]
        head = {"schemaVersion": SCHEMA_VERSION, "transport": self.transport}
        note = {} if self.note is None else {"note": self.note}
        return {**head, "revision": self.revision, "steps": steps, **note}

    @classmethod
    def from_json(cls, document: Any) -> "Case":
        version = as_object(document).get("schemaVersion")
        if type(version) is int and version > SCHEMA_VERSION:
            raise CaseError(f"has schemaVersion {version}; upgrade mcp-lockstep to read it")
        try:
            read = msgspec.convert(document, _CaseFile)
            return cls(read.transport, read.revision, tuple(map(_step, read.steps)), read.note)
        except ValueError as error:
            raise CaseError(f"is not a case: {error}") from None

    def packed(self) -> str:
        """The whole case as one shell word."""
        return base64.urlsafe_b64encode(zlib.compress(dump(self.to_json()), 9)).decode()

    @classmethod
    def unpack(cls, word: str) -> "Case":
        try:
            packed = base64.urlsafe_b64decode(word)
            document = json.loads(zlib.decompressobj().decompress(packed, _MOST_UNPACKED))
        except (ValueError, zlib.error, RecursionError):
            raise CaseError("is damaged; copy the whole word from the report") from None
        return cls.from_json(document)


class _StepFile(msgspec.Struct, rename="camel"):
    body: str | None = None
    body_base64: str | None = None
    method: str = "POST"
    headers: tuple[tuple[str, str], ...] = ()
    uses: tuple[str, ...] = ()
    pace: Pace = "wait"
    sessionless: bool = False


class _CaseFile(msgspec.Struct, rename="camel"):
    schema_version: Literal[1]
    transport: Literal["stdio", "http"]
    revision: Literal["2026-07-28", "2025-11-25"]
    steps: Annotated[list[_StepFile], msgspec.Meta(min_length=1, max_length=MOST_STEPS)]
    note: Any = None


def _step(read: _StepFile) -> Step:
    if (read.body is None) == (read.body_base64 is None):
        raise ValueError("a step needs one of `body` and `bodyBase64`")
    for use in read.uses:
        name, _, change = use.partition(":")
        if change and change not in (ANSWER_CHANGES if name == "inputResponses" else _TEXT_CHANGES):
            raise ValueError(f"a step uses the unknown change {change!r}")
    if read.body is None:
        body = binascii.a2b_base64(read.body_base64 or "", strict_mode=True)
    else:
        body = read.body.encode()
    return Step(Sent(body, read.method, read.headers), read.uses, read.pace, read.sessionless)


def _step_json(step: Step, transport: str) -> Json:
    sent = step.sent
    made: Json = {}
    if transport == "http":
        made = {"method": sent.verb, "headers": [list(pair) for pair in sent.headers]}
    try:
        made["body"] = sent.body.decode()
    except UnicodeDecodeError:
        made["bodyBase64"] = base64.b64encode(sent.body).decode()
    if step.uses:
        made["uses"] = list(step.uses)
    if step.pace != "wait":
        made["pace"] = step.pace
    if step.is_sessionless:
        made["sessionless"] = True
    return made
