"""Edit patches until each build gives what is wanted of it, and no other build is the worse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from placer.disk import is_inside
from placer.kube.objects import identify
from placer.kube.paths import as_map
from placer.sources.kustomize import patch_edits, placer_patches
from placer.sources.kustomize.builds import Build, BuiltResource, BuiltResources, Tree
from placer.sources.kustomize.patch_edits import Inexpressible, gaps
from placer.sources.kustomize.patch_files import PatchText, SourcePosition, in_order, pieces_of, written
from placer.sources.kustomize.patches import PatchTarget
from placer.sources.kustomize.traces import AS_WRITTEN, BuildTrace, Drafts, Hit
from placer.sources.kustomize.transformers import Data, End, Patch
from placer.yamltext.render import dump
from placer.yamltext.source_file import SourceFile, Splice


class PatchEditor:
    """Holds the drafts. A build must be mended after its parent."""

    def __init__(self, resources: BuiltResources, wanted: Callable[[BuiltResource], Data | None]) -> None:
        self._resources = resources
        self._wanted = wanted
        self.drafts = AS_WRITTEN

    def is_right(self, resource: BuiltResource) -> bool:
        """Whether a build now gives what is wanted of it."""
        now = resource.now(self.drafts)
        return now.obstacle is None and not gaps(now.obj, self._wanted(resource))

    def mend(self, resource: BuiltResource) -> None:
        """Make a build right if it can be."""
        wanted = self._wanted(resource)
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
        if isinstance(end := kustomization.later[-1] if kustomization.later else None, End) and self._is_ours(
            kustomization.file
        ):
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
        return 0, len(gaps(now.obj, self._wanted(resource)))

    def _is_unharmed(self, resource: BuiltResource, drafts: Drafts) -> bool:
        # A patch that placer has just added would hide the harm, and leave it in a patch of the user's.
        old, new = (resource.now(Drafts(changed=each.changed)) for each in (self.drafts, drafts))
        if old.obstacle or new.obstacle:
            return self._distance(resource, drafts) <= self._distance(resource, self.drafts)
        return set(gaps(new.obj, old.obj)).isdisjoint(gaps(new.obj, self._wanted(resource)))

    def _may_edit(self, resource: BuiltResource, hit: Hit) -> bool:
        text = hit.step.text
        if not (resource.build.owns(hit.step) and text.is_editable and self._is_ours(text.file)):
            return False
        # A patch with a broad target also changes whatever a remote base holds.
        return not any(
            not step.names_one and self._resources.has_unseen(build.kustomization)
            for build, step in self._listings[text]
        )

    def _is_ours(self, file: str) -> bool:
        return any(is_inside(file, root) for root in self._resources.tree.roots)

    @cached_property
    def _listings(self) -> dict[PatchText, list[tuple[Build, Patch]]]:
        """Where each text is listed, with each build that it is a step of its own in."""
        listings = defaultdict(list)
        tree = self._resources.tree
        for build in (build for file in tree.files for build in tree.builds_of(file)):
            for step in build.steps:
                if isinstance(step, Patch) and build.owns(step):
                    listings[step.text].append((build, step))
        return listings

    def _patched_by(self, text: PatchText | None) -> Sequence[BuiltResource]:
        builds = dict.fromkeys(build for build, _ in self._listings.get(text, ())) if text else ()
        resources = (resource for build in builds for resource in self._resources.of(build))
        return [resource for resource in resources if any(hit.step.text is text for hit in resource.before.hits)]

    def _users(self, hit: Hit) -> Sequence[BuiltResource]:
        text = hit.step.text
        return [
            resource
            for resource in self._patched_by(text)
            if any(each.step.text is text and each.number == hit.number for each in resource.before.hits)
        ]


# Turn drafts of patches into changes to files.


def splices_for(drafts: Drafts, tree: Tree) -> list[tuple[SourceFile, list[Splice]]]:
    """Return the changes to each file. A file that does not exist yet has an empty source."""
    changes, listings = [], {}
    for end, patches in drafts.added.items():
        kustomization = next(each for each in tree.kustomizations if end in each.later)
        source, is_listed = (
            placer_patches.present(kustomization, tree.library),
            placer_patches.position(kustomization) is not None,
        )
        taken = [identify(as_map(piece.document.data)).name for piece in pieces_of(source)] if is_listed else []
        added = [(each.target, each.text.patches[0]) for each in patches if each.target]
        text = "".join(placer_patches.documents(added, taken))
        changes.append((source, [placer_patches.ending_with(source, text, keeps_the_rest=is_listed)]))
        listings[kustomization.position.piece] = placer_patches.listing(kustomization)
    return [*changes, *((source, in_order(each)) for source, each in written(drafts.changed, listings).items())]
