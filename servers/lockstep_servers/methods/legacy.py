"""What only 2025-11-25 has: the handshake, session settings, and requests from the server."""

import asyncio
import secrets

from lockstep_servers.call import Call
from lockstep_servers.codec import Json
from lockstep_servers.protocol import INTERNAL_ERROR, INVALID_REQUEST, RpcError, limit_reached
from lockstep_servers.sessions import STDIO, Session
from lockstep_servers.streams import HttpChannel

_ANSWER_SECONDS = 60


def initialize(call: Call) -> Json:
    server, config = call.server, call.server.config
    asked = call.params.get("protocolVersion")
    version = asked if asked in config.legacy_versions else config.legacy_versions[0]
    session_id = server.new_session_id() if call.http else STDIO
    declared = call.params.get("capabilities", {})
    session = call.session = Session(session_id, version, declared, call.principal)
    server.sessions[session_id] = session
    if len(server.sessions) > config.limits.sessions:
        # Clients often leave without a DELETE, so refusing new ones would be for ever.
        end(call, next(iter(server.sessions.values())))
    if call.http:
        call.reply_headers["mcp-session-id"] = session_id
    else:
        session.listener = call
    capabilities = {key: value for key, value in config.capabilities.items() if key != "extensions"}
    result = {"protocolVersion": version, "capabilities": capabilities}
    if config.instructions is not None:
        result["instructions"] = config.instructions
    return {**result, "serverInfo": server.identity}


def initialized(call: Call) -> None:
    if call.session:
        call.session.ready = True


def set_level(call: Call) -> Json:
    if call.session:
        call.session.log_level = call.params["level"]
    return {}


def subscribe(call: Call) -> Json:
    if call.session:
        if len(call.session.subscribed) >= (limit := call.server.config.limits.subscriptions):
            raise limit_reached("subscriptions", limit)
        call.session.subscribed.add(call.params["uri"])
    return {}


def unsubscribe(call: Call) -> Json:
    if call.session:
        call.session.subscribed.discard(call.params["uri"])
    return {}


def open_stream(call: Call) -> None:
    """A GET resumes the stream that `Last-Event-ID` names, or becomes the standing stream."""
    session, channel = call.session, call.channel
    if not isinstance(channel, HttpChannel) or channel.resume():
        return
    channel.open_stream()
    if session:
        if session.listener:
            session.listener.end()
        session.listener = call


def delete(call: Call) -> None:
    if call.session:
        end(call, call.session)
    call.end(200)


def end(call: Call, session: Session) -> None:
    call.server.sessions.pop(session.id, None)
    if session.listener:
        session.listener.end()
    for other in list(call.server.running):
        if other.session is session:
            other.refuse(RpcError(INVALID_REQUEST, "The session has ended", status=404))
            other.cancel()


async def request_of_client(call: Call, request: Json) -> object:
    session = call.session
    if not session or not session.ready:
        raise RpcError(INVALID_REQUEST, "The client has not sent notifications/initialized")
    if call.done:
        raise asyncio.CancelledError
    params = request.get("params", {})
    if params.get("mode") == "url":
        params = {**params, "elicitationId": secrets.token_hex(16)}
    number = session.next_number()
    session.awaited[number] = answered = asyncio.get_running_loop().create_future()
    call.send({"jsonrpc": "2.0", "id": number, "method": request["method"], "params": params})
    try:
        answer = await asyncio.wait_for(answered, _ANSWER_SECONDS)
    except TimeoutError:
        call.notify("notifications/cancelled", {"requestId": number, "reason": "Timed out"})
        raise RpcError(INTERNAL_ERROR, f"The client did not answer {request['method']}") from None
    finally:
        session.awaited.pop(number, None)
    if "result" not in answer:
        raise RpcError(INTERNAL_ERROR, f"The client refused {request['method']}")
    return answer["result"]


def response(call: Call) -> None:
    if call.modern and call.http:
        raise RpcError(INVALID_REQUEST, "Invalid request: a client sends no responses", status=400)
    number = call.message.get("id")
    if call.session and type(number) is int:
        answered = call.session.awaited.pop(number, None)
        if answered and not answered.done():
            answered.set_result(call.message)
