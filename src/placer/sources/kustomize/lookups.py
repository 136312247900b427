"""Find an object that another refers to, as the same build or the same cluster deploys it."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from placer import disk
from placer.inventory.inputs import Referent, Surroundings
from placer.inventory.kustomization_file import Generator
from placer.inventory.objects import StoredObject
from placer.inventory.repository import Repository, nearness
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.sources.kustomize.kustomization import Kustomization
from placer.sources.kustomize.transformers import Data, trace
from placer.sources.kustomize.variables import Variables

if TYPE_CHECKING:
    from placer.sources.kustomize.builds import Build, Tree


class Wanted(Struct, frozen=True):
    """What is referred to, and from which file."""

    group: str
    kind: str
    name: str
    namespace: str
    file: str


class ObjectFinder:
    """Finds objects in a tree's builds as they are now."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._named: dict[tuple[Repository, str, str], dict[str, list[StoredObject]]] = {}
        self._built: dict[tuple[str, str, str, Repository], list[tuple[Kustomization, Referent]]] = {}

    @cached_property
    def _clusters(self) -> dict[str, set[Kustomization]]:
        found = defaultdict(set)
        for each in self._tree.kustomizations:
            found[each.cluster if each.is_deployer else each.name].add(each)
        return found

    @cached_property
    def _generating(self) -> dict[tuple[str, str], list[Kustomization]]:
        found = defaultdict(list)
        for kustomization in self._tree.kustomizations:
            for each in kustomization.generators:
                found[each.kind, each.name].append(kustomization)
        return found

    def in_builds(self, tops: set[Kustomization], wanted: Wanted) -> Referent | None:
        """Return an object that one of some kustomizations builds; of several, the nearest."""
        found = [each for top, each in self._from_files(wanted) if top in tops]
        found += (
            (each for top in tops for each in self._generated(top, wanted))
            if (wanted.kind, wanted.name) in self._generating
            else ()
        )
        namespaces = ("", wanted.namespace)
        found = [each for each in found if not wanted.namespace or identify(each.data).namespace in namespaces] or (
            found if len(tops) == 1 else []
        )
        return max(found, key=lambda each: (nearness(each.where.file, wanted.file), each.where), default=None)

    def in_cluster(self, cluster: str, wanted: Wanted) -> Referent | None:
        """Return an object that any of a cluster's deployers builds, or that lies in the cluster's folder."""
        if found := self.in_builds(self._clusters.get(cluster, set()), wanted):
            return found
        for piece, held in self._held(wanted):
            if disk.is_inside(name := piece.given.source.name, cluster) and held.identity.namespace in (
                "",
                wanted.namespace,
            ):
                return Referent(held.data, piece.locate(held), [name])
        return None

    def _held(self, wanted: Wanted) -> Sequence[StoredObject]:
        repository = self._tree.repositories.of(wanted.file)
        if (key := (repository, wanted.group, wanted.kind)) not in self._named:
            named = self._named[key] = {}
            for each in repository.held((wanted.group, wanted.kind)):
                named.setdefault(each.found.identity.name, []).append(each)
        return self._named[key].get(wanted.name, ())

    def _from_files(self, wanted: Wanted) -> Sequence[tuple[Kustomization, Referent]]:
        key = (wanted.group, wanted.kind, wanted.name, self._tree.repositories.of(wanted.file))
        if key not in self._built:
            found = self._built[key] = []
            for piece, held in self._held(wanted):
                for build in self._tree.builds_of(os.path.realpath(name := piece.given.source.name)):
                    if (built := build.trace(piece, held)).obj:
                        files = [
                            name,
                            *(each.step.where.file for each in built.hits),
                            *filter(None, (each.step.text.file for each in built.hits)),
                        ]
                        found.append((build.kustomization, Referent(built.obj, piece.locate(held), files)))
        return self._built[key]

    def _generated(self, top: Kustomization, wanted: Wanted) -> Iterator[Referent]:
        """Yield what each generator in a build makes, once those above it have merged into it or replaced it."""
        within = self._tree.within(top)
        holders = [each for each in self._generating[wanted.kind, wanted.name] if each in within]
        repository = self._tree.repositories.of(wanted.file)

        def own(kustomization: Kustomization) -> Iterator[Generator]:
            return (each for each in kustomization.generators if (each.kind, each.name) == (wanted.kind, wanted.name))

        for first in (each for each in holders if not all(generator.amends for generator in own(each))):
            obj: Data | None = {"apiVersion": "v1", "kind": wanted.kind, "metadata": {"name": wanted.name}}
            key, files = "data" if wanted.kind == "ConfigMap" else "stringData", set[str]()
            for each in reversed(within):
                if obj and (first in self._tree.within(each) or (each.is_component and each in holders)):
                    for generator in (found for found in own(each) if found.amends or each is first):
                        data = repository.generated(generator, os.path.dirname(each.file), files)
                        obj = {**obj, key: {**({} if generator.replaces else as_map(obj.get(key))), **data}}
                    obj = trace(obj, [*each.patches, *each.later]).obj
            if obj:
                yield Referent(obj, first.position.where, [first.file, *files])

    def variables(self, data: Data, cluster: str, file: str) -> tuple[Variables | None, set[str]]:
        """Return what a Flux Kustomization fills in, and the real paths of the files that this takes."""
        settings, known, files = as_map(get(data, ("spec", "postBuild"))), dict[str, str | None](), set[str]()
        is_complete = True
        for entry in map(as_map, as_list(settings.get("substituteFrom"))):
            kind = as_text(entry.get("kind"))
            found = self.in_cluster(
                cluster, Wanted("", kind, as_text(entry.get("name")), identify(data).namespace, file)
            )
            is_complete &= found is not None
            if found:
                files.update(map(os.path.realpath, found.files))
                entries = {**text_map(found.data.get("data")), **text_map(found.data.get("stringData"))}
                is_secret = kind == "Secret" or "sops" in found.data
                known.update((name, None if is_secret else text) for name, text in entries.items())
        known.update(text_map(settings.get("substitute")))
        plain = {name: text and text.replace("\n", "") for name, text in known.items()}
        return (Variables(plain, is_complete) if plain else None), files


