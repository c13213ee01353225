"""The standard request headers, which have to agree with the body."""

from collections.abc import Callable, Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.outcome import HEADER_REFUSAL, error
from lockstep_checker.request import Request
from lockstep_checker.rule import NEEDS_READS, Row, Rule, table
from lockstep_checker.run import Run
from lockstep_checker.spec import facts
from lockstep_checker.spec.facts import METHOD_HEADER, NAME_HEADER, VERSION_HEADER
from lockstep_checker.spec.syntax import is_header_safe
from lockstep_checker.wire.codec import ABSENT, decode_header_value, to_sentinel
from lockstep_checker.wire.guard import MADE_UP

_STANDARD = (VERSION_HEADER, METHOD_HEADER, NAME_HEADER)
_REFUSED_FOR_HEADERS = error(facts.HEADER_MISMATCH)


def _name_of(draft: Draft) -> str:
    name: str = draft.message["params"][facts.NAMED_BY[draft.message["method"]]]
    return name


def _named(run: Run) -> list[Draft]:
    """Requests with a name whose only defect will be the header, and one that runs nothing."""
    absent = [run.draft("tools/call", {"name": MADE_UP})] if run.surface.declares("tools") else []
    return [draft for draft in run.named() if is_header_safe(_name_of(draft))] + absent


def _lacks(name: str) -> Callable[[Request], bool]:
    return lambda request: request.is_http and request.header(name) is None


def _differs(name: str, source: Callable[[Request], object]) -> Callable[[Request], bool]:
    def differs(request: Request) -> bool:
        value = request.header(name)
        if value is None or not isinstance(due := source(request), str):
            return False
        return (decode_header_value(value) if name == NAME_HEADER else value) != due

    return differs


_name_differs = _differs(NAME_HEADER, lambda request: request.name)


def _is_almost_sentinel(request: Request) -> bool:
    value = request.header(NAME_HEADER) or ""
    return "=?base64?" in value.lower() and decode_header_value(value) == value


def _is_sentinel(request: Request) -> bool:
    value = request.header(NAME_HEADER)
    return value is not None and decode_header_value(value) != value


def _has_invalid_characters(request: Request) -> bool:
    names = _STANDARD if request.method in facts.NAMED_BY else _STANDARD[:2]
    values = "".join([value for name in names for value in request.header_values(name)])
    return not (values.isascii() and values.isprintable()) and not is_header_safe(values)


def _wrong_versions(run: Run) -> Iterator[Draft]:
    for draft in run.each_method():
        yield draft.with_header(VERSION_HEADER, run.surface.unserved_version)
    yield run.plain().with_header(VERSION_HEADER, facts.LEGACY_VERSION)
    for version in (run.surface.unserved_version, facts.LEGACY_VERSION):
        draft = run.plain().with_meta(facts.VERSION_KEY, version)
        yield draft.with_header(VERSION_HEADER, facts.MODERN_VERSION)


def _wrong_methods(run: Run) -> Iterator[Draft]:
    for draft in run.each_method():
        yield draft.with_header(METHOD_HEADER, "completion/complete")
    anchor = run.surface.anchor
    for near in (anchor.upper(), anchor[:-1], anchor + "s", "resources/read", "tools/call"):
        yield run.plain().with_header(METHOD_HEADER, near)


def _wrong_names(run: Run) -> Iterator[Draft]:
    for draft in _named(run):
        name = _name_of(draft)
        for wrong in (f"{MADE_UP}-other", name.swapcase(), name + "x", name[:-1] or "x"):
            yield draft.with_member("id", next(run.link.ids)).with_header(NAME_HEADER, wrong)


def _wrongly_encoded_names(run: Run) -> Iterator[Draft]:
    for before, after in (("", "x"), ("\ufeff", "")):
        for draft in _named(run):
            yield draft.with_header(NAME_HEADER, to_sentinel(before + _name_of(draft) + after))
    for draft in _named(run):
        yield draft.with_header(NAME_HEADER, "=?base64?!!!!?=")


def _almost_sentinels(run: Run) -> Iterator[Draft]:
    for old, new in (("=?base64?", "=?BASE64?"), ("?=", "")):
        for draft in _named(run):
            yield draft.with_header(NAME_HEADER, to_sentinel(_name_of(draft)).replace(old, new))
    if run.surface.declares("prompts"):
        yield run.draft("prompts/get", {"name": f"=?base64?{MADE_UP}"})


