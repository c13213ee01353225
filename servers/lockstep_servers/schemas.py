"""JSON Schema validation: 2020-12 unless `$schema` names another draft, and never a fetch."""

import sys
from collections.abc import Callable
from typing import Any

from lockstep_servers.codec import Json, Number

Validator = Callable[[Any], str | None]


def validator(schema: Json) -> Validator:
    """A function that names a value's first flaw. Raises ValueError for an unusable schema."""
    if schema == {"type": "object"}:
        return lambda value: None if isinstance(value, dict) else "an object is expected"
    import jsonschema_rs

    try:
        compiled = jsonschema_rs.validator_for(_plain(schema), offline=True, mask="the value")
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(str(error).partition("\n")[0]) from error

    def first_flaw(value: Any) -> str | None:
        try:
            if compiled.is_valid(value):
                return None
        except ValueError:  # It met a `Number` or a lone surrogate.
            pass
        for error in compiled.iter_errors(_plain(value)):
            return f"at /{'/'.join(map(str, error.instance_path))}, {error.message}"[:200]
        return None

    return first_flaw


def _plain(value: Any) -> Any:
    """The nearest value that the library can read: finite floats, and keys in UTF-8."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, Number):
        return max(-sys.float_info.max, min(float(value), sys.float_info.max))
    return value
