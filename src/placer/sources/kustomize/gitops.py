"""The objects that have Flux or Argo CD build a folder, each read as one more overlay."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from placer import disk
from placer.core.findings import Finding
from placer.disk import is_inside
from placer.inventory.folders import SUFFIXES, walk
from placer.inventory.inputs import TargetNamespace
from placer.inventory.kustomization_file import kustomization_in
from placer.inventory.objects import StoredObject
from placer.inventory.repository import Repository
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.profile.choice import is_skipped
from placer.sources.helm.argocd import Application, ApplicationSource
from placer.sources.kustomize.kustomization import (
    Kustomization,
    KustomizationReader,
    Library,
    is_trusted,
)
from placer.sources.kustomize.patch_files import SourcePosition
from placer.sources.kustomize.transformers import Data, Step, marking

_IMAGE = re.compile(r"(?:([^=]+)=)?(.*?)(?::([\w.-]+))?(?:@(.+))?")


class GitOpsReader:
    """Reads those of one repository."""

    def __init__(
        self, repository: Repository, library: Library, kustomizations: dict[str, Kustomization], patches: set[str]
    ) -> None:
        self._repository = repository
        self._library = library
        self._kustomizations = kustomizations
        self._patches = patches
        """The files that are listed as patches. Lying in a deployed folder does not make one a manifest."""

    def read(self, position: SourcePosition, data: Data) -> Iterator[Kustomization]:
        """Yield a kustomization for each folder here that an object deploys. `data` is the object as it is built."""
        spec = as_map(data.get("spec"))
        if identify(data).kind == "Kustomization":
            yield from self._flux(position, data, spec)
            return
        application = Application.of(data, identify(data))
        for source in application.sources:
            yield from self._argo(position, application, source)

    def _flux(self, position: SourcePosition, data: Data, spec: Data) -> Iterator[Kustomization]:
        folder = self._source_folder(position, as_map(spec.get("sourceRef")), as_text(spec.get("path")))
        if folder is None:
            unseen = [Finding("what it deploys is not in this repository", position.at("spec", "path").where)]
            yield _named(position, data)(unseen=unseen)
            return
        own = {key: spec.get(key) for key in ("components", "patches", "namePrefix", "nameSuffix", "images")}
        own["namespace"] = spec.get("targetNamespace")
        common = ((key, text_map(get(spec, ("commonMetadata", key)))) for key in ("labels", "annotations"))
        last = [marking(key, pairs, reaches_pods=False) for key, pairs in common if pairs]
        listed = _listed(folder, is_deep=True, builds_folders=True)
        yield self._kustomization(data, position, folder, listed, (position.at("spec"), own), last)

    def _source_folder(self, position: SourcePosition, source: Data, path: str) -> str | None:
        """Return the folder here that a path in one of Flux's sources stands for."""
        kind, name = source.get("kind"), source.get("name")
        if kind == "ExternalArtifact":
            origins = self._copied(position, as_text(name), PurePosixPath(path))
            return next(filter(None, (self._source_folder(position, *each) for each in origins)), None)
        folder = self._folder(position, path)
        if kind != "GitRepository":
            # The top of an artifact is some folder, but seldom the top of this repository.
            return None if folder == self._root else folder
        held = self._repository.held(("source.toolkit.fluxcd.io", kind))
        urls = [as_text(get(each.found.data, ("spec", "url"))) for each in held if each.found.identity.name == name]
        return None if urls and all(map(self._repository.is_other, urls)) else folder

    def _copied(self, position: SourcePosition, artifact: str, path: PurePosixPath) -> Iterator[tuple[Data, str]]:
        """Yield each source and path that an ArtifactGenerator copies to a path, the nearest generator's first."""

        def nearness(held: StoredObject) -> int:
            return len(
                os.path.commonpath(
                    [os.path.abspath(held.piece.given.source.name), os.path.abspath(position.where.file)]
                )
            )

        generators = self._repository.held(("source.extensions.fluxcd.io", "ArtifactGenerator"))
        for spec in (as_map(each.found.data.get("spec")) for each in sorted(generators, key=nearness, reverse=True)):
            listed = map(as_map, as_list(spec.get("sources")))
            sources = {as_text(each.get("alias")): each for each in listed if each.get("kind") != "ExternalArtifact"}
            artifacts = (each for each in as_list(spec.get("artifacts")) if get(each, ("name",)) == artifact)
            for copy in (text_map(each) for found in artifacts for each in as_list(found.get("copy"))):
                origin = re.fullmatch(r"@([^/]+)/([^*]*)\*\*", copy.get("from", ""))
                target = copy.get("to", "").removeprefix("@artifact").strip("/")
                if origin and origin[1] in sources and path.is_relative_to(target):
                    yield sources[origin[1]], str(origin[2] / path.relative_to(target))

    def _argo(
        self, position: SourcePosition, application: Application, source: ApplicationSource
    ) -> Iterator[Kustomization]:
        if not source.path or self._repository.is_other(source.url):
            return
        folder = self._folder(position, source.path)
        if folder is None or source.tool(folder) == "helm":
            return
        own = {
            **source.kustomize,
            "images": [_image(as_text(each)) for each in as_list(source.kustomize.get("images"))],
        }
        last = [TargetNamespace(application.destination)] if application.destination else []
        listed = _listed(folder, is_deep=source.recurses, builds_folders=False)
        yield self._kustomization(
            application.obj, position, folder, listed, (position.at(*source.route, "kustomize"), own), last
        )

    @property
    def _root(self) -> str:
        return os.path.realpath(self._repository.root)

    def _folder(self, position: SourcePosition, path: str) -> str | None:
        """Return the folder that a path names. In a download without `.git`, any folder above may be the top."""
        if not path.isprintable():
            return None
        tops = [self._root]
        if not disk.is_repository(self._root) and path.strip("./"):
            tops += disk.folders_up(os.path.dirname(position.where.file))
        folders = (os.path.realpath(os.path.join(top, path.lstrip("/"))) for top in tops)
        return next((each for each in folders if os.path.isdir(each) and is_inside(each, self._root)), None)

    def _kustomization(
        self,
        data: Data,
        position: SourcePosition,
        folder: str,
        listed: Iterator[str],
        own: tuple[SourcePosition, Data],
        last: Sequence[Step],
    ) -> Kustomization:
        file = os.path.realpath(position.where.file)
        reader = KustomizationReader(self._library, folder, file)
        at, fields = own
        extends = self._kustomizations.get(folder)
        return _named(position, data)(
            extends=extends,
            resources=[] if extends else [each for each in listed if each not in self._patches],
            components=list(reader.local(at.at("components"), fields.get("components"))),
            patches=list(reader.early(at, fields)),
            later=[*reader.late(at, fields), *last],
            files=reader.files,
        )


def _named(position: SourcePosition, data: Data) -> partial[Kustomization]:
    return partial(
        Kustomization,
        name=str(identify(data)),
        file=os.path.realpath(position.where.file),
        position=position,
        is_deployer=True,
        is_skipped=is_skipped(data),
        is_trusted=is_trusted(data),
    )


def _listed(folder: str, *, is_deep: bool, builds_folders: bool) -> Iterator[str]:
    """Yield what is deployed from a folder that has no kustomization."""
    for parent, folders, names in walk(folder, is_deep=is_deep):
        if builds_folders and kustomization_in(parent):
            folders.clear()
            yield parent
            continue
        # Flux and Argo CD take a suffix only in lower case.
        paths = (os.path.join(parent, name) for name in names if name.endswith(SUFFIXES))
        yield from filter(os.path.isfile, map(os.path.realpath, paths))


def _image(text: str) -> dict[str, Any]:
    """Read Argo CD's `old=new:tag`."""
    found = _IMAGE.fullmatch(text)
    old, new, tag, digest = found.groups() if found else (None,) * 4
    return {"name": old or new, "newName": new, "newTag": tag, "digest": digest}
