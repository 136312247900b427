"""Read an image's platforms from its index or its manifest."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from placer.kube.paths import as_list, as_map, as_text, get
from placer.oci.connections import within
from placer.oci.references import DIGEST, PLATFORM, Image, LookupFailed, Reference, RegistrySettings
from placer.oci.session import Session
from placer.oci.transport import RETRY

_INDEXES = ("application/vnd.oci.image.index.v1+json", "application/vnd.docker.distribution.manifest.list.v2+json")
_MANIFESTS = ("application/vnd.oci.image.manifest.v1+json", "application/vnd.docker.distribution.manifest.v2+json")
_CONFIGS = ("application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json")
# With fewer, a registry may answer 404 or silently pick one platform out of a list.
_ACCEPT = ", ".join(_INDEXES + _MANIFESTS)
_DIGEST_HEADER = "Docker-Content-Digest"
_MOST_REQUESTS = 64
_ALIASES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64", "i386": "386"}
_CHECK = "check that the name is that of a container image"


class Client:
    """Asks registries. Safe to share between threads."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._session = Session(settings)
        self._timeout = settings.timeout

    def look_up(self, reference: Reference, known: Image | None = None) -> Image:
        """Return an image. If its tag has not moved since `known`, no manifest is pulled."""
        cause = f"{reference.registry} timed out, with no whole answer in {self._timeout:g} s"
        too_slow = LookupFailed(cause, RETRY)
        return within(self._timeout, lambda: self._look_up(reference, known), too_slow)

    def _look_up(self, reference: Reference, known: Image | None) -> Image:
        if known is not None:
            # Docker Hub counts a GET against its quota, but not a HEAD.
            path = f"manifests/{reference.version}"
            reply = self._session.request("HEAD", reference, path, _ACCEPT)
            if reply.headers.get(_DIGEST_HEADER) == known.digest:
                return known
        walk = _Walk(self._session, reference)
        digest, manifest = walk.fetch("manifests", reference.version)
        platforms = tuple(sorted(set(walk.platforms(manifest))))
        if not platforms:
            raise LookupFailed("it names no platform", _CHECK)
        return Image(digest, platforms)


class _Walk:
    """Follows one image's index down to its platforms, in a bounded number of requests."""

    def __init__(self, session: Session, reference: Reference) -> None:
        self._session = session
        self._reference = reference
        self._requests = 0

    def fetch(self, kind: str, version: str) -> tuple[str, dict[str, Any]]:
        """Return a manifest or a blob with its digest, which is checked."""
        self._requests += 1
        if self._requests > _MOST_REQUESTS:
            raise LookupFailed(f"its index takes more than {_MOST_REQUESTS} requests to read", _CHECK)
        accept = _ACCEPT if kind == "manifests" else "*/*"
        reply = self._session.request("GET", self._reference, f"{kind}/{version}", accept)
        promised = version if ":" in version else reply.headers.get(_DIGEST_HEADER, "")
        algorithm = "sha512" if promised.startswith("sha512:") else "sha256"
        digest = f"{algorithm}:{hashlib.new(algorithm, reply.body).hexdigest()}"
        try:
            data = as_map(json.loads(reply.body))
        except (ValueError, RecursionError):
            data = {}
        if data.get("schemaVersion") == 1:
            raise LookupFailed("it has an obsolete schema 1 manifest", "push it again with a current tool")
        if promised and promised != digest:
            raise LookupFailed("the registry's answer does not match its digest", "check any proxy or mirror")
        if not data:
            raise LookupFailed("the registry's answer is not a manifest", "check that it is an image registry")
        return digest, data

    def _follow(self, kind: str, descriptor: Any) -> dict[str, Any]:
        digest = as_text(get(descriptor, ("digest",)))
        if not re.fullmatch(DIGEST, digest):
            raise LookupFailed("its manifest holds a malformed digest", _CHECK)
        return self.fetch(kind, digest)[1]

    def platforms(self, manifest: dict[str, Any]) -> Iterator[str]:
        if "manifests" not in manifest:
            config = as_map(manifest.get("config"))
            if config and config.get("mediaType", _CONFIGS[0]) in (*_CONFIGS, "application/octet-stream"):
                yield from _platform(self._follow("blobs", config))
            return
        for entry in map(as_map, as_list(manifest["manifests"])):
            is_artifact = entry.get("artifactType") not in (None, *_CONFIGS)
            if is_artifact or get(entry, ("annotations", "vnd.docker.reference.type")):
                continue
            if entry.get("mediaType") not in _INDEXES and get(entry, ("platform", "architecture")):
                yield from _platform(entry["platform"])
            elif entry.get("mediaType") in (None, *_INDEXES, *_MANIFESTS):
                yield from self.platforms(self._follow("manifests", entry))


def _platform(data: dict[str, Any]) -> Iterator[str]:
    system, architecture, variant = (as_text(data.get(key)).lower() for key in ("os", "architecture", "variant"))
    name = f"{system}/{_ALIASES.get(architecture, architecture)}/{variant}".rstrip("/")
    # Attestations say unknown/unknown.
    if "unknown" not in (system, architecture) and re.fullmatch(PLATFORM, name):
        yield name
