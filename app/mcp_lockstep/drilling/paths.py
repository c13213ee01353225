"""Paths into a tool's result, such as `content.0.text.id`."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from lockstep_checker.wire.codec import DECODER, Json

_DEEPEST_OFFERED = 6


def _members(value: Any) -> Json:
    """A list's members go by their positions, and a text that holds JSON is looked into."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = DECODER.decode(value)
    if isinstance(value, list):
        return {str(place): item for place, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def at(value: Any, path: str) -> Any:
    """The value at a path such as `content.0.text` or `content[0].text`, or None."""
    for key in re.findall(r"[^.\[\]]+", path):
        value = _members(value).get(key)
    return value


def paths_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Those that lead to a string or an integer."""
    members = _members(value) if len(path) < _DEEPEST_OFFERED else {}
    if not members and type(value) in (str, int):
        yield ".".join(path)
    for key, item in members.items():
        # A key that is not a plain word might itself be a handle.
        if key not in ("_meta", "resultType", "type") and re.fullmatch(r"[A-Za-z_]+|\d\d?", key):
            yield from paths_in(item, (*path, key))


def leaves(value: object, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no table, with its dotted path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key)
    else:
        yield path, value
