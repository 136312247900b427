"""Where a request goes, and where a registry may send placer next."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from msgspec import Struct

from placer.oci.references import LookupFailed, registry_name


class Origin(Struct, frozen=True):
    """The part of a URL that credentials belong to."""

    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> Origin:
        """Return the origin of a URL."""
        try:
            parts = urlsplit(url)
            return cls(parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))
        except ValueError:
            raise LookupFailed("its address is malformed", "check the registry's host and port") from None

    @property
    def place(self) -> str:
        """The host and port. Messages name this and never the URL, which may be signed."""
        return f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        """Whether it is this machine."""
        address = _address(self.host)
        return address.is_loopback if address else self.host == "localhost"

    @property
    def is_private(self) -> bool:
        """Whether it is this machine, or an address that the internet does not route."""
        address = _address(self.host)
        return self.is_loopback or bool(address and not address.is_global)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Trust:
    """The rules for plain HTTP and private addresses, given the hosts of `--insecure-registry`."""

    def __init__(self, insecure: Iterable[str]) -> None:
        self._insecure = set(map(registry_name, insecure))

    def allows_http(self, origin: Origin) -> bool:
        """Whether a host may be spoken to without TLS."""
        spellings = {origin.host, origin.place, f"[{origin.host}]:{origin.port}"}
        return origin.is_loopback or bool(spellings & self._insecure)

    def check_referral(self, source_url: str, target_url: str, what: str) -> None:
        """Refuse to be sent without TLS, or to a private address on another host."""
        source, target = Origin.of(source_url), Origin.of(target_url)
        is_near = target.host == source.host or (target.is_loopback and source.is_loopback)
        is_trusted = self.allows_http(target) and (is_near or not target.is_loopback)
        is_safe = target.scheme == "https" and (is_near or not target.is_private)
        if not (target.host and target.scheme in ("http", "https") and (is_safe or is_trusted)):
            cause = f"its {what} is {target.scheme}://{target.host}, which is plain HTTP or private"
            raise LookupFailed(cause, f"if you trust it, pass --insecure-registry {target.host}")
