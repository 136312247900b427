"""What makes a finding the same one tomorrow, and the file that records today's."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from placer import disk
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory.repository import Repositories
from placer.report.patches import as_json

_VERSION = 1
_MOVING = re.compile(r" \([^()]*:\d+\)|(?<=[a-z]):\d+\b|\b(?:line|rule) \d+|\[\d+\]")
"""Lines, and positions in lists."""


class _Entry(msgspec.Struct):
    fingerprint: str


class _Baseline(msgspec.Struct):
    version: int
    findings: list[_Entry]


def from_top(path: str, repositories: Repositories) -> str:
    """Return a file's path from the top of its repository."""
    return os.path.relpath(path, repositories.of(path).root).replace(os.sep, "/") if os.path.isfile(path) else path


def with_fingerprints(findings: Sequence[Finding]) -> list[Finding]:
    """Give each finding a hash of what it says of which object in which file. Equal ones are numbered."""
    repositories, seen = Repositories(), Counter[str]()
    name_of = cache(lambda path: from_top(path, repositories))
    marked = []
    for each in findings:
        where, namespace = each.where, each.identity.namespace if each.identity else ""
        said = _MOVING.sub("", f"{each.path} {each.message}".partition("\n")[0])
        key = json.dumps(
            [
                each.id,
                name_of(where.file),
                namespace,
                where.subject,
                where.template.partition(" in ")[0] * ("/templates/" in where.template),
                said,
            ]
        )
        seen[key] += 1
        marked.append(replace(each, fingerprint=hashlib.sha256(f"{key}{seen[key]}".encode()).hexdigest()[:32]))
    return marked


def read(path: str) -> set[str]:
    """Return the fingerprints in a baseline."""
    advice = "write it again with --write-baseline"
    try:
        baseline = msgspec.json.decode(disk.read_file(path).text.encode(errors="replace"), type=_Baseline)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise PlacerError(f"is not a baseline ({error}); {advice}", Location(path)) from None
    if baseline.version != _VERSION:
        raise PlacerError(f"this placer reads baselines of version {_VERSION}; upgrade it, or {advice}", Location(path))
    return {each.fingerprint for each in baseline.findings}


def write(path: str, findings: Sequence[Finding]) -> list[Finding]:
    """Record some findings, in an order that changes little. Return any warnings."""
    repositories = Repositories()
    records: list[dict[str, Any]] = [
        {
            "file": from_top(each.where.file, repositories),
            "subject": each.where.subject,
            "id": each.id,
            "fingerprint": each.fingerprint,
        }
        for each in findings
    ]
    content = as_json({"version": _VERSION, "findings": sorted(records, key=lambda each: list(each.values()))})
    old = disk.read_file(path).raw if os.path.exists(path) else None
    if old and old.strip() and not (b'"findings"' in old and b'"version"' in old):
        raise PlacerError("is not a baseline, so it was not replaced; name another file", Location(path))
    return disk.replace_files([disk.Replacement(path, old, content.encode())])
