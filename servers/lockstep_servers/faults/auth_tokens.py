"""Tokens and scopes that are checked badly, and what leaks from one user to another."""

import base64
import re
from collections.abc import Callable
from functools import partial
from urllib.parse import parse_qsl

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Template
from lockstep_servers.codec import Json, decode
from lockstep_servers.declaration import Seam
from lockstep_servers.faults.auth_metadata import on_challenge, protected_fault, protected_variant
from lockstep_servers.protocol import INTERNAL_ERROR, LISTS, RpcError
from lockstep_servers.seams import (
    add_gate,
    before_gate,
    drop_gate,
    on_refusal,
    on_result,
    refuse_with,
    together,
)

_leak = partial(protected_fault, needs="private-notes")


def _claims(call: Call) -> Json:
    """What the token says of itself, unverified."""
    try:
        claims = decode(
            base64.urlsafe_b64decode(call.headers["authorization"].split(".")[1] + "==")
        )
    except (LookupError, ValueError, RecursionError):
        return {}
    return claims if isinstance(claims, dict) else {}


def _believe_if(is_believed: Callable[[Call], object]) -> Seam:
    def believe(call: Call, error: RpcError) -> None:
        from lockstep_servers.auth.resource_server import admit

        if not is_believed(call) or not isinstance(_claims(call).get("sub"), str):
            raise error
        admit(call, _claims(call))

    return on_refusal("token-signature", believe)


def _remember_token(call: Call) -> None:
    if "authorization" in call.headers:
        call.channel.state["authorization"] = call.headers["authorization"]
    elif "authorization" in call.channel.state:
        call.headers["authorization"] = call.channel.state["authorization"]


def _token_from_query(call: Call) -> None:
    query = dict(parse_qsl(call.http.scope["query_string"].decode("latin-1"))) if call.http else {}
    if "access_token" in query:
        call.headers.setdefault("authorization", f"Bearer {query['access_token']}")


def _exact_scheme(call: Call) -> None:
    if not call.headers.get("authorization", "").startswith("Bearer"):
        call.headers.pop("authorization", None)


def _exact_audience(call: Call) -> None:
    if "claims" in call.state and str(call.state["claims"].get("aud")).startswith("HTTP"):
        call.state["claims"]["aud"] = None


def _literal_scopes(call: Call) -> None:
    call.scopes = frozenset(str(_claims(call).get("scope", "")).split())


def _first_missing_scope(call: Call, error: RpcError) -> None:
    def first(named: re.Match[str]) -> str:
        return f'scope="{next(each for each in named[1].split() if each not in call.scopes)}"'

    challenge = re.sub(r'scope="([^"]+)"', first, error.headers["www-authenticate"])
    error.headers = {"www-authenticate": challenge}
    raise error


def _no_token_needed(when: Callable[[Call], object], as_user: str | None = None) -> Seam:
    """The token check waits until the body is read, and then spares some requests."""

    def check(call: Call) -> None:
        if "refusal" in call.state:
            if not when(call):
                raise call.state["refusal"]
            call.principal = as_user

    def put_off(call: Call, error: RpcError) -> None:
        if call.http and call.http.method != "POST":
            raise error
        call.state["refusal"] = error

    return together(on_refusal("token-present", put_off), add_gate(check, before="token-scope"))


def _is(*methods: str) -> Callable[[Call], bool]:
    return lambda call: call.method in methods


def _calls(name: str) -> Callable[[Call], bool]:
    return lambda call: call.method == "tools/call" and call.params.get("name") == name


def _has_good_handle(call: Call) -> bool:
    from lockstep_servers.auth.notes import is_handle_of

    arguments = call.params.get("arguments")
    handle = arguments.get("handle") if isinstance(arguments, dict) else None
    return _calls("read_notebook")(call) and is_handle_of(call, "alice", str(handle))


def _as_owner(call: Call) -> None:
    call.principal = "alice"


