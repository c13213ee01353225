"""Reads files as people's editors save them, and writes files so that none is left half done."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterable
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
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)  # A large report would spend most of its time in the patterns.
    # Blanks stand in for what is dropped, so that an error keeps its line and column.
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = error if text.strip() else "it is empty"
        raise FileError(f"{path} is not valid JSON: {cause}") from None


def read_versioned(path: Path, latest: int, *, most_megabytes: int = 64) -> Any:
    """Read JSON of ours: an object with a `schemaVersion`, or an array of them."""
    content = read_json(path, most_megabytes=most_megabytes)
    for document in content if isinstance(content, list) else [content]:
        version = document.get("schemaVersion") if isinstance(document, dict) else None
        if isinstance(version, int) and version > latest:
            raise FileError(f"{path} has schemaVersion {version}; upgrade mcp-lockstep to read it")
    return content


def json_files_in(folder: Path) -> list[Path]:
    """At any depth. What is hidden belongs to some other program, as `._a.json` does to macOS."""
    return sorted(
        path
        for path in folder.rglob("*.[jJ][sS][oO][nN]")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    )


def json_files(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """These files, and the `.json` files in these folders, each once however it is named."""
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        files = json_files_in(path) if path.is_dir() else [path]
        if not files:
            raise FileError(f"{path} holds no .json file")
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def write_whole(path: Path, content: bytes) -> None:
    """After a full disk or a kill, the file is as it was. Its links and its mode are kept."""
    real = path.resolve()
    draft = real.with_name(f".{os.getpid()}.draft")
    try:
        draft.write_bytes(content)
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise cannot_write(path, error) from None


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
