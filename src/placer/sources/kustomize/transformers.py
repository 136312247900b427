"""What a kustomization does to each object, as far as that can bear on placement."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from itertools import groupby
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Location, ResourceId, Route
from placer.inventory.inputs import TargetNamespace
from placer.kube.objects import identify
from placer.kube.paths import as_map, as_text, get
from placer.sources.kustomize import patches
from placer.sources.kustomize.field_specs import FieldSpec
from placer.sources.kustomize.patch_files import PatchText
from placer.sources.kustomize.patches import PatchFails, PatchTarget, meant_for, patched
from placer.sources.kustomize.variables import Variables

_PART = re.compile(r"\[([^\]]*)\]|((?:\\\.|[^.\[])+)")
_LITERAL = re.compile(r"(?:[\w-]|\\\.)+", re.ASCII)
_TEMPLATES: dict[str, tuple[Route, ...]] = {
    **dict.fromkeys(
        ["DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"],
        (("spec", "template"),),
    ),
    "CronJob": (("spec", "jobTemplate"), ("spec", "jobTemplate", "spec", "template")),
}
_REPLICATED = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")
Data = dict[str, Any]


class Read(Struct, frozen=True, kw_only=True, eq=False):
    """An entry of `replacements` or `vars`, which reads one field of one object and copies it elsewhere."""

    where: Location
    source: dict[str, Any]
    """Which object."""
    path: str
    is_var: bool = False
    """A var picks its object where it is declared, and reads it only when the whole build is done."""

    def picks(self, names: Sequence[ResourceId]) -> bool:
        """Whether it means an object, by any name that it has had."""
        keys = [key for key in ("group", "kind", "name", "namespace") if self.source.get(key)]
        full = (replace(each, namespace=each.namespace or "default") for each in names)
        return any(all(getattr(each, key) == as_text(self.source[key]) for key in keys) for each in full)

    def value_in(self, obj: Any) -> Any:
        """Return what it reads; None where kustomize would find nothing, and fail."""
        for bracketed, plain in _PART.findall(self.path):
            part = bracketed or plain.replace("\\.", ".")
            obj = _item(obj, part) if isinstance(obj, list) else as_map(obj).get(part)
        return None if obj in ({}, []) else obj


def _item(items: list[Any], part: str) -> Any:
    """Return the item at an index, the last for `-`, or the first that has `key=value`."""
    key, equals, value = part.partition("=")
    if equals:
        return next((each for each in items if str(get(each, (key,)) if key else each) == value), None)
    return {str(index): each for index, each in enumerate(items)}.get(str(len(items) - 1) if part == "-" else part)


class Transformer(Struct, frozen=True):
    """A step that treats every object alike, and that placer never needs to edit."""

    apply: Callable[[Data], Data]


class Patch(Struct, frozen=True, kw_only=True, eq=False):
    """An entry of `patches`, or one like it."""

    text: PatchText
    where: Location
    target: PatchTarget | None = None
    renames: bool = False
    """Whether a strategic patch may change an object's name."""

    @property
    def names_one(self) -> bool:
        """Whether each of its patches is for one object by name."""
        return self.target is None or self.target.names_one

    def object_names(self) -> set[str]:
        """Return the names of the objects that it may be for. An empty one stands for any."""
        if self.target:
            return {self.target.name.replace("\\.", ".") if _LITERAL.fullmatch(self.target.name) else ""}
        try:
            return {identify(as_map(each)).name for each in self.text.patches}
        except PlacerError:
            return {""}


class Patches(Struct, frozen=True, eq=False, dict=True):
    """Entries that run one after another. An object meets only those that may be for it."""

    steps: tuple[Patch, ...]

    @cached_property
    def members(self) -> frozenset[Patch]:
        """Its entries."""
        return frozenset(self.steps)

    @cached_property
    def texts(self) -> frozenset[PatchText]:
        """Their texts."""
        return frozenset(each.text for each in self.steps)

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        """The positions of those for each name, and under "" of those that may be for any."""
        found = defaultdict(list)
        for position, step in enumerate(self.steps):
            for name in step.object_names():
                found[name].append(position)
        return dict(found)

    def for_object(self, names: Sequence[ResourceId]) -> Iterator[Patch]:
        """Yield those that may be for an object, whose `names` may grow on the way."""
        position = -1
        while True:
            lists = (self._by_name.get(name, ()) for name in ("", *(each.name for each in names)))
            later = [each[index] for each in lists if (index := bisect_right(each, position)) < len(each)]
            if not later:
                return
            yield self.steps[position := min(later)]


