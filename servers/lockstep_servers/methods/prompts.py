"""prompts/get."""

from lockstep_servers.call import Call
from lockstep_servers.catalogue import Prompt, text
from lockstep_servers.codec import Json
from lockstep_servers.methods.rounds import Answer, perform
from lockstep_servers.protocol import INVALID_PARAMS, RpcError, quoted


def known(call: Call) -> None:
    name = str(call.params.get("name"))
    call.entry = call.server.catalogue.prompt_named.get(name)
    if call.entry is None:
        raise RpcError(INVALID_PARAMS, f"Unknown prompt: {quoted(name)}")


def arguments(call: Call) -> None:
    for name in call.entry.required if isinstance(call.entry, Prompt) else ():
        if name not in call.arguments:
            raise RpcError(INVALID_PARAMS, f"Missing required argument: {quoted(name)}")


def get(call: Call) -> Answer:
    return perform(call, lambda _, words: messages(text(words)))


def messages(*blocks: Json) -> Json:
    return {"messages": [{"role": "user", "content": block} for block in blocks]}
