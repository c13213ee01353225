"""`+private-notes`: entries that belong to one user, and a handle that is bound to its own."""

import hmac
import secrets

from lockstep_servers.auth.options import MAIN_USER
from lockstep_servers.call import Call
from lockstep_servers.catalogue import Template, ToolError, prompt, resource, structured, tool
from lockstep_servers.codec import Json


def _seal(call: Call, nonce: str) -> str:
    bound = f"{nonce} {call.principal}".encode(errors="replace")
    return f"{nonce}.{hmac.digest(call.server.state_key, bound, 'sha256')[:12].hex()}"


def _open_notebook(call: Call) -> Json:
    return structured({"handle": _seal(call, secrets.token_hex(8))})


def _read_notebook(call: Call) -> str:
    handle = str(call.arguments.get("handle"))
    if handle != _seal(call, handle.partition(".")[0]):
        raise ToolError("No notebook of yours has that handle.")
    return "The notebook is empty."


_HANDLE = {"handle": {"type": "string"}}

ENTRIES = (
    tool("open_notebook", "Gives a handle that only its caller can use.", _open_notebook),
    tool("read_notebook", "Takes a notebook's handle.", _read_notebook, _HANDLE, ["handle"]),
    tool("count_notes", "Counts its owner's notes.", "One."),
    prompt("recall_note", "Recalls a note of its owner's.", "Recall {note}.", note=["diary"]),
    resource("notes://pages/diary", "Its owner's diary.", "Dear diary."),
    Template(
        {"uriTemplate": "notes://pages/{page}", "name": "page", "mimeType": "text/plain"},
        "The page called {page}.",
        {"page": ["diary", "noticeboard"]},
    ),
)
OWNERS = dict.fromkeys(("count_notes", "recall_note", "notes://pages/diary"), MAIN_USER)
