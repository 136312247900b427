"""What the scheduler sees of a pod."""

from __future__ import annotations

from placer.kube import neighbours
from placer.kube.needs import Needs
from placer.kube.neighbours import HostPort, Labels, PodTerm, Spread
from placer.kube.paths import as_map, as_text
from placer.kube.sites import AFFINITY
from placer.kube.workloads import Workload
from placer.records import dataclass

DEFAULT_SCHEDULER = "default-scheduler"


@dataclass(frozen=True, kw_only=True)
class Pod:
    """All that the scheduler reads of a pod."""

    needs: Needs
    namespace: str = ""
    """Empty if it is not known."""
    labels: Labels = ()
    ports: tuple[HostPort, ...] = ()
    claims: tuple[str, ...] = ()
    """The names of the PersistentVolumeClaims among its volumes."""
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    priority: int | None = None
    """Set by the API server from the class, so a manifest seldom has it."""
    priority_class: str = ""
    runtime_class: str = ""
    scheduler: str = DEFAULT_SCHEDULER

    @classmethod
    def of(cls, workload: Workload) -> Pod:
        """Read a workload as the pod that it will become."""
        spec, affinity = workload.spec, as_map(workload.field(AFFINITY))
        labels = workload.pod_labels
        priority = spec.get("priority")
        return cls(
            needs=Needs.of(workload),
            namespace=workload.identity.namespace,
            labels=tuple(sorted(labels.items())),
            ports=neighbours.host_ports(workload),
            claims=neighbours.claims(spec),
            affinity=neighbours.required_terms(affinity.get("podAffinity"), labels),
            anti_affinity=neighbours.required_terms(affinity.get("podAntiAffinity"), labels),
            spread=neighbours.spread(spec, labels),
            priority=priority if isinstance(priority, int) else None,
            priority_class=as_text(spec.get("priorityClassName")),
            runtime_class=as_text(spec.get("runtimeClassName")),
            scheduler=as_text(spec.get("schedulerName")) or DEFAULT_SCHEDULER,
        )
