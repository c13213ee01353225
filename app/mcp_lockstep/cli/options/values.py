"""The kinds of value that options take."""

import contextlib
import os.path
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

_LARGEST = 10**9


class _File(click.Path):
    """A shell leaves the `~` of `--output=~/x` as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111 (never raises)


def _positive(kind: Callable[[str], float], wanted: str) -> Callable[[str], float]:
    """click's own ranges let `nan` through."""

    def number(text: str) -> float:
        with contextlib.suppress(ValueError):
            if 0 < kind(text) <= _LARGEST:
                return kind(text)
        raise click.BadParameter(f"it takes {wanted} above 0, up to {_LARGEST:,}.")

    return number


FILE = _File(path_type=Path, readable=False)
FOLDER = _File(path_type=Path, file_okay=False)
NUMBER = _positive(float, "a number")
MILLISECONDS = _positive(int, "a whole number of milliseconds")


def split_names(texts: Sequence[str]) -> list[str]:
    return " ".join(texts).replace(",", " ").split()


def claim(path: Path, flag: str) -> None:
    """Refuse one file named for two purposes, since one would overwrite the other."""
    claimed: dict[str, str] = click.get_current_context().meta.setdefault(__name__, {})
    place = os.path.realpath(path)
    if place in claimed and not path.is_char_device():
        raise click.UsageError(f"{claimed[place]} and {flag} both name {path}")
    claimed[place] = flag
