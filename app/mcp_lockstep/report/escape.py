"""Keeps a server's text from acting on whatever shows it."""

import json
import re

# Controls, line separators, invisible and direction-changing marks, and what UTF-8 or XML refuse.
_UNSAFE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff\ufffe\uffff]"
)
# CI runners obey "::name" at the start of a line, and "##[name]" or "##vso[name]" anywhere in it.
_LEADING_COLONS = re.compile(r"^((?:[^\S\n]|\x1b\[[\d;]*m)*):(?=:)", re.MULTILINE)
_BRACKET_COMMAND = re.compile(r"#(?=#(?:vso)?\[)", re.IGNORECASE)


def visible(text: str) -> str:
    """Spell out every character that would not show as itself. Line breaks stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return visible(text).replace("\n", r"\n")


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)"


def without_ci_commands(document: str, hash_as: str = "# ", colon_as: str = ": ") -> str:
    """Break up what a CI runner would obey if the document were printed in its log."""
    document = _LEADING_COLONS.sub(lambda found: found[1] + colon_as, document)
    return _BRACKET_COMMAND.sub(lambda _: hash_as, document)


def log_line(text: str) -> str:
    """For stderr, which a terminal or a CI runner reads."""
    return without_ci_commands(one_line(text))


def markup_without_ci_commands(document: str) -> str:
    return without_ci_commands(document, hash_as="&#35;", colon_as="&#58;")


def json_document(value: object) -> str:
    """ASCII, so it is safe on a terminal, and a lone surrogate survives."""
    return without_ci_commands(json.dumps(value, indent=2), hash_as=r"\u0023") + "\n"
