"""A raw client for the fixtures, in memory, that holds replies to the published schemas."""

import asyncio
import functools
import json
from dataclasses import dataclass, field

import jsonschema_rs

from lockstep_servers.asgi import PRINCIPAL, asgi_app
from lockstep_servers.fixtures import load
from lockstep_servers.protocol import CAPABILITIES, NAMED_BY, TASKS, VERSION
from lockstep_servers.stdio import StdioConnection
from lockstep_servers.variants import features, lists, refusals, spelling, timing
from tests.support import PUBLISHED

MODERN, LEGACY = "2026-07-28", "2025-11-25"
EVERYTHING = {"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "roots": {}}
WITH_TASKS = {**EVERYTHING, "extensions": {TASKS: {}}}
VARIANTS = [
    each for module in (features, refusals, spelling, lists, timing) for each in module.DECLARATIONS
]

_RESULTS = {
    "server/discover": "DiscoverResult",
    "initialize": "InitializeResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "completion/complete": "CompleteResult",
    "subscriptions/listen": "SubscriptionsListenResult",
}
_TASK_RESULTS = {
    "tasks/get": "GetTaskResult",
    "tasks/update": "UpdateTaskResult",
    "tasks/cancel": "CancelTaskResult",
}
_ERRORS = {
    -32020: "HeaderMismatchError",
    -32021: "MissingRequiredClientCapabilityError",
    -32022: "UnsupportedProtocolVersionError",
}


@functools.cache
def _validator(folder, name):
    schema = json.loads((PUBLISHED / folder / "schema.json").read_text())
    return jsonschema_rs.validator_for({**schema, "$ref": f"#/$defs/{name}"})


def hold_to_schema(message, method, revision):
    """Chooses the definition by method and resultType, since the unions accept too much."""
    folder, value = revision, message
    if "error" in message:
        name = _ERRORS.get(message["error"]["code"], "JSONRPCErrorResponse")
    elif message.get("method") == "notifications/tasks":
        folder, name = "tasks", "TaskStatusNotification"
    elif "method" in message:
        name = "ServerRequest" if "id" in message else "ServerNotification"
    else:
        value, name = message["result"], _RESULTS.get(method, "EmptyResult")
        if value.get("resultType") == "input_required":
            name = "InputRequiredResult"
        elif value.get("resultType") == "task" or method in _TASK_RESULTS:
            folder, name = "tasks", _TASK_RESULTS.get(method, "CreateTaskResult")
    _validator(folder, name).validate(value)


def request(method, id=1, capabilities=None, meta=None, **params):
    meta = {VERSION: MODERN, CAPABILITIES: capabilities or {}, **(meta or {})}
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": {**params, "_meta": meta}}


def legacy_request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def initialize(version=LEGACY, capabilities=EVERYTHING):
    info = {"name": "test", "version": "1"}
    return legacy_request(
        "initialize", 0, protocolVersion=version, capabilities=capabilities, clientInfo=info
    )


def note(method, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}


def accept(**content):
    return {"action": "accept", "content": content}


def answer_to(asked):
    """What an obliging client would say to an input request."""
    if asked["method"] == "roots/list":
        return {"roots": [{"uri": "file:///work"}]}
    if asked["method"] == "sampling/createMessage":
        return {"role": "assistant", "content": {"type": "text", "text": "Paris"}, "model": "m"}
    schema = asked["params"].get("requestedSchema", {"required": []})
    values = {"string": "Ada", "boolean": True}
    return accept(**{key: values[schema["properties"][key]["type"]] for key in schema["required"]})


def config_of(fixture):
    return load(fixture) if isinstance(fixture, str) else fixture


def on_a_loop(test):
    @functools.wraps(test)
    def run(*arguments, **keywords):
        asyncio.run(asyncio.wait_for(test(*arguments, **keywords), 60))

    return run


async def until(condition):
    while not (value := condition()):
        await asyncio.sleep(0.002)
    return value


class Pipe:
    def __init__(self, fixture="modern", revision=MODERN):
        self.inbox, self.exits, self.revision, self._methods = [], [], revision, {}
        self.connection = StdioConnection(config_of(fixture), self._written, self.exits.append)
        if revision == LEGACY:
            self.greeting = self.ask(initialize())
            self.send(note("initialized"))

    def _written(self, data):
        self.inbox += map(json.loads, data.splitlines())

    def send(self, message):
        """Returns what came back at once."""
        if isinstance(message, dict):
            if "method" in message:
                self._methods[json.dumps(message.get("id"))] = message["method"]
            message = json.dumps(message).encode()
        self.connection.feed(message + b"\n")
        return self.take()

    def take(self):
        taken, self.inbox = self.inbox, []
        for message in taken if PUBLISHED.is_dir() else ():
            hold_to_schema(message, self._methods.get(json.dumps(message.get("id"))), self.revision)
        return taken

    async def more(self):
        await until(lambda: self.inbox)
        return self.take()

    def ask(self, message):
        """The result or the error of a request that is answered at once."""
        *_, reply = self.send(message)
        return reply.get("result", reply.get("error"))

    def call(self, tool, capabilities=EVERYTHING, **params):
        return self.ask(request("tools/call", capabilities=capabilities, name=tool, **params))


def routing_headers(message):
    headers = {"mcp-protocol-version": MODERN, "mcp-method": message["method"]}
    if key := NAMED_BY.get(message["method"]):
        headers["mcp-name"] = message["params"][key]
    return headers


@dataclass
class Exchange:
    status: int = 0
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    gone: asyncio.Event = field(default_factory=asyncio.Event)
    finished: asyncio.Task | None = None

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def events(self):
        blocks = self.body.decode().split("\n\n")[:-1]
        return [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]

    @property
    def messages(self):
        return [json.loads(event["data"]) for event in self.events if event["data"]]


class Http:
    def __init__(self, fixture="modern", app=None):
        self.app = app or asgi_app(config_of(fixture))

    def start(self, message=None, headers=None, verb="POST", path="/mcp", principal=None):
        """Modern requests get their routing headers; a header given as None is left out."""
        modern = isinstance(message, dict) and VERSION in message["params"].get("_meta", ())
        headers = {**(routing_headers(message) if modern else {}), **(headers or {})}
        pairs = [(k.encode(), v.encode("latin-1")) for k, v in headers.items() if v is not None]
        scope = {"type": "http", "method": verb, "path": path, "headers": pairs}
        scope |= {"query_string": b"", PRINCIPAL: principal}
        body = json.dumps(message).encode() if isinstance(message, dict) else message or b""
        exchange, unread = Exchange(), [{"type": "http.request", "body": body}]

        async def receive():
            if unread:
                return unread.pop()
            await exchange.gone.wait()
            return {"type": "http.disconnect"}

        async def send(event):
            exchange.status = event.get("status", exchange.status)
            exchange.headers |= {k.decode(): v.decode() for k, v in event.get("headers", ())}
            exchange.body += event.get("body", b"")

        exchange.finished = asyncio.create_task(self.app(scope, receive, send))
        return exchange

    async def post(self, *arguments, **keywords):
        exchange = self.start(*arguments, **keywords)
        await exchange.finished
        return exchange

    async def session(self):
        headers = {"mcp-session-id": (await self.post(initialize())).headers["mcp-session-id"]}
        assert (await self.post(note("initialized"), headers)).status == 202
        return headers
