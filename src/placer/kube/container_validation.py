"""What the API server refuses in the shape of a pod's containers, which would hide what they ask for."""

from __future__ import annotations

from placer.kube import quantities
from placer.kube.kinds import BUILT_IN
from placer.kube.paths import EACH_ITEM, as_list, as_map
from placer.kube.requests import SIDES
from placer.kube.validation import Fault, Faults, Flaw, typed
from placer.kube.workloads import Workload


def container_faults(workload: Workload) -> Faults:
    """Check that each list of containers is a list of maps, and that a pod of one of Kubernetes' own kinds has one."""
    contents, identity = workload.site.contents, workload.identity
    paths = (*contents.containers, *contents.init_containers)
    for path in paths:
        # A path that a profile gives is there in both forms, as it may name one container or a list.
        if (holder := path.removesuffix(EACH_ITEM)) in paths:
            continue
        for route, value in workload.found(holder):
            yield from typed(value, list, route)
            for index, item in enumerate(as_list(value)):
                if item is None:
                    yield Fault((*route, index), "is empty", "fill it in, or remove it")
                yield from typed(item, dict, (*route, index))
    # An operator may add the containers itself.
    if (identity.group, identity.kind) in BUILT_IN and workload.spec.get("containers") in (None, []):
        yield Fault(workload.route, "has no containers", "list at least one under `containers`", Flaw.NO_CONTAINERS)


def unreadable(pod: Workload) -> Faults:
    """Yield what keeps the requests of a cluster's pod from being added up."""
    yield from container_faults(pod)
    for route, block in (*pod.resource_blocks(), ((*pod.route, "resources"), pod.spec.get("resources"))):
        yield from typed(block, dict, route)
        for side in SIDES:
            written = as_map(block).get(side)
            yield from typed(written, dict, (*route, side))
            for name, value in as_map(written).items():
                if value is not None and quantities.parse(value) is None:
                    yield Fault((*route, side, name), "is not a quantity", quantities.ADVICE)
