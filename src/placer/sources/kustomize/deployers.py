"""The objects that have Flux or Argo CD build a folder, each read as one more overlay."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from placer import disk
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.disk import is_inside
from placer.inventory.folders import SUFFIXES, walk
from placer.inventory.inputs import TargetNamespace, pieces_of
from placer.inventory.kustomization_file import kustomization_in
from placer.inventory.objects import Inventory
from placer.inventory.repository import Repository, nearness
from placer.kube.field_tables import kustomize as tables
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.objects import identify, ignores
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.profile.choice import is_skipped
from placer.sources.helm.application_set import TEMPLATE
from placer.sources.helm.argocd import Application, ApplicationSource
from placer.sources.helm.expansion import release_object
from placer.sources.helm.release import References, Unreadable
from placer.sources.helm.values import overlaid, without_nulls
from placer.sources.kustomize.kustomization import Kustomization, KustomizationReader, Library, is_trusted
from placer.sources.kustomize.patch_files import SourcePosition
from placer.sources.kustomize.patches import PatchFails, matcher
from placer.sources.kustomize.transformers import (
    Data,
    Opaque,
    marking,
)
from placer.sources.kustomize.unmodelled import Settings
from placer.sources.kustomize.variables import has_variable

_IMAGE = re.compile(r"(?:([^=]+)=)?(.*?)(?::([\w.-]+))?(?:@(.+))?")
_GLOB_PART = re.compile(r"(?s)\\(.)|\[(!?)([^\]]+)\]|(.)")
_NOT_RENDERED = b"+argocd:skip-file-rendering"


class GitOpsReader(Struct, eq=False):
    """Reads those of one repository."""

    repository: Repository
    library: Library
    kustomization_in: Callable[[str], Kustomization | None]
    patches: set[str]
    """The files that are listed as patches. Lying in a deployed folder does not make one a manifest."""

    def read(self, position: SourcePosition, data: Data) -> Iterator[Kustomization]:
        """Yield a kustomization for each folder here that an object deploys. `data` is the object as it is built."""
        spec = as_map(data.get("spec"))
        if identify(data).kind == "Kustomization":
            yield from self._flux(position, data, spec)
            return
        record = release_object(data, identify(data))
        references = References(Inventory([]), position.piece.given)
        at = position if get(data, TEMPLATE) is None else position.at(*TEMPLATE)
        with suppress(Unreadable, PlacerError):  # Its source reports that.
            for part in record.parts(references) if record else ():
                application = Application.of(part.obj, part.identity)
                for source in application.sources:
                    yield from self._argo(at, application, source, data)

    def _flux(self, position: SourcePosition, data: Data, spec: Data) -> Iterator[Kustomization]:
        folder = self._source_folder(position, as_map(spec.get("sourceRef")), as_text(spec.get("path")))
        if folder is None:
            problem = "what it deploys is not in this repository"
            if has_variable(as_text(spec.get("path"))):
                problem = "its path has a variable that the repository does not define"
            unseen = [Finding(problem, position.at("spec", "path").where)]
            yield _deployer(position, data)(unseen=unseen)
            return
        reader, at = self._reader(position, data, folder), position.at("spec")
        own = {key: spec.get(key) for key in ("patches", "namePrefix", "nameSuffix", "images")}
        own["namespace"] = spec.get("targetNamespace")
        common = ((key, text_map(get(spec, ("commonMetadata", key)))) for key in ("labels", "annotations"))
        last = [marking(key, pairs, reaches_pods=False) for key, pairs in common if pairs]
        fills_in = spec.get("postBuild") is not None and not reader.is_vouched_for
        extends = self.kustomization_in(folder)
        yield _deployer(position, data)(
            extends=extends,
            resources=[] if extends else self._manifests(_listed(folder, is_deep=True, builds_folders=True)),
            components=_components(reader, at, spec),
            patches=[*reader.unmodelled(position, data, tables.FLUX_KUSTOMIZATION.fields), *reader.early(at, own)],
            later=[*reader.late(at, own), *last],
            unseen=reader.unseen,
            settings=Settings(keys=_keys(own), post_build=at.at("postBuild").where if fills_in else None),
            files=reader.files,
        )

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
        held = self.repository.held(("source.toolkit.fluxcd.io", kind))
        urls = [as_text(get(each.found.data, ("spec", "url"))) for each in held if each.found.identity.name == name]
        return None if urls and all(map(self.repository.is_other, urls)) else folder

    def _copied(self, position: SourcePosition, artifact: str, path: PurePosixPath) -> Iterator[tuple[Data, str]]:
        """Yield each source and path that an ArtifactGenerator copies to a path, the nearest generator's first."""

        generators = list(self.repository.held(("source.extensions.fluxcd.io", "ArtifactGenerator")))
        generators.sort(key=lambda each: nearness(each.piece.given.source.name, position.where.file), reverse=True)
        for spec in (as_map(each.found.data.get("spec")) for each in generators):
            listed = map(as_map, as_list(spec.get("sources")))
            sources = {as_text(each.get("alias")): each for each in listed if each.get("kind") != "ExternalArtifact"}
            artifacts = (each for each in as_list(spec.get("artifacts")) if get(each, ("name",)) == artifact)
            for copy in (text_map(each) for found in artifacts for each in as_list(found.get("copy"))):
                origin = re.fullmatch(r"@([^/]+)/([^*]*)\*\*", copy.get("from", ""))
                target = copy.get("to", "").removeprefix("@artifact").strip("/")
                if origin and origin[1] in sources and path.is_relative_to(target):
                    yield sources[origin[1]], str(origin[2] / path.relative_to(target))

    def _argo(
        self, position: SourcePosition, application: Application, source: ApplicationSource, holder: Data
    ) -> Iterator[Kustomization]:
        if not source.path or self.repository.is_other(source.url):
            return
        folder = self._folder(position, source.path)
        if folder is None or source.tool(folder) == "helm":
            return
        reader = self._reader(position, application.obj, folder)
        layers, doubts = [(position.at(*source.route), as_map(get(application.obj, source.route)))], []
        for path in _overrides(folder, application):
            reader.files.add(path)
            try:
                for at in map(SourcePosition, pieces_of(self.library.source(path))[:1]):
                    layers.append((at, as_map(at.value)))
                    doubts += reader.unmodelled(*layers[-1], tables.ARGO_OVERRIDES)
            except PlacerError as error:
                doubts.append(Opaque(where=error.where, why="this file cannot be read"))
        merged = without_nulls(overlaid(*(data for _, data in layers)))
        source = ApplicationSource.of(merged, source.route)
        own = {
            **source.kustomize,
            "images": [_image(as_text(each)) for each in as_list(source.kustomize.get("images"))],
        }

        def setter(key: str) -> SourcePosition:
            """A list is replaced whole, so all of it is written in one place."""
            setting = (at for at, data in reversed(layers) if key in as_map(data.get("kustomize")))
            return next(setting, layers[0][0]).at("kustomize")

        at = setter("patches")
        # A patch in a set's template serves every Application, so it is not edited for one.
        reader.file = "" if get(holder, TEMPLATE) else os.path.realpath(at.where.file)
        last = [TargetNamespace(application.destination)] if application.destination else []
        extends = None if source.named_tool == "directory" else self.kustomization_in(folder)
        is_wanted = partial(self._is_rendered, folder, text_map(merged.get("directory")))
        listed = _listed(folder, is_deep=source.recurses, builds_folders=False, is_wanted=is_wanted)
        yield _deployer(position, application.obj)(
            is_skipped=is_skipped(holder) or is_skipped(application.obj),
            extends=extends,
            resources=[] if extends else self._manifests(listed),
            components=_components(reader, setter("components"), own),
            patches=[*doubts, *reader.early(at, own)],
            later=[*reader.late(at, own), *last],
            unseen=reader.unseen,
            settings=Settings(keys=_keys(own)),
            files=reader.files,
        )

    def _is_rendered(self, folder: str, directory: dict[str, str], path: str) -> bool:
        """Whether Argo CD takes a file from a plain folder."""
        name, include, exclude = os.path.relpath(path, folder), directory.get("include"), directory.get("exclude")
        if (include and not _fits(include, name)) or (exclude and _fits(exclude, name)):
            return False
        with suppress(PlacerError):  # Its builds report that.
            return _NOT_RENDERED not in self.library.source(os.path.realpath(path)).content
        return True

    @property
    def _root(self) -> str:
        return os.path.realpath(self.repository.root)

    def _folder(self, position: SourcePosition, path: str) -> str | None:
        """Return the folder that a path names. In a download without `.git`, any folder above may be the top."""
        if not path.isprintable():
            return None
        tops = [self._root]
        if not disk.is_repository(self._root) and path.strip("./"):
            tops += disk.folders_up(os.path.dirname(position.where.file))
        folders = (os.path.realpath(os.path.join(top, path.lstrip("/"))) for top in tops)
        return next((each for each in folders if os.path.isdir(each) and is_inside(each, self._root)), None)

    def _reader(self, position: SourcePosition, data: Data, folder: str) -> KustomizationReader:
        file = os.path.realpath(position.where.file)
        return KustomizationReader(self.library, folder, file, is_vouched_for=ignores(data, NOT_MODELLED))

    def _manifests(self, listed: Iterator[str]) -> list[str]:
        return [each for each in listed if each not in self.patches]


