"""Take one object through the steps of a build, and note each patch that it meets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Location, ResourceId, Route
from placer.inventory.inputs import TargetNamespace
from placer.kube.objects import identify
from placer.kube.paths import get
from placer.sources.kustomize import transformers
from placer.sources.kustomize.patch_files import PatchText
from placer.sources.kustomize.patches import PatchFails, meant_for, patched
from placer.sources.kustomize.transformers import Data, End, Opaque, Patch, Read, Scale, Step, Transformer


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
    for step in _expanded(build, drafts):
        hit = None
        try:
            if isinstance(step, Patch):
                for number, patch in meant_for(obj, names, step.target, partial(drafts.patches, step.text)):
                    hit = Hit(step, number, patch, obj)
                    after = _patched(obj, patch, renames=step.renames)
                    hits.append(replace(hit, after=after))
                    if after is None:
                        return BuildTrace(None, hits)
                    obj = after
            elif isinstance(step, Opaque):
                blind += [step] if step.may_change(obj, names) else []
            elif isinstance(step, Read):
                reads += [(step, obj)] if step.picks(names) else []
            else:
                obj = _changed(obj, step, names)
        except PlacerError as error:
            assert isinstance(step, Patch | Opaque)
            problem = error.message if isinstance(error, PatchFails) else str(error)
            return BuildTrace(None, hits, BuildFailure(step.where, f"this patch cannot be applied: {problem}", hit))
        if not isinstance(step, Opaque) and (identity := identify(obj)) != names[-1]:
            names.append(identity)
    values = [(step, step.value_in(obj if step.is_var else seen)) for step, seen in reads]
    return BuildTrace(obj, hits, blind=blind, reads=values)


def _expanded(
    build: Sequence[Step], drafts: Drafts
) -> Iterator[Transformer | Scale | TargetNamespace | Patch | Opaque | Read]:
    for step in build:
        if isinstance(step, End):
            yield from drafts.added.get(step, ())
        else:
            yield step


def _changed(obj: Data, step: Transformer | Scale | TargetNamespace, names: Sequence[ResourceId]) -> Data:
    if isinstance(step, TargetNamespace):
        return transformers.moved(obj, step)
    return step.applied(obj, names) if isinstance(step, Scale) else step.apply(obj)


def _patched(obj: Data, patch: Any, *, renames: bool) -> Data | None:
    after = patched(obj, patch)
    if after and renames and isinstance(patch, dict):
        return transformers.with_value(after, ("metadata", "name"), identify(patch).name)
    return after
