"""How much of a machine is left for pods once its kernel and kubelet have taken their share.

The kubelet's share is documented. The kernel's is not, and settings such as the pod limit move both, so
each amount is a range.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from placer.kube.quantities import MILLI, UNIT
from placer.scheduler.instances.table import Cloud, InstanceType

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
_WINDOWS_CPU, _WINDOWS_MEMORY = 500, 2 * _GIB
_SMALLEST_DISK = {Cloud.AWS: 17 * _GIB, Cloud.AZURE: 17 * _GIB, Cloud.GCP: _GIB}


class Amount(NamedTuple):
    """How much of a resource a node has, in billionths."""

    least: int
    most: int | None
    """None if nothing is known to bound it."""


class _Taken(NamedTuple):
    """The least and the most that is not left for pods, in millicores and in MiB."""

    cpu: tuple[float, float]
    memory: tuple[float, float]


def _share(brackets: Brackets, amount: float) -> float:
    total = 0.0
    for width, rate in brackets:
        total += min(width, amount) * rate
        amount = max(0, amount - width)
    return round(total, 6)


def _eks(machine: InstanceType) -> _Taken:
    """The kubelet takes 255 MiB, and 11 MiB for each pod. Managed groups may allow as few as 110."""
    cpu, pods = _share(_CPU, machine.cpus * 1000), machine.pods or 110
    firmware = 64 if machine.arch == "arm64" else 0
    kernel = firmware + math.ceil((machine.memory - firmware) * _KERNEL_SHARE)
    return _Taken((cpu, cpu), (255 + 11 * min(pods, 110) + _EVICTION, kernel + 255 + 11 * pods + _EVICTION))


def _gke(machine: InstanceType) -> _Taken:
    """The kernel takes about a 64th. Image streaming takes up to 1% more."""
    cpu = 1060 if machine.name in _GKE_SHARED_CORE else _share(_CPU, machine.cpus * 1000)
    kubelet = 255 if machine.memory < _GIB else _share(_MEMORY, machine.memory)
    return _Taken((cpu, cpu), (kubelet + _EVICTION, kubelet + _EVICTION + 100 + machine.memory * 0.03))


def _aks(machine: InstanceType) -> _Taken:
    """Since 1.29 the kubelet's share depends on the pod limit, which is 10 to 250. Before, it went by brackets."""
    cpu = _share(_AKS_CPU, machine.cpus * 1000)
    fewest, most = (min(20 * pods + 50, machine.memory / 4) + _EVICTION for pods in (10, 250))
    older = _share(_MEMORY, machine.memory) + 750
    return _Taken((cpu, cpu), (fewest, max(most, older) + machine.memory * _KERNEL_SHARE))


def _openshift(machine: InstanceType) -> _Taken:
    """Half a CPU and 1 GiB, or with automatic sizing a share that grows with the machine."""
    automatic = _share(_MEMORY, machine.memory)
    kernel = machine.memory * _KERNEL_SHARE
    return _Taken(
        (min(500, _share(_CPU, machine.cpus * 1000)), max(500, 60 + 12 * machine.cpus)),
        (min(_GIB, automatic) + _EVICTION, max(_GIB, automatic) + _EVICTION + kernel),
    )


_MANAGED = {Cloud.AWS: _eks, Cloud.GCP: _gke, Cloud.AZURE: _aks}


def allocatable(machine: InstanceType, *, is_openshift: bool = False, is_windows: bool = False) -> dict[str, Amount]:
    """Return what a node of this type has for pods. It is empty for a type whose size is not known."""
    if machine.cloud is None or not machine.is_listed:
        return {}
    taken = _openshift(machine) if is_openshift else _MANAGED[machine.cloud](machine)
    more_cpu, more_memory = (_WINDOWS_CPU, _WINDOWS_MEMORY) if is_windows else (0, 0)
    amounts = {
        "cpu": _left(machine.cpus * 1000, taken.cpu[0], taken.cpu[1] + more_cpu, MILLI),
        "memory": _left(machine.memory, taken.memory[0], taken.memory[1] + more_memory, MIB),
        "ephemeral-storage": Amount(_SMALLEST_DISK[machine.cloud] * MIB, None),
    }
    if machine.pods and not is_openshift:
        # Prefix delegation and other network plugins raise the limit, and managed groups cap it.
        amounts["pods"] = Amount(min(machine.pods, 110) * UNIT, None)
    for resource, number in machine.devices.items():
        amounts[resource] = Amount(0, None) if number is None else Amount(number * UNIT, number * UNIT)
    return amounts


def seen_memory(machine: InstanceType) -> int:
    """Return about how much memory a node of this type reports, before the kubelet takes its share."""
    return math.floor(machine.memory * (1 - _KERNEL_SHARE)) * MIB


def _left(size: int, least_taken: float, most_taken: float, unit: int) -> Amount:
    return Amount(max(0, math.floor(size - most_taken)) * unit, max(0, math.ceil(size - least_taken)) * unit)
