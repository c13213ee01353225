"""The `Mcp-Param-*` headers, which have to agree with the arguments that they mirror."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lockstep_checker.arguments import WORD
from lockstep_checker.draft import Draft
from lockstep_checker.mirroring import DEFECTS, Mirror, mirrors_of, typed_mirrors
from lockstep_checker.outcome import HEADER_REFUSAL, Outcome
from lockstep_checker.request import Request
from lockstep_checker.rule import Row, Rule, Stage, table
from lockstep_checker.rules.headers import header_defects
from lockstep_checker.rules.http import FOREIGN_ORIGIN
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import has_succeeded, quick_tools, tool_params
from lockstep_checker.spec import facts
from lockstep_checker.spec.syntax import is_header_safe
from lockstep_checker.wire.codec import (
    ABSENT,
    Json,
    as_object,
    dig,
    encode_header_value,
    to_sentinel,
)
from lockstep_checker.wire.guard import MADE_UP

_MOST_TOOLS = 3
_MOST_HEADERS = 4
_NEEDS = "needs --allow-tool for a tool with an x-mcp-header argument"
_USUAL = {str: WORD, int: 1, bool: False}
_HARD_TO_CARRY = ("Grüße, 世界>>>???", " padded ", "two\nlines", "=?base64?bGl0ZXJhbA==?=")
_REFUSED_FOR_HEADERS = Outcome(
    ("a refusal of the headers",),
    lambda e: e.code == facts.HEADER_MISMATCH or (e.response is None and e.status == 400),
)


def _with_value(arguments: Json, path: tuple[str, ...], value: Any) -> Json:
    key, *rest = path
    inner = _with_value(as_object(arguments.get(key)), tuple(rest), value) if rest else value
    others = {name: old for name, old in arguments.items() if name != key}
    return others if inner is ABSENT else {**others, key: inner}


def _cases(value: Any) -> Iterator[tuple[Any, Any]]:
    """An argument with the header to send, or with None for the header that is due."""
    right = encode_header_value(value)
    yield from ((value, ABSENT), (ABSENT, None), (None, None))
    if isinstance(value, bool):
        yield value, encode_header_value(not value)
    elif isinstance(value, int):
        yield from ((value, str(value + 1)), (value, f"{value}.0"))
    else:
        encoded = to_sentinel(value)
        wrong = (f"{right}x", right.swapcase(), to_sentinel(f"{value}x"), encoded[:-2])
        yield from ((value, header) for header in (encoded, *wrong, "=?base64?!!!!?="))
        yield from ((text, None) for text in _HARD_TO_CARRY)
        yield "é", "é"


def _calls_with_odd_headers(run: Run, name: str) -> Iterator[Draft]:
    params = tool_params(run, name)
    for header, path, kind in list(typed_mirrors(run.surface.tools[name]))[:_MOST_HEADERS]:
        if kind is None:
            continue
        usual = dig(params["arguments"], *path)
        for value, sent in _cases(usual if type(usual) is kind else _USUAL[kind]):
            arguments = _with_value(params["arguments"], path, value)
            draft = run.draft("tools/call", {**params, "arguments": arguments})
            yield draft if sent is None else draft.with_header(header, sent)


async def _vary_param_headers(run: Run) -> None:
    if run.surface.transport == "http" and not run.client.is_legacy:
        names = [n for n in await quick_tools(run) if any(typed_mirrors(run.surface.tools[n]))]
        for name in names[:_MOST_TOOLS]:
            await asyncio.gather(*map(run.send, _calls_with_odd_headers(run, name)))


def _spoilt_envelopes(run: Run, call: Callable[[], Draft]) -> Iterator[Draft]:
    version = run.surface.unserved_version
    yield call().with_meta(facts.CAPABILITIES_KEY, ABSENT)
    yield call().with_meta(facts.VERSION_KEY, version)
    yield call().with_meta(facts.CLIENT_INFO_KEY, ABSENT)
    if run.surface.transport == "http":
        yield call().with_header(facts.METHOD_HEADER, ABSENT)
        yield call().with_header(facts.METHOD_HEADER, "tools/list")
        yield call().with_header(facts.VERSION_HEADER, version)
        yield call().with_header("Origin", FOREIGN_ORIGIN)


def _varied_names(run: Run, name: str, call: Callable[[], Draft]) -> Iterator[Draft]:
    encoded = to_sentinel(name)
    wrong = (f"{MADE_UP}-other", name.swapcase(), to_sentinel(f"\ufeff{name}"))
    if run.surface.transport == "http":
        for header in (ABSENT, encoded, encoded.replace("base64", "BASE64", 1), *wrong):
            yield call().with_header(facts.NAME_HEADER, header)


async def vary_envelope(run: Run) -> None:
    """Only for a tool that exists is a defect in the envelope a call's one defect."""
    if run.client.is_legacy:
        return
    trips = await quick_tools(run)
    for name in [n for n in trips if has_succeeded(trips[n].first) and is_header_safe(n)][:1]:
        call = partial(run.draft, "tools/call", tool_params(run, name))
        for draft in (*_varied_names(run, name, call), *_spoilt_envelopes(run, call)):
            await run.send(draft)


