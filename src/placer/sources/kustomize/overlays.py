"""Find the builds that the input takes part in."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from placer.core.edits import applied
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId
from placer.inventory.inputs import TargetNamespace
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import SkipReason
from placer.kube.paths import get
from placer.pipeline.driver import DocumentState, Stage
from placer.pipeline.sources import is_expanded
from placer.profile.model import Profile
from placer.sources.kustomize import placer_patches
from placer.sources.kustomize.builds import BaseResource, Build, BuiltResource, BuiltResources, DocumentId
from placer.sources.kustomize.kustomization import Kustomization
from placer.sources.kustomize.kustomized import KustomizedInput
from placer.sources.kustomize.transformers import AS_WRITTEN, Data, moved
from placer.yamltext.source_file import SourceFile


def _unknown(why: str, where: Location, kustomization: Kustomization) -> tuple[Kustomization, Finding]:
    """Say what keeps placer from knowing what a kustomization builds."""
    way = "pipe its build into `placer check`" if kustomization.is_deployer else f"use `-k {kustomization.name}`"
    fix = f"{way}, and to silence this, annotate it with `placer/ignore: overlay-overrides`"
    return kustomization, Finding.shortfall(why, where, fix=fix)


class OverlayStage(Stage):
    """Notes what happens to each document, and then knows the built resources that the input has a part in."""

    def __init__(self, inventory: Inventory, profile: Profile) -> None:
        inputs = [each for each in inventory.inputs if isinstance(each, KustomizedInput)]
        assert inputs[0].tree
        self.tree = inputs[0].tree
        self.reaches_out = inputs[0].reaches_out
        self._files = {each: os.path.realpath(each.source.name) for each in inventory.inputs}
        self.given = set(self._files.values())
        self.patched = {self._files[each] for each in inputs if each.is_patched}
        """The generated files, which are placed and judged only as they are built."""
        self.profile = profile
        self._opened_by = inputs[0].opened_by
        self._written_kinds: set[tuple[str, str]] = set()
        matches = [match for rule in profile.rules for match in (rule.match, rule.exclude) if match]
        self._keys = {each.key for match in matches for group in match.alternatives for each in group}
        """What the rules look at."""
        self._keys.update(["image"] if profile.uses_images else ())
        self._edited: dict[DocumentId, Any] = {}
        self.undecided: dict[DocumentId, str] = {}
        """The documents whose namespaces would decide differently, with those namespaces."""
        self._followed: set[str] = set()

    def take(self, unit: DocumentState) -> None:
        place = DocumentId(self._files[unit.piece.given], unit.piece.chunk.offset)
        if unit.edits:
            self._edited[place] = applied(unit.piece.document.data, unit.edits)
        for entry in (task.entry for task in unit.tasks):
            if entry.workloads and entry.is_written:
                self._written_kinds.add((entry.identity.group, entry.identity.kind))
            if entry.skip and entry.skip.why is SkipReason.OVERLAID:
                self.undecided[place] = entry.skip.detail

    @cached_property
    def resources(self) -> BuiltResources:
        """Every built resource, made as it is needed."""
        return BuiltResources(self.tree, self._edited)

    def concerned(self) -> list[BuiltResource]:
        """Return the built resources of workloads and releases in which the input has a part, each after its parent."""
        builds = [build for file in self.tree.files for build in self.tree.builds_of(file) if self._concerns(build)]
        builds.sort(key=lambda build: len(build.lineage))
        resources = [each for each in self.resources.of_all(builds) if self.may_hold_pods(each.base)]
        self._followed.update(
            hit.step.text.file for each in resources if not each.before.obstacle for hit in each.before.hits
        )
        self._followed.update(self.patched.intersection(each.build.file for each in resources if each.before.obj))
        return resources

    def _concerns(self, build: Build) -> bool:
        parts = [part for each in build.lineage for part in each.parts]
        if any(part.is_skipped for part in parts):
            return False
        if not self.reaches_out:
            return build.kustomization.file in self.given
        return build.file in self.given or any(part.file in self.given or part.files & self.given for part in parts)

    def may_hold_pods(self, base: BaseResource) -> bool:
        """Whether an object is of a kind that has workloads."""
        return self._has_workloads(base.found.identity)

    def _has_workloads(self, identity: ResourceId) -> bool:
        key = (identity.group, identity.kind)
        return key in self._written_kinds or key in self.profile.kinds or is_expanded(identity)

    def is_as_its_base(self, resource: BuiltResource) -> bool:
        """Whether a build is sure to be decided as its file is, so that it need not be looked at."""
        target_namespaces, built = self.namespaces_of_base(resource.base), resource.before.obj
        file = resource.build.file
        if "path" in self._keys or built is None or file not in self.given or file in self.patched:
            return False
        # A patch may pick the object by a label that placer writes.
        if resource.before.hits or resource.now(AS_WRITTEN).hits:
            return False
        if len(target_namespaces) != 1 or resource.base.place in self.undecided:
            return False
        data = resource.base.found.data
        if is_expanded(resource.base.found.identity):
            # Its own labels, which Flux often adds to, do not reach its pods.
            routes = [("spec",), ("metadata", "name"), ("metadata", "annotations")]
            return all(get(built, route) == get(data, route) for route in routes)
        return moved(built, target_namespaces[0]) == moved(data, target_namespaces[0])

    def namespaces_of_base(self, base: BaseResource) -> list[TargetNamespace]:
        """Return the namespaces that an object's builds give it."""
        return self.tree.namespaces_of(self.tree.builds_of(base.place.file))

    def namespaces_of(self, resource: BuiltResource) -> list[TargetNamespace]:
        """Return the namespaces to judge a build in. One that is not deployed itself has those of its overlays."""
        build = resource.build
        if self.tree.is_deployed(build):
            return [] if build.target_namespace.namespace else [build.target_namespace]
        return self.tree.namespaces_of(each for each in self.tree.builds_of(build.file) if build in each.lineage)

    def unit_of(self, resource: BuiltResource, obj: Data) -> DocumentState:
        """Wrap what a build gives, or might give, as a document."""
        return self._unit(resource.base, obj, self.namespaces_of(resource), resource)

    def unit_of_base(self, base: BaseResource) -> DocumentState:
        """Wrap an object as it stands in its file."""
        return self._unit(base, base.found.data, self.namespaces_of_base(base), None)

    def _unit(
        self, base: BaseResource, obj: Data, namespaces: Sequence[TargetNamespace], resource: BuiltResource | None
    ) -> DocumentState:
        file = base.piece.given.source.name
        given = KustomizedInput(
            source=SourceFile(file, json.dumps(obj).encode()),
            repository=self.tree.repositories.of(file),
            opened_by=self._opened_by,
            namespace=namespaces[0].namespace if len(namespaces) == 1 else "",
            target_namespaces=namespaces,
            resource=resource,
        )
        return DocumentState(next(given.pieces()))

    def doubts(self, resources: Sequence[BuiltResource]) -> Iterator[tuple[Kustomization, Finding]]:
        """Yield each step that stands in the way of some built resources, once."""
        found: dict[Location, tuple[Kustomization, Finding] | None] = {}
        for resource in resources:
            is_trusted = any(each.is_trusted for each in resource.build.parts)
            blind = (
                each for each in resource.before.blind if not each.seen_by or self._keys.intersection(each.seen_by)
            )
            for step in filter(None, (resource.before.obstacle, *blind)):
                found.setdefault(
                    step.where, None if is_trusted else _unknown(step.why, step.where, resource.build.kustomization)
                )
        for kustomization in dict.fromkeys(resource.build.kustomization for resource in resources):
            for where, identity in self.resources.strays(kustomization, self._has_workloads):
                why = f"this patch is for {identity}, which placer does not find in the build"
                found.setdefault(where, None if kustomization.is_trusted else _unknown(why, where, kustomization))
        return filter(None, found.values())

    def unseen(self) -> Iterator[tuple[Kustomization, Finding]]:
        """Yield whatever gives the kustomizations in the input objects that placer cannot see."""
        for kustomization in self.tree.kustomizations:
            if kustomization.file in self.given and not (kustomization.is_skipped or kustomization.is_trusted):
                yield from (_unknown(each.message, each.where, kustomization) for each in kustomization.unseen)

    def unread(self) -> list[PlacerError]:
        """Return the failures to read bases that are not in the input."""
        return [each for each in self.resources.unread if os.path.realpath(each.where.file) not in self.given]

    def is_followed(self, message: Finding) -> bool:
        """Whether a message says that something was left alone, though it has been dealt with in its builds."""
        if message.id not in (SkipReason.PATCH.value, SkipReason.GENERATED.value):
            return False
        return os.path.realpath(message.where.file) in self._followed


def has_own_patches(kustomization: Kustomization) -> bool:
    """Whether a kustomization is placed from its real build."""
    return placer_patches.position(kustomization) is not None


def through(stages: Sequence[Stage], unit: DocumentState) -> None:
    """Pass one document through some stages."""
    for stage in stages:
        stage.take(unit)


class SurveyOverlays(OverlayStage):
    """Pass what each overlay builds through some stages, for what they learn of it."""

    def __init__(self, inventory: Inventory, profile: Profile, stages: Sequence[Stage]) -> None:
        super().__init__(inventory, profile)
        self._stages = stages

    def finish(self) -> None:
        for resource in self.concerned():
            if resource.before.obj and not self.is_as_its_base(resource):
                through(self._stages, self.unit_of(resource, resource.before.obj))
