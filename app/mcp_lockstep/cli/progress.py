"""One live line on stderr, shown only on a terminal."""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator

from mcp_lockstep.report.escape import one_line

_ERASE = "\r\x1b[K"
_SECONDS_BETWEEN_DRAWS = 0.1


@contextlib.contextmanager
def progress_line(first: str = "") -> Iterator[Callable[[str], None]]:
    """Give a function that replaces the line's text. It is cheap to call often."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield lambda _text: None
        return
    drawn_at = float("-inf")

    def show(text: str) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at >= _SECONDS_BETWEEN_DRAWS:
            drawn_at = time.monotonic()
            _draw(text)

    _draw(first)
    try:
        yield show
    finally:
        _draw("")


def _draw(text: str) -> None:
    sys.stderr.write(_ERASE + one_line(text)[: shutil.get_terminal_size().columns - 1])
    sys.stderr.flush()
