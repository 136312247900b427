"""Renders kept on disk, cut down to what placement needs. A damaged or unwritable cache only costs a render."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from placer import __version__
from placer.charts import helm
from placer.charts.rendering import Key, Objects
from placer.charts.shelves import cache_folder
from placer.inventory.slim import ANNOTATIONS

_UNUSED_SECONDS = 30 * 24 * 3600
_ANNOTATIONS = (*ANNOTATIONS, "helm.sh/hook", "kubectl.kubernetes.io/default-container")
_PRIVATE = re.compile(r"(?i)env|secret|password|token|credential|args|command|probe$|^lifecycle$|^data$")
_WHOLE = re.compile(
    r"(?i)toleration|selector|affinity|topologySpread|labels$|^(?:resources|overhead|os|ports|ownerReferences)$"
    r"|volumeClaim|^(?:resourceClaims|ephemeral|schedulingGates)$"
)
_NAMES = frozenset(
    [
        *("apiVersion", "kind", "name", "generateName", "namespace", "image", "type", "mode", "restartPolicy"),
        *("nodeName", "schedulerName", "priorityClassName", "runtimeClassName", "preemptionPolicy"),
        *("podManagementPolicy", "maxSurge", "maxUnavailable", "serviceName", "completionMode"),
    ]
)


def slimmed(value: Any, annotations: Collection[str], key: str = "", *, is_whole: bool = False) -> Any:
    """Return an object's shape, with text kept only in the fields that say where its pods go."""
    if isinstance(value, list):
        return [slimmed(each, annotations, key, is_whole=is_whole) for each in value]
    if not isinstance(value, dict):
        return "" if isinstance(value, str) and not (is_whole or key in _NAMES) else value
    if key == "annotations":
        return {name: text for name, text in value.items() if name in annotations or name.startswith(_ANNOTATIONS)}
    return {
        name: slimmed(each, annotations, name, is_whole=is_whole or bool(_WHOLE.search(name)))
        for name, each in value.items()
        # A label may be called `env` too.
        if not _PRIVATE.search(name) or (is_whole and not isinstance(each, dict | list))
    }


def key_for(*parts: Any) -> str:
    """Return the name of the render that some things decide, together with Helm and placer themselves."""
    program = os.path.realpath(helm.program())
    status = os.stat(program)
    described = repr((__version__, program, status.st_size, status.st_mtime_ns, parts))
    return hashlib.sha256(described.encode(errors="surrogateescape")).hexdigest()


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()


def read(key: str) -> Objects | None:
    """Return a render, if it is kept."""
    path = os.path.join(cache_folder("renders"), key)
    try:
        with open(path, "rb") as stream:
            checksum, _, body = stream.read().partition(b"\n")
    except OSError:
        return None
    if checksum != _checksum(key, body):
        return None
    with suppress(OSError):
        os.utime(path)
    return {Key(*name): obj for name, obj in json.loads(body)}


def write(key: str, objects: Objects) -> None:
    """Keep a render, and drop those that have long been unused. A parallel run sees all of it or none."""
    folder, body = cache_folder("renders"), json.dumps(list(objects.items())).encode()
    temporary = os.path.join(folder, f"{key}.{os.urandom(6).hex()}")
    with suppress(OSError):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with open(temporary, "xb") as stream:
            stream.write(_checksum(key, body) + b"\n" + body)
        os.replace(temporary, os.path.join(folder, key))
        for each in list(os.scandir(folder)):
            if time.time() - each.stat().st_mtime > _UNUSED_SECONDS:
                os.unlink(each.path)
