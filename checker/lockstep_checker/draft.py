"""A message being written. Each change gives a new draft, and headers follow the body."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lockstep_checker.spec import facts
from lockstep_checker.spec.mirrored import mirrored
from lockstep_checker.spec.syntax import is_header_safe
from lockstep_checker.surface import Surface
from lockstep_checker.target import Headers
from lockstep_checker.wire.codec import ABSENT, Json, as_object, dig, dump, encode_header_value
from lockstep_checker.wire.exchange import Sent
from lockstep_checker.wire.guard import CLIENT_NAME

CLIENT_INFO = {"name": CLIENT_NAME, "version": "1.0.0"}
_CONTENT_HEADERS = (
    ("Content-Type", facts.JSON_TYPE),
    ("Accept", f"{facts.JSON_TYPE}, {facts.SSE_TYPE}"),
)


@dataclass(frozen=True)
class Draft:
    message: Json
    surface: Surface
    legacy_version: str | None = None
    """Set for a message of a legacy session, which has no routing headers."""
    verb: str = "POST"
    header_edits: tuple[tuple[str, Any], ...] = ()
    spelling: Callable[[bytes], bytes] | None = None

    def with_member(self, key: str, value: Any) -> Draft:
        """Here and below, ABSENT removes."""
        return replace(self, message=_set(self.message, key, value))

    def with_param(self, key: str, value: Any) -> Draft:
        return self.with_member("params", _set(as_object(self.message.get("params")), key, value))

    def with_meta(self, key: str, value: Any) -> Draft:
        meta = as_object(dig(self.message, "params", "_meta"))
        return self.with_param("_meta", _set(meta, key, value))

    def with_header(self, name: str, value: Any) -> Draft:
        return replace(self, header_edits=(*self.header_edits, (name, value)))

    def spelled(self, spelling: Callable[[bytes], bytes]) -> Draft:
        """Rewrite the body's bytes, leaving the headers as they were."""
        return replace(self, spelling=spelling)

    def as_notification(self) -> Draft:
        return self.with_member("id", ABSENT)

    def as_bodiless(self, verb: str) -> Draft:
        bare = replace(self, verb=verb).spelled(lambda _: b"")
        for name in ("Content-Type", facts.METHOD_HEADER):
            bare = bare.with_header(name, ABSENT)
        return bare

    def render(self) -> Sent:
        body = dump(self.message)
        if self.spelling is not None:
            body = self.spelling(body)
        if self.surface.transport != "http":
            return Sent(body)
        headers = self._standard_headers()
        for name, value in self.header_edits:
            headers = tuple(pair for pair in headers if pair[0].lower() != name.lower())
            if value is not ABSENT:
                headers += ((name, value),)
        return Sent(body, self.verb, headers)

    def _standard_headers(self) -> Headers:
        method, params = self.message.get("method"), as_object(self.message.get("params"))
        if self.legacy_version is not None:
            if method == "initialize":
                return _CONTENT_HEADERS
            return (*_CONTENT_HEADERS, (facts.VERSION_HEADER, self.legacy_version))
        version = dig(params, "_meta", facts.VERSION_KEY)
        headers = [
            *_CONTENT_HEADERS,
            (facts.VERSION_HEADER, version if is_header_safe(version) else facts.MODERN_VERSION),
        ]
        if not isinstance(method, str) or not is_header_safe(method):
            return tuple(headers)
        headers.append((facts.METHOD_HEADER, method))
        if method in facts.NAMED_BY and isinstance(name := params.get(facts.NAMED_BY[method]), str):
            headers.append((facts.NAME_HEADER, encode_header_value(name)))
            tool = self.surface.tools.get(name, {}) if method == "tools/call" else {}
            for header, path, _ in mirrored(tool):
                value = dig(params.get("arguments"), *path)
                if isinstance(value, str | int | float):
                    headers.append((header, encode_header_value(value)))
        return tuple(headers)


def modern_draft(
    surface: Surface, request_id: Any, method: str, params: Json, capabilities: Json
) -> Draft:
    meta = {
        facts.VERSION_KEY: facts.MODERN_VERSION,
        facts.CAPABILITIES_KEY: capabilities,
        facts.CLIENT_INFO_KEY: CLIENT_INFO,
        **params.get("_meta", {}),
    }
    return Draft(_message(request_id, method, {**params, "_meta": meta}), surface)


def legacy_draft(surface: Surface, request_id: Any, method: str, params: Json) -> Draft:
    return Draft(_message(request_id, method, params), surface, surface.legacy_version)


def _message(request_id: Any, method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def _set(members: Json, key: str, value: Any) -> Json:
    if value is ABSENT:
        return {name: old for name, old in members.items() if name != key}
    return {**members, key: value}
