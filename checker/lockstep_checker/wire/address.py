"""URLs, and which of the addresses that a server supplies may be followed."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from lockstep_checker.target import TargetError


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

    def within_origin(self, reference: str) -> "Address | None":
        """Where a link leads, unless it leaves the origin that credentials are meant for."""
        try:
            address = Address.parse(urljoin(self.url, reference))
        except (TargetError, ValueError):
            return None
        return address if address.origin == self.origin else None
