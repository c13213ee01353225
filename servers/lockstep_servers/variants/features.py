"""Servers that do without optional features, or use the freedoms of the two eras."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Tool
from lockstep_servers.codec import Json
from lockstep_servers.declaration import variant
from lockstep_servers.plan import Handler, Outcome
from lockstep_servers.seams import (
    before_gate,
    change_capabilities,
    drop_gate,
    drop_method,
    on_head,
    on_result,
    together,
    withdraw,
    wrap_gate,
)

_NO_PROGRESS = before_gate("params-shape", lambda call: call.meta.pop("progressToken", None))


def _pin_to_legacy(call: Call, choose_era: Handler) -> Outcome:
    if call.http or not call.server.sessions:
        return choose_era(call)
    call.era = "legacy"
    return None


def _list_legacy_versions(call: Call, result: Json) -> None:
    result["supportedVersions"] = [
        *call.server.config.legacy_versions,
        *result["supportedVersions"],
    ]


def _stop_announcing(declared: Json) -> None:
    declared.update({name: {} for name in ("tools", "resources", "prompts") if name in declared})


_ONLY_POST = together(
    change_capabilities(_stop_announcing), lambda plan: plan.verbs["legacy"].clear()
)


DECLARATIONS = (
    variant(
        "no-deprecated",
        "Uses no deprecated feature: no Logging, Sampling or Roots.",
        change_capabilities(lambda declared: declared.pop("logging", None)),
        withdraw(lambda entry: entry.deprecated),
        clears="MCP015",
    ),
    variant(
        "no-tools",
        "Has no tools, and no tools capability.",
        change_capabilities(lambda declared: [declared.pop(k, 0) for k in ("tools", "extensions")]),
        withdraw(lambda entry: isinstance(entry, Tool)),
    ),
    variant(
        "no-tasks",
        "Lacks the Tasks extension.",
        change_capabilities(lambda declared: declared.pop("extensions", None)),
    ),
    variant("no-progress", "Sends no progress, even when asked.", _NO_PROGRESS),
    variant(
        "nothing-to-announce",
        "Declares no change notifications, and lacks subscriptions/listen.",
        change_capabilities(_stop_announcing),
        drop_method("subscriptions/listen"),
        needs="no-tasks",
    ),
    variant(
        "grants-nothing",
        "Acknowledges each subscription with an empty filter.",
        before_gate(
            "task-known", lambda call: call.params.update(notifications={}), "subscriptions/listen"
        ),
    ),
    variant(
        "era-pinned",
        "Stays legacy on stdio once it has seen initialize.",
        wrap_gate("era", _pin_to_legacy),
        base="dual",
        transports="stdio",
    ),
    variant(
        "legacy-versions-listed",
        "Lists its legacy versions too, and first, in server/discover.",
        on_result(_list_legacy_versions, "server/discover"),
        base="dual",
    ),
    variant(
        "post-only",
        "Answers GET and DELETE with 405, and so announces no changes.",
        _ONLY_POST,
        withdraw(lambda entry: entry.name == "test_reconnection"),
        base="legacy",
        transports="http",
    ),
    variant(
        "sessionless",
        "Issues no session id, and does not insist on the handshake.",
        drop_gate("session-present", "session-known", when=lambda call: call.http),
        on_head(lambda call, head: head.headers.pop("mcp-session-id", None)),
        _NO_PROGRESS,
        needs="post-only",
        base="legacy",
        transports="http",
    ),
)
