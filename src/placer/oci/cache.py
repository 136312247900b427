"""Answers kept on disk. A missing, damaged or unwritable cache only costs a look-up."""

from __future__ import annotations

import hashlib
import json
import os
import time
from contextlib import suppress

from placer.oci.images import Image
from placer.oci.references import Reference

TAG_SECONDS = 3600


def _path(reference: Reference) -> str:
    env = os.environ
    home = env.get("XDG_CACHE_HOME") or os.path.expanduser(os.path.join("~", ".cache"))
    folder = env.get("PLACER_CACHE_DIR") or os.path.join(home, "placer")
    return os.path.join(folder, "images", hashlib.sha256(str(reference).encode()).hexdigest())


def _checksum(reference: Reference, body: bytes) -> bytes:
    return hashlib.sha256(str(reference).encode() + body).hexdigest().encode()


def read(reference: Reference) -> tuple[Image | None, bool]:
    """Return the cached image, and whether it can be used without asking again."""
    try:
        with open(_path(reference), "rb") as stream:
            checksum, _, body = stream.read(1 << 20).partition(b"\n")
    except OSError:
        return None, False
    if checksum != _checksum(reference, body):
        return None, False
    saved, digest, platforms = json.loads(body)
    return Image(digest, tuple(platforms)), bool(reference.digest) or 0 <= time.time() - saved < TAG_SECONDS


def write(reference: Reference, image: Image) -> None:
    """Save an answer. The rename means that a parallel run sees all of it or none."""
    path, body = _path(reference), json.dumps([time.time(), image.digest, image.platforms]).encode()
    temporary = f"{path}.{os.urandom(6).hex()}"
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(temporary, "xb") as stream:
            stream.write(_checksum(reference, body) + b"\n" + body)
        os.replace(temporary, path)
    except OSError:
        with suppress(OSError):
            os.unlink(temporary)
