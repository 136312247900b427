"""The files behind `--cluster`: a stream, a file, a folder or an archive, compressed or not."""

from __future__ import annotations

import io
import os
import posixpath
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, Any

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.core.words import cause

STDIN = "<stdin>"
_HEAD = 512
_SUFFIXES = (".json", ".yaml", ".yml")
_COMPRESSED = (".gz", ".xz", ".bz2", ".zst")
_ARCHIVES = (".tar", ".tgz", ".txz", ".tbz2", ".zip")
_UNWANTED = frozenset((".git", "__MACOSX"))
_BUNDLE_LOGS = "/cluster-resources/pods/logs/"
_BROKEN_LINK = "this link leads to nothing that was saved; put what it stands for in its place, or remove it"


class DamagedError(PlacerError):
    """An archive that cannot be read to its end, so that nobody can say what it lacks."""

    def __init__(self, name: str) -> None:
        super().__init__("this archive is damaged or cut short; copy it again", Location(name))


class Member(Struct, frozen=True):
    """One open file. `parts` is its path inside a folder or archive, and empty for a file named directly."""

    name: str
    parts: tuple[str, ...]
    stream: io.BufferedReader
    is_compressed: bool


class Unopened(Struct, frozen=True):
    """Something in a folder or archive that may hold objects. With no `problem`, it is an archive on disk."""

    name: str
    parts: tuple[str, ...]
    problem: str = ""


def members(path: str) -> Iterator[Member | Unopened]:
    """Yield each file that may hold objects. One can be read only until the next is asked for."""
    if path == "-":
        if sys.stdin is None:
            raise PlacerError("stdin is closed; name a file or pipe input in")
        with _reading(STDIN):
            yield from _unpacked(STDIN, (), sys.stdin.buffer)
    elif os.path.isdir(path):
        yield from _folder(path, (os.path.basename(os.path.abspath(path)),), (), set())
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


def _unpacked(name: str, parts: tuple[str, ...], source: IO[bytes]) -> Iterator[Member | Unopened]:
    raw = _Replayed(name, source)
    if raw.head.startswith(b"PK\x03\x04"):
        yield from _zip(name, source if source.seekable() else io.BytesIO(raw.readall()))
        return
    if decompressed := _decompressed(name, raw):
        raw = _Replayed(name, decompressed)
    stream: io.BufferedReader = io.BufferedReader(raw)
    if raw.head.startswith(b"ustar", 257):
        yield from _tar(name, stream, is_compressed=bool(decompressed))
    else:
        yield Member(name, parts, stream, bool(decompressed))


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


def _is_searched(parts: tuple[str, ...]) -> bool:
    return not parts[-1].startswith("._") and _UNWANTED.isdisjoint(parts) and _BUNDLE_LOGS not in "/".join(("", *parts))


def _stem(name: str) -> str:
    stem, suffix = posixpath.splitext(name.lower())
    return stem if suffix in _COMPRESSED else name.lower()


def _is_data(name: str) -> bool:
    return _stem(name).endswith(_SUFFIXES)


def _is_archive(name: str) -> bool:
    """`cluster.gz` may hold anything, but `audit.log.gz` says what it is."""
    return _stem(name).endswith(_ARCHIVES) or (name.lower().endswith(_COMPRESSED) and "." not in _stem(name))


def _folder(folder: str, parts: tuple[str, ...], above: tuple[str, ...], seen: set[str]) -> Iterator[Member | Unopened]:
    """Follow links, and go into each folder once. `above` has the real path of each folder on the way here."""
    real = os.path.realpath(folder)
    if any(PurePath(each).is_relative_to(real) for each in above):
        raise PlacerError("this leads back to a folder that holds it; remove the link", Location(folder))
    if real in seen:
        return
    seen.add(real)
    with _reading(folder), os.scandir(folder) as entries:
        listed = sorted((os.path.isdir(each), each.name) for each in entries)
    for is_folder, name in listed:
        path, inner = os.path.join(folder, name), (*parts, name)
        if not _is_searched(inner):
            continue
        if is_folder:
            with _reading(path):
                yield from _folder(path, inner, (*above, real), seen)
        elif os.path.islink(path) and not os.path.exists(path):
            yield Unopened(path, inner, _BROKEN_LINK)
        elif not (_is_data(name) or _is_archive(name)):
            continue
        elif os.path.exists(path) and not os.path.isfile(path):
            # Opening a pipe could wait for ever.
            yield Unopened(path, inner, "is not a regular file; remove it, or name it with a --cluster of its own")
        elif _is_archive(name):
            yield Unopened(path, inner)
        else:
            with _reading(path), open(path, "rb") as stream:
                yield from _unpacked(path, inner, stream)


def _tar(name: str, stream: IO[bytes], *, is_compressed: bool) -> Iterator[Member | Unopened]:
    import tarfile

    held: set[PurePath] = set()
    links: dict[tuple[str, ...], PurePath] = {}
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for entry in archive:
            parts, path = tuple(entry.name.removeprefix("./").split("/")), PurePath(entry.name)
            held.update((path, *path.parents))
            if entry.issym() and _is_searched(parts):
                links[parts] = PurePath(posixpath.normpath(path.parent / entry.linkname))
            elif entry.isfile() and _is_wanted(parts) and (inner := archive.extractfile(entry)):
                yield _inside(name, parts, inner, is_compressed=is_compressed)
        # tarfile takes a missing or broken header for the end. A whole archive ends with two empty
        # blocks, of which it has read the first.
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise DamagedError(name)
    # A compressed stream is checked only at its end.
    while stream.read(1 << 20):
        pass
    for parts, target in links.items():
        if target not in held:
            yield Unopened("/".join((name, *parts)), parts, _BROKEN_LINK)


def _zip(name: str, stream: IO[bytes]) -> Iterator[Member | Unopened]:
    import zipfile

    with zipfile.ZipFile(stream) as archive:
        for entry in archive.namelist():
            if _is_wanted(parts := tuple(entry.split("/"))):
                with archive.open(entry) as inner:
                    yield _inside(name, parts, inner, is_compressed=True)


def _is_wanted(parts: tuple[str, ...]) -> bool:
    return _is_searched(parts) and (_is_data(parts[-1]) or _is_archive(parts[-1]))


def _inside(archive: str, parts: tuple[str, ...], stream: IO[bytes], *, is_compressed: bool) -> Member | Unopened:
    name = "/".join((archive, *parts))
    if _is_archive(parts[-1]):
        return Unopened(name, parts, "is an archive inside an archive; unpack the outer one")
    raw = _Replayed(archive, stream)
    if decompressed := _decompressed(name, raw):
        raw = _Replayed(name, decompressed)
    return Member(name, parts, io.BufferedReader(raw), is_compressed or bool(decompressed))
