"""Read files with clear errors, and replace them so that each is wholly old or wholly new."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.words import cause
from placer.disk.replace import Replacement, replace_files
from placer.yamltext import limits
from placer.yamltext.source import Source

__all__ = ["Replacement", "folders_up", "is_repository", "read_file", "read_stream", "replace_files"]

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
