"""The forms and links that a server puts before the user."""

import ipaddress
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from lockstep_checker.answers import ELICIT
from lockstep_checker.rule import ASIDES, BOTH, RESULTS, Stage, Verdicts, watch
from lockstep_checker.rules.asides import requests_in
from lockstep_checker.rules.input_required import ROUND_TRIPS, asks, has_plain_capabilities
from lockstep_checker.scenarios.askers import ask_with_less, find_askers
from lockstep_checker.spec import facts, syntax
from lockstep_checker.spec.inputs import ElicitRequestFormParams, ElicitRequestURLParams
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import Json, as_object, dig, show
from lockstep_checker.wire.exchange import Exchange

NO_FORM = "needs --allow-tool for a tool that shows a form"
_NO_URL = "needs --allow-tool for a tool that sends the user to a URL"
_DEVELOPMENT_ENDINGS = (".localhost", ".local", ".test", ".internal", ".invalid")
# A URL may also be an example, or the thing that the question is about.
_LINK = re.compile(
    r"(?i)\]\(https?://|<a\s+href=|\b(?:click|visit|go to|see|read|follow|(?:sign|log) ?in)\b"
    r"(?:(?!e\.g\.|example:|such as)[^.?\n]){0,60}?https?://(?![^\s]*\?(?:\s|$))"
)


def forms_in(exchange: Exchange) -> Iterator[Json]:
    return (params for params in requests_in(exchange, ELICIT) if params.get("mode") != "url")


def _visits_in(exchange: Exchange) -> Iterator[Json]:
    return (params for params in requests_in(exchange, ELICIT) if params.get("mode") == "url")


def fields_of(form: Json) -> Json:
    return as_object(dig(form, "requestedSchema", "properties"))


@watch(
    "MCP400",
    "elicitation-mode-undeclared",
    "elicit.mode-declared",
    on=ROUND_TRIPS,
    title="An elicitation uses a mode that the client did not declare",
    fix="Check `elicitation.form` or `elicitation.url`; an empty object means form only.",
    needs=NO_FORM,
    unless=("MCP373", "MCP149"),
    stage=Stage.CALLS,
    traffic=(ask_with_less,),
)
def elicitation_mode_undeclared(exchange: Exchange) -> Verdicts:
    if not asks(exchange) or not has_plain_capabilities(exchange):
        return
    declared = exchange.request.capabilities.get("elicitation")
    for params in requests_in(exchange, ELICIT) if isinstance(declared, dict) else ():
        modes = sorted(as_object(declared).keys() & {"form", "url"}) or ["form"]
        mode = "url" if params.get("mode") == "url" else "form"
        yield None if mode in modes else f"A client with only {modes[0]} mode got {mode} mode."


@watch(
    "MCP401",
    "form-shape",
    "elicit.form-shape",
    on=(RESULTS, ASIDES),
    title="A form elicitation is malformed",
    fix="Give it a `message`, and a `requestedSchema` of type `object` with `properties`.",
    eras=BOTH,
    needs=NO_FORM,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def form_shape(exchange: Exchange) -> Verdicts:
    for form in forms_in(exchange):
        problem = misfit(form, ElicitRequestFormParams)
        yield problem and f"{problem}."


def _is_flat(field: Any) -> bool:
    if dig(field, "type") == "array":
        return isinstance(dig(field, "items", "enum") or dig(field, "items", "anyOf"), list)
    return dig(field, "type") in ("string", "number", "integer", "boolean")


@watch(
    "MCP402",
    "form-not-flat",
    "elicit.flat-schema",
    on=(RESULTS, ASIDES),
    title="A form has a field that clients cannot show",
    fix="Give each field one `type`: string, number, integer, boolean, or an array of choices.",
    owner="application",
    eras=BOTH,
    needs=NO_FORM,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def form_not_flat(exchange: Exchange) -> Verdicts:
    for form in forms_in(exchange):
        for name, field in fields_of(form).items():
            yield None if _is_flat(field) else f"The field {show(name)} is {show(field)}."


@watch(
    "MCP403",
    "form-has-link",
    "elicit.form-no-links",
    on=(RESULTS, ASIDES),
    title="A form asks the user to follow a link",
    fix="Send the user to a page with URL mode, in which the client shows and checks the address.",
    owner="application",
    eras=BOTH,
    since=facts.LEGACY_VERSION,
    needs=NO_FORM,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def form_has_link(exchange: Exchange) -> Verdicts:
    for form in forms_in(exchange):
        texts = {"The message": str(form.get("message"))}
        for name, field in fields_of(form).items():
            texts[f"The field {show(name)}"] = f"{dig(field, 'title')}\n{dig(field, 'description')}"
        for place, text in texts.items():
            yield f"{place} holds a link." if _LINK.search(text) else None


@watch(
    "MCP404",
    "url-elicitation-shape",
    "elicit.url-shape",
    on=(RESULTS, ASIDES),
    title="A URL elicitation is malformed",
    fix="Give it a `message`, and an absolute `url`.",
    eras=BOTH,
    needs=_NO_URL,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def url_elicitation_shape(exchange: Exchange) -> Verdicts:
    for visit in _visits_in(exchange):
        if problem := misfit(visit, ElicitRequestURLParams):
            yield f"{problem}."
        else:
            # Browsers take a query or a path that is not escaped.
            origin = "/".join(re.split("[?#]", visit["url"])[0].split("/")[:3])
            is_absolute = syntax.is_uri(origin.encode("ascii", "replace").decode())
            yield None if is_absolute else "Its `url` is not an absolute URL."


def _public_plain_host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    host = (parts.hostname or "") if parts.scheme == "http" else ""
    try:
        return host if ipaddress.ip_address(host).is_global else None
    except ValueError:
        return host if "." in host and not host.endswith(_DEVELOPMENT_ENDINGS) else None


@watch(
    "MCP405",
    "url-elicitation-not-https",
    "elicit.url-https",
    on=(RESULTS, ASIDES),
    title="The user is sent to a public page over plain HTTP",
    fix="Use an https URL.",
    owner="application",
    eras=BOTH,
    needs=_NO_URL,
    stage=Stage.CALLS,
    traffic=(find_askers,),
)
def url_elicitation_not_https(exchange: Exchange) -> Verdicts:
    for visit in _visits_in(exchange):
        host = _public_plain_host(str(visit.get("url")))
        yield host and f"The URL is plain HTTP, at {show(host)}."
