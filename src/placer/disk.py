"""Read files with clear errors, and replace them so that each is wholly old or wholly new."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.words import cause
from placer.yamltext import limits
from placer.yamltext.source import Source

_BLOCK = 1 << 20


def read_stream(name: str, stream: BinaryIO) -> Source:
    """Read a stream to its end, or to just past the size limit."""
    from io import BytesIO

    # Asking for the whole limit at once would reserve that much memory.
    buffer, most = BytesIO(), limits.stream_bytes()
    while buffer.tell() <= most and (block := stream.read(_BLOCK)):
        buffer.write(block)
    return Source(name, buffer.getvalue())


def read_file(path: str) -> Source:
    """Read a file."""
    try:
        with open(path, "rb") as stream:
            return read_stream(path, stream)
    except OSError as error:
        raise PlacerError(f"cannot be read: {cause(error)}; check the path", Location(path)) from None
    except ValueError:
        raise PlacerError(f"{path!r} cannot be the name of a file") from None


def folders_up(folder: str) -> Iterator[str]:
    """Yield a folder and those above it, ending with the root of its repository if it has one."""
    folder = os.path.abspath(folder)
    while True:
        yield folder
        parent = os.path.dirname(folder)
        if parent == folder or is_repository(folder):
            return
        folder = parent


def is_repository(folder: str) -> bool:
    """Whether a folder is the top of a Git work tree."""
    return os.path.exists(os.path.join(folder, ".git"))


class Replacement(NamedTuple):
    """New content for a file, and what the file held when it was read (None: it did not exist)."""

    path: str
    old: bytes | None
    new: bytes


def replace_files(replacements: Sequence[Replacement]) -> None:
    """Write every new file beside the old one first, and only then rename them into place."""
    staged: list[str] = []
    done: list[str] = []
    current = ""
    try:
        for each in replacements:
            current = each.path
            _stage(each, staged)
        for each, temporary in zip(replacements, staged, strict=True):
            current = each.path
            _commit(each, temporary)
            done.append(each.path)
    except (OSError, PlacerError) as error:
        problem = f"cannot be written: {cause(error)}" if isinstance(error, OSError) else error.message
        state = f"Already replaced: {', '.join(done)}" if done else "No file was changed"
        raise PlacerError(f"{problem}. {state}", Location(current)) from None
    finally:
        for temporary in staged[len(done) :]:
            with suppress(OSError):
                os.unlink(temporary)


def _stage(replacement: Replacement, staged: list[str]) -> None:
    target = os.path.realpath(replacement.path)
    status = None if replacement.old is None else os.stat(replacement.path)
    if status and not stat.S_ISREG(status.st_mode):
        raise PlacerError("is not a regular file, so it cannot be edited in place")
    # A rename would get past a read-only file's mode.
    if status and not os.access(target, os.W_OK):
        raise PlacerError("cannot be written: it is read-only")
    temporary = os.path.join(os.path.dirname(target), f".placer-{os.urandom(6).hex()}.tmp")
    staged.append(temporary)
    mode = 0o600 if status else 0o666
    with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
        stream.write(replacement.new)
        stream.flush()
        if status:
            _copy_ownership(temporary, status)
            os.chmod(temporary, stat.S_IMODE(status.st_mode))
        os.fsync(stream.fileno())


def _copy_ownership(path: str, status: os.stat_result) -> None:
    if sys.platform != "win32":
        # Only root may give a file away, but a member of its group may keep that.
        for owner in (-1, status.st_uid):
            with suppress(OSError):
                os.chown(path, owner, status.st_gid)


def _commit(replacement: Replacement, temporary: str) -> None:
    target = os.path.realpath(replacement.path)
    with locked(os.path.dirname(target)):
        try:
            with open(target, "rb") as stream:
                present = stream.read()
        except FileNotFoundError:
            present = None
        # Another run may have made the very same edit.
        if present not in (replacement.old, replacement.new):
            raise PlacerError("changed since placer read it, so it was left as it is; run placer again")
        os.replace(temporary, target)


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Keep other placer runs from replacing files in a folder. This leaves no lock file behind."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
