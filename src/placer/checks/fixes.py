"""Fixes that are ready to paste."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from placer.diagnostics.locations import dotted
from placer.kube.affinity import TERMS, equalities
from placer.kube.paths import get
from placer.kube.sites import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Taint
from placer.kube.workloads import Workload
from placer.yamltext.render import dump, inline


def tolerations_yaml(taints: Iterable[Taint]) -> list[str]:
    """Return the list items that tolerate some taints."""
    return [f"- {inline(taint.toleration().data())}" for taint in dict.fromkeys(taints)]


def cautions(taints: Iterable[Taint]) -> list[str]:
    """Return a comment for each taint that should not be tolerated lightly."""
    return [f"# Beware of {taint.key}: {taint.caution}." for taint in dict.fromkeys(taints) if taint.caution]


def _addition(workload: Workload, field: str, lines: list[str]) -> list[str]:
    route = workload.field_route(field)
    if route is None:
        return [f"this kind has no {field}, so it cannot be changed here"]
    if get(workload.obj, route):
        return [f"add to {dotted(route)}:", *(f"  {line}" for line in lines)]
    return [f"add to {dotted(route[:-1])}:", f"  {route[-1]}:", *(f"    {line}" for line in lines)]


def tolerate(workload: Workload, taints: list[Taint]) -> list[str]:
    """Return the lines of a fix that tolerates some taints."""
    return _addition(workload, TOLERATIONS, cautions(taints) + tolerations_yaml(taints))


def select(workload: Workload, labels: Mapping[str, str]) -> list[str]:
    """Return the lines of a fix that ties a pod to some labels."""
    if workload.field_route(SELECTOR):
        return _addition(workload, SELECTOR, dump(dict(labels)).splitlines())
    value: Any = [{"matchExpressions": [each.data() for each in equalities(labels)]}]
    for key in reversed(TERMS):
        value = {key: value}
    return _addition(workload, AFFINITY, dump(value).splitlines())
