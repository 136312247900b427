"""A kustomization: what it takes in, and the steps that it runs in kustomize's order."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct, field

from placer import disk
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory.inputs import Input, InputDocument, TargetNamespace, pieces_of
from placer.inventory.kustomization_file import Generator, KustomizationFile, is_inline, kustomization_in, respelled
from placer.kube.field_tables import kustomize as tables
from placer.kube.field_tables.table import NOT_MODELLED, FieldTable
from placer.kube.objects import IGNORE, finding_ids, identify, ignores
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.loader import is_config
from placer.profile.choice import is_skipped
from placer.sources.kustomize.field_specs import FieldSpec, seen_by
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
    marking_in,
    renaming,
    retagging,
)
from placer.sources.kustomize.unmodelled import Configured, Settings, steps_for
from placer.sources.kustomize.variables import Variables
from placer.yamltext.source_file import SourceFile

_REMOTE = re.compile(r"\w+://|git@|git::|[\w-]+(\.[\w-]+)+[:/].*(\.git\b|//|\?)|github\.com[:/]")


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
    settings: Settings = field(default_factory=Settings)
    entries: Mapping[str, Location] = {}
    """Where it lists each of the folders among its resources and components."""
    extends: Kustomization | None = None
    """The kustomization to which Flux or Argo CD adds these parts before it builds."""
    variables: Variables | None = None
    cluster: str = ""
    """For a deployer, the folder that its chain of deployers starts in, which stands for one cluster."""
    inputs: frozenset[str] = frozenset()
    """The real paths of the files that its variables come from."""
    generators: Sequence[Generator] = ()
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
        self._real: dict[str, str] = {}
        self._pieces: dict[str, list[InputDocument]] = {}
        self._texts: dict[str, PatchText] = {}

    def real(self, path: str) -> str:
        """Return an absolute path with its links followed. Most paths share their folders, which are looked at once."""
        if path not in self._real:
            folder, name = os.path.split(path)
            inside = os.path.normpath(os.path.join(self.real(folder), name)) if folder != path else path
            self._real[path] = os.path.realpath(inside) if os.path.islink(inside) else inside
        return self._real[path]

    def source(self, real: str) -> SourceFile:
        """Return a file by its real path."""
        if real not in self._sources:
            if os.path.exists(real) and not os.path.isfile(real):
                raise PlacerError("is not a regular file", Location(os.path.relpath(real)))
            self._sources[real] = disk.read_file(os.path.relpath(real))
        return self._sources[real]

    def pieces(self, real: str) -> Sequence[InputDocument]:
        """Return a file's documents, each of which is then read at most once."""
        if real not in self._pieces:
            self._pieces[real] = list(Input(source=self.source(real)).pieces())
        return self._pieces[real]

    def text(self, real: str) -> PatchText:
        """Return the patches in a file."""
        return self._texts.setdefault(real, PatchText(partial(self.source, real), file=real))


def read_kustomization(path: str, library: Library) -> Kustomization:
    """Read a kustomization. One that is not valid YAML is taken to build the folders that it mentions."""
    file, folder = library.real(path), library.real(os.path.dirname(path))
    kustomization = partial(Kustomization, name=os.path.relpath(folder), file=file)
    reader = KustomizationReader(library, folder, file)
    text = ""
    try:
        text = library.source(file).text
        written = KustomizationFile.of(library.source(file))
    except PlacerError as error:
        mentioned = (reader.path(each) for each in re.findall(r"\.\./[\w./-]*", text))
        step = Opaque(where=error.where, why="this kustomization cannot be read")
        return kustomization(position=_blank(file), resources=list(filter(kustomization_in, mentioned)), later=[step])
    position, data = SourcePosition(written.piece, any_case=True) if written.piece else _blank(file), written.data
    reader.is_vouched_for = ignores(data, NOT_MODELLED)
    resources = [each for key in ("resources", "bases") for each in reader.local(position.at(key), data.get(key))]
    components = list(reader.local(position.at("components"), data.get("components")))
    patches = [*reader.unmodelled(position, data, tables.KUSTOMIZATION.fields), *reader.early(position, data)]
    settings, unread = reader.settings(position, data)
    return kustomization(
        position=position,
        resources=resources,
        components=components,
        patches=patches,
        later=[*reader.late(position, data), *unread, End(file=file)],
        unseen=reader.unseen,
        settings=settings,
        entries=reader.entries,
        generators=written.generators(),
        is_component=data.get("kind") == "Component",
        is_skipped=is_skipped(data) or reader.runs_placer,
        is_trusted=is_trusted(data),
        files=reader.files,
    )


def _blank(file: str) -> SourcePosition:
    return SourcePosition(pieces_of(SourceFile.of_text(os.path.relpath(file), "{}"))[0])


