"""Ways to get a name or a token almost right, each of which some sloppy comparison accepts."""

from collections.abc import Callable
from urllib.parse import quote

from lockstep_checker.wire.guard import MADE_UP


def _at_end(text: str) -> str:
    return text[:-1] + ("b" if text.endswith("a") else "a")


def _in_middle(text: str) -> str:
    half = len(text) // 2 + 1
    return _at_end(text[:half]) + text[half:]


NEAR_MISSES: dict[str, Callable[[str], str]] = {
    "another": lambda _: f"{MADE_UP}-other",
    "upper case": str.upper,
    "longer": lambda text: text + "x",
    "shorter": lambda text: text[:-1],
    "empty": lambda _: "",
    "trailing space": lambda text: text + " ",
    "leading BOM": lambda text: "\ufeff" + text,
    "last letter": _at_end,
    "trailing slash": lambda text: text + "/",
    "prefixed": lambda text: "x" + text,
    "capitalised": lambda text: text[:1].swapcase() + text[1:],
    "leading space": lambda text: " " + text,
    "trailing newline": lambda text: text + "\n",
    "trailing NUL": lambda text: text + "\0x",
    "percent-encoded": lambda text: "".join(f"%{byte:02X}" for byte in _bytes(text[:1])) + text[1:],
    "URL-encoded": lambda text: quote(_bytes(text), safe=""),
    "listed": lambda text: f"{text}, x",
    "listed last": lambda text: f"x,{text}",
    "with a parameter": lambda text: text + ";a=b",
    "quoted": lambda text: f'"{text}"',
    "middle letter": _in_middle,
    "first half": lambda text: text[: len(text) // 2],
    "second half": lambda text: text[len(text) // 2 :],
    "other separator": lambda text: text.translate(str.maketrans("/-_", "._-")),
    "doubled slash": lambda text: text.replace("/", "//"),
    "full width": lambda text: text[:-1] + "".join(chr(ord(c) % 128 + 0xFEE0) for c in text[-1:]),
    "zero width": lambda text: text + "\u200b",
    "wildcard": lambda _: "*",
    "pattern": lambda text: text[:-1] + ".",
    "with a query": lambda text: text + "?a=b",
    "with a fragment": lambda text: text + "#a",
}


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
