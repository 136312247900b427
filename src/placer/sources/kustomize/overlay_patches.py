"""The stage that keeps overlays placed.

Each build is to give what the command would have made of its old output. Where the edit to the base does not
bring that about, a patch is edited too.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import applied
from placer.core.errors import Conflict, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, Route, dotted
from placer.disk import is_inside
from placer.inventory.files import is_generated
from placer.inventory.inputs import pieces_of
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import SkipReason
from placer.kube.field_tables.table import NOT_MODELLED
from placer.kube.objects import identify
from placer.kube.paths import as_map
from placer.pipeline.driver import DocumentState, Errand, Rewrite, Run, Stage
from placer.pipeline.registry import is_expanded
from placer.plan.planner import Status
from placer.profile.model import Profile
from placer.sources.kustomize import patch_edits, placer_patches
from placer.sources.kustomize.build_patches import in_resources
from placer.sources.kustomize.builds import BaseResource, Build, BuiltResource, BuiltResources, DocumentId, Tree
from placer.sources.kustomize.built_releases import BuiltReleases
from placer.sources.kustomize.overlays import OverlayStage, has_own_patches, through
from placer.sources.kustomize.patch_edits import Inexpressible, gaps
from placer.sources.kustomize.patch_files import PatchText, SourcePosition, in_order, written
from placer.sources.kustomize.patches import PatchTarget
from placer.sources.kustomize.transformers import AS_WRITTEN, BuildTrace, Data, Drafts, End, Hit, Patch, Patches, Read
from placer.yamltext.render import dump
from placer.yamltext.source_file import SourceFile, Splice


class PlannedObject(Struct, frozen=True):
    """What the command makes of one object."""

    obj: Data | None
    """None if it cannot tell."""
    errors: list[PlacerError]
    warnings: list[Finding]
    undecided: str
    """Its namespaces, if they would decide differently."""
    tally: Mapping[Status, int] = {}
    rewrites: Sequence[Rewrite] = ()
    """The changes to the values files of its releases."""


class PatchOverlays(OverlayStage):
    """Add the changes to patches to the run's rewrites, and leave it a way to try them in real builds."""

    def __init__(
        self, inventory: Inventory, profile: Profile, run: Run, planning: Callable[[Run], Sequence[Stage]]
    ) -> None:
        super().__init__(inventory, profile)
        self._run = run
        self._scratch = Run(edits_files=run.edits_files, places=True)
        self._stages = planning(self._scratch)
        self._outcomes: dict[Hashable, PlannedObject] = {}
        self._tried: dict[Hashable, bool] = {}
        self._settled: dict[BuiltResource, list[Finding]] = {}
        self._releases = BuiltReleases(self, run, planning)
        self._said: set[tuple[BaseResource, str]] = set()
        self._spared: set[DocumentId] = set()
        """The documents of generated files that have been reported as not placed."""

    def take(self, unit: DocumentState) -> None:
        super().take(unit)
        source = unit.piece.given.source
        if unit.sources[1:]:
            self._releases.note(DocumentId(os.path.realpath(source.name), unit.piece.chunk.offset), unit)
        statuses = (each.status for task in unit.tasks if task.plan for each in task.plan.placements)
        if Status.UNPLACEABLE in statuses and is_generated(source):
            self._spared.add(DocumentId(os.path.realpath(source.name), unit.piece.chunk.offset))

    def finish(self) -> None:
        run = self._run
        if run.errors:
            return
        known = {(each.where.file, each.message) for each in run.messages}
        resources, editor = self.concerned(), PatchEditor(self.resources, self._wanted)
        self._report_doubts(resources)
        if any(has_own_patches(resource.build.kustomization) for resource in resources):
            run.messages += in_resources(resources, self.profile)
        # A base that is printed has no overlay to place it later.
        for place in () if self.reaches_out else self.undecided:
            self._ask_for_namespace(next(each for each in self.resources.bases_in(place.file) if each.place == place))
        unlike = self._unsettled([each for each in resources if not self.is_as_its_base(each)], known)
        judged = [each for each in unlike if self._can_judge(each, known)]
        kept = [resource for resource in judged if self._keep(resource, editor)]
        # A patch that was mended for one build may be in others.
        disturbed = [each for each in self._settled if each.now(editor.drafts).obj != each.now(AS_WRITTEN).obj]
        for resource in (*kept, *(each for each in disturbed if self._keep(each, editor))):
            if not self._is_right(resource, editor):
                self._fail(resource.base, _conflict(resource, editor, self._wanted(resource)))
        for resource in dict.fromkeys([*resources, *self._reading()]):
            self._guard_reads(resource, editor)
        self._forget_followed_patches()
        if not run.errors:
            try:
                self._write(editor)
            except PlacerError as error:
                run.errors.append(error)
            run.trials.append(partial(self._try, editor.drafts))

    def _unsettled(self, resources: list[BuiltResource], known: set[tuple[str, str]]) -> list[BuiltResource]:
        """Leave out the releases that come out right as they are, and find the values for the others side by side."""
        releases = [each for each in resources if is_expanded(each.base.found.identity)]
        deployed = [each for each in releases if not self.is_on_the_way(each)]
        settled = self._releases.settled(deployed)
        for resource, warnings in settled.items():
            self._pass_on(resource, warnings, known)
        unsettled = [each for each in deployed if each not in settled]
        leading = {(each.base, build) for each in unsettled for build in each.build.lineage}
        kept = {each for each in releases if each not in settled and (each.base, each.build) in leading}
        ahead = {self.variant(each): (each, each.before.obj) for each in releases if each in kept and each.before.obj}
        for errand in (Errand.RENDER, Errand.SOLVE):
            self._releases.run_ahead(errand, ahead.values())
        self._settled.update(settled)
        return [each for each in resources if each in kept or not is_expanded(each.base.found.identity)]

    def _pass_on(self, resource: BuiltResource, warnings: Sequence[Finding], known: set[tuple[str, str]]) -> None:
        file = resource.base.locate().file
        for note in warnings:
            if (file, note.message) not in known and self._is_news(resource.base, note.message):
                self._run.messages.append(note)

    def _try(self, drafts: Drafts, changed: Sequence[Rewrite], progress: Callable[[int, int], None]) -> list[Finding]:
        from placer.sources.kustomize.trial_builds import TrialBuilds

        return TrialBuilds(self.resources, drafts, self.may_hold_pods).run(changed, progress)

    def _keep(self, resource: BuiltResource, editor: PatchEditor) -> bool:
        """Mend a build if it needs that. Return False if that is not to be tried, having said why."""
        if not self._is_right(resource, editor):
            if not self._may_mend(resource):
                return False
            editor.mend(resource)
            self._run.tally[Status.PLACED] += 1
        elif resource.build.file in self.patched and resource.build.parent is None:
            self._run.tally.update(self._of_resource(resource).tally)
        return True

    def _reading(self) -> list[BuiltResource]:
        """Return the built resources that may read an edited file. An overlay that is left out must still build."""
        builds = (build for file in sorted(self.given) if self.reaches_out for build in self.tree.builds_of(file))
        reading = (build for build in builds if any(isinstance(each, Read) for each in build.steps))
        return [each for each in self.resources.of_all(reading) if self.may_hold_pods(each.base)]

    def _guard_reads(self, resource: BuiltResource, editor: PatchEditor) -> None:
        """Stop an edit that takes away what a replacement or a var reads, and warn of one that changes it."""
        for step, new in resource.now(editor.drafts).reads if resource.before.reads else ():
            old = dict(resource.before.reads).get(step)
            if old is None or old == new or not self._is_news(resource.base, f"{step.where} {step.path}"):
                continue
            reads = f"this {'var' if step.is_var else 'replacement'} reads {step.path}"
            where = replace(step.where, subject=resource.base.locate().subject)
            if new is None:
                overlay = resource.build.kustomization.name
                problem = f"conflict: {reads}, which the edit takes out, so {overlay} would not build"
                error = Conflict(problem, "Give it another source, or annotate the workload with placer/skip", ())
                error.where = where
                self._run.errors.append(error)
            elif not any(each.is_trusted or each.is_skipped for each in resource.build.parts):
                advice = "if that is meant, annotate the kustomization with `placer/ignore: overlay-overrides`"
                self._shortfall(f"{reads}, which the edit changes, so its copies change too; {advice}", where)

    def _report_doubts(self, resources: Sequence[BuiltResource]) -> None:
        for kustomization, doubt in self.doubts(resources):
            if doubt.id == NOT_MODELLED:
                self._run.messages.append(doubt)
            else:
                self._shortfall(f"{kustomization.name} may not be placed, as {doubt.message}; {doubt.fix}", doubt.where)
        for kustomization, doubt in self.unseen():
            if has_own_patches(kustomization):
                message = f"{doubt.message}, so only `-k {kustomization.name}` keeps its workloads placed"
                self._run.messages.append(Finding(message, doubt.where))
            else:
                message = f"{doubt.message}, so any workloads in it are not placed; {doubt.fix}"
                self._run.messages.append(Finding.shortfall(message, doubt.where, gist=doubt.message))
        for error in self.unread():
            self._shortfall(f"its overlays are not kept placed: {error.message}", error.where)

    def _outcome(self, unit: DocumentState) -> PlannedObject:
        scratch = self._scratch
        scratch.errors.clear()
        scratch.messages.clear()
        scratch.tally.clear()
        through(self._stages, unit)
        skips = {each.why: each.detail for task in unit.tasks if (each := task.entry.skip)}
        is_known = not scratch.errors and skips.keys().isdisjoint((SkipReason.OVERLAID, SkipReason.CHART_MISSING))
        return PlannedObject(
            applied(unit.piece.document.data, unit.edits) if is_known else None,
            list(scratch.errors),
            [each for each in scratch.messages if each.is_warning or each.fails_strict],
            skips.get(SkipReason.OVERLAID, ""),
            dict(scratch.tally),
            unit.rewrites,
        )

    def _of_resource(self, resource: BuiltResource) -> PlannedObject:
        if resource not in self._outcomes:
            built = resource.before.obj
            if built is None or not self.may_hold_pods(resource.base):
                return PlannedObject(None, [], [], "")
            key = self.variant(resource) if is_expanded(resource.base.found.identity) else resource
            if key not in self._outcomes:
                self._outcomes[key] = self._outcome(self.unit_of(resource, built))
            self._outcomes[resource] = self._outcomes[key]
        return self._outcomes[resource]

    def _of_base(self, base: BaseResource) -> PlannedObject:
        if base.place.file in self.given:
            undecided = self.undecided.get(base.place, "")
            return PlannedObject(None if undecided else base.edited, [], [], undecided)
        if base not in self._outcomes:
            self._outcomes[base] = self._outcome(self.unit_of_base(base))
        return self._outcomes[base]

    def _wanted(self, resource: BuiltResource) -> Data | None:
        """Return what a build should give. One that placer cannot judge should stay as it is."""
        return self._of_resource(resource).obj or resource.before.obj

    def _can_judge(self, resource: BuiltResource, known: set[tuple[str, str]]) -> bool:
        outcome = self._of_resource(resource)
        for error in outcome.errors:
            self._fail(resource.base, error)
        self._run.amend(outcome.rewrites)
        self._pass_on(resource, outcome.warnings, known)
        if outcome.obj is None and self.is_deferred(resource.base) and self._is_news(resource.base, "counted"):
            self._run.tally[Status.UNPLACEABLE] += 1
        return outcome.obj is not None

    def _is_right(self, resource: BuiltResource, editor: PatchEditor) -> bool:
        if editor.is_right(resource):
            return True
        # Different values can place a chart's pods alike.
        now = resource.now(editor.drafts).obj
        if now is None or not is_expanded(resource.base.found.identity):
            return False
        if resource.before.obj in (self._wanted(resource), now):
            return False
        if (key := (self.variant(resource), repr(now))) not in self._tried:
            after, before = self._outcome(self.unit_of(resource, now)), self._of_resource(resource)
            self._tried[key] = after.obj == now and len(after.warnings) <= len(before.warnings)
        return self._tried[key]

    def _may_mend(self, resource: BuiltResource) -> bool:
        base, kustomization = resource.base, resource.build.kustomization
        if base.place in self._spared:
            return False
        if self._of_base(base).undecided:
            self._ask_for_namespace(base)
        elif self._of_base(base).obj != base.edited:  # It is not as it should be, nor about to be.
            if self._is_news(base, ""):
                way = "" if kustomization.is_deployer else f", or leave it as it is and use `-k {kustomization.name}`"
                self._shortfall(
                    f"{kustomization.name} builds this, but it is not among the paths; name it too{way}", base.locate()
                )
        elif not self.reaches_out:
            message = (
                f"this output leaves {kustomization.name} to build it otherwise; -i or --diff edits the patches too"
            )
            self._shortfall(message, base.locate())
        else:
            return True
        return False

    def _ask_for_namespace(self, base: BaseResource) -> None:
        message = (
            f"its overlays put it in namespaces that the rules treat differently ({self._of_base(base).undecided}); "
            "pass -n NAMESPACE to place it for one of them, and with -i placer patches the other overlays"
        )
        self._fail(base, PlacerError(message, base.locate()))

    def _is_news(self, base: BaseResource, message: str) -> bool:
        is_new = (base, message) not in self._said
        self._said.add((base, message))
        return is_new

    def _fail(self, base: BaseResource, error: PlacerError) -> None:
        if self._is_news(base, error.message):
            self._run.errors.append(error)

    def _shortfall(self, message: str, where: Location) -> None:
        self._run.messages.append(Finding.shortfall(message, where))

    def _forget_followed_patches(self) -> None:
        run = self._run
        kept = [each for each in run.messages if not self.is_followed(each)]
        run.tally -= Counter({Status.LEFT: len(run.messages) - len(kept)})
        run.messages[:] = kept

    def _write(self, editor: PatchEditor) -> None:
        self._run.amend(Rewrite(*each, is_wanted=False) for each in splices_for(editor.drafts, self.tree))


