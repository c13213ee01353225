"""Case files on disk."""

import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from lockstep_diff.case import Case, CaseError
from mcp_lockstep.files import (
    FileError,
    cannot_write,
    check_writable,
    json_files,
    json_files_in,
    read_json,
    write_whole,
)

_IN_WHEEL = Path(__file__).with_name("cases")
_IN_CHECKOUT = Path(__file__).parents[2] / "corpus"


def shipped_cases() -> dict[str, Case]:
    folder = _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT
    return {path.relative_to(folder).as_posix(): _read(path) for path in json_files_in(folder)}


def read_cases(paths: Iterable[str | os.PathLike[str]]) -> dict[str, Case]:
    """Files, and the `.json` files below folders. Raises `FileError` for one that is no case."""
    return {str(path): _read(path) for path in json_files(paths)}


def _read(path: Path) -> Case:
    try:
        return Case.from_json(read_json(path))
    except CaseError as error:
        raise FileError(f"{path} {error}") from None


class Corpus:
    """A folder that a run replays, and adds its findings to."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(self.folder, error) from None
        check_writable(self.folder / f".{os.getpid()}")
        self.cases = {str(path): _read(path) for path in json_files_in(self.folder)}
        self.failures: dict[str, None] = {}

    def keep(self, cause: str, case: Case) -> str | None:
        """A case that is there already stays as it is, since its note may be someone's work."""
        path = self.folder / f"{case.transport}.{case.revision}.{cause}.json"
        try:
            if not os.path.exists(path):  # noqa: PTH110 (it never raises)
                write_whole(path, (json.dumps(case.to_json(), indent=2) + "\n").encode())
            elif _read(path) != case:
                return None
        except FileError as error:
            self.failures[str(error)] = None
            return None
        return shlex.quote(str(path) if not str(path).startswith("-") else f"./{path}")
