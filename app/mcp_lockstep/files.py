"""Reads the files that people write by hand, as their editors save them."""

import json
import re
from pathlib import Path
from typing import Any

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")


class FileError(ValueError):
    """A file cannot be read, understood or written. The message names it, and the cause."""


def read_text(path: Path, *, most_megabytes: int = 64) -> str:
    """Read UTF-8, with or without a byte order mark, and with any system's line ends."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_megabytes * 2**20 + 1)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FileError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > most_megabytes * 2**20:
        raise FileError(f"{path} is larger than the limit of {most_megabytes} MB")
    return text


def read_json(path: Path, *, most_megabytes: int = 64) -> Any:
    """Read JSON that may have comments and trailing commas."""
    text = read_text(path, most_megabytes=most_megabytes)
    # Blanks stand in for what is dropped, so that an error keeps its line and column.
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = error if text.strip() else "it is empty"
        raise FileError(f"{path} is not valid JSON: {cause}") from None


def check_writable(path: Path) -> None:
    """Find out now whether a file can be written later, and leave it as it is."""
    try:
        if not (path.exists() or path.is_symlink()):
            path.touch(exist_ok=False)
            path.unlink()
        elif path.is_file() or path.is_dir():  # To open a pipe would end its reader's input.
            path.open("ab").close()
    except OSError as error:
        raise cannot_write(path, error) from None


def cannot_write(path: Path, error: OSError) -> FileError:
    missing = isinstance(error, FileNotFoundError)
    cause = f"the folder {path.parent} does not exist" if missing else error.strerror
    return FileError(f"cannot write {path}: {cause}")
