"""How much of a machine is left for pods once its kernel and kubelet have taken their share.

The kubelet's share is documented. The kernel's is not, and settings such as the pod limit move both, so
each amount is a range.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec import Struct

from placer.kube.quantities import MILLI, UNIT
from placer.pools.instances.table import Cloud, InstanceType
from placer.pools.supply import Kubelet

Brackets = Sequence[tuple[float, float]]
"""The width of each bracket, and the share of it that is reserved."""

MIB = 2**20 * UNIT
_GIB = 1024
_CPU: Brackets = ((1000, 0.06), (1000, 0.01), (2000, 0.005), (math.inf, 0.0025))
_AKS_CPU: Brackets = ((1000, 0.06), (1000, 0.04), (2000, 0.02), (math.inf, 0.01))
_MEMORY: Brackets = ((4 * _GIB, 0.25), (4 * _GIB, 0.2), (8 * _GIB, 0.1), (112 * _GIB, 0.06), (math.inf, 0.02))
_EVICTION = 100
_KERNEL_SHARE = 0.075
"""What Karpenter allows for the kernel and the hypervisor, on AWS and on Azure."""
_GKE_SHARED_CORE = ("e2-micro", "e2-small", "e2-medium")
USUAL_PODS = 110
_GKE_DENSE_CPU = 400
"""What GKE keeps besides on a node that allows more pods than usual."""
_WINDOWS_CPU, _WINDOWS_MEMORY = 500, 2 * _GIB
_USUAL_DISK = 20 * _GIB
_SMALLEST_DISK = {Cloud.AWS: 17 * _GIB, Cloud.AZURE: 17 * _GIB, Cloud.GCP: _GIB}


class Amount(Struct, frozen=True):
    """How much of a resource a node has, in billionths."""

    least: int
    most: int | None
    """None if nothing is known to bound it."""


class _Taken(Struct, frozen=True):
    """The least and the most that is not left for pods, in millicores and in MiB."""

    cpu: tuple[float, float]
    memory: tuple[float, float]
    kernel: float
    """The most that the kernel may have of that memory."""


def _share(brackets: Brackets, amount: float) -> float:
    total = 0.0
    for width, rate in brackets:
        total += min(width, amount) * rate
        amount = max(0, amount - width)
    return round(total, 6)


def _eks(machine: InstanceType, most_pods: int | None) -> _Taken:
    """The kubelet takes 255 MiB, and 11 MiB for each pod.

    Some images count the pods that the type allows, and others the node's own limit, which managed groups cap at 110.
    """
    cpu, usual = _share(_CPU, machine.cpus * 1000), machine.pods or USUAL_PODS
    fewest, most = min(usual, most_pods or USUAL_PODS), max(usual, most_pods or 0)
    firmware = 64 if machine.arch == "arm64" else 0
    kernel = firmware + math.ceil((machine.memory - firmware) * _KERNEL_SHARE)
    return _Taken((cpu, cpu), (255 + 11 * fewest + _EVICTION, kernel + 255 + 11 * most + _EVICTION), kernel)


def _gke(machine: InstanceType, most_pods: int | None) -> _Taken:
    """The kernel takes about a 64th. Image streaming takes up to 1% more."""
    cpu = 1060 if machine.name in _GKE_SHARED_CORE else _share(_CPU, machine.cpus * 1000)
    if (most_pods or 0) > USUAL_PODS:
        cpu += _GKE_DENSE_CPU
    kubelet = 255 if machine.memory < _GIB else _share(_MEMORY, machine.memory)
    kernel = 100 + machine.memory * 0.03
    return _Taken((cpu, cpu), (kubelet + _EVICTION, kubelet + _EVICTION + kernel), kernel)


def _aks(machine: InstanceType, most_pods: int | None) -> _Taken:
    """Since 1.29 the kubelet's share depends on the pod limit, which is 10 to 250. Before, it went by brackets."""
    cpu = _share(_AKS_CPU, machine.cpus * 1000)
    limits = (most_pods, most_pods) if most_pods else (10, 250)
    fewest, most = (min(20 * pods + 50, machine.memory / 4) + _EVICTION for pods in limits)
    older = _share(_MEMORY, machine.memory) + 750
    kernel = machine.memory * _KERNEL_SHARE
    return _Taken((cpu, cpu), (min(fewest, older), max(most, older) + kernel), kernel)


