"""placer's caches on disk, which only the user can read. A damaged or unwritable cache only costs the work again."""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress
from functools import cache

_UNUSED_SECONDS = 30 * 24 * 3600


def folder(name: str) -> str:
    """Return the path of one cache."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(os.path.join("~", ".cache"))
    return os.path.join(os.environ.get("PLACER_CACHE_DIR") or os.path.join(home, "placer"), name)


def digest(key: str) -> str:
    """Return a file name that stands for some text."""
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(digest(key).encode() + content).hexdigest().encode()


def read(name: str, key: str) -> bytes | None:
    """Return an entry, if it is kept and whole."""
    path = os.path.join(folder(name), digest(key))
    try:
        with open(path, "rb") as stream:
            checksum, _, content = stream.read().partition(b"\n")
    except OSError:
        return None
    if checksum != _checksum(key, content):
        return None
    with suppress(OSError):
        os.utime(path)
    return content


def write(name: str, key: str, content: bytes) -> None:
    """Keep an entry. A parallel run sees all of it or none."""
    path = os.path.join(folder(name), digest(key))
    temporary = f"{path}.{os.urandom(6).hex()}"
    try:
        os.makedirs(folder(name), mode=0o700, exist_ok=True)
        with open(temporary, "xb", opener=lambda file, flags: os.open(file, flags, 0o600)) as stream:
            stream.write(_checksum(key, content) + b"\n" + content)
        os.replace(temporary, path)
        _drop_unused(folder(name))
    except OSError:
        with suppress(OSError):
            os.unlink(temporary)


@cache
def _drop_unused(path: str) -> None:
    """Once in a run is enough."""
    for each in list(os.scandir(path)):
        if time.time() - each.stat().st_mtime > _UNUSED_SECONDS:
            os.unlink(each.path)
