"""From the input flags, which most commands share, to an inventory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from placer.cluster import Cluster
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.inventory.files import NoInput
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.pipeline.driver import Errand
from placer.pipeline.registry import Purpose, gather
from placer.pipeline.stages import run_errand
from placer.profile.model import Profile
from placer.report.progress import meter


class Opened(NamedTuple):
    """The input, and what to say of how it was read."""

    inventory: Inventory
    notes: list[Finding]


class InputFlags(Struct, frozen=True):
    """What a command is asked to read."""

    paths: Sequence[str] | None
    kustomization: str | None
    charts: Sequence[str] | None
    namespace: str | None
    only_manifests: bool
    helmfiles: Sequence[str] | None
    environment: str | None

    @property
    def named(self) -> list[str]:
        """The files and folders, whichever flag names them."""
        return [*(self.paths or ()), *(self.helmfiles or ())] if self.kustomization is None else [self.kustomization]

    def read(
        self, cluster: Cluster, profile: Profile | None, purpose: Purpose, unread: list[PlacerError] | None = None
    ) -> Opened:
        """Read the paths, or stdin. With `unread`, a file that cannot be read is listed there and stops nothing."""
        try:
            inputs, notes = self._gather(profile, purpose, unread)
        except NoInput as error:
            if not cluster.listed("", "Pod"):
                raise
            raise PlacerError(f"{error.message}. For the cluster alone, add </dev/null", error.where) from None
        namespace = (self.namespace or "").strip()
        inventory = Inventory(inputs, namespace=namespace, cluster=cluster, charts=self.charts or ())
        return Opened(inventory, [*cluster.notes, *notes])

    def _gather(
        self, profile: Profile | None, purpose: Purpose, unread: list[PlacerError] | None
    ) -> tuple[list[Input], list[Finding]]:
        return gather(
            self.paths,
            kustomization=self.kustomization,
            profile=profile,
            purpose=purpose,
            only_manifests=self.only_manifests,
            helmfiles=self.helmfiles or (),
            environment=self.environment or "",
            unread=unread,
        )

    def open(
        self, cluster: Cluster, profile: Profile | None, purpose: Purpose, unread: list[PlacerError] | None = None
    ) -> Opened:
        """Read the input, and render its releases side by side."""
        opened = self.read(cluster, profile, purpose, unread)
        run_errand(opened.inventory, profile or Profile(), Errand.RENDER, meter=meter)
        return opened


def own_workloads(cluster: Cluster, profile: Profile, namespace: str) -> Opened:
    """Take a cluster's own workloads for the input, or those of one namespace."""
    from placer.pipeline.own_workloads import inventory_of

    return Opened(inventory_of(cluster, profile, namespace=namespace, with_idle=True), list(cluster.notes))
