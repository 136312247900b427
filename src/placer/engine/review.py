"""The stages of `check` and `explain`."""

from __future__ import annotations

from collections.abc import Sequence

from placer.checks.model import Scene
from placer.engine import images
from placer.engine.judging import Judging, Review
from placer.engine.pipeline import Progress, drive
from placer.engine.planning import Planning
from placer.engine.select import selection, survey
from placer.inventory.entries import Entry
from placer.inventory.objects import Inventory
from placer.kube.labels import PLATFORM_KEYS
from placer.kube.nodes import Node
from placer.kube.pods import Needs
from placer.plan.planner import Planner
from placer.profile.choosing import Options
from placer.profile.model import Profile
from placer.scheduler.groups import group
from placer.scheduler.platforms import ImageFacts, no_facts
from placer.scheduler.targets import Target


def review(
    inventory: Inventory,
    profile: Profile,
    options: Options,
    *,
    nodes: Sequence[Node] = (),
    keep_subjects: bool = False,
    progress: Progress | None = None,
) -> Review:
    """Check against the real nodes if there are any, and otherwise against the profile's pools."""
    facts = images.locked_facts(profile)
    targets = _targets(inventory, profile, nodes, facts)
    result = Review(Scene(inventory=inventory, profile=profile, targets=targets, nodes=nodes, facts=facts))
    planner = Planner(profile, options, facts, inventory)
    stages = selection(inventory, profile, result.run)
    if profile.pools or profile.rules:
        stages.append(Planning(planner))
    stages.append(Judging(result, planner, keep_subjects=keep_subjects))
    drive(inventory, stages, result.run, progress)
    result.run.raise_errors()
    return result


def _targets(inventory: Inventory, profile: Profile, nodes: Sequence[Node], facts: ImageFacts) -> Sequence[Target]:
    if not nodes:
        return list(profile.nodes.values())
    # Which nodes are alike depends on what every pod asks, so that is read in a pass of its own.
    asked: set[Needs] = set()

    def note(entry: Entry) -> None:
        if not entry.omission:
            asked.update(map(Needs.of, entry.workloads))

    survey(inventory, profile, note)
    return group(nodes, asked, () if facts is no_facts else PLATFORM_KEYS)
