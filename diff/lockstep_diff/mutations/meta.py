"""`_meta`: the version, the client's identity and capabilities, and keys of any other kind."""

from typing import Any

from lockstep_checker.draft import Draft
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import CAPABILITIES_KEY, CLIENT_INFO_KEY, VERSION_KEY
from lockstep_checker.wire.codec import ABSENT, as_object, dig
from lockstep_diff.mutation import Mutation, Setter, at, choice
from lockstep_diff.near_misses import NEAR_MISSES
from lockstep_diff.values import (
    FEW_JSON_VALUES,
    FEW_TEXTS,
    ILL_FORMED_KEYS,
    ILL_TYPED,
    INTEGERS,
    JSON_VALUES,
    MEMBER_NAMES,
    META_KEYS,
    NUMBERS,
    TEXTS,
)

_MODERN = ("modern",)
_KEY = "meta-key"
_VERSIONS = [
    *("2099-01-01", "2026-07-29", "2026-07-27", "1900-01-01", "2026-07-28-draft", "2026-7-28"),
    *("2026-07-28T00:00:00Z", "20260728", "2026/07/28", "2026-07", "2026-08-01", "2026-06-30"),
    *("9999-99-99", "2026-02-30", "2027-07-28", "2026-07-280", "latest", "DRAFT-2026-v1", "1.0"),
    *facts.LEGACY_VERSIONS,
    *FEW_TEXTS[:24],
]
_ICON = {"src": "data:image/png;base64,AA==", "mimeType": "image/png", "sizes": ["any", "1x1"]}
_CLIENT_DETAILS = [
    {"title": "A title"},
    {"description": "Line one\nand two"},
    {"websiteUrl": "https://client.invalid:8443/a?b=c#d"},
    {"icons": []},
    {"icons": [_ICON, {"src": "https://client.invalid/i.svg", "theme": "dark"}]},
    {"title": "", "description": ""},
    {"unknown": {"a": [None]}},
    {"websiteUrl": "http://[2001:db8::1]/"},
    *({name: "a"} for name in MEMBER_NAMES[:3]),
]
_CAPABILITIES = [
    {"roots": {}},
    {"elicitation": {}},
    {"sampling": {}},
    {"experimental": {}},
    {"extensions": {}},
    {"elicitation": {"form": {}, "url": {}}},
    {"elicitation": {"url": {}}},
    {"elicitation": {"form": {"unknown": True}}},
    {"sampling": {"context": {}, "tools": {}}},
    {"roots": {"listChanged": True}},
    {"roots": {"listChanged": False}},
    {"extensions": {facts.TASKS_EXTENSION: {}}},
    {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}},
    {"extensions": {f"com.example/e{number}": {} for number in range(70)}},
    {"roots": {}, "sampling": {}, "elicitation": {}, "experimental": {}, "extensions": {}},
    *({"unknown": value} for value in ILL_TYPED[:7]),
    *({name: {}} for name in MEMBER_NAMES[:4]),
]
_ILL_TYPED_CAPABILITIES: list[Any] = [
    *ILL_TYPED,
    *({name: value} for name in ("roots", "elicitation", "extensions") for value in (None, True)),
    {"experimental": {"a": 1}},
    {"extensions": {"unprefixed": {}}},
    {"sampling": []},
]
_TRACE = "0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7"
_TRACE_CONTEXTS = [
    {"traceparent": f"00-{_TRACE}-01"},
    {"traceparent": f"00-{_TRACE}-00", "tracestate": "a=b,c@d=e f"},
    {"traceparent": f"01-{_TRACE}-ff-later"},
    {"baggage": "a=b%20c;p=1, d=%F0%9F%98%80"},
    {"tracestate": "", "baggage": ""},
    {"tracestate": "a=b"},
    {"traceparent": f"00-{'f' * 32}-{'f' * 16}-03"},
    {"traceparent": "a", "baggage": "%"},
    {"traceparent": 5},
]


def _in_meta(*path: str) -> Setter:
    return at("params", "_meta", *path)


def _merged_into(*path: str) -> Setter:
    def put(draft: Draft, members: Any) -> Draft:
        old = as_object(dig(draft.message, "params", "_meta", *path))
        return _in_meta(*path)(draft, {**old, **members})

    return put


def _as_key(draft: Draft, key: str) -> Draft:
    return draft.with_meta(key, "a")


def _moved(key: str, put: Setter) -> Any:
    """The field is there, but not where it belongs."""
    return lambda d: put(d.with_meta(key, ABSENT), dig(d.message, "params", "_meta", key))


