"""The places at which a fault or a variant changes the compliant server.

Each function returns a seam for `fault(...)` or `variant(...)`. Edits change their argument in
place and their return value is ignored, so `lambda call, result: result.pop("ttlMs")` is enough.
Trailing method names narrow a seam to those requests. The gates are listed in `layout.py`, and
what a call knows is in `call.py`. State that lasts goes in `call.state`, `call.channel.state` (a
connection) or `call.server.state`, never in a closure: one declaration serves many servers.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Catalogue, Entry
from lockstep_servers.codec import Json, copied
from lockstep_servers.config import Config
from lockstep_servers.declaration import Seam
from lockstep_servers.plan import Asgi, Edit, Gate, Handler, Outcome, Plan
from lockstep_servers.protocol import RpcError
from lockstep_servers.wire import Event, Head

if TYPE_CHECKING:
    from lockstep_servers.core import Server

When = Callable[[Call], object]

# The config and the catalogue


def change_config(change: Callable[[Config], Config]) -> Seam:
    def seam(plan: Plan) -> None:
        plan.config = change(plan.config)

    return seam


def configure(**fields: Any) -> Seam:
    return change_config(lambda config: replace(config, **fields))


def change_capabilities(edit: Callable[[Json], object]) -> Seam:
    """Changes what is served too. To change only what is declared, edit the result instead."""

    def change(config: Config) -> Config:
        capabilities = copied(config.capabilities)
        edit(capabilities)
        return replace(config, capabilities=capabilities)

    return change_config(change)


def change_catalogue(change: Callable[[Catalogue], Catalogue]) -> Seam:
    return change_config(lambda config: replace(config, catalogue=change(config.catalogue)))


def offer(*entries: Entry) -> Seam:
    """Add tools, resources, templates or prompts, in place of any of the same name or URI."""
    return change_catalogue(lambda catalogue: catalogue.merged(*entries))


def withdraw(unwanted: Callable[[Entry], bool]) -> Seam:
    return change_catalogue(lambda catalogue: catalogue.without(unwanted))


def on_start(start: Callable[["Server"], object]) -> Seam:
    """Sees each new server, for example to replace `new_task_id` or `new_session_id`."""
    return lambda plan: plan.on_start.append(start)


# Gates


def wrap_gate(name: str, wrapper: Callable[[Call, Handler], Outcome]) -> Seam:
    """`wrapper(call, check)` runs in the gate's place."""

    def seam(plan: Plan) -> None:
        at = plan.position(name)
        gate = plan.gates[at]
        plan.gates[at] = replace(gate, check=lambda call: wrapper(call, gate.check))

    return seam


def replace_gate(name: str, check: Handler) -> Seam:
    return wrap_gate(name, lambda call, _: check(call))


def drop_gate(*names: str, when: When = lambda call: True) -> Seam:
    """The gates keep their places, so that other seams can still refer to them."""

    def skip(call: Call, check: Handler) -> Outcome:
        return None if when(call) else check(call)

    return together(*(wrap_gate(name, skip) for name in names))


def on_refusal(name: str, instead: Callable[[Call, RpcError], Outcome]) -> Seam:
    """When the gate refuses: raise another error, return a result, or return None to let pass."""

    def wrapper(call: Call, check: Handler) -> Outcome:
        try:
            return check(call)
        except RpcError as error:
            return instead(call, error)

    return wrap_gate(name, wrapper)


def refuse_with(name: str, code: int | None = None, status: int | None = None) -> Seam:
    """The gate refuses the same input, with another code or HTTP status."""

    def instead(call: Call, error: RpcError) -> None:
        error.code = error.code if code is None else code
        error.status = status or error.status
        raise error

    return on_refusal(name, instead)


def add_gate(check: Handler, *methods: str, before: str = "params-shape") -> Seam:
    """A new gate, for both eras and transports, in the stage of the gate that it precedes."""

    def seam(plan: Plan) -> None:
        at = plan.position(before)
        plan.gates.insert(at, Gate("added", check, plan.gates[at].stage, methods=methods))

    return seam


def refuse(when: When, code: int, message: str, status: int = 400) -> Seam:
    """Refuse requests that would have been served."""

    def check(call: Call) -> None:
        if when(call):
            raise RpcError(code, message, status=status)

    return add_gate(check)


def move_gates(*names: str, before: str) -> Seam:
    """Reorder gates within their stage."""

    def seam(plan: Plan) -> None:
        moved = [plan.gates.pop(plan.position(name)) for name in names]
        at = plan.position(before)
        plan.gates[at:at] = moved

    return seam


# What comes in


def before_gate(name: str, edit: Callable[[Call], object], *methods: str) -> Seam:
    """Edit the call, say its `params`, `meta`, `capabilities` or `id`, on its way to a gate."""

    def check(call: Call) -> None:
        edit(call)

    return add_gate(check, *methods, before=name)


def on_bytes(rewrite: Callable[[Call, bytes], bytes]) -> Seam:
    """Replace the line or body before it is parsed."""
    return before_gate("size", lambda call: setattr(call, "raw", rewrite(call, call.raw)))


