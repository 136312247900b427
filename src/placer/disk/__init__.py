"""Read files with clear errors, and replace them so that each is wholly old or wholly new."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import BinaryIO

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import cause
from placer.yamltext import limits
from placer.yamltext.source_file import SourceFile

_BLOCK = 1 << 20


def read_stream(name: str, stream: BinaryIO, expected: int = 0) -> SourceFile:
    """Read a stream to its end, or to just past the size limit. Its first `expected` bytes are not copied."""
    most = limits.stream_bytes()
    buffer = BytesIO(stream.read(min(expected, most + 1)))
    buffer.seek(0, os.SEEK_END)
    # Asking for the whole limit at once would reserve that much memory.
    while buffer.tell() <= most and (block := stream.read(_BLOCK)):
        buffer.write(block)
    return SourceFile(name, buffer.getvalue())


def read_file(path: str) -> SourceFile:
    """Read a file."""
    try:
        with open(path, "rb") as stream:
            return read_stream(path, stream, os.fstat(stream.fileno()).st_size)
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


def is_inside(path: str, folder: str) -> bool:
    """Whether a path is in a folder, once links are followed."""
    top = os.path.realpath(folder)
    return os.path.commonpath([top, os.path.realpath(path)]) == top


def is_repository(folder: str) -> bool:
    """Whether a folder is the top of a Git work tree."""
    return os.path.exists(os.path.join(folder, ".git"))


class Replacement(Struct, frozen=True):
    """New content for a file, and what the file held when it was read (None: it did not exist)."""

    path: str
    old: bytes | None
    new: bytes


def replace_files(replacements: Sequence[Replacement], *, belong_together: bool = False) -> list[Finding]:
    """Write every new file beside the old one first, and only then rename them into place.

    Return a warning for whatever a file had that its replacement lacks. A failure, and the
    `Interrupted` that a signal gives, say which files were already replaced. Files that
    `belong_together` are recorded, so that `replace.finish_all` can do the rest.
    """
    from placer.disk.replace import replace_all

    return replace_all(replacements, belong_together=belong_together)