def _components(reader: KustomizationReader, position: SourcePosition, data: Data) -> list[str]:
    is_optional = data.get("ignoreMissingComponents") is True
    return list(reader.local(position.at("components"), data.get("components"), is_optional=is_optional))


def _keys(data: Data) -> frozenset[str]:
    return frozenset(filter(data.get, data))


def _overrides(folder: str, application: Application) -> list[str]:
    """Return the files that Argo CD merges into a source. Outside its own namespace, a name starts with that."""
    identity = application.identity

    def present(*names: str) -> list[str]:
        paths = (os.path.join(folder, f".argocd-source{name}.yaml") for name in names if "/" not in name)
        return [os.path.realpath(path) for path in paths if os.path.isfile(path)][:1]

    return present("") + present(f"-{identity.namespace}_{identity.name}", f"-{identity.name}")


def _fits(glob: str, name: str) -> bool:
    """Match as Argo CD does: `*` crosses folders, `{a,b}` is either, and a pattern that is not valid fits nothing."""
    pattern, depth = "", 0
    for escaped, negation, members, char in _GLOB_PART.findall(glob):
        special = {"*": ".*", "?": ".", "{": "(?:", **({",": "|", "}": ")"} if depth else {})}
        depth += (char == "{") - (char == "}" and depth > 0)
        if members:
            pattern += f"[{'^' if negation else ''}{'-'.join(map(re.escape, members.split('-')))}]"
        else:
            pattern += special.get(char) or re.escape(escaped or char)
    try:
        return bool(matcher(pattern)(name.encode(errors="replace")))
    except PatchFails:
        return False


def _deployer(position: SourcePosition, data: Data) -> partial[Kustomization]:
    return partial(
        Kustomization,
        name=str(identify(data)),
        file=os.path.realpath(position.where.file),
        position=position,
        is_deployer=True,
        is_skipped=is_skipped(data),
        is_trusted=is_trusted(data),
    )


def _listed(
    folder: str, *, is_deep: bool, builds_folders: bool, is_wanted: Callable[[str], bool] = bool
) -> Iterator[str]:
    """Yield what is deployed from a folder that has no kustomization."""
    for parent, folders, names in walk(folder, is_deep=is_deep):
        if builds_folders and kustomization_in(parent):
            folders.clear()
            yield parent
            continue
        # Flux and Argo CD take a suffix only in lower case.
        paths = (os.path.join(parent, name) for name in names if name.endswith(SUFFIXES))
        yield from filter(os.path.isfile, map(os.path.realpath, filter(is_wanted, paths)))


def _image(text: str) -> dict[str, Any]:
    """Read Argo CD's `old=new:tag`."""
    found = _IMAGE.fullmatch(text)
    old, new, tag, digest = found.groups() if found else (None,) * 4
    return {"name": old or new, "newName": new, "newTag": tag, "digest": digest}
