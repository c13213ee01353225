"""`+private-notes`: entries that belong to one user, and a handle that is bound to its own."""

import hmac
import secrets

from lockstep_servers.auth.options import MAIN_USER
from lockstep_servers.call import Call
from lockstep_servers.catalogue import Template, ToolError, prompt, resource, structured, tool
from lockstep_servers.codec import Json
from lockstep_servers.inputs import as_task


def _seal(call: Call, user: str | None, nonce: str) -> str:
    bound = f"{nonce} {user}".encode(errors="replace")
    return f"{nonce}.{hmac.digest(call.server.state_key, bound, 'sha256')[:12].hex()}"


def is_handle_of(call: Call, user: str | None, handle: str) -> bool:
    return handle == _seal(call, user, handle.partition(".")[0])


def _open_notebook(call: Call) -> Json:
    return structured({"handle": _seal(call, call.principal, secrets.token_hex(8))})


def _read_notebook(call: Call) -> str:
    if not is_handle_of(call, call.principal, str(call.arguments.get("handle"))):
        raise ToolError("No notebook of yours has that handle.")
    return "The notebook is empty."


def _index_notes(call: Call) -> str:
    as_task(call)
    return "The notes are indexed."


_HANDLE = {"handle": {"type": "string"}}

ENTRIES = (
    tool("open_notebook", "Gives a handle that only its caller can use.", _open_notebook),
    tool("read_notebook", "Takes a notebook's handle.", _read_notebook, _HANDLE, ["handle"]),
    tool("count_notes", "Counts its owner's notes.", "One."),
    tool("index_notes", "Indexes its owner's notes, as a task if it can.", _index_notes),
    prompt("recall_note", "Recalls a note of its owner's.", "Recall {note}.", note=["diary"]),
    resource("notes://pages/diary", "Its owner's diary.", "Dear diary."),
    Template(
        {"uriTemplate": "notes://pages/{page}", "name": "page", "mimeType": "text/plain"},
        "The page called {page}.",
        {"page": ["diary", "noticeboard"]},
    ),
)
OWNERS = dict.fromkeys(
    ("count_notes", "index_notes", "recall_note", "notes://pages/diary"), MAIN_USER
)
