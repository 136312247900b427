"""A kustomization: what it takes in, and the steps that it runs in kustomize's order."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct, field

from placer import disk
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.disk import is_inside
from placer.inventory.folders import SUFFIXES, walk
from placer.inventory.inputs import TargetNamespace, pieces_of
from placer.inventory.kustomization_file import KustomizationFile, is_inline, kustomization_in
from placer.inventory.repository import Repository, nearness
from placer.kube.objects import IGNORE, finding_ids, identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.loader import is_config
from placer.profile.choice import is_skipped
from placer.sources.helm.argocd import Application, ApplicationSource
from placer.sources.kustomize.patch_files import PatchText, SourcePosition
from placer.sources.kustomize.patches import PatchTarget
from placer.sources.kustomize.transformers import (
    Data,
    End,
    Opaque,
    Patch,
    Read,
    Scale,
    Step,
    marking,
    renaming,
    retagging,
)
from placer.yamltext.source_file import SourceFile

_REMOTE = re.compile(r"\w+://|git@|git::|[\w-]+(\.[\w-]+)+[:/].*(\.git\b|//|\?)|github\.com[:/]")
_BEARS_ON_PLACEMENT = re.compile(
    r"(?i)toleration|nodeSelector|affinity|nodeName|placer/|\bresources\b"
    r"|(^|\.)(spec|template|values|valuesObject|containers)(\.(\d+|\*|\[[^\]]*\]))?$"
)
_SEEN_BY = {
    "namespace": r"^metadata\.namespace$",
    "name": r"^metadata\.name$",
    "labels": r"\blabels\b",
    "annotations": r"\bannotations\b",
    "image": "image",
}
_IMAGE = re.compile(r"(?:([^=]+)=)?(.*?)(?::([\w.-]+))?(?:@(.+))?")


class Kustomization(Struct, frozen=True, kw_only=True, eq=False):
    """A kustomization, or an object that has Flux or Argo CD build a folder."""

    name: str
    """What to call it in a message."""
    file: str
    """The real path of the file that it is written in."""
    position: SourcePosition
    resources: Sequence[str] = ()
    """Real paths of files, and of folders that have a kustomization."""
    components: Sequence[str] = ()
    patches: Sequence[Step] = ()
    later: Sequence[Step] = ()
    """The steps that kustomize runs after `patches`."""
    unseen: Sequence[Finding] = ()
    extends: Kustomization | None = None
    """The kustomization to which Flux or Argo CD adds these parts before it builds."""
    is_component: bool = False
    is_deployer: bool = False
    is_skipped: bool = False
    """Whether it is annotated to be left out, or runs placer as a function."""
    is_trusted: bool = False
    """Whether it is annotated to need no warning of what placer cannot follow in it."""
    files: set[str] = field(default_factory=set)
    """The real paths of its patches and transformers."""


def is_trusted(data: Any) -> bool:
    """Whether an object is annotated to silence the warnings of what placer cannot follow."""
    ignored = finding_ids(as_text(get(data, ("metadata", "annotations", IGNORE))))
    return "overlay-overrides" in ignored or "needs-rendering" in ignored


class Library:
    """Reads each file once, so that a patch which several kustomizations list is one text."""

    def __init__(self, sources: dict[str, SourceFile]) -> None:
        self._sources = dict(sources)
        self._texts: dict[str, PatchText] = {}

    def source(self, real: str) -> SourceFile:
        """Return a file by its real path."""
        if real not in self._sources:
            if os.path.exists(real) and not os.path.isfile(real):
                raise PlacerError("is not a regular file", Location(os.path.relpath(real)))
            self._sources[real] = disk.read_file(os.path.relpath(real))
        return self._sources[real]

    def text(self, real: str) -> PatchText:
        """Return the patches in a file."""
        return self._texts.setdefault(real, PatchText(partial(self.source, real), file=real))


def read_kustomization(path: str, library: Library) -> Kustomization:
    """Read a kustomization. One that is not valid YAML is taken to build the folders that it mentions."""
    file, folder = os.path.realpath(path), os.path.realpath(os.path.dirname(path))
    kustomization = partial(Kustomization, name=os.path.relpath(folder), file=file)
    reader = KustomizationReader(library, folder, file)
    blank = SourcePosition(pieces_of(SourceFile.of_text(os.path.relpath(file), "{}"))[0])
    text = ""
    try:
        text = library.source(file).text
        written = KustomizationFile.of(library.source(file))
    except PlacerError as error:
        mentioned = (reader.path(each) for each in re.findall(r"\.\./[\w./-]*", text))
        step = Opaque(where=error.where, why="this kustomization cannot be read")
        return kustomization(position=blank, resources=list(filter(kustomization_in, mentioned)), later=[step])
    position, data = SourcePosition(written.piece) if written.piece else blank, written.data
    return kustomization(
        position=position,
        resources=[each for key in ("resources", "bases") for each in reader.local(position.at(key), data.get(key))],
        components=list(reader.local(position.at("components"), data.get("components"))),
        patches=list(reader.early(position, data)),
        later=[*reader.late(position, data), End(file=file)],
        unseen=[*reader.unseen, *_generated(position, data)],
        is_component=data.get("kind") == "Component",
        is_skipped=is_skipped(data) or reader.runs_placer,
        is_trusted=is_trusted(data),
        files=reader.files,
    )


def _generated(position: SourcePosition, data: Data) -> Iterator[Finding]:
    for key in filter(data.get, ("helmCharts", "helmChartInflationGenerator", "generators")):
        # ksops is the usual generator, and makes only Secrets.
        if key != "generators" or not all(re.search("secret|sops", as_text(each)) for each in as_list(data[key])):
            yield Finding(f"`{key}` makes its objects only in a build", position.at(key).where)


class KustomizationReader(Struct, eq=False):
    """Turns the fields of a kustomization into steps. Each method takes data with the position where it is written."""

    library: Library
    folder: str
    file: str
    unseen: list[Finding] = []
    files: set[str] = set()
    runs_placer: bool = False

    def path(self, listed: str) -> str:
        """Return the real path of something that it lists."""
        return os.path.realpath(os.path.join(self.folder, listed if listed.isprintable() else "?"))

    def local(self, position: SourcePosition, listed: Any) -> Iterator[str]:
        """Yield the paths in a list that are here, and note the others."""
        for index, name in enumerate(map(as_text, as_list(listed))):
            path = self.path(name)
            if name and (os.path.isfile(path) or kustomization_in(path)):
                yield path
            else:
                # An address may hold a token.
                what = "this resource is remote" if _REMOTE.match(name) else "this is no file or kustomization here"
                self.unseen.append(Finding(what, position.at(index).where))

    def early(self, position: SourcePosition, data: Data) -> Iterator[Step]:
        """Yield the patches that run before anything is renamed."""
        yield from self._merges(position.at("patchesStrategicMerge"), data.get("patchesStrategicMerge"), self.file)
        for index, entry in enumerate(as_list(data.get("patches"))):
            yield self._patch(position.at("patches", index), as_map(entry), self.file)

    def late(self, position: SourcePosition, data: Data) -> Iterator[Step]:
        """Yield the steps after those."""
        if namespace := as_text(data.get("namespace")):
            yield TargetNamespace(namespace, is_forced=True)
        if data.get("namePrefix") or data.get("nameSuffix"):
            yield renaming(as_text(data.get("namePrefix")), as_text(data.get("nameSuffix")))
        for entry in map(as_map, as_list(data.get("labels"))):
            reaches_pods = bool(entry.get("includeSelectors") or entry.get("includeTemplates"))
            yield marking("labels", text_map(entry.get("pairs")), reaches_pods=reaches_pods)
        for key, name in (("labels", "commonLabels"), ("annotations", "commonAnnotations")):
            if pairs := text_map(data.get(name)):
                yield marking(key, pairs, reaches_pods=True)
        for index, entry in enumerate(as_list(data.get("patchesJson6902"))):
            yield self._patch(position.at("patchesJson6902", index), as_map(entry), self.file)
        yield from (
            Scale(as_text(get(each, ("name",))), get(each, ("count",))) for each in as_list(data.get("replicas"))
        )
        if images := as_list(data.get("images")) + as_list(data.get("imageTags")):
            yield retagging(images)
        for index, entry in enumerate(as_list(data.get("replacements"))):
            yield from self._replacements(position.at("replacements", index).where, as_map(entry))
        for index, name in enumerate(as_list(data.get("transformers"))):
            yield from self._transformers(position.at("transformers", index), as_text(name))
        for index, entry in enumerate(map(_lowered, as_list(data.get("vars")))):
            path = as_text(_lowered(entry.get("fieldref")).get("fieldpath")) or "metadata.name"
            yield Read(
                where=position.at("vars", index).where, source=as_map(entry.get("objref")), path=path, is_var=True
            )
        if get(data, ("openapi", "path")):
            why = "`openapi` changes how patches merge the lists of a custom kind"
            yield Opaque(where=position.at("openapi").where, why=why, target=PatchTarget(group=r".+\..+"))

    def _patch(self, position: SourcePosition, entry: Data, file: str) -> Patch:
        if path := as_text(entry.get("path")):
            text = self._text(path)
        else:
            key = "jsonOp" if "jsonOp" in entry else "patch"
            text = PatchText.of_string(as_text(entry.get(key)), position.at(key), file)
        target = PatchTarget.in_entry(entry)
        renames = get(entry, ("options", "allowNameChange")) is True
        return Patch(text=text, where=position.where, target=target, renames=renames)

    def _text(self, name: str) -> PatchText:
        self.files.add(path := self.path(name))
        return self.library.text(path)

    def _merges(self, position: SourcePosition, listed: Any, file: str) -> Iterator[Patch]:
        for index, entry in enumerate(map(as_text, as_list(listed))):
            text = PatchText.of_string(entry, position.at(index), file) if is_inline(entry) else self._text(entry)
            yield Patch(text=text, where=position.at(index).where)

    def _replacements(self, where: Location, entry: Data) -> Iterator[Step]:
        try:
            listed = [entry]
            if path := as_text(entry.get("path")):
                documents = [piece.document.data for piece in pieces_of(self.library.source(self.path(path)))]
                listed = [each for data in documents for each in (data if isinstance(data, list) else [data])]
        except PlacerError:
            yield Opaque(where=where, why="these replacements cannot be read")
            return
        for source in filter(None, (as_map(get(each, ("source",))) for each in listed)):
            yield Read(where=where, source=source, path=as_text(source.get("fieldPath")) or "metadata.name")
        for target in (as_map(each) for entry in listed for each in as_list(get(entry, ("targets",)))):
            spared = [PatchTarget.of(each) for each in as_list(target.get("reject"))]
            step = partial(Opaque, where=where, target=PatchTarget.of(target.get("select")), spared=spared)
            for path in map(as_text, as_list(target.get("fieldPaths")) or ["metadata.name"]):
                seen_by = ("expr", *(key for key, pattern in _SEEN_BY.items() if re.search(pattern, path)))
                yield step(
                    why=f"a replacement sets {path}", seen_by=() if _BEARS_ON_PLACEMENT.search(path) else seen_by
                )

    def _transformers(self, position: SourcePosition, name: str) -> Iterator[Step]:
        is_text = "\n" in name
        file = "" if is_text else self.path(name)
        try:
            pieces = pieces_of(SourceFile.of_text(position.where.file, name) if is_text else self.library.source(file))
        except PlacerError:
            yield Opaque(where=position.where, why="placer reads transformers only from a file of valid YAML")
            return
        self.files.add(file)
        for piece in pieces:
            yield from self._transformer(SourcePosition(piece), as_map(piece.document.data), file)

    def _transformer(self, position: SourcePosition, data: Data, file: str) -> Iterator[Step]:
        identity = identify(data)
        kind = identity.kind if identity.api_version == "builtin" else ""
        if is_config(data):
            self.runs_placer = True
        elif kind in ("PatchTransformer", "PatchJson6902Transformer"):
            yield self._patch(position, data, file)
        elif kind == "PatchStrategicMergeTransformer":
            yield from self._merges(position.at("paths"), data.get("paths"), file)
            text = PatchText.of_string(as_text(data.get("patches")), position.at("patches"), file)
            yield Patch(text=text, where=position.where)
        elif kind == "NamespaceTransformer":
            yield TargetNamespace(identity.namespace, is_forced=not data.get("unsetOnly"))
        elif kind == "ImageTagTransformer":
            yield retagging([data.get("imageTag")])
        elif kind == "ReplacementTransformer":
            for entry in as_list(data.get("replacements")):
                yield from self._replacements(position.where, as_map(entry))
        elif kind in ("LabelTransformer", "AnnotationsTransformer") and (paths := _plain_paths(data)):
            key = "labels" if kind == "LabelTransformer" else "annotations"
            yield marking(key, text_map(data.get(key)), reaches_pods=f"spec/template/metadata/{key}" in paths)
        else:
            yield Opaque(where=position.where, why=f"placer does not run the transformer {identity}")


def _lowered(data: Any) -> Data:
    """kustomize takes the keys of a var in any case, and its own examples mix them."""
    return {str(key).lower(): value for key, value in as_map(data).items()}


def _plain_paths(transformer: Data) -> list[str]:
    """Return the paths that a transformer writes to, unless one of them bears on placement."""
    paths = [as_text(get(each, ("path",))) for each in as_list(transformer.get("fieldSpecs"))]
    return [] if any(map(_BEARS_ON_PLACEMENT.search, paths)) else paths


# The objects that have Flux or Argo CD build a folder, each read as one more overlay.


class GitOpsReader(Struct, eq=False):
    """Reads those of one repository."""

    repository: Repository
    library: Library
    kustomizations: dict[str, Kustomization]
    patches: set[str]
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
            yield _deployer(position, data)(unseen=unseen)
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
        self, position: SourcePosition, application: Application, source: ApplicationSource
    ) -> Iterator[Kustomization]:
        if not source.path or self.repository.is_other(source.url):
            return
        folder = self._folder(position, source.path)
        if folder is None or source.tool(folder) == "helm":
            return
        images = [_image(as_text(each)) for each in as_list(source.kustomize.get("images"))]
        own = {**source.kustomize, "images": images}
        last = [TargetNamespace(application.destination)] if application.destination else []
        listed = _listed(folder, is_deep=source.recurses, builds_folders=False)
        yield self._kustomization(
            application.obj, position, folder, listed, (position.at(*source.route, "kustomize"), own), last
        )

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
        reader = KustomizationReader(self.library, folder, file)
        at, fields = own
        extends = self.kustomizations.get(folder)
        return _deployer(position, data)(
            extends=extends,
            resources=[] if extends else [each for each in listed if each not in self.patches],
            components=list(reader.local(at.at("components"), fields.get("components"))),
            patches=list(reader.early(at, fields)),
            later=[*reader.late(at, fields), *last],
            files=reader.files,
        )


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
