"""Opens connections, trusting the same certificates and proxies as httpx."""

import asyncio
import base64
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

from lockstep_checker.target import Headers, TargetError
from lockstep_checker.wire.address import Address

if TYPE_CHECKING:
    import ssl

P = TypeVar("P", bound=asyncio.Protocol)


def basic_credentials(url: str) -> str | None:
    parts = urlsplit(url)
    if parts.username is None:
        return None
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


@cache
def _tls(*certificate_settings: str | None) -> "ssl.SSLContext":
    import httpx

    return httpx.create_ssl_context()


def _tls_for(address: Address) -> "ssl.SSLContext | None":
    if address.scheme != "https":
        return None
    return _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


def _proxy_url(address: Address) -> str | None:
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    import urllib.request

    proxies = urllib.request.getproxies()
    url = proxies.get(address.scheme) or proxies.get("all")
    if not url or is_exempt(address, proxies.get("no", "")):
        return None
    return url if "://" in url else f"http://{url}"


def is_exempt(address: Address, no_proxy: str) -> bool:
    """Whether NO_PROXY names the address. urllib reads `*`, `.host` and IPv6 differently."""
    return any(_names(entry.strip().lower(), address) for entry in no_proxy.split(","))


def _names(entry: str, address: Address) -> bool:
    if entry in ("*", address.host):
        return True
    try:
        parts = urlsplit(entry if "://" in entry else f"all://{entry}")
        host, port = parts.hostname, parts.port
    except ValueError:
        return False
    if not host or parts.scheme not in ("all", address.scheme) or port not in (None, address.port):
        return False
    if "://" in entry and not host.startswith("*"):
        return address.host == host
    domain = host.removeprefix("*")
    if not domain or domain.startswith("."):
        return address.host.endswith(domain)
    return f".{address.host}".endswith(f".{domain}")


class Dialler:
    def __init__(self, address: Address, ip: str | None = None) -> None:
        """With `ip`, connect there whatever the host's name resolves to by now."""
        self._address, self._ip = address, ip
        url = _proxy_url(address)
        try:
            self._proxy = None if url is None else Address.parse(url)
        except TargetError:
            raise TargetError("the proxy in the environment is not an http or https URL") from None
        credentials = basic_credentials(url or "")
        self._proxy_headers = (("Proxy-Authorization", credentials),) if credentials else ()
        forwarded = self._proxy is not None and address.scheme == "http"
        self.prefix = address.origin if forwarded else ""
        """What goes before the path in a request line."""
        self.headers: Headers = self._proxy_headers if forwarded else ()

    async def connect(self, make: Callable[[], P]) -> P:
        loop, address, proxy = asyncio.get_running_loop(), self._address, self._proxy
        if proxy is None or self.prefix:
            peer = proxy or address
            tls = _tls_for(peer)
            _, protocol = await loop.create_connection(
                make,
                peer.host if proxy else self._ip or peer.host,
                peer.port,
                ssl=tls,
                server_hostname=peer.host if tls else None,
            )
            return protocol
        transport, tunnel = await loop.create_connection(
            _Tunnel, proxy.host, proxy.port, ssl=_tls_for(proxy)
        )
        try:
            far_end = replace(address, host=self._ip or address.host)
            await tunnel.open(transport, far_end, self._proxy_headers)
            protocol, tls = make(), _tls_for(address)
            assert tls is not None
            secured = await loop.start_tls(transport, protocol, tls, server_hostname=address.host)
        except BaseException:
            transport.abort()
            raise
        assert secured is not None
        protocol.connection_made(secured)
        return protocol


class _Tunnel(asyncio.Protocol):
    def __init__(self) -> None:
        self._reply = b""
        self._over = asyncio.Event()

    async def open(self, transport: asyncio.Transport, to: Address, headers: Headers) -> None:
        place = f"[{to.host}]:{to.port}" if ":" in to.host else f"{to.host}:{to.port}"
        fields = "".join(f"{name}: {value}\r\n" for name, value in (("Host", place), *headers))
        transport.write(f"CONNECT {place} HTTP/1.1\r\n{fields}\r\n".encode())
        await self._over.wait()
        status = self._reply[9:12].decode("latin-1")
        if not status.startswith("2"):
            raise OSError(f"the proxy refused the tunnel (HTTP {status or 'nothing'})")

    def data_received(self, data: bytes) -> None:
        self._reply = (self._reply + data)[:65536]
        if b"\r\n\r\n" in self._reply:
            self._over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._over.set()
