"""The parts of a pod that depend on other pods: ports, claims, pod affinity and spread."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from placer.kube.affinity import REQUIRED, Requirement, Term, equalities
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.workloads import Workload
from placer.records import NamedTuple

Labels = tuple[tuple[str, str], ...]
"""Sorted keys and values."""

Selector = Term | None
"""A label selector. None selects nothing, and one without requirements selects everything."""

ANY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    """A port of the node that a pod takes for itself."""

    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS


class PodTerm(NamedTuple):
    """The pods that a pod must, or must not, share a topology domain with."""

    topology_key: str
    selector: Selector
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector = None
    """With neither this nor `namespaces`, the term is about the pod's own namespace."""


class Spread(NamedTuple):
    """One of a pod's topologySpreadConstraints."""

    topology_key: str
    max_skew: int
    selector: Selector
    is_required: bool = True
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


def read_selector(data: Any) -> Selector:
    """Read `matchLabels` and `matchExpressions`."""
    if not isinstance(data, dict):
        return None
    expressions = tuple(map(Requirement.of, as_list(data.get("matchExpressions"))))
    return equalities(text_map(data.get("matchLabels"))) + expressions


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    """Whether some labels pass a selector."""
    return selector is not None and all(each.matches(labels.get(each.key)) for each in selector)


def _selector_with_keys(item: dict[str, Any], labels: Mapping[str, str]) -> Selector:
    """Add the requirements that `matchLabelKeys` and `mismatchLabelKeys` take from the pod's own labels."""
    selector = read_selector(item.get("labelSelector"))
    if selector is None:
        return None
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        keys = map(as_text, as_list(item.get(field)))
        selector += tuple(Requirement(key, operator, (labels[key],)) for key in keys if key in labels)
    return selector


def _whole(value: Any, default: int) -> int:
    return value if isinstance(value, int) and not isinstance(value, bool) else default


def pod_term(item: dict[str, Any], labels: Mapping[str, str]) -> PodTerm:
    """Read one term of a pod with these labels."""
    return PodTerm(
        topology_key=as_text(item.get("topologyKey")),
        selector=_selector_with_keys(item, labels),
        namespaces=tuple(map(as_text, as_list(item.get("namespaces")))),
        namespace_selector=read_selector(item.get("namespaceSelector")),
    )


def required_terms(rules: Any, labels: Mapping[str, str]) -> tuple[PodTerm, ...]:
    """Read the required terms of a `podAffinity` or `podAntiAffinity`, for a pod with these labels."""
    return tuple(pod_term(as_map(item), labels) for item in as_list(as_map(rules).get(REQUIRED[1])))


def spread(spec: dict[str, Any], labels: Mapping[str, str]) -> tuple[Spread, ...]:
    """Read the spread constraints of a pod with these labels."""
    return tuple(
        Spread(
            topology_key=as_text(item.get("topologyKey")),
            max_skew=_whole(item.get("maxSkew"), 1),
            selector=_selector_with_keys(item, labels),
            is_required=item.get("whenUnsatisfiable") != "ScheduleAnyway",
            min_domains=_whole(item.get("minDomains"), 1),
            honours_affinity=item.get("nodeAffinityPolicy") != "Ignore",
            honours_taints=item.get("nodeTaintsPolicy") == "Honor",
        )
        for item in map(as_map, as_list(spec.get("topologySpreadConstraints")))
    )


def host_ports(workload: Workload) -> tuple[HostPort, ...]:
    """Return the ports that a pod holds while it runs. On the host's network, that is all of them."""
    on_host = workload.spec.get("hostNetwork") is True
    found = []
    for container in workload.containers():
        if container.is_init and container.data.get("restartPolicy") != "Always":
            continue
        for item in map(as_map, as_list(container.data.get("ports"))):
            port = _whole(item.get("hostPort"), 0) or (_whole(item.get("containerPort"), 0) if on_host else 0)
            if port > 0:
                protocol, address = as_text(item.get("protocol")), as_text(item.get("hostIP"))
                found.append(HostPort(port, protocol or "TCP", address or ANY_ADDRESS))
    return tuple(found)


def claims(spec: dict[str, Any]) -> tuple[str, ...]:
    """Return the names of the claims that a pod mounts."""
    names = (as_text(get(each, ("persistentVolumeClaim", "claimName"))) for each in as_list(spec.get("volumes")))
    return tuple(filter(None, names))
