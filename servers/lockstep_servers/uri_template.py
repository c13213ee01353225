"""RFC 6570 in reverse: the variables with which a template expands to a given URI."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

_EXPRESSION = r"\{([+#./;?&]?)([^{}]*)\}"
_SEPARATORS = {"": ",", "+": ",", "#": ",", ".": ".", "/": "/", ";": ";", "?": "&", "&": "&"}
_NAMING = (";", "?", "&")  # These operators write `name=value`.


@dataclass(frozen=True)
class _Expression:
    operator: str
    names: tuple[str, ...]

    @property
    def lead(self) -> str:
        """The character that its expansion starts with, if there is one."""
        return self.operator.removeprefix("+")

    @property
    def pattern(self) -> str:
        if self.lead:
            return f"(?:{re.escape(self.lead)}.*?)?"
        return ".*?" if self.operator else "[^/?#]+?"

    def values(self, expansion: str) -> dict[str, str]:
        """A variable that the URI leaves out is empty."""
        text, separator = expansion.removeprefix(self.lead), _SEPARATORS[self.operator]
        if self.operator in _NAMING:
            given = dict(pair.partition("=")[::2] for pair in text.split(separator))
        else:
            given = dict(zip(self.names, text.split(separator, len(self.names) - 1), strict=False))
        return {name: unquote(given.get(name, "")) for name in self.names}


class UriTemplate:
    def __init__(self, template: str) -> None:
        opening, *parts = re.split(_EXPRESSION, template)
        self._expressions = [
            # A name may end in a modifier, as in `{path*}` and `{id:3}`.
            _Expression(operator, tuple(re.sub(r"[*:][0-9]*", "", names).split(",")))
            for operator, names in zip(parts[::3], parts[1::3], strict=True)
        ]
        # From the right, since where an expression ends depends on what can follow it.
        pattern, leads = "", set[str]()
        for expression, literal in zip(self._expressions[::-1], parts[::-3], strict=True):
            end = re.escape(literal) + ("" if pattern else r"\Z")
            if leads and not literal:
                end = rf"(?=[{re.escape(''.join(leads))}]|\Z)"
            # Atomic, so that matching stays linear where variables could take the same text.
            pattern = f"(?>({expression.pattern}){end}){pattern}"
            leads = {expression.lead, *(() if literal else leads)} if expression.lead else set()
        self._pattern = re.compile(re.escape(opening) + pattern)

    def match(self, uri: str) -> dict[str, str] | None:
        if not (found := self._pattern.fullmatch(uri)):
            return None
        expanded = zip(self._expressions, found.groups(), strict=True)
        return {name: value for each, text in expanded for name, value in each.values(text).items()}
