"""A valid request is served, however it is written."""

import json
import re
from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.outcome import error
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, Row, table
from lockstep_checker.rules.headers import header_defects
from lockstep_checker.rules.meta import lacks_required_meta
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import Era
from lockstep_checker.wire.codec import dump

_FEATURES = ("tools", "prompts", "resources")


def _spellings(run: Run) -> Iterator[Draft]:
    def escape(letter: re.Match[bytes]) -> bytes:
        return b"\\u%04x" % letter[0][0]

    def reverse(body: bytes) -> bytes:
        return dump(dict(reversed(json.loads(body).items())))

    yield run.plain().spelled(lambda body: b" \t" + body.replace(b'":', b'" : ') + b" ")
    yield run.plain().spelled(lambda body: body.replace(b"/", b"\\/"))
    yield run.plain().spelled(lambda body: re.sub(rb"[mo]", escape, body))
    yield run.plain().spelled(reverse)
    yield (
        run.plain()
        .with_member("id", "é😀\u2028")
        .spelled(lambda body: json.dumps(json.loads(body), ensure_ascii=False).encode())
    )


def _is_respelt(request: Request) -> bool:
    if not request.has_served_twin or request.oddities:
        return False
    return dump(request.message) != request.sent.body or next(iter(request.message)) != "jsonrpc"


valid_json_refused = table(
    "MCP107",
    "valid-json-refused",
    "rpc.valid-json-parsed",
    title="Valid JSON is refused for how it is written",
    fix="Read the body with a real JSON parser, and decode it as UTF-8.",
    eras=BOTH,
    rows=(
        Row("Valid JSON", bool, blames=error(facts.PARSE_ERROR), rank=-1),
        Row("A request in another spelling of the same JSON", _is_respelt, None, _spellings),
    ),
)


def _has_right_headers(request: Request) -> bool:
    is_complete = not lacks_required_meta(request) and request.version in request.surface.versions
    return request.is_http and is_complete and not header_defects(request)


right_headers_refused = table(
    "MCP191",
    "right-headers-refused",
    "header.accepted",
    title="Headers that match the body are refused",
    fix="Compare each header with the parsed value, and refuse only a real difference.",
    unless=("MCP014",),
    yields_to=("MCP222", "MCP223", "MCP224", "MCP225"),
    rows=(
        Row(
            "A request whose headers all match its body",
            _has_right_headers,
            blames=error(facts.HEADER_MISMATCH),
            rank=1,
        ),
    ),
)


def _with_optional_meta(run: Run) -> Iterator[Draft]:
    for draft in run.each_plain():
        draft = draft.with_meta("progressToken", next(run.link.ids))
        yield draft if run.client.is_legacy else draft.with_meta(facts.LOG_LEVEL_KEY, "emergency")


valid_request_refused = table(
    "MCP108",
    "valid-request-refused",
    "meta.envelope-accepted",
    "discover.implemented",
    *(f"{feature}.list-answered" for feature in _FEATURES),
    title="A valid request is refused",
    fix="Accept the whole range of values that the schema allows.",
    eras=BOTH,
    unless=("MCP001", "MCP013", "MCP014", "MCP009", "MCP139"),
    rows=(
        Row(
            "A valid server/discover",
            lambda request: request.era is Era.MODERN,
            cites=("discover.implemented",),
            on=(facts.DISCOVER,),
        ),
        *(
            Row(
                f"A valid {feature}/list, which is served when it is put more plainly,",
                lambda request: request.has_served_twin and request.era is Era.MODERN,
                cites=("meta.envelope-accepted", f"{feature}.list-answered"),
                on=(f"{feature}/list",),
            )
            for feature in _FEATURES
        ),
        Row(
            "A valid request, which is served when it is put more plainly,",
            lambda request: request.has_served_twin,
            witnesses=_with_optional_meta,
            rank=3,
        ),
    ),
)
