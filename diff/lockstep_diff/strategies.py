"""Hypothesis strategies for MCP messages. They also feed the random part of `diff`.

@given(requests("tools/list"))
def test_any_envelope_is_served(request): ...
"""

from collections.abc import Mapping
from typing import Any

from hypothesis import strategies as st

from lockstep_checker.spec import facts
from lockstep_checker.wire.codec import Json
from lockstep_diff.values import META_KEYS, TEXTS

_LETTERS = "abcxyzABZ"


def texts() -> st.SearchStrategy[str]:
    """Any Unicode text, often made of pieces that programs mishandle. No lone surrogates."""
    pieces = [text for text in TEXTS if len(text) < 300 and _is_unicode(text)]
    any_text = st.text(st.characters(exclude_categories=["Cs"]))
    return any_text | st.lists(st.sampled_from(pieces), min_size=1, max_size=3).map("".join)


def _is_unicode(text: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in text)


def integers() -> st.SearchStrategy[int]:
    """Integers that every JSON parser holds exactly, often next to a power of two or ten."""
    powers = [2**bits for bits in range(53)] + [10**digits for digits in range(16)]
    near = st.tuples(st.sampled_from(powers), st.integers(-2, 2), st.sampled_from((1, -1)))
    safe = st.integers(-facts.MAX_SAFE_INTEGER, facts.MAX_SAFE_INTEGER)
    return safe | near.map(lambda parts: (parts[0] + parts[1]) * parts[2])


def request_ids() -> st.SearchStrategy[int | str]:
    """Every legal id, and so every legal progress token."""
    return integers() | texts()


def json_values() -> st.SearchStrategy[Any]:
    numbers = integers() | st.floats(-1e15, 1e15, allow_subnormal=False)
    return st.recursive(
        st.none() | st.booleans() | numbers | texts(),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts(), inner, max_size=4),
        max_leaves=6,
    )


def meta_keys() -> st.SearchStrategy[str]:
    """Well-formed `_meta` keys to which MCP gives no meaning."""
    label = st.text(_LETTERS + "09-", max_size=6).map(lambda middle: f"a{middle}z")
    prefix = st.lists(label, min_size=1, max_size=4).map(lambda labels: ".".join(labels) + "/")
    name = st.text(_LETTERS + "09._-", max_size=12).map(lambda text: text.strip("._-"))
    made = st.tuples(st.just("") | prefix, name).map("".join)
    return st.sampled_from(META_KEYS) | made


def client_capabilities() -> st.SearchStrategy[Json]:
    def some(*names: str) -> st.SearchStrategy[Json]:
        return st.fixed_dictionaries({}, optional=dict.fromkeys(names, st.builds(dict)))

    options = st.dictionaries(texts(), json_values(), max_size=2)
    extension_names = meta_keys().filter(lambda key: "/" in key)
    return st.fixed_dictionaries(
        {},
        optional={
            "roots": some(),
            "sampling": some("context", "tools"),
            "elicitation": some("form", "url"),
            "experimental": st.dictionaries(texts(), options, max_size=2),
            "extensions": st.dictionaries(extension_names, options, max_size=2),
        },
    )


def metas() -> st.SearchStrategy[Json]:
    """A valid `_meta` for a 2026-07-28 request."""
    known = st.fixed_dictionaries(
        {
            facts.VERSION_KEY: st.just(facts.MODERN_VERSION),
            facts.CAPABILITIES_KEY: client_capabilities(),
        },
        optional={
            facts.CLIENT_INFO_KEY: st.fixed_dictionaries({"name": texts(), "version": texts()}),
            facts.LOG_LEVEL_KEY: st.sampled_from(facts.LOG_LEVELS),
            "progressToken": request_ids(),
        },
    )
    others = st.dictionaries(meta_keys(), json_values(), max_size=3)
    return st.builds(lambda first, second: {**first, **second}, others, known)


def requests(
    method: str = facts.DISCOVER, params: Mapping[str, Any] | None = None
) -> st.SearchStrategy[Json]:
    """This request, in every envelope that 2026-07-28 allows."""

    def request(request_id: int | str, meta: Json) -> Json:
        members = {**(params or {}), "_meta": meta}
        return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": members}

    return st.builds(request, request_ids(), metas())
