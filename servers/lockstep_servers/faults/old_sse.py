"""The HTTP+SSE transport of 2024-11-05: a GET stream that carries every answer, and a POST URL."""

import secrets
from dataclasses import replace

from lockstep_servers.asgi import read_body, read_headers, respond, route_path, stream
from lockstep_servers.core import Server
from lockstep_servers.headers import origin_allowed
from lockstep_servers.plan import Asgi, Receive, Scope, Send
from lockstep_servers.stdio import StdioConnection
from lockstep_servers.streams import SSE_HEADERS, Response
from lockstep_servers.wire import Head


def with_old_transport(app: Asgi, server: Server) -> Asgi:
    # One stream is one conversation, framed a message at a time, just as a stdio process is.
    config = replace(
        server.config,
        era="legacy",
        legacy_versions=(*server.config.legacy_versions, "2024-11-05"),
        declarations=(),
    )
    conversations: dict[str, StdioConnection] = {}

    async def listen(scope: Scope, receive: Receive, send: Send) -> None:
        response, query = Response(), f"session={secrets.token_hex(16)}"

        def relay(lines: bytes) -> None:
            for line in lines.splitlines():
                response.write(b"event: message\ndata: %b\n\n" % line)

        response.head = Head(200, dict(SSE_HEADERS))
        endpoint = f"{scope.get('root_path', '')}/messages?{query}"
        response.write(f"event: endpoint\ndata: {endpoint}\n\n".encode())
        conversations[query] = StdioConnection(config, relay, lambda code: response.end())
        try:
            await stream(response, receive, send)
        finally:
            conversations.pop(query).close()

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        request = (scope["method"], route_path(scope))
        if not origin_allowed(config, read_headers(scope).get("origin")):
            await app(scope, receive, send)
        elif request in (("GET", "/mcp"), ("GET", "/sse")):
            await listen(scope, receive, send)
        elif request == ("POST", "/messages"):
            conversation = conversations.get(scope["query_string"].decode("latin-1"))
            body = await read_body(receive, config.limits.message_bytes)
            if conversation and body:
                conversation.feed(body.replace(b"\n", b" ") + b"\n")
            await respond(send, Head(202 if conversation else 404, {}))
        else:
            await app(scope, receive, send)

    return route
