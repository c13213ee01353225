"""A command line as people type it. No shell runs it."""

import os.path
import re
import shlex
import shutil
import sys

from lockstep_checker.target import TargetError

_OPERATORS = ("&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1", "2>/dev/null")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_MOST_WORDS_IN_A_PATH = 8


def split_command(text: str, cwd: str | None = None) -> list[str]:
    """Split as the system's shell would, and rejoin a path whose spaces were left unquoted."""
    if re.match(r"\s*https?://", text):
        raise TargetError("that is a URL, where a command was expected; give a URL to --http")
    if text.lstrip().startswith(("\u201c", "\u2018")) or re.search(r"\s[\u201c\u2018]", text):
        raise TargetError("the command has curly quotes; type straight ones")
    if "\xa0" in text:
        raise TargetError("the command has no-break spaces; type plain ones")
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32" or re.search(r"""(?:^|[\s"'])[A-Za-z]:\\""", text):
        lexer.escape = ""
    try:
        words = list(lexer)
    except ValueError:
        raise TargetError("the command has a quote that is not closed, or ends in \\") from None
    for word in words:
        if word in _OPERATORS and not re.search(rf"""['"\\]{re.escape(word)}""", text):
            raise TargetError(
                f"the command has {word}, but no shell runs it; "
                "use --cwd and --env, or wrap it in sh -c '...'"
            )
    return _rejoined([os.path.expanduser(word) for word in words], cwd or "")  # noqa: PTH111


def _rejoined(words: list[str], cwd: str) -> list[str]:
    def exists(path: str) -> bool:
        return os.path.exists(os.path.join(cwd, path))  # noqa: PTH110, PTH118 (these never raise)

    joined: list[str] = []
    while words:
        size = 1
        if not (exists(words[0]) or (not joined and shutil.which(words[0]))):
            sizes = range(2, min(len(words), _MOST_WORDS_IN_A_PATH) + 1)
            size = next((each for each in sizes if exists(" ".join(words[:each]))), 1)
        joined.append(" ".join(words[:size]))
        words = words[size:]
    return joined


def leading_assignments(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Take the `NAME=value` words off the front of a command."""
    env = {}
    while words and (found := _ASSIGNMENT.fullmatch(words[0])):
        env[found[1]] = found[2]
        words = words[1:]
    return env, words


def for_this_system(words: list[str]) -> list[str]:
    """Elsewhere than on Windows, `cmd /c npx` and `npx.cmd` mean `npx`."""
    if sys.platform == "win32":
        return words
    if re.fullmatch(r"cmd(\.exe)? /c", " ".join(words[:2]), re.IGNORECASE) and words[2:]:
        words = words[2:]
    bare = re.sub(r"\.(cmd|bat|exe)$", "", words[0], flags=re.IGNORECASE)
    is_shim = bare != words[0] and not shutil.which(words[0]) and shutil.which(bare)
    return [bare, *words[1:]] if is_shim else words


def why_unstarted(error: TargetError) -> str:
    """A command that cannot start still gets a report, since a CI job may be waiting for one.

    Any other mistake is raised again.
    """
    if not isinstance(error.__cause__, OSError):
        raise error
    return str(error)
