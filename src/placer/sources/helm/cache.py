"""Helm's output kept on disk, for the user alone. A damaged or unwritable cache only costs a render."""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress

from placer.sources.helm.chart_store import cache_folder

_UNUSED_SECONDS = 30 * 24 * 3600


def _path(key: str) -> str:
    return os.path.join(cache_folder("renders"), f"{key}.yaml")


def _checksum(key: str, output: bytes) -> bytes:
    return b"# " + hashlib.sha256(key.encode() + output).hexdigest().encode()


def read(key: str) -> bytes | None:
    """Return a render, if it is kept."""
    try:
        with open(_path(key), "rb") as stream:
            checksum, _, output = stream.read().partition(b"\n")
    except OSError:
        return None
    if checksum != _checksum(key, output):
        return None
    with suppress(OSError):
        os.utime(_path(key))
    return output


def write(key: str, output: bytes) -> None:
    """Keep a render, and drop those that have long been unused. A parallel run sees all of it or none."""
    folder, temporary = cache_folder("renders"), f"{_path(key)}.{os.urandom(6).hex()}"
    with suppress(OSError):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write(_checksum(key, output) + b"\n" + output)
        os.replace(temporary, _path(key))
        for each in list(os.scandir(folder)):
            if time.time() - each.stat().st_mtime > _UNUSED_SECONDS:
                os.unlink(each.path)
