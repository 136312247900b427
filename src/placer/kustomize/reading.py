"""Read one kustomization into what it takes in and the steps that it runs, in kustomize's order."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.inventory.inputs import Home
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kustomize import steps
from placer.kustomize.layers import Layer, Library, Unseen, is_skipped, is_trusted, kustomization_in
from placer.kustomize.sources import Read
from placer.kustomize.steps import Data, End, Opaque, Patch, Scale, Step
from placer.kustomize.texts import PatchText, Spot, pieces_of
from placer.loading import is_config
from placer.yamltext.source import Source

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


def read_layer(path: str, library: Library) -> Layer:
    """Read a kustomization. One that is not valid YAML is taken to build the folders that it mentions."""
    file, folder = os.path.realpath(path), os.path.realpath(os.path.dirname(path))
    layer = partial(Layer, name=os.path.relpath(folder), file=file)
    reader = Reader(library, folder, file)
    blank = Spot(pieces_of(Source.of_text(os.path.relpath(file), "{}"))[0])
    text = ""
    try:
        text = library.source(file).text
        spot = next(map(Spot, pieces_of(library.source(file))), blank)
    except PlacerError as error:
        mentioned = (reader.path(each) for each in re.findall(r"\.\./[\w./-]*", text))
        step = Opaque(where=error.where, why="this kustomization cannot be read")
        return layer(spot=blank, resources=list(filter(kustomization_in, mentioned)), later=[step])
    data = as_map(spot.value)
    return layer(
        spot=spot,
        resources=[each for key in ("resources", "bases") for each in reader.local(spot.at(key), data.get(key))],
        components=list(reader.local(spot.at("components"), data.get("components"))),
        patches=list(reader.early(spot, data)),
        later=[*reader.late(spot, data), End(file=file)],
        unseen=[*reader.unseen, *_generated(spot, data)],
        is_component=data.get("kind") == "Component",
        is_skipped=is_skipped(data) or reader.runs_placer,
        is_trusted=is_trusted(data),
        files=reader.files,
    )


def _generated(spot: Spot, data: Data) -> Iterator[Unseen]:
    for key in filter(data.get, ("helmCharts", "helmChartInflationGenerator", "generators")):
        # ksops is the usual generator, and makes only Secrets.
        if key != "generators" or not all(re.search("secret|sops", as_text(each)) for each in as_list(data[key])):
            yield Unseen(spot.at(key).where, f"`{key}` makes its objects only in a build")


class Reader:
    """Turns the fields of a kustomization into steps. Each method takes data with the spot where it is written."""

    def __init__(self, library: Library, folder: str, file: str) -> None:
        self._library = library
        self._folder = folder
        self._file = file
        self.unseen: list[Unseen] = []
        self.files: set[str] = set()
        self.runs_placer = False

    def path(self, listed: str) -> str:
        """Return the real path of something that it lists."""
        return os.path.realpath(os.path.join(self._folder, listed if listed.isprintable() else "?"))

    def local(self, spot: Spot, listed: Any) -> Iterator[str]:
        """Yield the paths in a list that are here, and note the others."""
        for index, name in enumerate(map(as_text, as_list(listed))):
            path = self.path(name)
            if name and (os.path.isfile(path) or kustomization_in(path)):
                yield path
            else:
                # An address may hold a token.
                what = "this resource is remote" if _REMOTE.match(name) else "this is no file or kustomization here"
                self.unseen.append(Unseen(spot.at(index).where, what))

    def early(self, spot: Spot, data: Data) -> Iterator[Step]:
        """Yield the patches that run before anything is renamed."""
        yield from self._merges(spot.at("patchesStrategicMerge"), data.get("patchesStrategicMerge"), self._file)
        for index, entry in enumerate(as_list(data.get("patches"))):
            yield self._patch(spot.at("patches", index), as_map(entry), self._file)

    def late(self, spot: Spot, data: Data) -> Iterator[Step]:
        """Yield the steps after those."""
        if namespace := as_text(data.get("namespace")):
            yield Home(namespace, is_forced=True)
        if data.get("namePrefix") or data.get("nameSuffix"):
            yield steps.renaming(as_text(data.get("namePrefix")), as_text(data.get("nameSuffix")))
        for entry in map(as_map, as_list(data.get("labels"))):
            reaches_pods = bool(entry.get("includeSelectors") or entry.get("includeTemplates"))
            yield steps.marking("labels", text_map(entry.get("pairs")), reaches_pods=reaches_pods)
        for key, name in (("labels", "commonLabels"), ("annotations", "commonAnnotations")):
            if pairs := text_map(data.get(name)):
                yield steps.marking(key, pairs, reaches_pods=True)
        for index, entry in enumerate(as_list(data.get("patchesJson6902"))):
            yield self._patch(spot.at("patchesJson6902", index), as_map(entry), self._file)
        yield from (
            Scale(as_text(get(each, ("name",))), get(each, ("count",))) for each in as_list(data.get("replicas"))
        )
        if images := as_list(data.get("images")) + as_list(data.get("imageTags")):
            yield steps.retagging(images)
        for index, entry in enumerate(as_list(data.get("replacements"))):
            yield from self._replacements(spot.at("replacements", index).where, as_map(entry))
        for index, name in enumerate(as_list(data.get("transformers"))):
            yield from self._transformers(spot.at("transformers", index), as_text(name))
        for index, entry in enumerate(map(_lowered, as_list(data.get("vars")))):
            path = as_text(_lowered(entry.get("fieldref")).get("fieldpath")) or "metadata.name"
            yield Read(where=spot.at("vars", index).where, source=as_map(entry.get("objref")), path=path, is_var=True)
        if get(data, ("openapi", "path")):
            why = "`openapi` changes how patches merge the lists of a custom kind"
            yield Opaque(where=spot.at("openapi").where, why=why, target={"group": r".+\..+"})

    def _patch(self, spot: Spot, entry: Data, file: str) -> Patch:
        if path := as_text(entry.get("path")):
            text = self._text(path)
        else:
            key = "jsonOp" if "jsonOp" in entry else "patch"
            text = PatchText.of_string(as_text(entry.get(key)), spot.at(key), file)
        target = None if entry.get("target") is None else as_map(entry["target"])
        renames = get(entry, ("options", "allowNameChange")) is True
        return Patch(text=text, where=spot.where, target=target, renames=renames)

    def _text(self, name: str) -> PatchText:
        self.files.add(path := self.path(name))
        return self._library.text(path)

    def _merges(self, spot: Spot, listed: Any, file: str) -> Iterator[Patch]:
        for index, entry in enumerate(map(as_text, as_list(listed))):
            is_inline = "\n" in entry or entry.lstrip().startswith("{")
            text = PatchText.of_string(entry, spot.at(index), file) if is_inline else self._text(entry)
            yield Patch(text=text, where=spot.at(index).where)

    def _replacements(self, where: Location, entry: Data) -> Iterator[Step]:
        try:
            listed = [entry]
            if path := as_text(entry.get("path")):
                documents = [piece.document.data for piece in pieces_of(self._library.source(self.path(path)))]
                listed = [each for data in documents for each in (data if isinstance(data, list) else [data])]
        except PlacerError:
            yield Opaque(where=where, why="these replacements cannot be read")
            return
        for source in filter(None, (as_map(get(each, ("source",))) for each in listed)):
            yield Read(where=where, source=source, path=as_text(source.get("fieldPath")) or "metadata.name")
        for target in (as_map(each) for entry in listed for each in as_list(get(entry, ("targets",)))):
            spared = [as_map(each) for each in as_list(target.get("reject"))]
            step = partial(Opaque, where=where, target=as_map(target.get("select")), spared=spared)
            for path in map(as_text, as_list(target.get("fieldPaths")) or ["metadata.name"]):
                seen_by = ("expr", *(key for key, pattern in _SEEN_BY.items() if re.search(pattern, path)))
                yield step(
                    why=f"a replacement sets {path}", seen_by=() if _BEARS_ON_PLACEMENT.search(path) else seen_by
                )

    def _transformers(self, spot: Spot, name: str) -> Iterator[Step]:
        is_inline = "\n" in name
        file = "" if is_inline else self.path(name)
        try:
            pieces = pieces_of(Source.of_text(spot.where.file, name) if is_inline else self._library.source(file))
        except PlacerError:
            yield Opaque(where=spot.where, why="placer reads transformers only from a file of valid YAML")
            return
        self.files.add(file)
        for piece in pieces:
            yield from self._transformer(Spot(piece), as_map(piece.document.data), file)

    def _transformer(self, spot: Spot, data: Data, file: str) -> Iterator[Step]:
        identity = identify(data)
        kind = identity.kind if identity.api_version == "builtin" else ""
        if is_config(data):
            self.runs_placer = True
        elif kind in ("PatchTransformer", "PatchJson6902Transformer"):
            yield self._patch(spot, data, file)
        elif kind == "PatchStrategicMergeTransformer":
            yield from self._merges(spot.at("paths"), data.get("paths"), file)
            yield Patch(
                text=PatchText.of_string(as_text(data.get("patches")), spot.at("patches"), file), where=spot.where
            )
        elif kind == "NamespaceTransformer":
            yield Home(identity.namespace, is_forced=not data.get("unsetOnly"))
        elif kind == "ImageTagTransformer":
            yield steps.retagging([data.get("imageTag")])
        elif kind == "ReplacementTransformer":
            for entry in as_list(data.get("replacements")):
                yield from self._replacements(spot.where, as_map(entry))
        elif kind in ("LabelTransformer", "AnnotationsTransformer") and (paths := _plain_paths(data)):
            key = "labels" if kind == "LabelTransformer" else "annotations"
            yield steps.marking(key, text_map(data.get(key)), reaches_pods=f"spec/template/metadata/{key}" in paths)
        else:
            yield Opaque(where=spot.where, why=f"placer does not run the transformer {identity}")


def _lowered(data: Any) -> Data:
    """kustomize takes the keys of a var in any case, and its own examples mix them."""
    return {str(key).lower(): value for key, value in as_map(data).items()}


def _plain_paths(transformer: Data) -> list[str]:
    """Return the paths that a transformer writes to, unless one of them bears on placement."""
    paths = [as_text(get(each, ("path",))) for each in as_list(transformer.get("fieldSpecs"))]
    return [] if any(map(_BEARS_ON_PLACEMENT.search, paths)) else paths
