"""Add up what a pod asks for, as the scheduler does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from placer.kube import quantities
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.pod_fields import CONTAINER_STATUSES
from placer.kube.quantities import is_extended
from placer.kube.workloads import Container, Workload, overlaid

Amounts = dict[str, int]
SIDES = ("requests", "limits")
_CLAIM = "claim "
# Vendors are too many to list, so any extended resource counts but for those known to be something else:
# network devices and addresses, devices for virtual machines and FUSE, enclaves, and CPU by another name.
OTHER_VENDORS = (
    r"(^|\.)(vpc\.amazonaws\.com|gke\.io\.networks|kubevirt\.io|sgx\.intel\.com|squat\.ai|smarter-devices"
    r"|aws\.ec2\.nitro|workload\.openshift\.io|aliyun|tke\.cloud\.tencent\.com)/"
)
OTHER_DEVICES = r"rdma|sriov|roce|infiniband|mlnx|mellanox|hostdev|netdev|dpdk|[/_-](fuse|kvm|tun|eni|nics?|ib)$"
BY_DEVICE_CLASS = "deviceclass.resource.kubernetes.io/"
"""With a class's name, a resource that asks for its devices. No node lists it."""
IN_KUBERNETES_DOMAIN = r"^deviceclass\.resource\.kubernetes\.io/|kubernetes\.io/.*gpu"


def amounts(block: Any, side: str) -> Amounts:
    """Read the `requests` or `limits` of a block, rounded as the API server stores them."""
    written = as_map(as_map(block).get(side)).items()
    parsed = ((name, 0 if value is None else quantities.parse(value)) for name, value in written)
    return {name: quantities.round_up(amount, quantities.MILLI) for name, amount in parsed if amount is not None}


def _asked(block: Any) -> Amounts:
    """A limit stands in for a missing request."""
    return {**amounts(block, "limits"), **amounts(block, "requests")}


def _add(total: Amounts, more: Amounts) -> Amounts:
    return {name: total.get(name, 0) + more.get(name, 0) for name in {**total, **more}}


def _larger(left: Amounts, right: Amounts) -> Amounts:
    return {name: max(left.get(name, 0), right.get(name, 0)) for name in {**left, **right}}


def container_requests(containers: Iterable[Container]) -> Amounts:
    """Return the most that the containers ask for at any one time."""
    running: Amounts = {}
    sidecars: Amounts = {}
    starting: Amounts = {}
    for container in containers:
        asked = _asked(container.data.get("resources"))
        if not container.is_init:
            running = _add(running, asked)
        elif container.data.get("restartPolicy") == "Always":
            sidecars = _add(sidecars, asked)
        else:
            starting = _larger(starting, _add(sidecars, asked))
    return _larger(_add(running, sidecars), starting)


def pod_level(workload: Workload) -> Any:
    """Return `resources` of the pod as a whole, in kinds where the key means that."""
    return None if workload.resources_route or workload.is_supplied else workload.spec.get("resources")


def _main_resources(workload: Workload, own: Container | None, inherited: Container | None) -> dict[str, Any]:
    """Return the main container's resources, from every place that has a say in them."""
    contents, at = workload.site.contents, workload.position
    layers = [own.data.get("resources") if own else None]
    if contents.resources and workload.is_sized:
        layers.append(at.get(contents.resources))
    layers += map(at.get, contents.also_read)
    if contents.reader:
        layers.append(contents.reader(at))
    block: dict[str, Any] = {}
    if inherited and workload.runtime:
        for side in SIDES:
            entries = as_map(get(inherited.data, ("resources", side))).items()
            block[side] = {name: value for name, value in entries if name not in workload.runtime.withheld}
    for layer in layers:
        block = overlaid(block, as_map(layer))
    return block or workload.default_resources


def _containers(workload: Workload) -> tuple[Container | None, list[Container]]:
    """Return the main container as it will be, if the kind has one, and all the others."""
    contents, listed = workload.site.contents, workload.containers()
    inherited, own = None, workload.own_container()
    others = listed if own is None else [each for each in listed if each.route != own.route]
    if workload.runtime:
        inherited, shared = _containers(workload.runtime.workload)
        named = {as_text(each.data.get("name")): each for each in others}
        for each in shared:
            if (patch := named.get(as_text(each.data.get("name")))) is not None and patch in others:
                others.remove(patch)
            others.append(replace(each, data=overlaid(each.data, patch.data)) if patch else each)
    elif not (contents.resources or contents.also_read or contents.reader or contents.default_resources):
        return own, others
    return Container(workload.route, {"resources": _main_resources(workload, own, inherited)}, False), others


