"""The stages of `check` and `explain`."""

from __future__ import annotations

from collections.abc import Sequence

from placer.checks.model import Scene
from placer.checks.verdicts import possible_needs
from placer.diagnostics.errors import PlacerError
from placer.engine import images, overlays
from placer.engine.judging import Judging, Review
from placer.engine.pipeline import Progress, Stage, drive
from placer.engine.planning import Planning, options_for, real_cluster
from placer.engine.select import selection, survey
from placer.inventory.entries import Entry
from placer.inventory.objects import Inventory
from placer.kube.admission import Admission
from placer.kube.context import NO_CONTEXT
from placer.kube.labels import PLATFORM_KEYS
from placer.kube.needs import Needs
from placer.kube.nodes import Node
from placer.plan.planner import Planner
from placer.profile.choosing import Options
from placer.profile.model import Profile
from placer.scheduler.platforms import ImageFacts, no_facts
from placer.scheduler.targets import Target


def review(
    inventory: Inventory,
    profile: Profile,
    options: Options,
    *,
    nodes: Sequence[Node] = (),
    keep_subjects: bool = False,
    keep_patches: bool = False,
    unread: Sequence[PlacerError] = (),
    progress: Progress | None = None,
) -> Review:
    """Check against the real nodes if there are any, and otherwise against the profile's pools.

    What could not be read or judged is in the run's errors, after those that `unread` gives.
    """
    facts = images.locked_facts(profile)
    targets = _targets(inventory, profile, nodes, facts)
    result = Review(Scene(inventory=inventory, profile=profile, targets=targets, nodes=nodes, facts=facts))
    result.run.errors += unread
    options = options_for(inventory, profile, options)
    planner = Planner(profile, options, facts, inventory, real_cluster(inventory, profile, nodes))

    def stages(review: Review) -> list[Stage]:
        planning = [*overlays.deciding(inventory, planner), Planning(planner)] if profile.pools or profile.rules else []
        judging = Judging(review, planner, keep_subjects=keep_subjects, keep_patches=keep_patches)
        return [*selection(inventory, profile, review.run), *planning, judging]

    drive(inventory, [*stages(result), *overlays.judging(result, stages)], result.run, progress)
    return result


def _targets(inventory: Inventory, profile: Profile, nodes: Sequence[Node], facts: ImageFacts) -> Sequence[Target]:
    if not nodes and inventory.cluster is NO_CONTEXT:
        return list(profile.nodes.values())
    from placer.importers import cluster

    # Which nodes are alike depends on what every pod asks, so that is read in a pass of its own.
    asked: set[Needs] = set()
    admission = Admission(inventory)

    def note(entry: Entry) -> None:
        if not entry.omission:
            asked.update(needs for each in entry.workloads for needs in possible_needs(admission.admit(each)))

    if nodes:
        survey(inventory, profile, note, with_overlays=True)
    return cluster.targets(profile, nodes, inventory.cluster, asked, () if facts is no_facts else PLATFORM_KEYS)
