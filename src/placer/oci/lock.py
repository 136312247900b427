"""`placer.lock`: the platforms of a project's images, kept in its repository."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from placer import disk
from placer.core.errors import PlacerError
from placer.core.locations import Location, Route
from placer.kube.paths import as_list, as_map, as_text
from placer.oci import references
from placer.oci.references import DIGEST, PLATFORM, Image, LookupFailed
from placer.yamltext.read import documents
from placer.yamltext.source_file import SourceFile

VERSION = 1
_HEADER = "# Written by `placer images --lock`. Commit it; `--refresh` asks the registries again."
_MEND = "restore the file, or delete it and run `placer images --lock`"
_MOST_MERGES = 50


class Lock:
    """A lock file, which need not exist yet. Images are keyed by their full reference."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.images: dict[str, Image] = {}
        self._raw: bytes | None = None
        self._load()

    def _load(self) -> None:
        if os.path.exists(self.path):
            source = disk.read_file(self.path)
            self.images, self._raw = _parse(source), source.raw

    def get(self, image: str) -> Image | None:
        """Return what the lock says of an image, however the image is spelled."""
        try:
            return self.images.get(str(references.parse(image)))
        except LookupFailed:
            return None

    def save(self, images: Mapping[str, Image]) -> bool:
        """Add or update entries, keeping any that another run wrote meanwhile. True: it changed."""
        for _ in range(_MOST_MERGES):
            merged = {**self.images, **images}
            if merged == self.images and self._raw is not None:
                return False
            before = self._raw
            try:
                disk.replace_files([disk.Replacement(self.path, before, _render(merged))])
            except PlacerError:
                self._load()
                if self._raw == before:
                    raise
            else:
                self.images = merged
                return True
        raise PlacerError("keeps changing; run placer again", Location(self.path))


def _render(images: Mapping[str, Image]) -> bytes:
    lines = [_HEADER, f"version: {VERSION}", "images:" if images else "images: {}"]
    for name, image in sorted(images.items()):
        lines += (f'  "{name}":', f"    digest: {image.digest}", "    platforms:")
        lines += (f"      - {platform}" for platform in image.platforms)
    return "".join(line + "\n" for line in lines).encode()


def _parse(source: SourceFile) -> dict[str, Image]:
    found = list(documents(source))
    if not found:
        return {}
    document = found[0]

    def expect(is_sound: Any, route: Route, problem: str) -> None:
        if not is_sound:
            raise PlacerError(f"{problem}; {_MEND}", document.locate(route))

    data = as_map(document.data)
    version = as_text(data.get("version"))
    expect(version and len(found) == 1, (), "this is not a placer lock")
    if version != str(VERSION):
        message = f"this placer reads locks of version {VERSION}, not {version}; upgrade placer"
        raise PlacerError(message, document.locate(("version",)))
    expect(isinstance(data.get("images"), dict | None), ("images",), "`images` is not a map")
    images = {}
    for name, entry in as_map(data.get("images")).items():
        route = ("images", name)
        digest = as_text(as_map(entry).get("digest"))
        platforms = sorted(map(as_text, as_list(as_map(entry).get("platforms"))))
        expect(re.fullmatch(DIGEST, digest), route, "this entry has no valid digest")
        is_sound = platforms and all(re.fullmatch(PLATFORM, each) for each in platforms)
        expect(is_sound, route, "this entry has no list of platforms such as linux/amd64")
        try:
            images[str(references.parse(name))] = Image(digest, tuple(platforms))
        except LookupFailed:
            expect(False, route, "this is not an image's name")
    return images
