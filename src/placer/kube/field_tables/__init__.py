"""For each kind that placer reads, which of its fields are modelled, which have no bearing, and which are neither."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from placer.kube.field_tables.table import KindTable, Unmodelled
from placer.kube.objects import identify

MODULES = {
    "kubernetes": ("", "apps", "batch", "autoscaling", "policy", "scheduling.k8s.io", "node.k8s.io"),
    "volumes": ("", "storage.k8s.io"),
    "devices": ("resource.k8s.io",),
    "karpenter": ("karpenter.sh", "karpenter.k8s.aws", "karpenter.azure.com", "eks.amazonaws.com"),
    "kueue": ("kueue.x-k8s.io",),
    "volcano": ("scheduling.volcano.sh", "batch.volcano.sh", "scheduling.x-k8s.io"),
    "flux": ("helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"),
    "argocd": ("argoproj.io",),
    "kustomize": ("kustomize.config.k8s.io", "kustomize.toolkit.fluxcd.io"),
}
"""Each module here that has `TABLES`, with the API groups of those. It is loaded when one turns up."""


@cache
def tables_in(module: str) -> dict[tuple[str, str], KindTable]:
    """Return one module's tables, by group and kind."""
    tables: dict[tuple[str, str], KindTable] = import_module(f"{__name__}.{module}").TABLES
    return tables


def table_of(group: str, kind: str) -> KindTable | None:
    """Return a kind's table, if it has one."""
    for module, groups in MODULES.items():
        if group in groups and (table := tables_in(module).get((group, kind))):
            return table
    return None


def unmodelled_in(data: dict[str, Any]) -> Iterator[Unmodelled]:
    """Yield what is set and not modelled in an object, and what stops it from working."""
    identity = identify(data)
    if table := table_of(identity.group, identity.kind):
        yield from table.unmodelled(data)