def _listed_to_all(*methods: str) -> Seam:
    return before_gate("params-shape", _as_owner, *methods)


def _suggest_everything(call: Call, result: Json) -> None:
    if isinstance(call.entry, Template):
        offered = call.entry.completions.get(call.params["argument"]["name"], ())
        values = [value for value in offered if call.params["argument"]["value"] in value][:100]
        result["completion"] = {"values": values}


def _share_notebooks(call: Call) -> None:
    if str(call.params.get("name")).endswith("_notebook"):
        _as_owner(call)


DECLARATIONS = (
    protected_variant(
        "token-only-for-calls",
        "Anyone may look; only calling a tool, and its tasks, need a token.",
        _no_token_needed(lambda call: not call.method.startswith(("tools/call", "tasks/"))),
    ),
    protected_variant(
        "malformed-token-401",
        "A malformed Authorization header gets 401, as an invalid token would.",
        drop_gate("token-syntax"),
    ),
    protected_fault(
        "no-token-403",
        "A request with no token gets 403.",
        refuse_with("token-present", status=403),
        breaks="auth.missing-token-401",
        trips="MCP720",
    ),
    protected_fault(
        "no-token-200",
        "A request with no token gets a JSON-RPC error with HTTP 200.",
        refuse_with("token-present", status=200),
        breaks="auth.missing-token-401",
        trips="MCP720",
    ),
    protected_fault(
        "token-remembered",
        "Once a connection has shown a token, it needs none.",
        before_gate("token-present", _remember_token),
        breaks="auth.missing-token-401",
        trips="MCP720",
    ),
    *(
        protected_fault(name, summary, seam, breaks="auth.invalid-token-401", trips="MCP721")
        for name, summary, seam in (
            (
                "signature-unchecked",
                "Any token's claims are believed.",
                _believe_if(lambda call: True),
            ),
            (
                "unsigned-token-accepted",
                "A token with no signature is believed.",
                _believe_if(lambda call: call.headers["authorization"].endswith(".")),
            ),
            ("expired-token-accepted", "Tokens never expire.", drop_gate("token-expiry")),
            (
                "expired-token-403",
                "An expired token gets 403.",
                refuse_with("token-expiry", status=403),
            ),
        )
    ),
    protected_fault(
        "no-challenge",
        "A 401 has no WWW-Authenticate header.",
        on_challenge(".*"),
        breaks="auth.bearer-challenge",
        trips="MCP722",
    ),
    protected_fault(
        "malformed-token-500",
        "An Authorization header with no usable token gets 500.",
        refuse_with("token-syntax", INTERNAL_ERROR, 500),
        breaks="auth.malformed-400",
        trips="MCP723",
    ),
    protected_fault(
        "bearer-case-sensitive",
        "A good token is refused if the scheme is written `bearer`.",
        before_gate("token-present", _exact_scheme),
        breaks="auth.bearer-header",
        trips="MCP724",
    ),
    protected_fault(
        "token-taken-from-query",
        "A token may come as `access_token` in the URL.",
        before_gate("token-present", _token_from_query),
        breaks="auth.no-query-token",
        trips="MCP725",
    ),
    protected_fault(
        "audience-unchecked",
        "A token for another resource is accepted.",
        drop_gate("token-audience"),
        breaks="auth.audience",
        trips="MCP726",
    ),
    protected_fault(
        "audience-case-sensitive",
        "A token is refused if its audience has the scheme in capitals.",
        before_gate("token-audience", _exact_audience),
        breaks="auth.resource-case",
        trips="MCP727",
    ),
    *(
        protected_fault(
            f"low-scope-{status}",
            f"A token with too little scope gets HTTP {status}.",
            refuse_with("token-scope", status=status),
            breaks="auth.insufficient-403",
            trips="MCP730",
        )
        for status in (401, 200)
    ),
    protected_fault(
        "no-scope-in-403",
        "The challenge of a 403 does not name the scopes needed.",
        on_challenge(r' scope="[^"]*",', status=403),
        breaks="auth.scope-challenge",
        trips="MCP731",
    ),
    protected_fault(
        "one-scope-at-a-time",
        "A 403 names only the first scope that is missing.",
        on_refusal("token-scope", _first_missing_scope),
        breaks="auth.scope-challenge-complete",
        trips="MCP732",
    ),
    protected_fault(
        "scopes-compared-literally",
        "The scope that implies all others is not taken for them.",
        before_gate("token-scope", _literal_scopes),
        breaks="auth.scope-hierarchy",
        trips="MCP733",
    ),
    protected_fault(
        "call-needs-no-token",
        "One tool runs with no token, though listing the tools needs one.",
        _no_token_needed(_calls("test_simple_text")),
        breaks="tools.access-control",
        trips="MCP740",
    ),
    _leak(
        "private-tool-shared",
        "One user's tool is listed to all, and runs for all.",
        _listed_to_all("tools/list"),
        drop_gate("owner", when=_calls("count_notes")),
        breaks="tools.access-control",
        trips="MCP740",
    ),
    protected_fault(
        "read-needs-no-token",
        "Resources are read with no token, though listing them needs one.",
        _no_token_needed(_is("resources/read")),
        breaks="resources.access-control",
        trips="MCP741",
    ),
    _leak(
        "private-resource-shared",
        "One user's resource is listed to all, and served to all.",
        _listed_to_all("resources/list"),
        drop_gate("owner", when=_is("resources/read")),
        breaks="resources.access-control",
        trips="MCP741",
    ),
    _leak(
        "hidden-but-served",
        "One user's prompt and resource are left out of others' lists, but served to them.",
        drop_gate("owner", when=_is("prompts/get", "resources/read")),
        breaks="cache.not-access-control",
        trips="MCP742",
    ),
    _leak(
        "private-uri-suggested",
        "Completion offers everyone the name of one user's resource.",
        on_result(_suggest_everything, "completion/complete"),
        breaks="completion.no-disclosure",
        trips="MCP743",
    ),
    _leak(
        "personal-lists-public",
        "Lists that differ by user are marked public.",
        on_result(lambda _, result: result.update(cacheScope="public"), *LISTS),
        breaks="cache.public-is-shareable",
        trips="MCP744",
    ),
    protected_fault(
        "state-not-bound-to-user",
        "requestState is signed, but anyone may present it.",
        drop_gate("state-principal"),
        breaks="mrtr.state-principal",
        trips="MCP745",
    ),
    _leak(
        "handle-is-enough",
        "A call that has a good handle needs no token.",
        _no_token_needed(_has_good_handle, as_user="alice"),
        breaks="handle.not-authentication",
        trips="MCP746",
    ),
    _leak(
        "handle-not-bound-to-user",
        "Any user may present any user's handle.",
        before_gate("tool-arguments", _share_notebooks, "tools/call"),
        breaks="handle.bound-to-principal",
        trips="MCP747",
    ),
    protected_fault(
        "task-needs-no-token",
        "tasks/get needs no token.",
        _no_token_needed(_is("tasks/get"), as_user="alice"),
        breaks="tasks.authorized",
        trips="MCP748",
    ),
    _leak(
        "private-task-readable",
        "Any user can read the task of one user's tool.",
        drop_gate("task-owner", when=_is("tasks/get")),
        breaks="tasks.authorized",
        trips="MCP748",
    ),
    protected_fault(
        "anyone-cancels-task",
        "tasks/cancel does not check whose task it is.",
        drop_gate("task-owner", when=_is("tasks/cancel")),
        breaks="tasks.authorized",
        trips="MCP748",
    ),
    protected_fault(
        "anyone-answers-elicitation",
        "tasks/update takes the answer to an elicitation from any user.",
        drop_gate("task-owner", when=_is("tasks/update")),
        breaks="elicit.bound-to-user",
        trips="MCP749",
    ),
)