class BuildSurroundings(Surroundings):
    """Those of a file in one build. Where that is a base, the first build that deploys it stands for the others."""

    def __init__(self, tree: Tree, file: str, own: Kustomization | None, top: Kustomization | None) -> None:
        self._tree, self._lookups, self._file, self._own, self._top = tree, tree.lookups, file, own, top

    @classmethod
    def of(cls, tree: Tree, file: str, build: Build | None) -> Surroundings:
        """Return those of a build, or else of the file as it stands."""
        own = build or next(iter(tree.builds_of(file)), None)
        return cls(tree, file, own.kustomization, tree.deployed(own).kustomization) if own else Surroundings()

    def filled(self, obj: dict[str, Any]) -> dict[str, Any]:
        return self._top.variables.filled(obj) if self._top and self._top.variables else obj

    def is_for_another(self, file: str, /) -> bool:
        if self._top is None or not self._file:
            return False
        theirs, own = (self._tree.homes(each) for each in (os.path.realpath(file), self._file))
        return bool(theirs) and theirs <= own - {self._top.cluster or self._top.name}

    def find(self, group: str, kind: str, name: str, namespace: str, /) -> Referent | None:
        if self._own is None or self._top is None:
            return None
        wanted, top = Wanted(group, kind, name, namespace, self._file), self._top
        if self._own is not top and (found := self._lookups.in_builds({self._own}, wanted)):
            return found._replace(data=self.filled(found.data))
        found = self._lookups.in_builds({top}, wanted)
        return found or (self._lookups.in_cluster(top.cluster, wanted) if top.is_deployer else None)
