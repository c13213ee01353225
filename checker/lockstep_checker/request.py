"""What a message asks, read from the bytes sent and never from how they were made."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lockstep_checker.spec import facts, syntax
from lockstep_checker.spec.facts import Era
from lockstep_checker.spec.params import LEGACY_PARAMS, MODERN_PARAMS
from lockstep_checker.spec.shapes import ClientCapabilities, Icon, Implementation, misfit
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dig
from lockstep_checker.wire.exchange import Exchange, Sent
from lockstep_checker.wire.oddities import Oddity, read_body

if TYPE_CHECKING:
    from lockstep_checker.surface import Surface

ENVELOPE_MEMBERS = frozenset(("jsonrpc", "id", "method", "params"))
_LONGEST_TYPED = 40
_MAY_BE_DROPPED = frozenset(Oddity) - {
    *(Oddity.LONG, Oddity.DEEP, Oddity.BIG_NUMBER, Oddity.LONE_SURROGATE)
}


class Kind(Enum):
    REQUEST = auto()
    NOTIFICATION = auto()
    BAD_ID = auto()
    """A request whose id is neither a string nor an integer."""
    RESPONSE = auto()
    BATCH = auto()
    INVALID = auto()
    """JSON, but no JSON-RPC message."""
    NOT_JSON = auto()
    BLANK = auto()
    NOT_POST = auto()


@dataclass(frozen=True)
class Session:
    """What a legacy handshake settled."""

    version: str
    id: str | None
    client_capabilities: Json
    server_capabilities: Json


class Request:
    def __init__(
        self, sent: Sent, surface: Surface, session: Session | None = None, in_doubt: bool = False
    ) -> None:
        self.sent, self.surface, self.session = sent, surface, session
        self.in_doubt = in_doubt
        """Whether earlier messages may have fixed this stdio process in the legacy era."""
        self.earlier: Sequence[Exchange] = ()
        """The steps before it, if it is part of a case."""
        self.is_http = surface.transport == "http"
        self.value, self.oddities = read_body(sent.body, is_line=not self.is_http)
        self.is_json = self.value is not ABSENT
        self.message = as_object(self.value)
        self.id: Any = self.message.get("id")
        method = self.message.get("method")
        self.method: str = method if isinstance(method, str) else ""
        self.params = as_object(self.message.get("params"))
        self.meta = as_object(self.params.get("_meta"))
        self.version: Any = self.meta.get(facts.VERSION_KEY, ABSENT)
        self.kind = self._kind()
        self.is_request = self.kind is Kind.REQUEST
        self.is_listen = self.method == facts.LISTEN
        self.name: Any = self.params.get(facts.NAMED_BY.get(self.method, "name"))
        """The tool, prompt, resource or task that it is about."""
        self.headers: dict[str, list[str]] = {}
        for name, value in sent.headers if self.is_http else ():
            self.headers.setdefault(name.lower(), []).append(value.strip(" \t"))

    def _kind(self) -> Kind:
        message = self.message
        if self.is_http and self.sent.verb != "POST":
            return Kind.NOT_POST
        if not self.is_json:
            return Kind.NOT_JSON if self.sent.body.strip() else Kind.BLANK
        if isinstance(self.value, list) and self.value:
            return Kind.BATCH
        if "result" in message or "error" in message:
            return Kind.RESPONSE
        if message.get("jsonrpc") != "2.0" or not isinstance(message.get("method"), str):
            return Kind.INVALID
        if "id" not in message:
            return Kind.NOTIFICATION
        return Kind.REQUEST if type(self.id) in (str, int) else Kind.BAD_ID

    def header_values(self, name: str) -> list[str]:
        return self.headers.get(name.lower(), [])

    def header(self, name: str) -> str | None:
        values = self.headers.get(name.lower())
        return values[0] if values else None

    @property
    def is_marked_modern(self) -> bool:
        """Whether a dual-era server has to read it as a modern request."""
        if not self.is_http:
            return isinstance(self.version, str) and self.version not in facts.LEGACY_VERSIONS
        marks = self.header_values(facts.VERSION_HEADER)
        if len(marks) != 1:
            return False
        if facts.MODERN_VERSION in (marks[0], self.version):
            return bool(marks[0])
        return bool(marks[0]) and marks[0] == self.version and marks[0] not in facts.LEGACY_VERSIONS

    @cached_property
    def era(self) -> Era:
        """Read it only once the survey is over, since it rests on the server's era."""
        server = self.surface.era
        if server == "modern" or server is None:
            return Era.MODERN
        if self.session is not None:
            is_mixed = server == "dual" and (self.version is not ABSENT or self.is_marked_modern)
            return Era.UNSETTLED if is_mixed else Era.LEGACY
        if self.method == "initialize" and self.version is ABSENT and not self.is_marked_modern:
            return Era.LEGACY
        is_modern = server == "dual" and self.is_marked_modern and not self.in_doubt
        return Era.MODERN if is_modern else Era.UNSETTLED

    @property
    def capabilities(self) -> Json:
        """What the client has declared for this request."""
        if self.era is Era.LEGACY and self.session is not None:
            return self.session.client_capabilities
        return as_object(self.meta.get(facts.CAPABILITIES_KEY))

    @property
    def has_scalar_params(self) -> bool:
        return not isinstance(self.message.get("params", {}), dict | list)

    @cached_property
    def is_owed(self) -> bool:
        """Whether any server has to answer it, if only with an error."""
        return (
            self.is_request
            and self.oddities.isdisjoint(_MAY_BE_DROPPED)
            and not self.has_scalar_params
            and not self.method.startswith("notifications/")
        )

    @cached_property
    def may_be_unread(self) -> bool:
        """Whether a server may fail to read it as a request, and so not know its id."""
        if self.kind not in (Kind.REQUEST, Kind.NOTIFICATION) or self.oddities:
            return True
        if not isinstance(self.message.get("params", {}), dict):
            return True
        return not self.message.keys() <= ENVELOPE_MEMBERS or self.has_ill_formed_meta

    @cached_property
    def has_ill_formed_meta(self) -> bool:
        if not isinstance(self.params.get("_meta", {}), dict):
            return True
        return not all(_is_well_formed(key, value) for key, value in self.meta.items())

    @property
    def params_shape(self) -> Any:
        return (LEGACY_PARAMS if self.era is Era.LEGACY else MODERN_PARAMS).get(self.method)

    @cached_property
    def params_misfit(self) -> str | None:
        """How `params` breaks its method's schema, with null taken as absent."""
        if self.params_shape is None or not self.is_request:
            return None
        if self.message.get("params") not in (None, []) and not self.params:
            return None if self.message["params"] == {} else "`params` is not an object"
        return misfit({k: v for k, v in self.params.items() if v is not None}, self.params_shape)

    @property
    def has_issued_cursor(self) -> bool:
        listing, cursor = self.surface.listings.get(self.method), self.params.get("cursor")
        return listing is not None and isinstance(cursor, str) and cursor in listing.cursors

    @property
    def is_plain_call(self) -> bool:
        return self.method == "tools/call" and not self.may_be_unread

    @cached_property
    def gist(self) -> tuple[str, str]:
        """Equal for requests that ask for the same thing in different envelopes."""
        if self.method in facts.LIST_MEMBERS or self.method in (facts.DISCOVER, facts.LISTEN):
            return self.method, ""
        asked = {key: value for key, value in self.params.items() if key != "_meta" and value != {}}
        if self.method == "completion/complete" and _is_being_typed(
            dig(asked, "argument", "value")
        ):
            asked["argument"] = {**asked["argument"], "value": ""}
        try:
            return self.method, json.dumps(asked, sort_keys=True)
        except RecursionError:
            return self.method, "too deep"

    @property
    def has_served_twin(self) -> bool:
        """Whether the server has served the same thing when it was asked plainly."""
        return self.gist in self.surface.served


