"""URLs, and which of the addresses that a server supplies may be followed."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote, urljoin, urlsplit

from lockstep_checker.target import TargetError

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


@dataclass(frozen=True, slots=True)
class Address:
    scheme: str
    host: str
    port: int
    path: str
    """With the query, if there is one."""

    @classmethod
    def parse(cls, url: str) -> "Address":
        try:
            parts = urlsplit(url)
            port = parts.port or (443 if parts.scheme == "https" else 80)
            host = (parts.hostname or "").encode("idna").decode()
            path = parts.path or "/"
            path = quote(f"{path}?{parts.query}" if parts.query else path, "%/?:@!$&'()*+,;=[]")
        except ValueError as error:
            raise TargetError(f"the URL is not valid: {error}") from error
        if parts.scheme not in ("http", "https") or not host or not host.isprintable():
            raise TargetError("the URL must start with http:// or https:// and a host")
        return cls(parts.scheme, host, port, path)

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        is_default = self.port == (443 if self.scheme == "https" else 80)
        return host if is_default else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def url(self) -> str:
        return self.origin + self.path

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.rstrip(".") == "localhost"

    def follow(self, reference: str) -> "Address | None":
        """Where a link leads, if it is to an HTTP address."""
        try:
            return Address.parse(urljoin(self.url, reference)) if reference else None
        except (TargetError, ValueError):
            return None

    def within_origin(self, reference: str) -> "Address | None":
        """Where a link leads, unless it leaves the origin that credentials are meant for."""
        address = self.follow(reference) if reference else self
        return address if address and address.origin == self.origin else None


def _zone(ip: str) -> Literal["loopback", "private", "public", "special"]:
    parsed = ipaddress.ip_address(ip)
    if isinstance(parsed, ipaddress.IPv6Address):
        if parsed in _NAT64:
            parsed = ipaddress.IPv4Address(parsed.packed[-4:])
        elif parsed.is_site_local:
            return "private"
        else:
            parsed = parsed.ipv4_mapped or parsed.sixtofour or parsed
    if parsed.is_loopback:
        return "loopback"
    if parsed.is_link_local or parsed.is_multicast or parsed.is_unspecified or parsed.is_reserved:
        return "special"
    return "public" if parsed.is_global else "private"


def why_not_followed(
    address: Address, target: Address, ips: Sequence[str] = (), target_ips: Sequence[str] = ()
) -> str | None:
    """Why a server at `target` may not send us to `address`, given what each resolves to.

    Without `ips`, it gives what can be said before a name is looked up.
    """
    is_local = address.is_loopback and target.is_loopback
    if address.scheme != "https" and not is_local:
        return "it does not use HTTPS"
    zones = set(map(_zone, ips))
    if "special" in zones:
        return "it is a link-local or reserved address"
    if (address.is_loopback or "loopback" in zones) and not target.is_loopback:
        return "it is on loopback, and the server is not"
    if address.scheme != "https" and zones - {"loopback"}:
        return "it does not use HTTPS, and its name leads off this machine"
    is_inside = target.is_loopback or (target_ips and "public" not in map(_zone, target_ips))
    if "private" in zones and not is_inside:
        return "it is in a private range, and the server is not"
    return None