def _openshift(machine: InstanceType) -> _Taken:
    """Half a CPU and 1 GiB, or with automatic sizing a share that grows with the machine."""
    automatic = _share(_MEMORY, machine.memory)
    kernel = machine.memory * _KERNEL_SHARE
    return _Taken(
        (min(500, _share(_CPU, machine.cpus * 1000)), max(500, 60 + 12 * machine.cpus)),
        (min(_GIB, automatic) + _EVICTION, max(_GIB, automatic) + _EVICTION + kernel),
        kernel,
    )


def _as_set(usual: _Taken, machine: InstanceType, kubelet: Kubelet) -> _Taken:
    """`kubeReserved` and the threshold replace the usual amounts, and `systemReserved` comes on top."""
    cpu, memory = usual.cpu, usual.memory
    if (amount := kubelet.kube_reserved.get("cpu")) is not None:
        cpu = (amount / MILLI, amount / MILLI)
    if (amount := kubelet.kube_reserved.get("memory")) is not None:
        memory = (amount / MIB + _EVICTION, amount / MIB + _EVICTION + usual.kernel)
    more_cpu, more = kubelet.system_reserved.get("cpu", 0) / MILLI, kubelet.system_reserved.get("memory", 0) / MIB
    least, most = (
        more + kubelet.threshold("memory.available", whole, f"{_EVICTION}Mi") / MIB - _EVICTION
        for whole in (seen_memory(machine), machine.memory * MIB)
    )
    return _Taken((cpu[0] + more_cpu, cpu[1] + more_cpu), (memory[0] + least, memory[1] + most), usual.kernel)


_MANAGED = {Cloud.AWS: _eks, Cloud.GCP: _gke, Cloud.AZURE: _aks}


def allocatable(
    machine: InstanceType,
    *,
    is_openshift: bool = False,
    is_windows: bool = False,
    most_pods: int | None = None,
    kubelet: Kubelet | None = None,
) -> dict[str, Amount]:
    """Return what a node of this type has for pods. It is empty for a type whose size is not known."""
    if machine.cloud is None or not machine.is_listed:
        return {}
    taken = _openshift(machine) if is_openshift else _MANAGED[machine.cloud](machine, most_pods)
    disk = _SMALLEST_DISK[machine.cloud] * MIB
    if kubelet:
        taken, disk = _as_set(taken, machine, kubelet), min(disk, kubelet.left_of_disk(_USUAL_DISK * MIB))
    more_cpu, more_memory = (_WINDOWS_CPU, _WINDOWS_MEMORY) if is_windows else (0, 0)
    amounts = {
        "cpu": _left(machine.cpus * 1000, taken.cpu[0], taken.cpu[1] + more_cpu, MILLI),
        "memory": _left(machine.memory, taken.memory[0], taken.memory[1] + more_memory, MIB),
        "ephemeral-storage": Amount(disk, None),
    }
    if machine.pods and not is_openshift:
        # Prefix delegation and other network plugins raise the limit, and managed groups cap it.
        amounts["pods"] = Amount(min(machine.pods, USUAL_PODS) * UNIT, None)
    for resource, number in machine.devices.items():
        amounts[resource] = Amount(0, None) if number is None else Amount(number * UNIT, number * UNIT)
    return amounts


def seen_memory(machine: InstanceType) -> int:
    """Return about how much memory a node of this type reports, before the kubelet takes its share."""
    return math.floor(machine.memory * (1 - _KERNEL_SHARE)) * MIB


def _left(size: int, least_taken: float, most_taken: float, unit: int) -> Amount:
    return Amount(max(0, math.floor(size - most_taken)) * unit, max(0, math.ceil(size - least_taken)) * unit)
