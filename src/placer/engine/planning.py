"""The stage that works out what each object should become."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from placer.diagnostics.errors import FieldError
from placer.edits import under
from placer.engine.pipeline import Stage, Unit
from placer.engine.select import survey
from placer.inventory.entries import Entry
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.kube.nodes import Node
from placer.kube.paths import get, text_map
from placer.plan.planner import Planner
from placer.profile.choosing import HARDWARE_PROFILE, Options, names_hardware_profile
from placer.profile.model import Profile

if TYPE_CHECKING:
    from placer.plan.schedulability import Schedulability


def options_for(inventory: Inventory, profile: Profile, options: Options) -> Options:
    """Turn the default pool off if any object in the input names a hardware profile."""
    if options.pool or any(rule.pools for rule in profile.rules):
        return options
    # This takes a pass of its own, which most runs can be spared.
    if not (
        any(pool.is_hardware_profile for pool in profile.pools.values()) or any(map(_may_name_one, inventory.inputs))
    ):
        return options
    named: list[bool] = []

    def note(entry: Entry) -> None:
        own = text_map(get(entry.found.data, ("metadata", "annotations")))
        levels = [own, *(each.merged("annotations") for each in entry.workloads)]
        named.append(any(names_hardware_profile(each, profile) for each in levels))

    survey(inventory, profile, note, with_overlays=True)
    return options._replace(has_default=not any(named))


def _may_name_one(given: Input) -> bool:
    content = given.source.content if given.data is None else ascii(given.data).encode()
    return any(key.encode() in content for key in HARDWARE_PROFILE)


def real_cluster(inventory: Inventory, profile: Profile, nodes: Sequence[Node]) -> Schedulability | None:
    """Return what tests edits against the real nodes, if there are any."""
    if not nodes:
        return None
    from placer.plan.schedulability import Schedulability

    return Schedulability(profile, nodes, inventory.cluster, inventory)


class Planning(Stage):
    """Give each task its plan or its failure, and the unit the edits to its own text."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    def take(self, unit: Unit) -> None:
        for task in unit.tasks:
            entry = task.entry
            if entry.omission:
                continue
            try:
                task.plan = self._planner.plan(entry.workloads)
            except FieldError as error:
                task.failure = error
                continue
            if entry.is_written:
                unit.edits += (under(entry.found.route, change.edit) for change in task.plan.changes)
