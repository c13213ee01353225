"""server/discover."""

from lockstep_servers.call import Call
from lockstep_servers.codec import Json


def discover(call: Call) -> Json:
    config = call.server.config
    result: Json = {"supportedVersions": config.versions, "capabilities": config.capabilities}
    if config.instructions is not None:
        result["instructions"] = config.instructions
    return result
