"""A short cut for `accelerators`: most pods ask only for CPU and memory."""

from __future__ import annotations

from placer.kube.paths import as_list
from placer.kube.workloads import Workload


def plainly_has_none(workload: Workload) -> bool:
    """Whether an ordinary pod spec claims no device, and names no resource with a slash, as each accelerator has."""
    spec = workload.spec
    if workload.runtime or not workload.site.contents.is_ordinary or "resourceClaims" in spec:
        return False
    for holder in (spec, *as_list(spec.get("containers")), *as_list(spec.get("initContainers"))):
        if isinstance(holder, dict) and isinstance(block := holder.get("resources"), dict):
            for side in block.values():
                if isinstance(side, dict) and "/" in "".join(side):
                    return False
    return True
