"""Who a client is: listed in the options, registered, or described by a metadata document."""

import asyncio
from urllib.parse import SplitResult, urlsplit

from lockstep_servers.auth import tokens
from lockstep_servers.auth.options import Options, is_loopback
from lockstep_servers.codec import decode

CLIENT = "client+jwt"
_DOCUMENT_BYTES = 64 * 1024
_DOCUMENT_SECONDS = 5


class OAuthError(Exception):
    def __init__(self, code: str, description: str) -> None:
        super().__init__(description)
        self.fields = {"error": code, "error_description": description}


def _secure_parts(url: object) -> SplitResult | None:
    """None unless it is an HTTPS URL, or one on loopback, with no user and no fragment."""
    if not isinstance(url, str) or not url.isascii() or not url.isprintable():
        return None
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    is_secure = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
    is_plain = parts.hostname and "@" not in parts.netloc and not set(url) & set("# \\")
    return parts if is_secure and is_plain else None


def redirect_uris_in(metadata: object, code: str) -> list[str]:
    uris = metadata.get("redirect_uris") if isinstance(metadata, dict) else None
    if not isinstance(uris, list) or not uris or not all(map(_secure_parts, uris)):
        raise OAuthError(code, "redirect_uris must list URLs that use HTTPS or are on loopback")
    return uris


def is_listed(redirect_uri: str, registered: list[str]) -> bool:
    """An exact match, but for the port on loopback (RFC 8252 section 7.3)."""

    def portless(uri: str) -> object:
        parts = _secure_parts(uri)
        is_local = parts and is_loopback(parts.hostname)
        return parts._replace(netloc=parts.hostname or "") if parts and is_local else uri

    return portless(redirect_uri) in map(portless, registered)


def may_fetch(client_id: str, options: Options) -> bool:
    parts = _secure_parts(client_id)
    if parts is None or parts.path in ("", "/"):
        return False
    return is_loopback(parts.hostname) or parts.hostname in options.client_hosts


async def redirect_uris(client_id: str, options: Options, key: str) -> list[str]:
    if client_id in options.clients:
        return list(options.clients[client_id])
    if registered := tokens.read(key, CLIENT, client_id):
        return redirect_uris_in(registered, "invalid_client")
    if "://" not in client_id:
        raise OAuthError("invalid_client", "No client has that client_id")
    if not may_fetch(client_id, options):
        where = "a URL with a path, on loopback or over HTTPS on one of client_hosts"
        raise OAuthError("invalid_client", f"A metadata document must be at {where}")
    document = await _fetch(client_id)
    if not isinstance(document, dict) or document.get("client_id") != client_id:
        raise OAuthError("invalid_client", "The document's client_id is not its own URL")
    if not isinstance(document.get("client_name"), str):
        raise OAuthError("invalid_client", "The document has no client_name")
    return redirect_uris_in(document, "invalid_client")


async def _fetch(url: str) -> object:
    import httpx

    body, headers = b"", {"accept": "application/json", "accept-encoding": "identity"}
    # A proxy would not take loopback to mean this machine.
    by_proxy = not is_loopback(urlsplit(url).hostname)
    try:
        async with (
            asyncio.timeout(_DOCUMENT_SECONDS),
            httpx.AsyncClient(verify=httpx.create_ssl_context(), trust_env=by_proxy) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            response.raise_for_status()  # Redirects too: they are not followed.
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > _DOCUMENT_BYTES:
                    raise OAuthError("invalid_client", "The metadata document is over 64 KiB")
        return decode(body)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, OverflowError, ValueError, RecursionError):
        raise OAuthError("invalid_client", "The metadata document cannot be read") from None