def _has(mirror: Mirror) -> Callable[[Request], bool]:
    def when(request: Request) -> bool:
        found = mirrors_of(request)
        if mirror not in found or mirror in DEFECTS:
            return mirror in found
        return found.isdisjoint({*DEFECTS, Mirror.UNSPECIFIED}) and not header_defects(request)

    return when


def _rule(code: str, name: str, mirror: Mirror, what: str, *, title: str, fix: str) -> Rule:
    on = ("tools/call",)
    if mirror in DEFECTS:
        row = Row(what, _has(mirror), HEADER_REFUSAL, on=on)
    else:
        row = Row(what, _has(mirror), blames=_REFUSED_FOR_HEADERS, on=on)
    return table(
        code,
        f"param-header-{name}",
        f"header.param-{name}",
        title=title,
        fix=fix,
        needs=_NEEDS,
        yields_to=("MCP012",),
        stage=Stage.CALLS,
        rows=(row,),
        traffic=(_vary_param_headers, vary_envelope),
    )


param_header_characters = _rule(
    *("MCP320", "invalid-characters", Mirror.INVALID),
    "A call with a raw non-ASCII or control byte in an Mcp-Param header",
    title="An Mcp-Param header with characters outside visible ASCII is accepted",
    fix="Refuse it with HTTP 400 and -32020; such a value has to come in Base64.",
)
param_header_required = _rule(
    *("MCP321", "required", Mirror.MISSING),
    "A call with a mirrored argument and no Mcp-Param header for it",
    title="A call that lacks an Mcp-Param header is not refused",
    fix="When a mirrored argument has a value and no header, refuse with HTTP 400 and -32020.",
)
param_header_mismatch = _rule(
    *("MCP322", "mismatch", Mirror.DIFFERENT),
    "A call whose Mcp-Param header differs from the argument",
    title="An Mcp-Param header that differs from its argument is not refused",
    fix="Compare the two exactly before the tool runs; refuse with HTTP 400 and -32020.",
)
param_header_numeric = _rule(
    *("MCP323", "numeric", Mirror.SAME_NUMBER),
    "A call whose Mcp-Param header is its integer argument followed by .0",
    title="An integer's Mcp-Param header is compared as text",
    fix="Parse the header as a number, so that 42.0 matches 42.",
)
param_header_base64 = _rule(
    *("MCP324", "base64", Mirror.ENCODED),
    "A call whose Mcp-Param header is the argument in Base64",
    title="A Base64 Mcp-Param header is not decoded",
    fix="Decode `=?base64?…?=` once, as UTF-8, then compare it with the argument.",
)
param_header_not_expected = _rule(
    *("MCP325", "not-expected", Mirror.UNUSED),
    "A call that has neither a value for a mirrored argument nor its header",
    title="An Mcp-Param header is demanded for an argument that is null or absent",
    fix="Expect the header only when the argument has a value.",
)
