"""What a RuntimeClass adds to the pods that name it."""

from __future__ import annotations

from placer.kube import quantities
from placer.kube.admission.additions import Addition
from placer.kube.context import Context
from placer.kube.paths import as_list, as_map, text_map
from placer.kube.requests import amounts
from placer.kube.taints import Toleration
from placer.kube.workloads import Workload


def runtime_class(context: Context, name: str, workload: Workload) -> Addition | None:
    """Return what a class adds to a workload, or None if the class is not at hand."""
    data = context.find("node.k8s.io", "RuntimeClass", "", name)
    if data is None:
        return None
    scheduling = as_map(data.get("scheduling"))
    # A pod from a cluster has been given its overhead already.
    overhead = {} if workload.spec.get("overhead") else amounts(data.get("overhead"), "podFixed")
    return Addition(
        giver=f"RuntimeClass {name}",
        selector=text_map(scheduling.get("nodeSelector")),
        tolerations=tuple(map(Toleration.of, as_list(scheduling.get("tolerations")))),
        overhead={key: quantities.as_scheduled(key, amount) for key, amount in overhead.items() if amount > 0},
    )
