"""What a look-up takes and gives."""

from __future__ import annotations

from msgspec import Struct

DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"
PLATFORM = r"[a-z0-9_.-]+/[a-z0-9_.-]+(?:/[a-z0-9_.+-]+)?"


class Image(Struct, frozen=True):
    """An image's digest, and its platforms such as `linux/arm/v7`, sorted."""

    digest: str
    platforms: tuple[str, ...]


class LookupFailed(Exception):
    """Why an image's platforms are not known, and what to do. It never holds a credential."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}; {remedy}")


class RegistrySettings(Struct, frozen=True):
    """How to reach registries."""

    offline: bool = False
    refresh: bool = False
    skip_unknown: bool = False
    ca_file: str = ""
    insecure: tuple[str, ...] = ()
    timeout: float = 30.0
    """Seconds for one image, retries included."""
