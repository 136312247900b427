"""Taints, tolerations, and when one covers the other."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from msgspec import Struct

from placer.core.errors import FieldError
from placer.core.words import suggest
from placer.kube import labels
from placer.kube.paths import as_map

NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE = EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

_NODE = "node.kubernetes.io/"
_CONDITIONS = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
_TRANSIENT_KEYS = frozenset(
    [
        *(_NODE + name for name in _CONDITIONS),
        *(_NODE + name for name in ("not-ready", "unreachable", "network-unavailable")),
        _NODE + "out-of-service",
        "node.cloudprovider.kubernetes.io/shutdown",
        "ToBeDeletedByClusterAutoscaler",
        "DeletionCandidateOfClusterAutoscaler",
        "karpenter.sh/disrupted",
        "karpenter.sh/unregistered",
        "karpenter.sh/disruption",
        "cloud.google.com/impending-node-termination",
        "NodeWithImpairedVolumes",
        _NODE + "out-of-disk",
        "node.alpha.kubernetes.io/notReady",
        "node.alpha.kubernetes.io/unreachable",
        "node.cluster.x-k8s.io/outdated-revision",
        "weave.works/kured-node-reboot",
        "autoscaling.cast.ai/draining",
        "remediator.kubernetes.azure.com/unschedulable",
    ]
)
_TRANSIENT_PREFIXES = (
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "readiness.k8s.io/",
    "aws-node-termination-handler/",
)
_TRANSIENT_SUFFIXES = ("not-ready", "/uninitialized")
COMPUTE_TYPE, FARGATE = "eks.amazonaws.com/compute-type", "fargate"
_CONTROL_PLANE_KEYS = frozenset(
    f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master", "etcd")
)


class Fit(IntEnum):
    """A three-valued answer, ordered so that `min` is "and" and `max` is "or"."""

    BLOCKED = 0
    UNKNOWN = 1
    FITS = 2

    @property
    def word(self) -> str:
        """The answer as reports spell it."""
        return self.name.lower()


class Taint(NamedTuple):
    """A node's taint. A value or effect of None is not known."""

    key: str
    value: str | None = None
    effect: str | None = None

    def __str__(self) -> str:
        value = "" if self.value is None else f"={self.value}"
        return self.key + value + (f":{self.effect}" if self.effect else "")

    @property
    def blocks(self) -> bool:
        """PreferNoSchedule lowers a node's rank but never excludes it."""
        return self.effect != PREFER_NO_SCHEDULE

    @property
    def is_transient(self) -> bool:
        """Whether it marks a passing state of a node, not what the node is for."""
        key = self.key
        if key == labels.EKS_POOL:
            return self.value == "unschedulable"
        return key in _TRANSIENT_KEYS or key.startswith(_TRANSIENT_PREFIXES) or key.endswith(_TRANSIENT_SUFFIXES)

    @property
    def is_fargate(self) -> bool:
        """Whether it marks a node that EKS Fargate made for one pod."""
        return self.key == COMPUTE_TYPE and self.value in (None, FARGATE)

    @property
    def caution(self) -> str:
        """What tolerating it would mean, if that is rarely what anyone wants."""
        if self.is_transient:
            return (
                "it marks nodes that are unhealthy, cordoned, starting or going away, and "
                "tolerating it sends pods to them"
            )
        if self.is_fargate:
            return "each Fargate node is made for one pod, and takes no other"
        if self.key in _CONTROL_PLANE_KEYS:
            return "it guards the control plane, and tolerating it lets pods compete with the API server and etcd"
        if self.key == "CriticalAddonsOnly":
            return "it reserves nodes for system add-ons, and tolerating it lets pods crowd them"
        return ""

    def toleration(self, *, any_value: bool = False) -> Toleration:
        """Return the narrowest toleration that is sure to cover it."""
        if any_value or self.value is None:
            return Toleration(self.key, "Exists", "", self.effect or "")
        return Toleration(self.key, "Equal", self.value, self.effect or "")


CORDON = Taint(_NODE + "unschedulable", "", NO_SCHEDULE)


