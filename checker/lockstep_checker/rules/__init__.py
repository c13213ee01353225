"""Every rule, in a module for each page of the specification."""

import difflib
from collections.abc import Iterable, Sequence
from importlib import import_module

from lockstep_checker.rule import Rule
from lockstep_checker.target import TargetError

# Where several rows could take the blame, the earlier module's does.
MODULES = (
    "migration_gates",
    "migration",
    "migration_removed",
    "messages",
    "responses",
    "errors",
    "headers",
    "http",
    "versioning",
    "meta",
    "statelessness",
    "invariance",
    "stdio",
    "capabilities",
    "tools",
    "tool_order",
    "schemas",
    "resources",
    "prompts",
    "completion",
    "content",
    "pagination",
    "caching",
    "subscriptions",
    "tasks_methods",
    "tasks_creation",
    "tasks_status",
    "tasks_notifications",
    "tasks_life",
    "tasks_old",
    "legacy_handshake",
    "legacy_lifecycle",
    "legacy_sessions",
    "legacy_streams",
    "legacy_resumption",
    "param_headers",
    "tool_results",
    "tool_inputs",
    "tool_dialects",
    "handles",
    "logs",
    "progress",
    "changes",
    "announcements",
    "input_required",
    "client_capabilities",
    "elicitation",
    "sampling",
    "retries",
    "request_state",
    "affinity",
    "file_resources",
    "auth_resource",
    "auth_issuers",
    "auth_tokens",
    "auth_scopes",
    "auth_users",
    "auth_state",
    "auth_tasks",
    "validity",
    "consistency",
    "permissions",
)

RULES: tuple[Rule, ...] = tuple(
    {
        value.code: value
        for module in MODULES
        for value in vars(import_module(f"{__name__}.{module}")).values()
        if isinstance(value, Rule)
    }.values()
)


def select(
    only: Iterable[str] = (), skip: Iterable[str] = (), rules: Sequence[Rule] = RULES
) -> list[Rule]:
    """Choose rules by code or name, in any case."""
    by_id = {key.lower(): rule for rule in rules for key in (rule.code, rule.name)}

    def find(identifier: str) -> str:
        key = identifier.strip().lower()
        if key not in by_id:
            near = difflib.get_close_matches(key, by_id, n=1)
            hint = f"did you mean {near[0]}?" if near else "--list-rules shows them all"
            raise TargetError(f"there is no rule {identifier!r}; {hint}")
        return by_id[key].code

    wanted, unwanted = set(map(find, only)), set(map(find, skip))
    chosen = [r for r in rules if r.code not in unwanted and (not wanted or r.code in wanted)]
    if not chosen:
        raise TargetError("--only and --skip leave no rule to run")
    return sorted(chosen, key=lambda rule: rule.code)
