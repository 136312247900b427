"""Which of a repository's releases read a file. Hooks pass only what has changed, and an edit must suit all readers."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from placer import disk
from placer.core.errors import PlacerError
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.inventory.repository import Repository
from placer.pipeline.registry import RELEASES, InputRequest, Source, may_feed_releases, source_of
from placer.profile.model import Profile
from placer.sources.helm import declared, helmfile
from placer.sources.helm.expansion import ReleaseSource
from placer.sources.helm.listed import ReleaseList
from placer.sources.helm.release import ReleaseObject, Unreadable
from placer.sources.helm.rendered import Holder

HolderKey = tuple[str, str]


class Readers:
    """Those of one repository, as far as they can be told without rendering."""

    def __init__(self, repository: Repository, profile: Profile) -> None:
        self._of_values: dict[str, set[HolderKey]] = defaultdict(set)
        self._files: dict[str, set[str]] = defaultdict(set)
        """By each file or chart that has any say in a release, the files that hold such releases."""
        for file, holder, record in _holders(repository, profile):
            self._add(file, holder, record)

    @classmethod
    def of(cls, inventory: Inventory, profile: Profile, holder: Holder) -> Readers:
        """Return those of a release's repository, which a command searches once."""
        assert holder.references
        known: dict[Repository, Readers] = inventory.kept.setdefault(cls, {})
        if (repository := holder.references.repository) not in known:
            known[repository] = cls(repository, profile)
        return known[repository]

    def _add(self, file: str, holder: Holder, record: ReleaseObject) -> None:
        references, paths = holder.references, set[str]()
        assert references
        parts: list[ReleaseObject] = []
        with suppress(Unreadable, PlacerError):  # What cannot be read is reported when it is in the input.
            parts += record.parts(references)
        for part in parts:
            with suppress(Unreadable, PlacerError):
                paths.update(folder for chart in part.charts(references) for folder in chart.folders)
                for path in (path for release in part.releases(references) for path in release.reads):
                    self._of_values[path].add(holder.key)
                    paths.add(path)
        for path in (*paths, *map(os.path.realpath, references.files)):
            self._files[path].add(file)

    def of_file(self, real: str) -> set[HolderKey]:
        """Return what holds the releases that take values from a file."""
        return self._of_values.get(real, set())

    def affected_by(self, real: str) -> set[str]:
        """Return the files that hold the releases in which a file has any say."""
        return {file for path in disk.folders_up(real) for file in self._files.get(path, ())}


def _holders(repository: Repository, profile: Profile) -> Iterator[tuple[str, Holder, ReleaseObject]]:
    """Yield what stands for each release, with the file that brings it into an input."""
    inventory = Inventory([])
    for piece, found in repository.held(*RELEASES):
        source = source_of(found.identity)
        assert source
        assert issubclass(source, ReleaseSource)
        yield piece.given.source.name, *source.holder_of(inventory, piece, found)
    files = dict.fromkeys(each.where.file for each in profile.releases)
    lists = [
        (file, disk.read_file(file), declared.entries(profile.releases, file)) for file in filter(os.path.isfile, files)
    ]
    for path in map(os.path.relpath, repository.helmfiles):
        with suppress(PlacerError):
            lists += ((path, source, entries) for source, entries in helmfile.read_plain(disk.read_file(path)))
    for path, listing, entries in lists:
        given = ReleaseList(source=listing, entries=entries, repository=repository)
        yield from ((path, *each) for each in given.holders(inventory))


class ReadersSource(Source):
    """Adds to the input each file with a release that reads something in it."""

    @classmethod
    def open(cls, request: InputRequest, _name: str, /) -> None:
        given = {os.path.realpath(each.source.name) for each in request.files}
        whole = {os.path.realpath(each) for each in request.paths}
        feeding = [each for each in request.files if each.repository and may_feed_releases(each, request)]
        for repository in dict.fromkeys(each.repository for each in feeding if each.repository):
            if os.path.realpath(repository.root) in whole:
                continue
            readers = Readers(repository, Profile())
            paths = (os.path.realpath(each.source.name) for each in feeding if each.repository is repository)
            for file in sorted({file for path in paths for file in readers.affected_by(path)}):
                if os.path.realpath(file) not in given:
                    request.inputs.append(
                        Input(
                            source=disk.read_file(file),
                            is_found=True,
                            repository=repository,
                            use=helmfile.role_of(file),
                        )
                    )