def _raw_latin1_names(run: Run) -> Iterator[Draft]:
    for method in ("prompts/get", "tools/call"):
        if run.surface.declares(facts.CAPABILITY_OF[method]):
            name = f"{MADE_UP}-é"
            yield run.draft(method, {"name": name}).with_header(NAME_HEADER, name)
    # Unlike those above, this has no second defect that could explain a refusal.
    for uri in run.surface.templates if run.settings.reads else ():
        if uri.count("{") == 1:
            name = uri.partition("{")[0] + f"{MADE_UP}-é" + uri.partition("}")[2]
            yield run.draft("resources/read", {"uri": name}).with_header(NAME_HEADER, name)
            break


def _header_rule(code: str, name: str, requirement: str, title: str, *rows: Row) -> Rule:
    return table(
        code,
        name,
        requirement,
        title=title,
        fix="Compare the header with the body before dispatch; refuse with HTTP 400 and -32020.",
        needs=NEEDS_READS if rows[0].on else "a dual-era server may read this as a legacy request",
        unless=("MCP012",),
        rows=rows,
    )


invalid_header_characters = _header_rule(
    *("MCP180", "invalid-header-characters", "header.invalid-characters"),
    "A header with characters outside visible ASCII is accepted",
    Row(
        "A request with a raw non-ASCII or control byte in an MCP header",
        _has_invalid_characters,
        HEADER_REFUSAL,
        _raw_latin1_names,
    ),
)
version_header_required = _header_rule(
    *("MCP181", "version-header-required", "header.version-required"),
    "A request with no MCP-Protocol-Version is not refused",
    Row(
        "A request with no MCP-Protocol-Version",
        lambda request: _lacks(VERSION_HEADER)(request) and request.method != "initialize",
        HEADER_REFUSAL,
        lambda run: (
            [draft.with_header(VERSION_HEADER, ABSENT) for draft in run.each_method()]
            if run.surface.era == "modern"
            else []
        ),
    ),
)
version_header_mismatch = _header_rule(
    *("MCP182", "version-header-mismatch", "header.version-mismatch"),
    "An MCP-Protocol-Version that differs from the body is not refused",
    Row(
        "A request whose MCP-Protocol-Version differs from its `_meta`",
        _differs(VERSION_HEADER, lambda request: request.version),
        HEADER_REFUSAL,
        _wrong_versions,
    ),
)
method_header_required = _header_rule(
    *("MCP183", "method-header-required", "header.method-required"),
    "A request with no Mcp-Method is not refused",
    Row(
        "A request with no Mcp-Method",
        lambda request: _lacks(METHOD_HEADER)(request) and request.method != "initialize",
        HEADER_REFUSAL,
        lambda run: [draft.with_header(METHOD_HEADER, ABSENT) for draft in run.each_method()],
    ),
)
method_header_mismatch = _header_rule(
    *("MCP184", "method-header-mismatch", "header.method-mismatch"),
    "An Mcp-Method that differs from the body is not refused",
    Row(
        "A request whose Mcp-Method differs from its method",
        _differs(METHOD_HEADER, lambda request: request.method),
        HEADER_REFUSAL,
        _wrong_methods,
    ),
)
name_header_required = _header_rule(
    *("MCP185", "name-header-required", "header.name-required"),
    "A request with no Mcp-Name is not refused",
    Row(
        "A call, prompt or read with no Mcp-Name",
        _lacks(NAME_HEADER),
        HEADER_REFUSAL,
        lambda run: [draft.with_header(NAME_HEADER, ABSENT) for draft in _named(run)],
        on=facts.ROUND_TRIP_METHODS,
    ),
)
name_header_mismatch = _header_rule(
    *("MCP186", "name-header-mismatch", "header.name-mismatch"),
    "An Mcp-Name that differs from the body is not refused",
    Row(
        "A request whose Mcp-Name differs from its name",
        lambda r: _name_differs(r) and not _is_sentinel(r) and not _is_almost_sentinel(r),
        HEADER_REFUSAL,
        _wrong_names,
        on=facts.ROUND_TRIP_METHODS,
    ),
    Row(
        "A request whose Mcp-Name decodes to another name",
        lambda request: _name_differs(request) and _is_sentinel(request),
        HEADER_REFUSAL,
        _wrongly_encoded_names,
        on=facts.ROUND_TRIP_METHODS,
    ),
)