_MISSING = {
    "capabilities": lambda draft: draft.with_meta(CAPABILITIES_KEY, ABSENT),
    "version": lambda draft: draft.with_meta(VERSION_KEY, ABSENT),
    "all": lambda draft: draft.with_param("_meta", ABSENT),
    "empty": lambda draft: draft.with_param("_meta", {}),
    "capabilities unprefixed": _moved(CAPABILITIES_KEY, _in_meta("clientCapabilities")),
    "version unprefixed": _moved(VERSION_KEY, _in_meta("protocolVersion")),
    "capabilities in lower case": _moved(CAPABILITIES_KEY, _in_meta(CAPABILITIES_KEY.lower())),
    "version in lower case": _moved(VERSION_KEY, _in_meta(VERSION_KEY.lower())),
    "capabilities in params": _moved(CAPABILITIES_KEY, at("params", "capabilities")),
    "capabilities inherited": _moved(CAPABILITIES_KEY, _in_meta("__proto__", CAPABILITIES_KEY)),
    "capabilities and client": lambda draft: draft.with_meta(CAPABILITIES_KEY, ABSENT).with_meta(
        CLIENT_INFO_KEY, ABSENT
    ),
}


def _modern(name: str, put: Setter, values: list[Any], **details: Any) -> Mutation:
    return Mutation(name, put, values, only=_MODERN, **details)


def _greeting(name: str, values: list[Any], *path: str) -> Mutation:
    """What a legacy client says once, in its handshake."""
    return Mutation(name, at("params", *path), values, on=("initialize",), only=("legacy",))


MUTATIONS = (
    _modern("version", _in_meta(VERSION_KEY), _VERSIONS, domain="text"),
    choice(
        "version-near-miss",
        NEAR_MISSES,
        lambda draft, miss: draft.with_meta(VERSION_KEY, miss(facts.MODERN_VERSION)),
        only=_MODERN,
    ),
    _modern("version-ill-typed", _in_meta(VERSION_KEY), [20260728, None, [facts.MODERN_VERSION]]),
    choice("meta-missing", _MISSING, only=_MODERN),
    Mutation("meta-ill-typed", at("params", "_meta"), ["a", None, [], 5, True, {}]),
    Mutation(_KEY, _as_key, META_KEYS, slot="key", domain="key"),
    Mutation("meta-key-ill-formed", _as_key, ILL_FORMED_KEYS, domain="text"),
    Mutation(
        "meta-value", _in_meta("com.example/value"), JSON_VALUES, "value", domain="json", like=_KEY
    ),
    Mutation(
        "meta-many-keys",
        lambda draft, count: _merged_into()(draft, {f"a/k{n}": n for n in range(count)}),
        [10, 40, 300, 1100],
        slot="keys",
        like=_KEY,
    ),
    Mutation("trace-context", _merged_into(), _TRACE_CONTEXTS, slot="trace", like=_KEY),
    Mutation("progress-integer", _in_meta("progressToken"), INTEGERS, "token", domain="integer"),
    Mutation(
        "progress-string",
        _in_meta("progressToken"),
        FEW_TEXTS,
        "token",
        domain="text",
        like="progress-integer",
    ),
    Mutation("progress-ill-typed", _in_meta("progressToken"), [*NUMBERS[:4], None, True, [], {}]),
    _modern("log-level", _in_meta(facts.LOG_LEVEL_KEY), list(facts.LOG_LEVELS), slot="level"),
    _modern(
        "log-level-unknown",
        _in_meta(facts.LOG_LEVEL_KEY),
        ["loud", "INFO", "warn", "", "trace", "fatal", "info ", "constructor", "0", 3, None],
    ),
    _modern("client-absent", _in_meta(CLIENT_INFO_KEY), [ABSENT], slot="client", is_last=True),
    _modern("client-name", _in_meta(CLIENT_INFO_KEY, "name"), TEXTS, slot="client", domain="text"),
    _modern(
        "client-version",
        _in_meta(CLIENT_INFO_KEY, "version"),
        ["2", "v1", "1.2.3-rc.1+b", "0.0.0", "1.2.3.4", "99999999999.0", *FEW_TEXTS],
        slot="client-version",
        domain="text",
    ),
    _modern("client-details", _merged_into(CLIENT_INFO_KEY), _CLIENT_DETAILS, slot="details"),
    _modern(
        "client-ill-typed",
        _in_meta(CLIENT_INFO_KEY),
        [*ILL_TYPED[:6], {"name": "a"}, {"name": 1, "version": 1}, {"name": None, "version": "1"}],
    ),
    _modern("capabilities", _merged_into(CAPABILITIES_KEY), _CAPABILITIES, slot="capabilities"),
    _modern(
        "capability-name",
        lambda draft, name: _in_meta(CAPABILITIES_KEY, "experimental", name)(draft, {}),
        FEW_TEXTS,
        slot="experimental",
        domain="text",
    ),
    _modern(
        "capability-setting",
        _in_meta(CAPABILITIES_KEY, "extensions", "com.example/extension", "setting"),
        FEW_JSON_VALUES,
        slot="extension",
        domain="json",
    ),
    _greeting("greeting-capabilities", _CAPABILITIES, "capabilities"),
    _greeting("greeting-client-name", ["A client", *TEXTS], "clientInfo", "name"),
    _greeting("greeting-client-version", FEW_TEXTS, "clientInfo", "version"),
    _modern("capabilities-ill-typed", _in_meta(CAPABILITIES_KEY), _ILL_TYPED_CAPABILITIES),
)