def parse_effect(text: str) -> str:
    """Read an effect in Kubernetes' spelling or a cloud's (`NO_SCHEDULE`)."""
    for effect in EFFECTS:
        if text.strip().replace("_", "").lower() == effect.lower():
            return effect
    raise FieldError(f"unknown effect {text!r}; {suggest(text, EFFECTS)}")


def make_taint(key: str, value: str | None, effect: str | None) -> Taint:
    """Return a taint whose parts have been checked."""
    if problem := labels.key_problem(key) or labels.value_problem(value or ""):
        raise FieldError(problem)
    return Taint(key, value, parse_effect(effect) if effect else None)


def parse_taint(text: str) -> Taint:
    """Read `key`, `key=value`, `key:Effect` or `key=value:Effect`."""
    rest, _, effect = text.partition(":")
    key, equals, value = rest.partition("=")
    return make_taint(key.strip(), value.strip() if equals else None, effect.strip())


class Toleration(Struct, frozen=True):
    """A pod's toleration. Empty parts match as Kubernetes defines."""

    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    @classmethod
    def of(cls, data: Any) -> Toleration:
        """Read a toleration. One that the API server could not decode tolerates nothing."""
        fields = as_map(data)
        parts = [fields.get(name) for name in ("key", "operator", "value", "effect")]
        if not all(part is None or isinstance(part, str) for part in parts):
            return cls(operator="invalid")
        key, operator, value, effect = (part or "" for part in parts)
        seconds = fields.get("tolerationSeconds")
        seconds = seconds if isinstance(seconds, int) else None
        return cls(key, operator or "Equal", value, effect, seconds)

    def data(self) -> dict[str, Any]:
        """Return it as it is written in a pod spec."""
        fields = {"key": self.key, "operator": self.operator, "value": self.value, "effect": self.effect}
        result: dict[str, Any] = {name: part for name, part in fields.items() if part}
        if self.seconds is not None:
            result["tolerationSeconds"] = self.seconds
        return result

    def __str__(self) -> str:
        value = None if self.operator == "Exists" else self.value
        return str(Taint(self.key or "every taint", value, self.effect))

    def tolerates(self, taint: Taint) -> Fit:
        """Whether it covers a taint; unknown if that hangs on a part that is not known."""
        if self.key and self.key != taint.key:
            return Fit.BLOCKED
        effect = _equal(self.effect, taint.effect) if self.effect else Fit.FITS
        if self.operator == "Exists":
            return effect
        if self.operator == "Equal" and self.key:
            return min(effect, _equal(self.value, taint.value))
        if self.operator in ("Gt", "Lt"):
            # These count only on clusters that turn the feature on.
            return min(effect, Fit.UNKNOWN)
        return Fit.BLOCKED

    def covers(self, other: Toleration) -> bool:
        """Whether it tolerates every taint that another does."""
        value = None if other.operator == "Exists" else other.value
        return self.tolerates(Taint(other.key, value, other.effect or None)) is Fit.FITS


def _equal(wanted: str, actual: str | None) -> Fit:
    if actual is None:
        return Fit.UNKNOWN
    return Fit.FITS if wanted == actual else Fit.BLOCKED


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> Fit:
    """Whether any of the tolerations covers a taint."""
    return max([Fit.BLOCKED, *[each.tolerates(taint) for each in tolerations]])


def given_tolerations(own: Sequence[Toleration], *, daemon: bool, host_network: bool) -> list[Toleration]:
    """Return the tolerations that the API server and the DaemonSet controller add to a pod."""
    given = [(name, NO_EXECUTE) for name in ("not-ready", "unreachable")]
    if daemon:
        given += [(name, NO_SCHEDULE) for name in _CONDITIONS]
        if host_network:
            given.append(("network-unavailable", NO_SCHEDULE))
    else:
        # The API server adds none where the pod has one with that key, whatever its value.
        keys = {each.key for each in own if each.effect in ("", NO_EXECUTE)}
        given = [(name, effect) for name, effect in given if not keys & {"", _NODE + name}]
    return [Toleration(_NODE + name, "Exists", "", effect) for name, effect in given]