def _encoded_names(run: Run) -> Iterator[Draft]:
    for draft in _named(run):
        yield draft.with_header(NAME_HEADER, to_sentinel(_name_of(draft)))
    for method in ("prompts/get", "tools/call"):
        if run.surface.declares(facts.CAPABILITY_OF[method]):
            yield run.draft(method, {"name": f"{MADE_UP}-世界>>>???"})


name_header_base64 = table(
    "MCP187",
    "name-header-base64",
    "header.name-base64",
    title="A Base64 Mcp-Name is not decoded",
    fix="Decode `=?base64?…?=` as UTF-8, then compare it with the body.",
    yields_to=("MCP191",),
    rows=(
        Row(
            "A request whose Mcp-Name is its name in Base64",
            lambda request: _is_sentinel(request) and not header_defects(request),
            witnesses=_encoded_names,
            blames=_REFUSED_FOR_HEADERS,
        ),
    ),
)

sentinel_exact = table(
    "MCP188",
    "sentinel-exact",
    "header.sentinel-exact",
    title="A header that only resembles the Base64 form is decoded",
    fix="Decode only values that start with `=?base64?` in lower case and end with `?=`.",
    needs=NEEDS_READS,
    unless=("MCP012",),
    yields_to=("MCP186", "MCP191"),
    rows=(
        Row(
            "A request whose Mcp-Name matches only if a near miss of the Base64 form is decoded",
            lambda request: _is_almost_sentinel(request) and _name_differs(request),
            HEADER_REFUSAL,
            _almost_sentinels,
            cites=("header.sentinel-exact", "header.name-mismatch"),
            on=facts.ROUND_TRIP_METHODS,
        ),
        Row(
            "A request whose name, and so its Mcp-Name, resembles the Base64 form",
            lambda request: _is_almost_sentinel(request) and not header_defects(request),
            blames=_REFUSED_FOR_HEADERS,
        ),
    ),
)

_DEFECTS = (
    *(invalid_header_characters, version_header_required, version_header_mismatch),
    *(method_header_required, method_header_mismatch, name_header_required),
    *(name_header_mismatch, sentinel_exact),
)


def header_defects(request: Request) -> tuple[str, ...]:
    """The requirements under which this request's standard headers have to be refused."""
    return tuple(
        rule.tests[0]
        for rule in _DEFECTS
        for row in rule.rows
        if row.allows and (not row.on or request.method in row.on) and row.when(request)
    )


def _respelt(change: Callable[[str, str], tuple[str, str]]) -> Callable[[Run], Iterator[Draft]]:
    def witnesses(run: Run) -> Iterator[Draft]:
        for draft in (run.plain(), *run.named()):
            for name, value in draft.render().headers:
                if name in _STANDARD:
                    draft = draft.with_header(*change(name, value))
            yield draft

    return witnesses


def _has_sound_headers(trait: Callable[[str, str], bool]) -> Callable[[Request], bool]:
    def when(request: Request) -> bool:
        headers = request.sent.headers
        is_present = any(trait(k, v) for k, v in headers if k.lower().startswith("mcp-"))
        return is_present and request.has_served_twin and not header_defects(request)

    return when


header_name_case = table(
    "MCP189",
    "header-name-case",
    "header.names-case-insensitive",
    title="Header names are matched by case",
    fix="Look headers up without regard to case.",
    rows=(
        Row(
            "A request with its header names in another case",
            _has_sound_headers(lambda name, _: name not in _STANDARD and "-Param-" not in name),
            witnesses=lambda run: [
                *_respelt(lambda name, value: (name.lower(), value))(run),
                *_respelt(lambda name, value: (name.upper(), value))(run),
            ],
            blames=HEADER_REFUSAL | _REFUSED_FOR_HEADERS,
        ),
    ),
)

header_whitespace = table(
    "MCP190",
    "header-whitespace",
    "header.outer-whitespace",
    title="Whitespace round a header value is not dropped",
    fix="Trim spaces and tabs from header values before comparing them.",
    rows=(
        Row(
            "A request with spaces round its header values",
            _has_sound_headers(lambda _, value: value != value.strip(" \t")),
            witnesses=_respelt(lambda name, value: (name, f" \t{value} \t")),
            blames=HEADER_REFUSAL | error(facts.HEADER_MISMATCH, facts.UNSUPPORTED_VERSION),
        ),
    ),
)
