"""The `{placeholders}` in the strings of a drill file, at any depth."""

import re
from collections.abc import Callable
from typing import Any

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


def each_string(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {key: each_string(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [each_string(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def placeholders_in(value: object) -> set[str]:
    found: set[str] = set()
    each_string(value, lambda string: found.update(_PLACEHOLDER.findall(string)))
    return found


def filled(value: object, **values: object) -> Any:
    """A string that is nothing but a placeholder takes its value's type."""

    def fill(string: str) -> object:
        if (whole := _PLACEHOLDER.fullmatch(string)) and whole[1] in values:
            return values[whole[1]]
        return _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), string)

    return each_string(value, fill)
