"""Takes credentials out of what names a target, leaving shell variables in their place.

A text with such gaps is a template. NUL marks them, since no argument can hold one.
"""

import re
import shlex
from collections.abc import Iterable, Mapping

from lockstep_checker.wire.redaction import MASK, SHORTEST_SECRET

_SECRET_WORD = r"token|secret|passw(?:or)?d|api[-_]?key|credentials?|bearer|[-_](?:key|pat)\b"
SECRET_VARIABLE = re.compile(_SECRET_WORD, re.IGNORECASE)

_GAP = re.compile("\0(\\w+)\0")
_USER_INFO = re.compile(r"(?<=://)[^/?#\s]+(?=@)")
_QUERY = re.compile(r"(://[^\s?#]*\?)([^\s#]*)")
_QUERY_PAIR = re.compile(r"([^&=]*)=([^&]+)")
_NAMES_A_SECRET = re.compile(rf"(?!--no-)[\w-]*(?:{_SECRET_WORD})", re.IGNORECASE)
_HEADER_FLAGS = ("--header", "-H")


class Placeholders(dict[str, str]):
    """The values that were taken out, by the variable that stands for each."""

    def gap(self, name: str, value: str) -> str:
        stem = variable = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        count = 1
        while self.setdefault(variable, value) != value:
            count += 1
            variable = f"{stem}_{count}"
        return f"\0{variable}\0"

    def env_options(self, env: Mapping[str, str]) -> list[str]:
        pairs = [f"{name}={self.gap(name, value)}" for name, value in env.items()]
        return [word for pair in pairs for word in ("--env", pair)]

    def header_options(self, headers: Iterable[tuple[str, str]]) -> list[str]:
        return [word for pair in headers for word in ("--header", self._in_header(*pair))]

    def in_text(self, text: str) -> str:
        """A value taken out elsewhere may stand here too."""
        variables = {value: name for name, value in self.items() if len(value) >= SHORTEST_SECRET}
        choices = [_GAP.pattern, *map(re.escape, sorted(variables, key=len, reverse=True))]
        return re.sub(
            "|".join(choices), lambda found: f"\0{found[1] or variables[found[0]]}\0", text
        )

    def in_url(self, text: str) -> str:
        def pair(found: re.Match[str]) -> str:
            return f"{found[1]}={self.gap(f'MCP_QUERY_{found[1].upper()}', found[2])}"

        text = _USER_INFO.sub(lambda found: self.gap("MCP_USER_INFO", found[0]), text)
        text = _QUERY.sub(lambda found: found[1] + _QUERY_PAIR.sub(pair, found[2]), text)
        return self.in_text(text)

    def _in_header(self, name: str, value: str) -> str:
        return f"{name}: {self.gap(f'MCP_{name.upper()}', value)}"

    def in_argument(self, word: str, previous: str) -> str:
        """Covers `--token X`, `--token=X`, `API_KEY=X`, `--header K:V` and URLs."""
        name, _, value = word.partition("=")
        if previous.startswith("-") and _NAMES_A_SECRET.fullmatch(previous) and word[:1] != "-":
            return self.gap(f"MCP_{previous.lstrip('-').upper()}", word)
        if value and _NAMES_A_SECRET.fullmatch(name):
            variable = f"MCP_{name.lstrip('-').upper()}" if name.startswith("-") else name
            return f"{name}={self.gap(variable, value)}"
        if previous in _HEADER_FLAGS and ":" in word:
            name, _, value = word.partition(":")
            return self._in_header(name, value.strip())
        return self.in_url(word)


def masked(template: str) -> str:
    return _GAP.sub(MASK, template)


def shell_word(template: str) -> str:
    """One word for a POSIX shell, which fills the gaps from its variables and expands no more."""
    if not _GAP.search(template) and ("'" not in template or re.search(r'["$`\\!]', template)):
        return shlex.quote(template)
    literal = re.sub(r'["$`\\!]+', lambda special: f"\"'{special[0]}'\"", template)
    return '"' + _GAP.sub(r"${\1}", literal) + '"'


def shell_words(*templates: str) -> str:
    return " ".join(map(shell_word, templates))
