"""A Flux release's `postRenderers`: apply them, and write one for a pod that no value reaches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from placer.core.edits import Insert, Remove, Replace, applied, pointer
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Route
from placer.core.words import first_of
from placer.kube.installations import HELM_HOOK
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get
from placer.sources.helm.differences import differing, edits_between
from placer.sources.helm.renderer import HelmFailed, RenderedId, RenderedObjects
from placer.sources.helm.value_paths import field_named
from placer.sources.helm.values import overlaid
from placer.sources.kustomize.patches import PatchFails, PatchTarget, meant_for, patched, with_images
from placer.yamltext.read import documents
from placer.yamltext.render import dump
from placer.yamltext.source_file import SourceFile

SIGNATURE = "# placer keeps this patch, as the chart's values cannot place this pod.\n"
_PATCHES = ("kustomize", "patches")
_HOOK = ("metadata", "annotations", HELM_HOOK)
_MOST_NAMED = 3
_DECIDING = frozenset(
    ("tolerations", "nodeSelector", "affinity", "nodeName", "runtimeClassName", "schedulerName", "resources")
)


def is_hook(obj: dict[str, Any]) -> bool:
    """Whether Helm runs an object as a hook, apart from the release's other objects."""
    return get(obj, _HOOK) is not None


class PostRenderers(Struct, eq=False):
    """The list in a HelmRelease."""

    listed: list[Any]
    sees_hooks: bool | None
    """Whether Flux passes them hooks. If the release does not say, that depends on Flux's version."""
    metadata: dict[str, Any]
    """The release's `commonMetadata`, which Flux adds last."""
    disabled_hooks: frozenset[str] = frozenset()
    """The events at which Flux runs no hooks."""
    _guessed: set[str] = set()
    """The hooks that they have been seen to move or delete, and that Flux may not pass them."""
    _entries: dict[int, list[tuple[PatchTarget | None, list[Any]]]] = {}
    """Each post-renderer's patches, which are parsed once and applied to many renders."""

    def __call__(self, objects: RenderedObjects) -> RenderedObjects:
        """Return the objects as Flux would install them."""
        given = objects
        for number, renderer in enumerate(self.listed):
            try:
                if number not in self._entries:
                    self._entries[number] = list(_entries(as_map(get(renderer, ("kustomize",)))))
                for target, listed in self._entries[number]:
                    objects = dict(self._patched(objects, target, listed))
            except PlacerError as error:
                raise HelmFailed(f"a patch in postRenderers[{number}] cannot be applied: {error.message}") from None
            if images := as_list(get(renderer, ("kustomize", "images"))):
                objects = {key: with_images(obj, images) if self.sees(obj) else obj for key, obj in objects.items()}
        if self.metadata:
            marks = {"metadata": self.metadata}
            objects = {key: overlaid(obj, marks) if self.sees(obj) else obj for key, obj in objects.items()}
        objects = {key: obj for key, obj in objects.items() if self._is_run(obj)}
        if self.listed and self.sees_hooks is None:
            hooks = (key for key, obj in given.items() if is_hook(obj) and self._is_run(obj))
            self._guessed.update(str(key) for key in hooks if _is_moved(given[key], objects.get(key)))
        return objects

    def _is_run(self, obj: dict[str, Any]) -> bool:
        events = as_text(get(obj, _HOOK)).lower().split(",")
        return not self.disabled_hooks.issuperset(map(str.strip, events))

    def doubts(self) -> Iterator[Finding]:
        """Yield a guess if Flux's version decides where a hook among the objects that they were given may run."""
        if self._guessed:
            hooks = first_of(sorted(self._guessed), _MOST_NAMED)
            problem = f"its postRenderers change the hook {hooks}, and Flux's version decides whether they reach hooks"
            yield Finding.shortfall(problem, fix="set `postRenderStrategy`")

    def sees(self, obj: dict[str, Any]) -> bool:
        """Whether a patch changes an object in today's Flux."""
        return self.sees_hooks is not False or not is_hook(obj)

    def _patched(
        self, objects: RenderedObjects, target: PatchTarget | None, listed: list[Any]
    ) -> Iterator[tuple[RenderedId, dict[str, Any]]]:
        """Yield the objects that are left after one entry's patches."""
        unmet = dict(enumerate(listed)) if target is None else {}
        for key, obj in objects.items():
            after: dict[str, Any] | None = obj
            for number, patch in meant_for(obj, [identify(obj)], target, lambda: listed):
                unmet.pop(number, None)
                after = patched(after, patch) if after and self.sees(obj) else after
            if after:
                yield key, after
        # A patch for an object that is not here may be for one that only Flux's own render has.
        names = {str(identify(obj)) for obj in objects.values()} if unmet else set()
        for identity in (identify(as_map(each)) for each in unmet.values()):
            if str(identity) in names:
                raise PatchFails(f"the chart's {identity} has another apiVersion or namespace than the patch")

    def _own(self, obj: dict[str, Any]) -> Route | None:
        """Return where in the list placer's own patch for an object is."""
        for number, renderer in enumerate(self.listed):
            for index, entry in enumerate(as_list(get(renderer, _PATCHES))):
                if as_text(get(entry, ("patch",))).startswith(SIGNATURE) and entry.get("target") == _target(obj):
                    return (number, *_PATCHES, index)
        return None

    def has_own(self, obj: dict[str, Any]) -> bool:
        """Whether placer has written a patch for an object."""
        return self._own(obj) is not None

    def _with(self, listed: list[Any]) -> PostRenderers:
        return PostRenderers(
            listed, sees_hooks=self.sees_hooks, metadata=self.metadata, disabled_hooks=self.disabled_hooks
        )

    def _without(self, obj: dict[str, Any]) -> PostRenderers:
        route = self._own(obj)
        if route is None:
            return self
        while len(route) > 1 and len(get(self.listed, route[:-1])) == 1:
            route = route[:-1]
        return self._with(applied(self.listed, [Remove(route)]))

    def giving(
        self, key: RenderedId, rendered: RenderedObjects, before: dict[str, Any], after: dict[str, Any]
    ) -> PostRenderers | None:
        """Return post-renderers that change one of the chart's objects from `before` to `after`; None if none can."""
        if is_hook(after) and not self.sees_hooks:
            return None
        # Its checksums may have moved since `before` was rendered, and the patch must not hold them still.
        wanted = applied(self(rendered)[key], edits_between(before, after))
        others = self._without(wanted)
        operations = list(_operations(others(rendered)[key], wanted))
        entry = {"target": _target(wanted), "patch": SIGNATURE + dump(operations)}
        attempts = [others._appending(entry) if operations else others]
        if operations and (route := self._own(wanted)):
            attempts.insert(0, self._with(applied(self.listed, [Replace(route, entry)])))
        expected = {**self(rendered), key: wanted}
        return next((each for each in attempts if each._gives(rendered, expected)), None)

    def _appending(self, entry: dict[str, Any]) -> PostRenderers:
        last = (len(self.listed) - 1, *_PATCHES)
        if present := as_list(get(self.listed, last)):
            return self._with(applied(self.listed, [Insert((*last, len(present)), entry)]))
        return self._with([*self.listed, {"kustomize": {"patches": [entry]}}])

    def _gives(self, rendered: RenderedObjects, expected: RenderedObjects) -> bool:
        try:
            result = self(rendered)
        except HelmFailed:
            return False
        return all(not list(differing(result.get(key), obj)) for key, obj in expected.items())


