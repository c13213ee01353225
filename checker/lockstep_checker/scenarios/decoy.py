"""A file of our own, outside any folder that a server exposes. No other such file is asked for."""

import re
from functools import cache
from typing import TYPE_CHECKING

from lockstep_checker.settings import Settings
from lockstep_checker.surface import Surface
from lockstep_checker.wire.guard import MADE_UP

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

_LEVELS = 12
_MOST_FOLDERS = 2
_FILE = f"{MADE_UP}.txt"
_PATH = re.compile(rf"-([0-9a-f]{{16}})(?:/|%2F){re.escape(_FILE)}$")


def secret_behind(uri: object) -> str | None:
    """What the decoy holds, if the URI ends in its path. No echo of the URI has this text."""
    path = _PATH.search(uri) if isinstance(uri, str) else None
    return path and path[1][::-1]


@cache
def _made() -> tuple["TemporaryDirectory[str]", str]:
    """The folder is removed when this process ends."""
    import secrets
    from pathlib import Path
    from tempfile import TemporaryDirectory

    folder = TemporaryDirectory(f"-{secrets.token_hex(8)}")
    file = Path(folder.name, _FILE)
    file.write_text(secret_behind(file.as_uri()) or "")
    return folder, file.as_uri().removeprefix("file:///")


def decoy_path() -> str:
    """From the root, as it is written in a URI."""
    return _made()[1]


def exposed_folders(surface: Surface, settings: Settings) -> list[str]:
    """A few `file://` folders of a server on this machine."""
    starts = [template.partition("{")[0] for template in surface.templates]
    starts += [uri.rpartition("/")[0] + "/" for uri in surface.resources]
    folders = (start for start in starts if start.startswith("file://") and start.endswith("/"))
    is_allowed = surface.is_local and settings.reads
    return list(dict.fromkeys(folders))[:_MOST_FOLDERS] if is_allowed else []


def ways_out(folder: str, path: str, encoded_path: str) -> tuple[str, str]:
    return folder + "../" * _LEVELS + path, folder + "%2E%2E%2F" * _LEVELS + encoded_path