class KustomizationReader(Struct, eq=False):
    """Turns the fields of a kustomization into steps. Each method takes data with the position where it is written."""

    library: Library
    folder: str
    file: str
    unseen: list[Finding] = []
    files: set[str] = set()
    entries: dict[str, Location] = {}
    runs_placer: bool = False
    is_vouched_for: bool = False
    """Whether it is annotated to ignore `not-modelled`."""

    def path(self, listed: str) -> str:
        """Return the real path of something that it lists."""
        return self.library.real(
            os.path.join(self.folder, listed if listed.isprintable() and listed.count("/") < 256 else "?")
        )

    def local(self, position: SourcePosition, listed: Any, *, is_optional: bool = False) -> Iterator[str]:
        """Yield the paths in a list that are here, and note the others."""
        for index, name in enumerate(map(as_text, as_list(listed))):
            path = self.path(name)
            if name and os.path.isfile(path):
                yield path
            elif name and kustomization_in(path):
                self.entries[path] = position.at(index).where
                yield path
            elif _REMOTE.match(name) or not is_optional:
                # An address may hold a token.
                what = "this resource is remote" if _REMOTE.match(name) else "this is no file or kustomization here"
                self.unseen.append(Finding(what, position.at(index).where))

    def unmodelled(self, position: SourcePosition, data: Data, table: FieldTable) -> list[Opaque]:
        """Return a step for each field that is not modelled, and note those that make objects of their own."""
        found = []
        for each in table.unmodelled(data):
            if table.rule(key := str(each.route[0])) is not tables.GENERATES:
                found.append(each)
            # ksops is the usual generator, and makes only Secrets.
            elif key != "generators" or not all(re.search("secret|sops", as_text(name)) for name in as_list(data[key])):
                self.unseen.append(Finding(f"`{key}` {tables.GENERATES.does}", position.at(key).where))
        return steps_for(found, position, data, is_ignored=self.is_vouched_for)

    def settings(self, position: SourcePosition, data: Data) -> tuple[Settings, list[Opaque]]:
        """Return its vars and what its `configurations` add, with a step for whatever in those cannot be read."""
        var_fields: list[FieldSpec] = []
        configured: list[Configured] = []
        unread = []
        for index, name in enumerate(map(as_text, as_list(data.get("configurations")))):
            try:
                pieces = pieces_of(self.library.source(self.path(name)))
            except PlacerError:
                where = position.at("configurations", index).where
                unread.append(Opaque(where=where, why="this file of `configurations` cannot be read"))
                continue
            for at in (SourcePosition(piece, any_case=True) for piece in pieces[:1]):
                lists = respelled(as_map(at.value), tables.CONFIGURATION)
                unread += self.unmodelled(at, lists, tables.CONFIGURATION)
                var_fields += FieldSpec.all_in(lists.get("varReference"))
                for key, writers in tables.CONFIGURED.items():
                    specs = enumerate(FieldSpec.all_in(lists.get(key)))
                    configured += (Configured(at.at(key, number).where, spec, writers) for number, spec in specs)
        names = (as_text(get(each, ("name",))) for each in as_list(data.get("vars")))
        declared = {name: position.at("vars", index).where for index, name in enumerate(names) if name}
        is_quiet = self.is_vouched_for or is_trusted(data)
        settings = Settings(
            keys=frozenset(filter(data.get, data)),
            vars={} if is_quiet else declared,
            var_fields=var_fields,
            configured=[] if is_quiet else configured,
        )
        return settings, unread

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
            fields = FieldSpec.all_in(entry.get("fields"))
            yield marking("labels", text_map(entry.get("pairs")), reaches_pods=reaches_pods, fields=fields)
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
        for index, entry in enumerate(map(as_map, as_list(data.get("vars")))):
            path = as_text(get(entry, ("fieldref", "fieldPath"))) or "metadata.name"
            yield Read(
                where=position.at("vars", index).where, source=as_map(entry.get("objref")), path=path, is_var=True
            )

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
                pieces = pieces_of(self.library.source(self.path(path)))
                documents = [respelled(piece.document.data, tables.REPLACEMENT) for piece in pieces]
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
                yield step(why=f"a replacement sets {path}", seen_by=seen_by(path))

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
            yield from self._transformer(SourcePosition(piece, any_case=True), as_map(piece.document.data), file)

    def _transformer(self, position: SourcePosition, data: Data, file: str) -> Iterator[Step]:
        identity = identify(data)
        kind = identity.kind if identity.api_version == "builtin" else ""
        if table := tables.TRANSFORMERS.get(kind):
            data = respelled(data, table)
            yield from self.unmodelled(position, data, table)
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
        elif kind in ("LabelTransformer", "AnnotationsTransformer"):
            key = "labels" if kind == "LabelTransformer" else "annotations"
            yield marking_in(FieldSpec.all_in(data.get("fieldSpecs")), text_map(data.get(key)))
        else:
            yield Opaque(where=position.where, why=f"placer does not run the transformer {identity}")
