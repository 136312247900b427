"""KubeVirt's virtual machines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from placer.kube.expressions import If, Is, Number, Position, count, either, most, times
from placer.kube.kinds.parts import PARTIAL, POD, REPLICAS, Listing, no_containers
from placer.kube.objects import Context
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.pod_spec_paths import Pods, PodSpecPath
from placer.kube.workloads import Workload, overlaid

_TYPES = "instancetype.kubevirt.io"
_VCPUS = times(*(most(Number(f"domain.cpu.{key}", 1), 1) for key in ("cores", "sockets", "threads")))
_VCPUS_FOR_A_CORE = 10
"""KubeVirt's default cpuAllocationRatio."""


def _block(*, vcpus: int | None, cpu: Any, memory: Any, devices: Any) -> dict[str, Any]:
    """Return the least that a machine's pod asks for. KubeVirt adds its own overhead to the memory."""
    requests = {}
    if vcpus:
        requests["cpu"] = (
            str(vcpus) if get(cpu, ("dedicatedCPUPlacement",)) else f"{vcpus * 1000 // _VCPUS_FOR_A_CORE}m"
        )
    if guest := get(memory, ("guest",)):
        page = get(memory, ("hugepages", "pageSize"))
        requests[f"hugepages-{page}" if page else "memory"] = guest
    listed = (each for key in ("gpus", "hostDevices") for each in as_list(get(devices, (key,))))
    return {
        "requests": requests,
        "limits": Counter(filter(None, (as_text(get(each, ("deviceName",))) for each in listed))),
    }


def _sizes(at: Position) -> dict[str, Any]:
    domain = as_map(at.get("domain"))
    vcpus = count(_VCPUS, at) if domain.get("cpu") else None
    block = _block(vcpus=vcpus, cpu=domain.get("cpu"), memory=domain.get("memory"), devices=domain.get("devices"))
    stated: dict[str, Any] = overlaid(block, as_map(domain.get("resources")))
    return stated


_MACHINE = replace(no_containers(sized=False), reader=_sizes)


def _with_instance_type(workload: Workload, context: Context) -> Iterator[Workload]:
    """An instance type gives a machine its size and its devices."""
    named = get(workload.obj, (*workload.route[:-2], "instancetype"))
    kind = as_text(get(named, ("kind",))).lower()
    kind, namespace = (
        ("VirtualMachineInstancetype", workload.identity.namespace)
        if kind.startswith("virtualmachineinstancetype")
        else ("VirtualMachineClusterInstancetype", "")
    )
    spec = (
        as_map(get(context.find(_TYPES, kind, namespace, as_text(get(named, ("name",)))), ("spec",))) if named else {}
    )
    if not spec:
        yield workload.as_site(replace(workload.site, inheritance=PARTIAL)) if named else workload
        return
    vcpus = count(Number("cpu.guest"), Position(spec, ".", ()))
    block = _block(vcpus=vcpus, cpu=spec.get("cpu"), memory=spec.get("memory"), devices=spec)
    contents = replace(_MACHINE, reader=lambda at: overlaid(block, _sizes(at)))
    yield workload.as_site(replace(workload.site, contents=contents))


_HALTED = either(Is("/spec.running", ("false",)), Is("/spec.runStrategy", ("Halted",)))

KINDS: Listing = {
    "kubevirt.io/VirtualMachine": (
        PodSpecPath(POD, contents=_MACHINE, pods=Pods(count=If(_HALTED, 0, 1)), link=_with_instance_type),
    ),
    "kubevirt.io/VirtualMachineInstance": (
        PodSpecPath("spec", contents=_MACHINE, pods=Pods(count=1, labels="/metadata.labels")),
    ),
    "kubevirt.io/VirtualMachineInstanceReplicaSet": (PodSpecPath(POD, contents=_MACHINE, pods=REPLICAS),),
    "pool.kubevirt.io/VirtualMachinePool": (
        PodSpecPath(f"spec.virtualMachineTemplate.{POD}", contents=_MACHINE, pods=REPLICAS, link=_with_instance_type),
    ),
}
