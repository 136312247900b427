"""The files behind `--cluster`: a stream, a file, a folder or an archive, compressed or not."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.words import cause
from placer.records import NamedTuple

STDIN = "<stdin>"
_HEAD = 512
_SUFFIXES = (".json", ".yaml", ".yml")
_UNWANTED = frozenset(("secrets", "logs", ".git", "__MACOSX"))


class DamagedError(PlacerError):
    """An archive that cannot be read to its end, so that nobody can say what it lacks."""

    def __init__(self, name: str) -> None:
        super().__init__("this archive is damaged or cut short; copy it again", Location(name))


class Member(NamedTuple):
    """One open file. `parts` is its path inside a folder or archive, and empty for a file named directly."""

    name: str
    parts: tuple[str, ...]
    stream: io.BufferedReader


def members(path: str) -> Iterator[Member]:
    """Yield each file that may hold objects. One can be read only until the next is asked for."""
    if path == "-":
        with _reading(STDIN):
            yield from _unpacked(STDIN, (), sys.stdin.buffer)
    elif os.path.isdir(path):
        yield from _folder(path)
    else:
        with _reading(path), open(path, "rb") as stream:
            yield from _unpacked(path, (), stream)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Turn the failures of files, archives and decompressors into located errors."""
    import lzma
    import tarfile
    import zipfile
    import zlib

    try:
        yield
    except (OSError, EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise PlacerError(f"cannot be read: {cause(error)}; check the path", Location(name)) from None
        raise DamagedError(name) from None
    except (RuntimeError, ValueError) as error:
        raise PlacerError(f"cannot be read: {error}", Location(name)) from None


class _Replayed(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, name: str, stream: IO[bytes] | io.BufferedIOBase) -> None:
        self._name, self._stream = name, stream
        self.head = self._unread = stream.read(_HEAD)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._unread:
            block, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        else:
            with _reading(self._name):
                block = self._stream.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)


def _unpacked(name: str, parts: tuple[str, ...], source: IO[bytes]) -> Iterator[Member]:
    raw = _Replayed(name, source)
    if raw.head.startswith(b"PK\x03\x04"):
        yield from _zip(name, source if source.seekable() else io.BytesIO(raw.readall()))
        return
    if decompressed := _decompressed(name, raw):
        raw = _Replayed(name, decompressed)
    stream: io.BufferedReader = io.BufferedReader(raw)
    if raw.head.startswith(b"ustar", 257):
        yield from _tar(name, stream)
    else:
        yield Member(name, parts, stream)


def _decompressed(name: str, raw: _Replayed) -> io.BufferedIOBase | None:
    import bz2
    import gzip
    import lzma

    if raw.head.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=io.BufferedReader(raw))
    if raw.head.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(io.BufferedReader(raw))
    if raw.head.startswith(b"BZh"):
        return bz2.BZ2File(io.BufferedReader(raw))
    if raw.head.startswith(b"\x28\xb5\x2f\xfd"):
        raise PlacerError("is compressed with zstd; pipe it through `zstd -dc` into `--cluster -`", Location(name))
    return None


def _is_wanted(parts: tuple[str, ...]) -> bool:
    name = parts[-1].lower()
    for suffix in (".gz", ".xz", ".bz2"):
        name = name.removesuffix(suffix)
    # A namespace may be called `logs`, and its own folder must still be read.
    folders = {part for above, part in zip(("", *parts), parts[:-1], strict=False) if above != "namespaces"}
    return name.endswith(_SUFFIXES) and not name.startswith("._") and folders.isdisjoint(_UNWANTED)


def _folder(top: str) -> Iterator[Member]:
    def refuse(error: OSError) -> None:
        raise PlacerError(f"cannot be read: {cause(error)}", Location(error.filename))

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders.sort()
        inside = (os.path.basename(os.path.abspath(top)), *os.path.relpath(folder, top).split(os.sep))
        for name in sorted(names):
            path, parts = os.path.join(folder, name), (*(part for part in inside if part != "."), name)
            if _is_wanted(parts[1:]):
                with _reading(path), open(path, "rb") as stream:
                    yield from _unpacked(path, parts, stream)


def _tar(name: str, stream: IO[bytes]) -> Iterator[Member]:
    import tarfile

    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for entry in archive:
            parts = tuple(entry.name.removeprefix("./").split("/"))
            if entry.isfile() and _is_wanted(parts) and (inner := archive.extractfile(entry)):
                yield _inside(name, parts, inner)
        # tarfile takes a missing or broken header for the end. A whole archive ends with two empty
        # blocks, of which it has read the first.
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise DamagedError(name)
    # A compressed stream is checked only at its end.
    while stream.read(1 << 20):
        pass


def _zip(name: str, stream: IO[bytes]) -> Iterator[Member]:
    import zipfile

    with zipfile.ZipFile(stream) as archive:
        for entry in archive.namelist():
            if _is_wanted(parts := tuple(entry.split("/"))):
                with archive.open(entry) as inner:
                    yield _inside(name, parts, inner)


def _inside(archive: str, parts: tuple[str, ...], stream: IO[bytes]) -> Member:
    name = "/".join((archive, *parts))
    raw = _Replayed(archive, stream)
    if decompressed := _decompressed(name, raw):
        raw = _Replayed(name, decompressed)
    return Member(name, parts, io.BufferedReader(raw))