def _all_containers(workload: Workload) -> list[Container]:
    main, others = _containers(workload)
    return [main, *others] if main else others


def requests(workload: Workload) -> Amounts:
    """Return what the scheduler reserves for a pod."""
    total = container_requests(_all_containers(workload))
    if whole := pod_level(workload):
        # A pod's limit is its request only where no container asks for that resource.
        limits = amounts(whole, "limits")
        exclusive = {name: limit for name, limit in limits.items() if quantities.is_exclusive(name)}
        total = {**limits, **total, **exclusive, **amounts(whole, "requests")}
    total = _add(total, amounts(workload.spec, "overhead"))
    return {name: quantities.as_scheduled(name, amount) for name, amount in total.items() if amount > 0}


def requested_names(workload: Workload, is_wanted: Callable[[str], bool] = bool) -> list[str]:
    """Return each wanted resource of which some part of a pod asks for more than none."""
    blocks = [pod_level(workload), *[each.data.get("resources") for each in _all_containers(workload)]]
    names = [
        name
        for block in filter(None, map(as_map, blocks))
        for side in SIDES
        for name in as_map(block.get(side))
        if is_wanted(name) and amounts(block, side).get(name, 0) > 0
    ]
    return list(dict.fromkeys(names))


# What a running pod holds while it is resized in place, which may not be what its spec asks for.


def as_held(pod: dict[str, Any]) -> dict[str, Any]:
    """Return a pod whose containers request what the scheduler counts for them."""
    spec = dict(pod["spec"])
    is_refused = any(
        get(each, ("type",)) == "PodResizePending" and each.get("reason") == "Infeasible"
        for each in as_list(get(pod, ("status", "conditions")))
    )
    for field, status_field in CONTAINER_STATUSES.items():
        listed = map(as_map, as_list(get(pod, ("status", status_field))))
        statuses = {as_text(each.get("name")): each for each in listed if isinstance(each.get("resources"), dict)}
        if statuses and isinstance(spec.get(field), list):
            spec[field] = [
                _held(each, statuses, is_refused=is_refused) if _can_resize(field, each) else each
                for each in spec[field]
            ]
    return {**pod, "spec": spec}


def _can_resize(field: str, container: Any) -> bool:
    return isinstance(container, dict) and (field == "containers" or container.get("restartPolicy") == "Always")


def _held(container: dict[str, Any], statuses: dict[str, Any], *, is_refused: bool) -> dict[str, Any]:
    """A container holds the larger of its old and new size, unless its node has refused the new one for good."""
    status = statuses.get(as_text(container.get("name")))
    if status is None:
        return container
    sizes = [status["resources"].get("requests"), status.get("allocatedResources")]
    if not is_refused:
        own = as_map(container.get("resources"))
        sizes.append({**as_map(own.get("limits")), **as_map(own.get("requests"))})
    entries = [entry for size in sizes for entry in as_map(size).items()]
    largest = dict(sorted(entries, key=lambda entry: quantities.parse(entry[1]) or 0))
    return {**container, "resources": {"requests": largest}}


# Which accelerators a pod asks for, however it asks.


def is_accelerator(resource: str) -> bool:
    """Whether a resource is a GPU, a slice of one, a TPU or any other vendor's like device."""
    if "/" not in resource:
        return False
    if not is_extended(resource):
        return bool(re.search(IN_KUBERNETES_DOMAIN, resource))
    return not re.search(f"{OTHER_VENDORS}(?!.*gpu)|{OTHER_DEVICES}", resource.lower())


def is_claim(name: str) -> bool:
    """Whether a name from `accelerators` is of a claim, which no node lists in its capacity."""
    return name.startswith(_CLAIM)


def accelerators(workload: Workload) -> tuple[str, ...]:
    """Return what a pod asks for: resource names, and `claim NAME` for each device that it claims."""
    resources = requested_names(workload, is_accelerator)
    return (*resources, *[f"{_CLAIM}{name}" for name in workload.device_claims()])
