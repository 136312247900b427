"""The stages that treat a Flux or Argo CD release as the workloads that it renders.

The code that does the work is slow to import, so it is loaded only once a release turns up.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from placer.inventory.inputs import FileRole, InputDocument
from placer.inventory.objects import Inventory
from placer.kube.objects import KubeObject
from placer.pipeline.driver import DocumentState, Run, Stage
from placer.profile.model import Profile

if TYPE_CHECKING:
    from placer.sources.helm.expansion import Opener

KINDS = (
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
)


def releases_in(piece: InputDocument) -> list[KubeObject]:
    """Return the objects in a document that may install a chart."""
    if piece.given.use is not FileRole.MANIFEST or not piece.may_hold(KINDS):
        return []
    return [found for found in piece.objects() if (found.identity.group, found.identity.kind) in KINDS]


class Rendering(Stage):
    """Give a unit a task for each object with pods that its releases render."""

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        self._inventory = inventory
        self._profile = profile
        self._run = run

    @cached_property
    def _opener(self) -> Opener:
        from placer.sources.helm.expansion import Opener

        return Opener(self._inventory, self._profile, self._run)

    def take(self, unit: DocumentState) -> None:
        for found in releases_in(unit.piece):
            # A profile that describes the kind itself has the last word.
            if (found.identity.group, found.identity.kind) not in self._profile.kinds:
                # Its values may have made it look like an unknown kind with pods.
                unit.tasks = [
                    task for task in unit.tasks if task.entry.found.route != found.route or not task.entry.is_written
                ]
                unit.tasks += self._opener.tasks(unit.piece, found)


class ReleaseEditing(Stage):
    """Turn the plans for rendered objects into edits of their releases. It goes right after planning."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def take(self, unit: DocumentState) -> None:
        if any(not task.entry.is_written for task in unit.tasks):
            from placer.sources.helm.release_edits import edit_releases

            edit_releases(unit, self._run)