def grouped(steps: Iterable[Step]) -> tuple[Step, ...]:
    """Return some steps with each run of patches as one."""
    result: list[Step] = []
    for run in (list(each) for _, each in groupby(steps, type)):
        listed = tuple(each for each in run if isinstance(each, Patch))
        result += [Patches(listed)] if listed else run
    return tuple(result)


class Opaque(Struct, frozen=True, kw_only=True, eq=False):
    """A step that placer cannot follow."""

    where: Location
    why: str
    target: PatchTarget | None = None
    """Which objects it may change; None for any."""
    spared: Sequence[PatchTarget] = ()
    seen_by: tuple[str, ...] = ()
    """The keys of `match` that could see its change. With none, it changes the placement itself."""
    is_unmodelled: bool = False
    """Whether it is reported as `not-modelled`."""
    is_silent: bool = False

    def may_change(self, obj: Data, names: Sequence[ResourceId]) -> bool:
        """Whether it picks an object that has had some names."""
        is_selected = self.target is None or self.target.selects(obj, names)
        return is_selected and not any(each.selects(obj, names) for each in self.spared)


class End(Struct, frozen=True, kw_only=True, eq=False):
    """The end of a kustomization's own steps, where placer can add patches."""

    file: str


class Scale(Struct, frozen=True):
    """An entry of `replicas`."""

    name: str
    replicas: Any

    def applied(self, obj: Data, names: Sequence[ResourceId]) -> Data:
        """Return an object with the count, if it has ever had the name."""
        is_meant = any(each.kind in _REPLICATED and each.name == self.name for each in names)
        return with_value(obj, ("spec", "replicas"), self.replicas) if is_meant else obj


Step = Transformer | Variables | Scale | TargetNamespace | Patch | Patches | Opaque | Read | End


def with_value(data: Any, route: Route, value: Any) -> Data:
    """Return a copy of a map with one value set, and any maps above it made."""
    key, inner = str(route[0]), route[1:]
    return {**as_map(data), key: with_value(as_map(data).get(key), inner, value) if inner else value}


def moved(obj: Data, target_namespace: TargetNamespace) -> Data:
    """Return an object in the namespace that it is given."""
    return with_value(obj, ("metadata", "namespace"), target_namespace.of(identify(obj).namespace))


def renaming(prefix: str, suffix: str) -> Transformer:
    """`namePrefix` and `nameSuffix`."""
    return Transformer(lambda obj: with_value(obj, ("metadata", "name"), prefix + identify(obj).name + suffix))


def marking(key: str, pairs: Mapping[str, str], *, reaches_pods: bool, fields: Sequence[FieldSpec] = ()) -> Transformer:
    """Add `labels` or `annotations`, in the usual places and in some fields. A field takes over from a usual place."""
    is_usual = not any(each.path == ("metadata", key) for each in fields)

    def apply(obj: Data) -> Data:
        templates = _TEMPLATES.get(identify(obj).kind, ()) if reaches_pods else ()
        for holder in (*([()] if is_usual else []), *(each for each in templates if get(obj, each))):
            route = (*holder, "metadata", key)
            obj = with_value(obj, route, {**as_map(get(obj, route)), **pairs})
        return marking_in(fields, pairs).apply(obj)

    return Transformer(apply)


def marking_in(fields: Sequence[FieldSpec], pairs: Mapping[str, str]) -> Transformer:
    """Add some entries to the maps in some fields, and nowhere else."""
    return Transformer(lambda obj: reduce(lambda marked, field: field.with_pairs(marked, pairs), fields, obj))


def retagging(images: list[Any]) -> Transformer:
    """`images`."""
    return Transformer(lambda obj: as_map(patches.with_images(obj, images)))


# Take one object through the steps of a build, and note each patch that it meets.


