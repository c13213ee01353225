"""What is served with no token, and what leaks from one user to another."""

from collections.abc import Callable
from functools import partial

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Template
from lockstep_servers.codec import Json
from lockstep_servers.declaration import Seam
from lockstep_servers.faults.auth.metadata import protected_fault, protected_variant
from lockstep_servers.protocol import LISTS, RpcError
from lockstep_servers.seams import add_gate, before_gate, drop_gate, on_refusal, on_result, together

_leak = partial(protected_fault, needs="private-notes")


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