def on_headers(edit: Callable[[Call, dict[str, str]], object]) -> Seam:
    """Edit the request's HTTP headers before any gate sees them."""
    return before_gate("origin", lambda call: call.http and edit(call, call.headers))


def on_message(edit: Edit) -> Seam:
    """Edit the parsed object before anything is read from it, so its members may be anything."""
    return before_gate("read", lambda call: edit(call, call.message))


# Handlers


def handle(method: str, handler: Handler) -> Seam:
    """Serve a method in both eras, in place of any handler that it has."""

    def seam(plan: Plan) -> None:
        for handlers in plan.methods.values():
            handlers[method] = handler

    return seam


def wrap_handler(method: str, wrapper: Callable[[Call, Handler], Outcome]) -> Seam:
    """`wrapper(call, handler)` runs in its place. To change a result, `on_result` is simpler."""

    def wrapped(handler: Handler) -> Handler:
        return lambda call: wrapper(call, handler)

    def seam(plan: Plan) -> None:
        for handlers in plan.methods.values():
            if method in handlers:
                handlers[method] = wrapped(handlers[method])

    return seam


def drop_method(*methods: str) -> Seam:
    return lambda plan: [
        table.pop(method, None) for table in plan.methods.values() for method in methods
    ]


def handle_verb(verb: str, handler: Handler) -> Seam:
    """Serve an HTTP method other than POST. The handler ends with `call.end(status)`, or not."""
    return lambda plan: [verbs.update({verb: handler}) for verbs in plan.verbs.values()]


def react(event: str, reaction: Callable[[Call], object]) -> Seam:
    """Replace what is done on a `notifications/...`, a `response`, an HTTP `disconnect`, or on
    stdio's `connect` and `eof`. `call.play(events)` puts wire events on the channel."""
    return lambda plan: plan.reactions.update({event: reaction})


# What goes out


def _is_among(value: object, chosen: tuple[object, ...]) -> bool:
    """Choosing nothing means everything."""
    return not chosen or value in chosen


def _on_member(member: str, applies: Edit, edit: Edit) -> Seam:
    def has_it(call: Call, message: Json) -> object:
        return isinstance(message.get(member), dict) and applies(call, message)

    return lambda plan: plan.on_send.append((has_it, lambda call, it: edit(call, it[member])))


def on_send(edit: Edit, *methods: str) -> Seam:
    """Edit each whole outgoing message."""
    return lambda plan: plan.on_send.append((lambda call, _: _is_among(call.method, methods), edit))


def on_result(edit: Edit, *methods: str) -> Seam:
    return _on_member("result", lambda call, _: _is_among(call.method, methods), edit)


def on_error(edit: Edit, *codes: int) -> Seam:
    """Edit the `error` object. The HTTP status is still `call.status`, which may be set too."""
    return _on_member("error", lambda _, sent: _is_among(sent["error"].get("code"), codes), edit)


def on_notification(edit: Edit, *names: str) -> Seam:
    """Edit the `params` of notifications, such as those named "notifications/progress"."""
    return _on_member("params", lambda _, sent: _is_among(sent.get("method"), names), edit)


def on_wire(events: Callable[[Call, Json, bytes], Iterable[Event]], *methods: str) -> Seam:
    """Replace each encoded message with the events of `wire.py`: none drops it, `[data, data]`
    repeats it, `[Delay(1), data]` holds it back. An endless generator must yield delays. Several
    messages fit in one HTTP response only if `call.stream` is set first."""

    def hook(call: Call, message: Json, data: bytes) -> Iterable[Event]:
        return events(call, message, data) if _is_among(call.method, methods) else (data,)

    return lambda plan: plan.on_wire.append(hook)


def on_response(events: Callable[[Call, bytes], Iterable[Event]], *methods: str) -> Seam:
    """As `on_wire`, for results and errors only."""
    return on_wire(
        lambda call, message, data: (data,) if "method" in message else events(call, data), *methods
    )


def send_also(extra: Callable[[Call], Json | None], *methods: str, after: bool = False) -> Seam:
    """Send one more message, unless it is None, just before or after each result."""

    def events(call: Call, message: Json, data: bytes) -> Iterable[Event]:
        if "result" not in message or (other := extra(call)) is None:
            return (data,)
        call.stream = True
        return (data, other) if after else (other, data)

    return on_wire(events, *methods)


def on_frame(rewrite: Callable[[Call, bytes], bytes]) -> Seam:
    """Replace each message as framed: a line with its newline, an SSE event, or a JSON body."""
    return lambda plan: plan.on_frame.append(rewrite)


def on_head(edit: Callable[[Call, Head], object]) -> Seam:
    """Edit the HTTP response's `status` and `headers`, whose names are in lower case."""
    return lambda plan: plan.on_head.append(edit)


def wrap_app(wrapper: Callable[[Asgi, "Server"], Asgi]) -> Seam:
    """Put an ASGI application round the endpoint. It sees every path; see `asgi.route_path`."""
    return lambda plan: plan.wrappers.append(wrapper)


def together(*seams: Seam) -> Seam:
    return lambda plan: [seam(plan) for seam in seams]