def _is_moved(before: dict[str, Any], after: dict[str, Any] | None) -> bool:
    """Whether patches have deleted an object's pods, or changed where they may go."""
    if after is None:
        return "'containers'" in repr(before)
    return not all(map(_DECIDING.isdisjoint, differing(before.get("spec"), after.get("spec"))))


def _entries(kustomize: dict[str, Any]) -> Iterator[tuple[PatchTarget | None, list[Any]]]:
    """Yield the target and the patches of each entry. The last two keys are those of Flux's beta versions."""
    for entry in map(as_map, as_list(kustomize.get("patches"))):
        source = SourceFile.of_text("", as_text(entry.get("patch")))
        yield PatchTarget.in_entry(entry), [each.data for each in documents(source) if each.data is not None]
    for patch in as_list(kustomize.get("patchesStrategicMerge")):
        yield None, [patch]
    for entry in map(as_map, as_list(kustomize.get("patchesJson6902"))):
        yield PatchTarget.in_entry(entry), [as_list(entry.get("patch"))]


def _target(obj: dict[str, Any]) -> dict[str, str]:
    identity = identify(obj)
    return {"kind": identity.kind, "name": identity.name}


def _operations(old: dict[str, Any], new: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a JSON Patch that sets each differing field whole, and single labels, which charts keep changing."""
    routes = []
    for route in differing(old, new):
        ends = (
            depth
            for depth in range(1, len(route))
            if (field_named(route[depth - 1]) and route[depth - 1] != "labels") or get(old, route[:depth]) is None
        )
        routes.append(route[: next(ends, len(route))])
    for route in dict.fromkeys(routes):
        if (value := get(new, route)) is None:
            yield {"op": "remove", "path": pointer(route)}
        else:
            yield {"op": "replace" if isinstance(route[-1], int) else "add", "path": pointer(route), "value": value}