class Drafts(Struct, frozen=True, kw_only=True, eq=False):
    """The patches as they are to be, where that differs from their text."""

    changed: Mapping[PatchText, Sequence[Any]] = field(default_factory=dict)
    added: Mapping[End, Sequence[Patch]] = field(default_factory=dict)

    def patches(self, text: PatchText) -> Sequence[Any]:
        """Return what a text is to hold."""
        return self.changed.get(text) or text.patches

    def changing(self, text: PatchText, number: int, patch: Any) -> Drafts:
        """Return these with one patch replaced."""
        patches = list(self.patches(text))
        patches[number] = patch
        return Drafts(changed={**self.changed, text: patches}, added=self.added)

    def adding(self, end: End, patch: Patch) -> Drafts:
        """Return these with one more patch at the end of a kustomization."""
        return Drafts(changed=self.changed, added={**self.added, end: [*self.added.get(end, ()), patch]})


AS_WRITTEN = Drafts()


class Hit(Struct, frozen=True):
    """One patch, and the object that it was given."""

    step: Patch
    number: int
    """Which of the text's patches it is."""
    patch: Any
    before: Data
    after: Data | None = None

    def writes(self, route: Route) -> bool:
        """Whether the patch changed the value at a route."""
        return bool(get(self.before, route) != get(self.after, route))

    def locate(self, route: Route = ()) -> Location:
        """Return where the patch sets a route, as nearly as can be told."""
        return self.step.text.locate(self.number, route)


class BuildFailure(Struct, frozen=True):
    """Why placer cannot tell what a build gives."""

    where: Location
    why: str
    hit: Hit | None = None
    """The patch that does not fit the object, if that is the reason."""


class BuildTrace(Struct, frozen=True):
    """What a build made of an object."""

    obj: Data | None
    """None if a patch deletes it, or there is an obstacle."""
    hits: list[Hit]
    obstacle: BuildFailure | None = None
    blind: Sequence[Opaque] = ()
    """The steps that may have changed it further."""
    reads: Sequence[tuple[Read, Any]] = ()
    """The steps that read a field of it, each with the value."""


def trace(obj: Data, build: Sequence[Step], drafts: Drafts = AS_WRITTEN) -> BuildTrace:
    """Return what some steps make of an object."""
    names = [identify(obj)]
    hits: list[Hit] = []
    blind = []
    reads = []
    for step in _expanded(build, drafts, names):
        hit = None
        try:
            if isinstance(step, Patch):
                for number, patch in meant_for(obj, names, step.target, partial(drafts.patches, step.text)):
                    hit = Hit(step, number, patch, obj)
                    after = _patched_and_renamed(obj, patch, renames=step.renames)
                    hits.append(replace(hit, after=after))
                    if after is None:
                        return BuildTrace(None, hits)
                    obj = after
            elif isinstance(step, Opaque):
                blind += [step] if step.may_change(obj, names) else []
            elif isinstance(step, Read):
                reads += [(step, obj)] if step.picks(names) else []
            elif isinstance(step, TargetNamespace):
                obj = moved(obj, step)
            else:
                obj = step.applied(obj, names) if isinstance(step, Scale) else step.apply(obj)
        except PlacerError as error:
            assert isinstance(step, Patch | Opaque)
            problem = error.message if isinstance(error, PatchFails) else str(error)
            return BuildTrace(None, hits, BuildFailure(step.where, f"this patch cannot be applied: {problem}", hit))
        if (
            not isinstance(step, Opaque)
            and (hit or not isinstance(step, Patch))
            and (identity := identify(obj)) != names[-1]
        ):
            names.append(identity)
    values = [(step, step.value_in(obj if step.is_var else seen)) for step, seen in reads]
    return BuildTrace(obj, hits, blind=blind, reads=values)


def _expanded(
    build: Sequence[Step], drafts: Drafts, names: Sequence[ResourceId]
) -> Iterator[Transformer | Variables | Scale | TargetNamespace | Patch | Opaque | Read]:
    for step in build:
        if isinstance(step, End):
            yield from drafts.added.get(step, ())
        elif isinstance(step, Patches):
            yield from step.for_object(names)
        else:
            yield step


def _patched_and_renamed(obj: Data, patch: Any, *, renames: bool) -> Data | None:
    after = patched(obj, patch)
    if after and renames and isinstance(patch, dict):
        return with_value(after, ("metadata", "name"), identify(patch).name)
    return after
