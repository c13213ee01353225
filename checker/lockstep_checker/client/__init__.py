"""Conversations with a target: one stdio process, or one pool of HTTP connections."""

from lockstep_checker.client.base import Client
from lockstep_checker.client.http import HttpClient
from lockstep_checker.client.stdio import StdioClient
from lockstep_checker.link import Link
from lockstep_checker.target import Headers

__all__ = ["Client", "HttpClient", "StdioClient", "connect"]


def connect(
    link: Link, *, legacy: bool | None = None, credentials: Headers | None = None
) -> Client:
    """A conversation in which nothing has been said yet. `open` makes it ready for any request.

    With `credentials` in place of the user's own, a 401 is an answer and not an obstruction.
    """
    is_legacy = link.surface.speaks_legacy if legacy is None else legacy
    if link.surface.transport == "http":
        return HttpClient(link, is_legacy, credentials)
    return StdioClient(link, is_legacy)
