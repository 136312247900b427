"""The stage that runs the checks on what overlays build, and reports what they add to their bases' findings."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from placer.checks import overlays
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import dotted
from placer.inventory.workload_objects import Skip, SkipReason
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.objects import IGNORE, finding_ids
from placer.pipeline.driver import DocumentState, Stage
from placer.pipeline.registry import is_expanded
from placer.pipeline.review import Review
from placer.plan.planner import Placement
from placer.sources.helm.differences import differing
from placer.sources.kustomize.build_patches import in_resources
from placer.sources.kustomize.builds import BaseResource, BuiltResource
from placer.sources.kustomize.field_specs import bears_on_placement
from placer.sources.kustomize.overlays import OverlayStage, has_own_patches, through
from placer.sources.kustomize.transformers import moved

_PLACEHOLDER = re.compile(r"(?<!\$)\$\{?[A-Za-z_]|\{\{")
_FOLLOWS_FROM_AN_OVERRIDE = ("not-placed", "not-pinned", "unschedulable", "daemonset-gap")


class _Seen(Struct, frozen=True):
    """What the checks made of one object."""

    findings: list[Finding]
    placements: list[Placement]
    errors: list[PlacerError]
    unchecked: list[Finding]
    messages: list[Finding]


def _key(finding: Finding, base: BaseResource) -> tuple[str, str]:
    """Say what makes a finding the same as one for another build. A release has several workloads."""
    template = finding.where.template.partition(" in ")[0] if is_expanded(base.found.identity) else ""
    return f"{finding.id} {finding.severity.value} {template if '/templates/' in template else ''}", finding.message


class CheckOverlays(OverlayStage):
    """Add to a review."""

    def __init__(self, review: Review, stages: Callable[[Review], Sequence[Stage]]) -> None:
        super().__init__(review.context.inventory, review.context.profile)
        self._review = review
        self._scratch = Review(review.context)
        self._stages = stages(self._scratch)
        self._variants: dict[Hashable, _Seen] = {}
        self._said: dict[BaseResource, set[tuple[str, str]]] = defaultdict(set)

    def finish(self) -> None:
        review, resources = self._review, self.concerned()
        for resource in resources:
            if resource.before.obj and not (self.is_on_the_way(resource) or self.is_as_its_base(resource)):
                self._judge(resource)
        self._forget_filled_placeholders(resources)
        review.unchecked[:] = [each for each in review.unchecked if not self.is_followed(each)]
        review.findings += in_resources(resources, self.profile)
        for kustomization, doubt in self.doubts(resources):
            if doubt.id == NOT_MODELLED:
                review.unchecked.append(Skip(SkipReason.NOT_MODELLED, doubt.message).at(doubt.where))
                review.findings.append(doubt)
                continue
            review.unchecked.append(Skip(SkipReason.NOT_RENDERED, doubt.message).at(doubt.where))
            review.findings.append(overlays.unfollowed(doubt.where, kustomization.name, doubt.message, doubt.fix))
        for kustomization, doubt in self.unseen():
            review.unchecked.append(Skip(SkipReason.NOT_RENDERED, doubt.message).at(doubt.where))
            advice = f"use `-k {kustomization.name}`" if has_own_patches(kustomization) else doubt.fix
            review.findings.append(overlays.unseen(doubt.where, doubt.message, advice))
        review.run.errors += self.unread()

    def _forget_filled_placeholders(self, resources: Sequence[BuiltResource]) -> None:
        """A file needs no rendering if Flux fills in all of it, and each result has been judged."""
        is_filled: dict[str, bool] = {}
        for each in (each for each in resources if self.tree.is_deployed(each.build)):
            file, obj = each.base.place.file, each.before.obj
            is_whole = bool(each.build.kustomization.variables and obj) and not _PLACEHOLDER.search(repr(obj))
            is_filled[file] = is_filled.get(file, True) and is_whole
        if files := {file for file, is_whole in is_filled.items() if is_whole}:
            findings = self._review.findings
            findings[:] = [
                each
                for each in findings
                if each.id != "needs-rendering" or os.path.realpath(each.where.file) not in files
            ]

    def _seen(self, unit: DocumentState) -> _Seen:
        scratch = self._scratch
        for kept in (scratch.findings, scratch.workloads, scratch.unchecked, scratch.run.errors, scratch.run.messages):
            kept.clear()
        through(self._stages, unit)
        placements = [each for task in unit.tasks if task.plan for each in task.plan.placements]
        return _Seen(
            list(scratch.findings),
            placements,
            list(scratch.run.errors),
            list(scratch.unchecked),
            list(scratch.run.messages),
        )

    def _judge(self, resource: BuiltResource) -> None:
        base, review = resource.base, self._review
        is_given = base.place.file in self.given and base.place.file not in self.patched and not self.is_deferred(base)
        if base not in self._said and is_given:
            own = self._seen(self.unit_of_base(base))
            self._said[base].update(_key(each, base) for each in (*own.findings, *own.unchecked, *own.messages))
            self._said[base].update(("", each.message) for each in own.errors)
        said = self._said[base]
        assert resource.before.obj
        if (seen := self._variants.get(variant := self.variant(resource))) is None:
            seen = self._seen(self.unit_of(resource, resource.before.obj))
            if is_expanded(base.found.identity):
                # Its placements are kept only while it lacks something.
                self._variants[variant] = replace(
                    seen, placements=[each for each in seen.placements if overlays.lacks(each)]
                )
            if self.tree.is_deployed(resource.build) and (not is_given or base.place in self.undecided):
                review.workloads += self._scratch.workloads
        for kept, notes in ((review.unchecked, seen.unchecked), (review.run.messages, seen.messages)):
            new = {_key(each, base): each for each in notes if each.gist and _key(each, base) not in said}
            kept += new.values()
            said.update(new)
        findings = seen.findings
        if overrides := list(self._overrides(resource, seen)):
            findings = [*overrides, *(each for each in findings if each.id not in _FOLLOWS_FROM_AN_OVERRIDE)]
        for finding in findings:
            # Each patch that overrides is worth naming, but only for the first build that it is in.
            where = finding.where
            key = (finding.id, f"{where.file}:{where.line}") if finding in overrides else _key(finding, base)
            if key not in said:
                said.add(key)
                review.findings.append(finding)
        review.run.errors += (each for each in seen.errors if ("", each.message) not in said)
        said.update(("", each.message) for each in seen.errors)

    def _overrides(self, resource: BuiltResource, seen: _Seen) -> Iterator[Finding]:
        """Yield a finding for the last patch that leaves a workload lacking what it had."""
        lacking = {each for placement in seen.placements for each in overlays.lacks(placement)}
        for hit in reversed(resource.before.hits) if lacking else ():
            if hit.after is None or hit.after == hit.before:
                continue
            routes = differing(hit.before, hit.after) if is_expanded(resource.base.found.identity) else None
            # Judging a release takes a render.
            if routes and not any(bears_on_placement(dotted(route)) or "postRenderers" in route for route in routes):
                continue
            # The namespace, which may decide the pool, is set only after the patches.
            objects = (moved(each, resource.build.target_namespace) for each in (hit.before, hit.after))
            before, after = (self._seen(self.unit_of(resource, each)).placements for each in objects)
            if undone := overlays.undone(before, after, lacking):
                if overlays.ID in finding_ids(undone.workload.merged("annotations").get(IGNORE, "")):
                    self._review.ignored += 1
                else:
                    yield overlays.finding(undone, resource.build.kustomization.name, hit.locate)
                return
