"""The parameters of each method."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from lockstep_checker.arguments import WORD
from lockstep_checker.draft import Draft
from lockstep_checker.spec import facts
from lockstep_checker.spec.mirrored import mirrored
from lockstep_checker.wire.codec import ABSENT, as_object, dig
from lockstep_checker.wire.guard import MADE_UP
from lockstep_diff.mutation import Mutation, Setter, at, choice
from lockstep_diff.near_misses import NEAR_MISSES
from lockstep_diff.values import (
    FEW_JSON_VALUES,
    FEW_TEXTS,
    ILL_TYPED,
    INTEGERS,
    MEMBER_NAMES,
    NUMBERS,
    TEXTS,
    interleaved,
)

_LISTS = tuple(facts.LIST_MEMBERS)
_NAMED = tuple(facts.NAMED_BY)
_CALL, _GET, _READ = ("tools/call",), ("prompts/get",), ("resources/read",)
_COMPLETE, _LISTEN = ("completion/complete",), (facts.LISTEN,)
_CURSORS = [f"!{MADE_UP}!", "", "0", "-1", "MA==", "LTE=", "e30=", "bnVsbA==", "=", "9" * 30]
_URI_ENDINGS = [
    *(
        "://a/b",
        " is no URI",
        ":a",
        ":",
        ":///a",
        "://a:8080/b",
        "://a:99999/",
        "://[2001:db8::1]/a",
        "://A/B",
    ),
    *("://u@a/", "://a/b?c=d&e#f", "://a/%20", "://a/%2F", "://a/%00", "://a/%C3%A9", "://a/%FF"),
    *("://a/%25", "://a/b/", "://a//b", "://a/./b", "+v1.x://a", "://a/~!$&'()*+,;=", "://a#"),
    *("://a/" + "x" * 300, "://a/" + "x" * 2100, "://a/%", "://a/%zz", "://a/b c", "://a/é"),
    *("://a/{b}", "://[", "://a/\n", "://a/\\", "://a/😀"),
]
_REFERENCES = [
    *({"type": "ref/prompt", "name": name} for name in (MADE_UP, *MEMBER_NAMES[:2], "")),
    {"type": "ref/resource", "uri": f"{MADE_UP}://{{a}}"},
    {"type": "ref/tool", "name": MADE_UP},
]
_FILTERS = [
    {"toolsListChanged": True, "resourcesListChanged": False},
    {},
    {"toolsListChanged": False},
    {"promptsListChanged": True},
    {"resourcesListChanged": True},
    {"toolsListChanged": False, "promptsListChanged": True, "resourcesListChanged": False},
    {"resourceSubscriptions": []},
    {"resourceSubscriptions": [f"{MADE_UP}://a", f"{MADE_UP}://a"]},
    {"unknown": True},
    {"toolsListChanged": "false"},
    {"toolsListChanged": None},
    {"resourceSubscriptions": "a"},
]


def is_addressable(uri: str) -> bool:
    """Whether a change to it could send the server to another host, or to another file."""
    return re.match(r"(?i)(?:https?|wss?|s?ftps?|file|git|ssh|s3):|[^:]*\{", uri) is not None


def _name_key(draft: Draft) -> str:
    return facts.NAMED_BY.get(str(draft.message.get("method")), "name")


def _name(draft: Draft, value: Any) -> Draft:
    return draft.with_param(_name_key(draft), value)


def _made_up_name(draft: Draft, text: str) -> Draft:
    return _name(draft, f"{MADE_UP}-{text}")


def _missed_name(draft: Draft, miss: Callable[[str], str]) -> Draft:
    name = str(dig(draft.message, "params", _name_key(draft)))
    return draft if is_addressable(name) else _name(draft, miss(name))


def _ill_typed_name(draft: Draft, value: Any) -> Draft:
    changed = _name(draft, value)
    return changed if draft.legacy_version else changed.with_header(facts.NAME_HEADER, MADE_UP)


def _template_value(draft: Draft, value: str) -> Draft:
    uri = str(dig(draft.message, "params", "uri"))
    if uri in draft.surface.resources or MADE_UP in uri:
        return draft
    return _name(draft, uri.replace(WORD, quote(value.encode(errors="surrogatepass"), safe="")))


def _argument(*kinds: type) -> Setter:
    """Sets the first argument that now has one of these types, and mirrored ones before others."""

    def put(draft: Draft, value: Any) -> Draft:
        params = as_object(draft.message.get("params"))
        given = as_object(params.get("arguments"))
        tool = draft.surface.tools.get(str(params.get("name")), {})
        names = [*(path[0] for _, path, _ in mirrored(tool)), *given]
        name = next((name for name in names if type(given.get(name)) in kinds), None)
        return draft if name is None else at("params", "arguments", name)(draft, value)

    return put


def _extra(*path: str) -> Setter:
    return lambda draft, key: at("params", *path, key)(draft, "a")


def _watching(draft: Draft, pick: Callable[[list[str]], list[str]]) -> Draft:
    """Subscribes to some of the listed resources, where the server offers that."""
    uris = draft.surface.announcements.get("resourceSubscriptions")
    return (
        at("params", "notifications", "resourceSubscriptions")(draft, pick(uris)) if uris else draft
    )


_WATCHED: dict[str, Callable[[list[str]], list[str]]] = {
    "one": lambda uris: uris[:1],
    "one twice": lambda uris: uris[:1] * 2,
    "all": lambda uris: uris[::-1],
}
_WRONG_PARTS: dict[str, Any] = {"absent": ABSENT, "number": 5, "null": None, "array": []}
_COMPLETION_PARTS = {
    f"{'.'.join(path)} {name}": (path, value)
    for name, value in _WRONG_PARTS.items()
    for path in (
        *(("argument",), ("ref",), ("argument", "value"), ("argument", "name")),
        *(("ref", "type"), ("ref", "name"), ("context",)),
    )
}

MUTATIONS = (
    Mutation("cursor", at("params", "cursor"), [*_CURSORS, *FEW_TEXTS], on=_LISTS, domain="text"),
    Mutation("cursor-ill-typed", at("params", "cursor"), ILL_TYPED, on=_LISTS),
    Mutation(
        "name-made-up",
        _made_up_name,
        TEXTS,
        on=(*_GET, *_CALL),
        domain="text",
    ),
    Mutation("task-made-up", _made_up_name, FEW_TEXTS, on=facts.TASK_METHODS, domain="text"),
    Mutation("name-unlisted", _name, ["nothing", *MEMBER_NAMES, "", " ", "0", "null"], on=_NAMED),
    choice("name-near-miss", NEAR_MISSES, _missed_name, on=_NAMED),
    Mutation("name-ill-typed", _ill_typed_name, [5, ABSENT, None, True, [], {}, 0], on=_NAMED),
    Mutation("uri-made-up", lambda draft, end: _name(draft, MADE_UP + end), _URI_ENDINGS, on=_READ),
    Mutation("template-value", _template_value, TEXTS[:70], on=_READ, domain="text"),
    Mutation("prompt-argument", _argument(str), TEXTS, on=_GET, domain="text"),
    Mutation("tool-text", _argument(str), TEXTS, on=_CALL, domain="text"),
    Mutation("tool-number", _argument(int, float), interleaved(INTEGERS, NUMBERS), on=_CALL),
    Mutation("tool-flag", _argument(bool), [True, False, "true", 0], on=_CALL),
    Mutation(
        "argument-ill-typed", _argument(str, int, float), [ABSENT, *ILL_TYPED], on=_GET + _CALL
    ),
    Mutation(
        "argument-unknown",
        _extra("arguments"),
        ["unknown", "", "é", "_meta", *MEMBER_NAMES],
        on=_GET + _CALL,
    ),
    Mutation(
        "argument-value",
        at("params", "arguments", "unknown"),
        FEW_JSON_VALUES,
        on=_CALL,
        domain="json",
    ),
    Mutation("arguments", at("params", "arguments"), [*ILL_TYPED, ABSENT], on=_GET + _CALL),
    Mutation("param-unknown", _extra(), ["unknown", "", "meta", "Name", "id", *MEMBER_NAMES[:4]]),
    Mutation(
        "unsolicited-state",
        at("params", "requestState"),
        [MADE_UP, "", "e30=", "a.b.c", "é", 5, None, {}],
        on=facts.ROUND_TRIP_METHODS,
        only=("modern",),
    ),
    Mutation(
        "unsolicited-answers",
        at("params", "inputResponses"),
        [{}, {"a": {"action": "decline"}}, {"__proto__": {"action": "cancel"}}, {"a": 5}, [], None],
        on=facts.ROUND_TRIP_METHODS,
        only=("modern",),
    ),
    Mutation(
        "completion-value",
        at("params", "argument", "value"),
        ["zzz", "(a[*", *TEXTS[:70]],
        on=_COMPLETE,
        domain="text",
    ),
    Mutation("completion-ref", at("params", "ref"), _REFERENCES, on=_COMPLETE),
    Mutation("completion-argument", at("params", "argument", "name"), FEW_TEXTS[:16], on=_COMPLETE),
    Mutation(
        "completion-context",
        at("params", "context"),
        [{}, {"arguments": {}}, {"arguments": {"a": "é", "__proto__": ""}}, {"arguments": [1]}],
        on=_COMPLETE,
    ),
    choice(
        "completion-ill-typed",
        _COMPLETION_PARTS,
        lambda draft, part: at("params", *part[0])(draft, part[1]),
        on=_COMPLETE,
    ),
    choice("filter-resources", _WATCHED, _watching, on=_LISTEN),
    Mutation("filter", at("params", "notifications"), _FILTERS, on=_LISTEN),
    Mutation(
        "filter-ill-typed", at("params", "notifications"), [ABSENT, *ILL_TYPED[:5]], on=_LISTEN
    ),
    Mutation(
        "level",
        at("params", "level"),
        [*reversed(facts.LOG_LEVELS), "loud", "INFO", "warn", "", "constructor", 3, None, ABSENT],
        on=("logging/setLevel",),
        only=("legacy",),
    ),
)
