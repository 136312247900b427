"""The record of renames that belong together, from which a later run can finish them.

It holds paths and checksums, and no content. It is kept among the user's own state, apart from any repository.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TextIO

from msgspec import Struct
from msgspec.structs import astuple

from placer.core.errors import PlacerError
from placer.core.locations import Location


class Rename(Struct, frozen=True):
    """A staged file, and the one that it is to replace. The paths are absolute."""

    path: str
    target: str
    """Where `path` led, once links were followed."""
    staged: str
    old: str
    """The checksum of what the target held."""
    new: str


def checksum(content: bytes | None) -> str:
    """Return the checksum of some content; empty for a file that does not exist."""
    return "" if content is None else hashlib.sha256(content).hexdigest()


def checksum_of(path: str) -> str:
    """Return the checksum of a file. Anything else in its place matches no content."""
    if not os.path.lexists(path):
        return checksum(None)
    if os.path.islink(path) or not os.path.isfile(path):
        return "?"
    with open(path, "rb") as stream:
        return checksum(stream.read())


def folder() -> str:
    """Return where the records are. A relative setting would lead into a repository, and does not count."""
    home = os.environ.get("XDG_STATE_HOME", "")
    default = os.path.join(os.sep, os.path.expanduser("~"), ".local", "state")
    return os.path.join(home if os.path.isabs(home) else default, "placer", "unfinished")


def create() -> TextIO:
    """Open a new, empty record."""
    os.makedirs(folder(), mode=0o700, exist_ok=True)
    return open(os.path.join(folder(), f"{os.urandom(6).hex()}.json"), "x", encoding="ascii")


def write(record: TextIO, renames: Sequence[Rename]) -> None:
    """Fill a record. It names its own inode, so that a copy from elsewhere is no record."""
    json.dump([os.fstat(record.fileno()).st_ino, [astuple(each) for each in renames]], record)
    record.flush()
    os.fsync(record.fileno())


def under(roots: Sequence[str]) -> Iterator[tuple[str, list[Rename]]]:
    """Yield each record that has a file under one of some folders. One that is cut short led to no rename."""
    tops = tuple(os.path.join(spelling(each), "") for each in roots for spelling in (os.path.abspath, os.path.realpath))
    names = os.listdir(folder()) if os.access(folder(), os.R_OK) else []
    for path in filter(os.path.isfile, (os.path.join(folder(), name) for name in sorted(names))):
        renames = []
        with suppress(OSError, ValueError, TypeError), open(path, encoding="ascii") as record:
            inode, listed = json.load(record)
            if inode == os.fstat(record.fileno()).st_ino:
                renames = [Rename(*map(str, each)) for each in listed]
        if any(each.path.startswith(tops) or each.target.startswith(tops) for each in renames):
            yield path, renames


def outstanding(record: str, renames: Sequence[Rename]) -> list[Rename]:
    """Return the renames that finish a job which is half done. Refuse if any of its files has changed since."""
    now = {each: checksum_of(each.target) for each in renames}
    waiting = [
        each for each in renames if now[each] != each.new and (now[each] == each.old or os.path.lexists(each.staged))
    ]
    done = [each for each in renames if each not in waiting]
    if not (waiting and done):
        return []
    expected = [(each.target, each.new) for each in done]
    expected += (pair for each in waiting for pair in ((each.target, each.old), (each.staged, each.new)))
    if changed := next((path for path, wanted in expected if checksum_of(path) != wanted), None):
        replaced, left = (", ".join(os.path.relpath(each.path) for each in some) for some in (done, waiting))
        message = (
            f"changed after a run was interrupted, so that run cannot be finished. It replaced {replaced}, "
            f"and not {left}. Restore what it replaced and run placer again, or to go on as things are, delete {record}"
        )
        raise PlacerError(message, Location(os.path.relpath(changed)))
    return waiting
