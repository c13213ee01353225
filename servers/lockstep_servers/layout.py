"""The compliant plan: every gate in its order, and every handler."""

from lockstep_servers import envelope, headers, message, request_state, sessions
from lockstep_servers.config import Config
from lockstep_servers.methods import (
    cancellation,
    completion,
    discover,
    legacy,
    pagination,
    prompts,
    resources,
    subscriptions,
    tasks,
    tools,
)
from lockstep_servers.plan import Gate, Handler, Plan
from lockstep_servers.protocol import LISTS, NAMED_BY, ROUND_TRIPS, TASK_METHODS
from lockstep_servers.wire import Delay

_CALL = ("tools/call",)
_GET = ("prompts/get",)
_READ = ("resources/read",)
_LISTEN = ("subscriptions/listen",)
_NAMED = tuple(NAMED_BY)


def _modern(name: str, check: Handler, methods: tuple[str, ...] = ()) -> Gate:
    return Gate(name, check, era="modern", methods=methods)


def _header(name: str, check: Handler, methods: tuple[str, ...] = ()) -> Gate:
    return Gate(name, check, era="modern", http_only=True, methods=methods)


def _retry(name: str, check: Handler) -> Gate:
    return Gate(name, check, era="modern", methods=ROUND_TRIPS, retry_only=True)


GATES = (
    Gate("origin", headers.origin, "arrival", http_only=True),
    Gate("http-method", headers.http_method, "arrival", http_only=True),
    Gate("size", message.size, "message"),
    Gate("nesting", message.nesting, "message"),
    Gate("json", message.parse, "message"),
    Gate("object", message.is_object, "message"),
    Gate("read", message.read, "message"),
    Gate("jsonrpc", message.jsonrpc, "message"),
    Gate("method-type", message.method_type, "message"),
    Gate("id-type", message.id_type, "message"),
    Gate("era", message.era, "message"),
    Gate("legacy-version-header", sessions.version_header, "session", http_only=True),
    Gate("session-present", sessions.present, "session", http_only=True),
    Gate("session-known", sessions.known, "session"),
    _modern("initialize-refused", envelope.initialize_refused),
    Gate("params-object", envelope.params_object),
    _modern("meta-version", envelope.version_present),
    _modern("meta-capabilities", envelope.capabilities_present),
    _header("header-characters", headers.characters),
    _header("version-header-present", headers.version_present),
    _header("version-header-match", headers.version_match),
    _modern("version-supported", envelope.version_supported),
    Gate("meta-shape", envelope.meta_shape),
    _modern("log-level", envelope.log_level),
    _header("method-header-present", headers.method_present),
    _header("method-header-match", headers.method_match),
    _header("name-header-present", headers.name_present, _NAMED),
    _header("name-header-match", headers.name_match, _NAMED),
    Gate("method-known", envelope.method_known),
    Gate("capability-declared", envelope.capability_declared),
    Gate("initialized", sessions.initialized, era="legacy"),
    _modern("task-capability", tasks.capability, TASK_METHODS),
    Gate("params-shape", envelope.params_shape),
    Gate("cursor", pagination.cursor, methods=tuple(LISTS)),
    Gate("tool-known", tools.known, methods=_CALL),
    _header("param-header-characters", headers.param_characters, _CALL),
    _header("param-header-present", headers.param_present, _CALL),
    _header("param-header-match", headers.param_match, _CALL),
    Gate("resource-uri", resources.uri_syntax, methods=_READ),
    Gate("resource-known", resources.known, methods=_READ),
    Gate("prompt-known", prompts.known, methods=_GET),
    Gate("prompt-arguments", prompts.arguments, methods=_GET),
    Gate("completion-ref", completion.reference, methods=("completion/complete",)),
    _retry("retry-shape", request_state.retry_shape),
    _retry("state-signature", request_state.signature),
    _retry("state-expiry", request_state.expiry),
    _retry("state-principal", request_state.principal),
    _retry("state-request", request_state.same_request),
    _retry("answers", request_state.answers),
    Gate("tool-arguments", tools.arguments, methods=_CALL),
    Gate("capacity", envelope.capacity, methods=ROUND_TRIPS),
    _modern("listen-task-capability", subscriptions.task_capability, _LISTEN),
    _modern("task-known", tasks.known, TASK_METHODS),
    _modern("task-owner", tasks.owner, TASK_METHODS),
)

_SHARED: dict[str, Handler] = {
    **dict.fromkeys(LISTS, pagination.page),
    "tools/call": tools.run,
    "resources/read": resources.read,
    "prompts/get": prompts.get,
    "completion/complete": completion.complete,
}
_MODERN: dict[str, Handler] = {
    "server/discover": discover.discover,
    "subscriptions/listen": subscriptions.listen,
    "tasks/get": tasks.get,
    "tasks/update": tasks.update,
    "tasks/cancel": tasks.cancel,
}
_LEGACY: dict[str, Handler] = {
    "initialize": legacy.initialize,
    "ping": lambda call: {},
    "logging/setLevel": legacy.set_level,
    "resources/subscribe": legacy.subscribe,
    "resources/unsubscribe": legacy.unsubscribe,
}


def lay_out(config: Config) -> Plan:
    plan = Plan(
        config,
        list(GATES),
        methods={"modern": _SHARED | _MODERN, "legacy": _SHARED | _LEGACY},
        verbs={"modern": {}, "legacy": {"GET": legacy.open_stream, "DELETE": legacy.delete}},
        reactions={
            "notifications/cancelled": cancellation.cancelled,
            "notifications/initialized": legacy.initialized,
            "response": legacy.response,
            "disconnect": cancellation.disconnected,
            "eof": cancellation.end_of_input,
        },
    )
    for declaration in config.declarations:
        for seam in declaration.seams:
            seam(plan)
    if latency := plan.config.latency_ms:
        delay = Delay(latency / 1000)
        plan.on_wire.append(lambda _, sent, data: (data,) if "method" in sent else (delay, data))
    return plan