def _conflict(resource: BuiltResource, editor: PatchEditor, wanted: Data | None) -> PlacerError:
    """Say which patch stands in the way of a build that could not be mended."""
    now, kustomization = resource.now(editor.drafts), resource.build.kustomization
    subject = resource.base.locate().subject
    route: Route = ()
    if now.obstacle:
        where = now.obstacle.where
        problem = f"conflict: after the edit to {resource.base.locate().file}, {now.obstacle.why}"
        advice = "Change the patch so that it does not count on the old placement"
    else:
        route = next(iter(gaps(now.obj, wanted)), ())
        hit = next((each for each in reversed(now.hits) if each.writes(route)), None)
        where = hit.locate(route) if hit else kustomization.position.where
        problem = f"conflict: {kustomization.name} needs other {dotted(route)} than it would build"
        advice = "Give it a patch for this object, or annotate it with placer/skip"
        if hit:
            advice = f"This patch serves other workloads too, or placer may not edit it. {advice}"
    error = Conflict(problem, advice, route)
    error.where = replace(where, subject=subject)
    return error


class PatchEditor(Struct, eq=False, dict=True):
    """Edits patches until each build is as wanted, and no other is the worse. A build comes after its parent."""

    resources: BuiltResources
    wanted: Callable[[BuiltResource], Data | None]
    drafts: Drafts = AS_WRITTEN
    _patched: dict[Patches, dict[PatchText, list[BuiltResource]]] = {}

    def is_right(self, resource: BuiltResource) -> bool:
        """Whether a build now gives what is wanted of it."""
        now = resource.now(self.drafts)
        return now.obstacle is None and not gaps(now.obj, self.wanted(resource))

    def mend(self, resource: BuiltResource) -> None:
        """Make a build right if it can be."""
        wanted = self.wanted(resource)
        while not self.is_right(resource):
            now = resource.now(self.drafts)
            attempts = self._repairs(resource, now) if now.obstacle else self._amendments(resource, now, wanted)
            better = next((each for text, each in attempts if self._helps(resource, text, each)), None)
            if better is None:
                return
            self.drafts = better

    def _repairs(self, resource: BuiltResource, now: BuildTrace) -> Iterator[tuple[PatchText | None, Drafts]]:
        hit = now.obstacle.hit if now.obstacle else None
        if hit and isinstance(hit.patch, list) and self._may_edit(resource, hit):
            with suppress(Inexpressible):
                patch = patch_edits.repaired(hit.patch, hit.before)
                yield hit.step.text, self.drafts.changing(hit.step.text, hit.number, patch)

    def _amendments(
        self, resource: BuiltResource, now: BuildTrace, wanted: Data | None
    ) -> Iterator[tuple[PatchText | None, Drafts]]:
        if now.obj is None or wanted is None:
            return
        routes = gaps(now.obj, wanted)
        hits = [hit for hit in reversed(now.hits) if self._may_edit(resource, hit)]
        # The patch that makes a difference is the one to edit. Any other must be for this object alone.
        choices = [(hit, [route for route in routes if hit.writes(route)]) for hit in hits]
        choices += ((hit, routes) for hit in hits if hit.step.names_one and len(self._users(hit)) <= 1)
        for hit, own_routes in choices:
            with suppress(Inexpressible):
                if own_routes and hit.after:
                    goal = patch_edits.taking(hit.after, wanted, own_routes)
                    for patch in patch_edits.amended(hit.patch, hit.before, hit.after, goal):
                        yield hit.step.text, self.drafts.changing(hit.step.text, hit.number, patch)
        kustomization = resource.build.kustomization
        end = kustomization.later[-1] if kustomization.later else None
        if isinstance(end, End) and self._is_ours(kustomization.file):
            string = dump(placer_patches.patch_between(now.obj, patch_edits.taking(now.obj, wanted, routes)))
            text = PatchText.of_string(string, SourcePosition(kustomization.position.piece), "")
            patch = Patch(text=text, where=kustomization.position.where, target=PatchTarget.naming(identify(now.obj)))
            yield None, self.drafts.adding(end, patch)

    def _helps(self, resource: BuiltResource, text: PatchText | None, drafts: Drafts) -> bool:
        """Whether some drafts bring a build nearer to what is wanted, and take no other away from it."""
        if not self._distance(resource, drafts) < self._distance(resource, self.drafts):
            return False
        return all(self._is_unharmed(each, drafts) for each in self._patched_by(text) if each is not resource)

    def _distance(self, resource: BuiltResource, drafts: Drafts) -> tuple[int, int]:
        now = resource.now(drafts)
        if now.obstacle:
            return 1, -len(now.hits)
        return 0, len(gaps(now.obj, self.wanted(resource)))

    def _is_unharmed(self, resource: BuiltResource, drafts: Drafts) -> bool:
        # A patch that placer has just added would hide the harm, and leave it in a patch of the user's.
        old, new = (resource.now(Drafts(changed=each.changed)) for each in (self.drafts, drafts))
        if old.obstacle or new.obstacle:
            return self._distance(resource, drafts) <= self._distance(resource, self.drafts)
        return set(gaps(new.obj, old.obj)).isdisjoint(gaps(new.obj, self.wanted(resource)))

    def _may_edit(self, resource: BuiltResource, hit: Hit) -> bool:
        text = hit.step.text
        if not (resource.build.owns(hit.step) and text.is_editable and self._is_ours(text.file)):
            return False
        # A patch with a broad target also changes whatever a remote base holds.
        broad = (listed for listed, step in self._listings[text] if not step.names_one)
        return not any(self.resources.has_unseen(build.kustomization) for each in broad for build in self._builds[each])

    def _is_ours(self, file: str) -> bool:
        return any(is_inside(file, root) for root in self.resources.tree.roots)

    @cached_property
    def _builds(self) -> dict[Patches, list[Build]]:
        """The builds that have each run of patches as steps of their own."""
        builds, tree = defaultdict(list), self.resources.tree
        for build in (build for file in tree.files for build in tree.builds_of(file)):
            for each in build.own_patches:
                builds[each].append(build)
        return builds

    @cached_property
    def _listings(self) -> dict[PatchText, list[tuple[Patches, Patch]]]:
        """Where each text is listed."""
        listings = defaultdict(list)
        for listed in self._builds:
            for step in listed.steps:
                listings[step.text].append((listed, step))
        return listings

    def _patched_by(self, text: PatchText | None) -> Sequence[BuiltResource]:
        lists = [each for each, _ in self._listings.get(text, ())] if text else []
        for listed in (each for each in lists if each not in self._patched):
            users = self._patched[listed] = defaultdict(list)
            for resource in self.resources.of_all(self._builds[listed]):
                for hit in resource.before.hits:
                    users[hit.step.text].append(resource)
        return list(dict.fromkeys(resource for each in lists if text for resource in self._patched[each][text]))

    def _users(self, hit: Hit) -> Sequence[BuiltResource]:
        text = hit.step.text
        return [
            resource
            for resource in self._patched_by(text)
            if any(each.step.text is text and each.number == hit.number for each in resource.before.hits)
        ]


def splices_for(drafts: Drafts, tree: Tree) -> list[tuple[SourceFile, list[Splice]]]:
    """Return the changes to each file. A file that does not exist yet has an empty source."""
    changes, listings = [], {}
    for end, patches in drafts.added.items():
        kustomization = next(each for each in tree.kustomizations if end in each.later)
        source, is_listed = placer_patches.present(kustomization, tree.library), has_own_patches(kustomization)
        taken = [identify(as_map(piece.document.data)).name for piece in pieces_of(source)] if is_listed else []
        added = [(each.target, each.text.patches[0]) for each in patches if each.target]
        text = "".join(placer_patches.documents(added, taken))
        changes.append((source, [placer_patches.ending_with(source, text, keeps_the_rest=is_listed)]))
        listings[kustomization.position.piece] = placer_patches.listing(kustomization)
    return [*changes, *((source, in_order(each)) for source, each in written(drafts.changed, listings).items())]
