"""All that the API server would refuse in a workload's own fields."""

from __future__ import annotations

from placer.kube.container_validation import container_faults
from placer.kube.paths import get
from placer.kube.resource_validation import resource_faults
from placer.kube.validation import FIELD_CHECKS, Faults, Flaw
from placer.kube.workloads import Workload


def faults(workload: Workload) -> Faults:
    """Yield every fault in a workload's own containers, scheduling fields and resources."""
    yield from container_faults(workload)
    for field, validate in FIELD_CHECKS.items():
        if (route := workload.field_route(field)) is not None:
            yield from validate(get(workload.obj, route), route)
    if workload.is_sized:
        # A runtime may supply the limit.
        yield from (
            each for each in resource_faults(workload) if not (workload.is_partial and each.flaw is Flaw.NO_LIMIT)
        )
