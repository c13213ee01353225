"""Answers to what a server asks of its client. No page is opened and no model is run."""

from typing import Any

from lockstep_checker.arguments import WORD, example
from lockstep_checker.spec.tasks import WITH_EXTENSION
from lockstep_checker.wire.codec import Json, as_object, dig

ELICIT = "elicitation/create"
SAMPLE = "sampling/createMessage"
ROOTS = "roots/list"

FULL_CAPABILITIES: Json = {
    "elicitation": {"form": {}, "url": {}},
    "sampling": {"tools": {}},
    "roots": {},
}
"""All that can be answered here. It has no extension, and not the deprecated `sampling.context`."""
FULL_WITH_TASKS: Json = {**FULL_CAPABILITIES, **WITH_EXTENSION}


def answer(request: Any) -> Json | None:
    """The result for an input request or a legacy server request. None for an unknown kind.

    A form is accepted with its defaults, and with `false` for a confirmation that has none.
    """
    method, schema = dig(request, "method"), dig(request, "params", "requestedSchema")
    if method == ELICIT and dig(request, "params", "mode") == "url":
        return {"action": "accept"}
    if method == ELICIT:
        return {"action": "accept", "content": as_object(example(schema, is_full=True))}
    if method == SAMPLE:
        content = {"type": "text", "text": WORD}
        return {"role": "assistant", "content": content, "model": WORD, "stopReason": "endTurn"}
    if method == ROOTS:
        return {"roots": [{"uri": f"file:///{WORD}-no-such-folder", "name": WORD}]}
    return None


def answer_all(requests: Any) -> Json:
    """The `inputResponses` for an `inputRequests`."""
    answers = {key: answer(request) for key, request in as_object(requests).items()}
    return {key: result for key, result in answers.items() if result is not None}