def _is_being_typed(value: Any) -> bool:
    """Letters and digits, which no check of a completion's input could object to."""
    is_short = isinstance(value, str) and len(value) < _LONGEST_TYPED
    return is_short and value.isascii() and value.isalnum()


def _is_well_formed(key: str, value: Any) -> bool:
    if key in (facts.VERSION_KEY, facts.LOG_LEVEL_KEY):
        return isinstance(value, str)
    if key == facts.CAPABILITIES_KEY:
        extensions = as_object(as_object(value).get("extensions"))
        are_named_well = all("/" in name and syntax.is_meta_key(name) for name in extensions)
        return are_named_well and misfit(value, ClientCapabilities) is None
    if key == facts.CLIENT_INFO_KEY:
        return misfit(value, Implementation) is None and _has_sound_links(value)
    if key == "progressToken":
        return type(value) in (str, int)
    if key in syntax.TRACE_FORMATS:
        return syntax.TRACE_FORMATS[key](value)
    return syntax.is_meta_key(key) and not syntax.is_reserved_key(key)


def _has_sound_links(info: Json) -> bool:
    if "websiteUrl" in info and not syntax.is_uri(info["websiteUrl"]):
        return False
    return "icons" not in info or (
        misfit(info["icons"], list[Icon]) is None
        and all(syntax.is_uri(icon["src"]) for icon in info["icons"])
    )
