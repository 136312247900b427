"""Image references, read by Docker's rules, and what a look-up of one takes and gives."""

from __future__ import annotations

import re

from msgspec import Struct

DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"
PLATFORM = r"[a-z0-9_.-]+/[a-z0-9_.-]+(?:/[a-z0-9_.+-]+)?"
DOCKER_HUB = "docker.io"
_HUB_API = "registry-1.docker.io"
_HUB_NAMES = (DOCKER_HUB, "index.docker.io", _HUB_API)
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_HOST = rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9A-Fa-f:]+\])(?::[0-9]{{1,5}})?"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_TAG = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
_EXAMPLE = "write it like registry.example/team/app:1.2"
_LONGEST_NAME = 255
LONGEST = 600
"""No valid reference is longer, with its tag and digest."""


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


class Reference(Struct, frozen=True):
    """An image's full name."""

    registry: str
    repository: str
    tag: str = ""
    digest: str = ""

    @property
    def version(self) -> str:
        """What to ask the registry for. A digest beats a tag."""
        return self.digest or self.tag

    @property
    def api_host(self) -> str:
        """The host that serves the registry's API."""
        return _HUB_API if self.registry == DOCKER_HUB else self.registry

    def __str__(self) -> str:
        return f"{self.registry}/{self.repository}{'@' if self.digest else ':'}{self.version}"


def registry_name(host: str) -> str:
    """Return the one spelling of a registry that is given as a host or a URL."""
    name = re.sub(r"^https?://", "", host.strip().lower()).partition("/")[0]
    return DOCKER_HUB if name in _HUB_NAMES else name


def parse(image: str) -> Reference:
    """Read a reference, filling in Docker Hub, `library/` and `latest`."""
    rest, at, digest = image.partition("@")
    first, slash, remainder = rest.partition("/")
    is_host = slash and (first == "localhost" or first != first.lower() or "." in first or ":" in first)
    host, rest = (first, remainder) if is_host else (DOCKER_HUB, rest)
    repository, colon, tag = rest.partition(":")
    # Only its capitals mark a name such as `Host` as a registry, so they stay.
    registry = registry_name(host) if "." in host or ":" in host else host
    if registry == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    if len(host) + len(repository) >= _LONGEST_NAME:
        raise LookupFailed("its name is too long", _EXAMPLE)
    checks = (
        (re.fullmatch(_HOST, host), "its registry is not a host name"),
        (repository == repository.lower(), "its name must be in lower case"),
        (re.fullmatch(rf"{_PART}(?:/{_PART})*", repository), "its name is malformed"),
        (not colon or re.fullmatch(_TAG, tag), "its tag is malformed"),
        (not at or re.fullmatch(DIGEST, digest), "its digest is malformed"),
    )
    for is_sound, problem in checks:
        if not is_sound:
            raise LookupFailed(problem, _EXAMPLE)
    return Reference(registry, repository, "" if digest else tag or "latest", digest)
