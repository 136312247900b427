"""What the scheduler sees of a pod."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from msgspec import Struct

from placer.core.errors import FieldError
from placer.core.locations import ResourceId, dotted
from placer.kube import kinds, pod_fields
from placer.kube.affinity import REQUIRED, Requirement, Term, allowed_values, equalities, read_terms
from placer.kube.labels import OS_KEYS
from placer.kube.objects import Object, identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.requests import as_held, requests
from placer.kube.taints import Toleration, given_tolerations
from placer.kube.validation import unreadable
from placer.kube.workloads import Workload

if TYPE_CHECKING:
    from placer.kube.devices import DeviceNeeds

Selector = Term | None
"""A label selector. None selects nothing, and one without requirements selects everything."""
ANY_ADDRESS = "0.0.0.0"
DEFAULT_SCHEDULER = "default-scheduler"
_SIZE_FIELDS = pod_fields.about(pod_fields.Topic.SIZE)
_MOST_SPECS = 1024
_Part = TypeVar("_Part")


class Constraints(NamedTuple):
    """A pod's nodeSelector and required node affinity."""

    selector: Term = ()
    terms: tuple[Term, ...] | None = None

    @classmethod
    def of(cls, workload: Workload) -> Constraints:
        """Read a workload's constraints."""
        selector = workload.field(SELECTOR)
        return cls(equalities(text_map(selector)) if selector else (), read_terms(workload.field(AFFINITY)))

    def alternatives(self) -> list[Term]:
        """Return each whole set of requirements under which a node passes."""
        if self.terms is None:
            return [self.selector]
        return [self.selector + term for term in self.terms if term]

    def implies(self, key: str, value: str) -> bool:
        """Whether every node that passes has this label."""
        if not self.selector and self.terms is None:
            return False
        allowed = [allowed_values(each, (key,)) for each in self.alternatives()]
        return [value] in allowed and all(each in ([value], []) for each in allowed)

    def allowed(self, keys: tuple[str, ...]) -> list[str] | None:
        """Return the only values that a label can have on a node that passes, if there is a list."""
        values: list[str] = []
        for each in self.alternatives():
            if (allowed := allowed_values(each, keys)) is None:
                return None
            values += allowed
        return list(dict.fromkeys(values))


class NodeRequirements(Struct, frozen=True):
    """What a pod needs of one node, whatever else runs. Equal needs get equal verdicts."""

    constraints: Constraints
    tolerations: tuple[Toleration, ...] = ()
    requests: tuple[tuple[str, int], ...] = ()
    node_name: str = ""
    is_admitted: bool = False
    """Whether the cluster has the pod already, so that admission adds nothing more."""
    devices: DeviceNeeds | None = None
    """What it claims, once that has been looked up."""

    @classmethod
    def of(cls, workload: Workload) -> NodeRequirements:
        """Read a workload as the pod that it will become."""
        spec, own = workload.spec, own_tolerations(workload)
        given = given_tolerations(own, daemon=workload.is_daemon, host_network=spec.get("hostNetwork") is True)
        return cls(
            Constraints.of(workload),
            (*own, *given),
            tuple(sorted(requests(workload).items())),
            as_text(spec.get("nodeName")),
        )


def own_tolerations(workload: Workload) -> list[Toleration]:
    """Return the tolerations that the manifest lists."""
    return [Toleration.of(each) for each in as_list(workload.field(TOLERATIONS))]


def operating_system(workload: Workload) -> str | None:
    """Return the OS that a pod asks for, if it asks for one."""
    allowed = Constraints.of(workload).allowed(OS_KEYS) or []
    return as_text(get(workload.spec, ("os", "name"))) or (allowed[0] if len(allowed) == 1 else None)


# The parts of a pod that depend on other pods: ports, claims, pod affinity and spread.


class HostPort(Struct, frozen=True):
    """A port of the node that a pod takes for itself."""

    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS


class PodTerm(Struct, frozen=True):
    """The pods that a pod must, or must not, share a topology domain with."""

    topology_key: str
    selector: Selector
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector = None
    """With neither this nor `namespaces`, the term is about the pod's own namespace."""


class Spread(Struct, frozen=True):
    """One of a pod's topologySpreadConstraints."""

    topology_key: str
    max_skew: int
    selector: Selector
    is_required: bool = True
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


def read_selector(data: Any) -> Selector:
    """Read `matchLabels` and `matchExpressions`."""
    if not isinstance(data, dict):
        return None
    expressions = tuple(map(Requirement.of, as_list(data.get("matchExpressions"))))
    return equalities(text_map(data.get("matchLabels"))) + expressions


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    """Whether some labels pass a selector."""
    return selector is not None and all(each.matches(labels.get(each.key)) for each in selector)


def _selector_with_keys(item: dict[str, Any], labels: Mapping[str, str]) -> Selector:
    """Add the requirements that `matchLabelKeys` and `mismatchLabelKeys` take from the pod's own labels."""
    selector = read_selector(item.get("labelSelector"))
    if selector is None:
        return None
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        keys = map(as_text, as_list(item.get(field)))
        selector += tuple(Requirement(key, operator, (labels[key],)) for key in keys if key in labels)
    return selector


def _whole(value: Any, default: int) -> int:
    return value if isinstance(value, int) and not isinstance(value, bool) else default


def pod_term(item: dict[str, Any], labels: Mapping[str, str]) -> PodTerm:
    """Read one term of a pod with these labels."""
    return PodTerm(
        topology_key=as_text(item.get("topologyKey")),
        selector=_selector_with_keys(item, labels),
        namespaces=tuple(map(as_text, as_list(item.get("namespaces")))),
        namespace_selector=read_selector(item.get("namespaceSelector")),
    )


def required_terms(rules: Any, labels: Mapping[str, str]) -> tuple[PodTerm, ...]:
    """Read the required terms of a `podAffinity` or `podAntiAffinity`, for a pod with these labels."""
    return tuple(pod_term(as_map(item), labels) for item in as_list(as_map(rules).get(REQUIRED[1])))


def spread(spec: dict[str, Any], labels: Mapping[str, str]) -> tuple[Spread, ...]:
    """Read the spread constraints of a pod with these labels."""
    return tuple(
        Spread(
            topology_key=as_text(item.get("topologyKey")),
            max_skew=_whole(item.get("maxSkew"), 1),
            selector=_selector_with_keys(item, labels),
            is_required=item.get("whenUnsatisfiable") != "ScheduleAnyway",
            min_domains=_whole(item.get("minDomains"), 1),
            honours_affinity=item.get("nodeAffinityPolicy") != "Ignore",
            honours_taints=item.get("nodeTaintsPolicy") == "Honor",
        )
        for item in map(as_map, as_list(spec.get("topologySpreadConstraints")))
    )


def host_ports(workload: Workload) -> tuple[HostPort, ...]:
    """Return the ports that a pod holds while it runs. On the host's network, that is all of them."""
    on_host = workload.spec.get("hostNetwork") is True
    found = []
    for container in workload.containers():
        if container.is_init and container.data.get("restartPolicy") != "Always":
            continue
        for item in map(as_map, as_list(container.data.get("ports"))):
            port = _whole(item.get("hostPort"), 0) or (_whole(item.get("containerPort"), 0) if on_host else 0)
            if port > 0:
                protocol, address = as_text(item.get("protocol")), as_text(item.get("hostIP"))
                found.append(HostPort(port, protocol or "TCP", address or ANY_ADDRESS))
    return tuple(found)


def claims(volumes: Iterable[Any]) -> tuple[str, ...]:
    """Return the names of the claims that a pod mounts."""
    names = (as_text(get(each, ("persistentVolumeClaim", "claimName"))) for each in volumes)
    return tuple(filter(None, names))


def claim_templates(volumes: Iterable[Any]) -> tuple[Object, ...]:
    """Return the claims that Kubernetes makes for each pod with these volumes, named as their volumes are."""
    found = []
    for each in volumes:
        if spec := get(template := get(each, ("ephemeral", "volumeClaimTemplate")), ("spec",)):
            old_class = get(template, ("metadata", "annotations", pod_fields.OLD_CLASS))
            spec = {**as_map(spec), "storageClassName": old_class} if old_class else spec
            found.append({"metadata": {"name": as_text(each.get("name"))}, "spec": spec})
    return tuple(found)


def _own_volumes(workload: Workload) -> list[Any]:
    """Return a pod's volumes, but for those whose place a StatefulSet's claim template takes."""
    templates = as_list(get(workload.obj, ("spec", "volumeClaimTemplates")))
    names = [get(each, ("metadata", "name")) for each in templates]
    return [each for each in as_list(workload.spec.get("volumes")) if get(each, ("name",)) not in names]


class Disk(Struct, frozen=True):
    """A disk that a pod names in its own volumes."""

    kind: str
    name: str
    is_shareable: bool


def disks(volumes: Iterable[Any]) -> tuple[Disk, ...]:
    """Return the disks among some volumes. An EBS volume is never shared, and some others only for reading."""
    sources = (
        (kind, as_map(source)) for each in volumes for kind, source in as_map(each).items() if kind in pod_fields.DISKS
    )
    return tuple(
        Disk(
            kind,
            "/".join(as_text(source.get(key)) or kind for key in pod_fields.DISKS[kind]),
            kind not in pod_fields.EXCLUSIVE_DISKS
            or (source.get("readOnly") is True and kind != "awsElasticBlockStore"),
        )
        for kind, source in sources
    )


def clash(own: Iterable[Disk], others: tuple[Disk, ...]) -> bool:
    """Whether two pods' disks keep them off one node."""
    return any(
        (one.kind, one.name) == (other.kind, other.name) and not (one.is_shareable and other.is_shareable)
        for one in own
        for other in others
    )


# The whole pod, from a manifest or from a cluster.


def as_workload(pod: Object, owner: ResourceId) -> Workload:
    """Read a cluster's Pod as a workload of its owner."""
    return Workload(pod, owner, kinds.BUILT_IN["", "Pod"][0], ("spec",))


class PodSize(NamedTuple):
    """What a pod takes from its node."""

    requests: tuple[tuple[str, int], ...]
    ports: tuple[HostPort, ...]


class LiveParts:
    """Reads each distinct part of a cluster's pods once. A cluster holds their equal parts as one object."""

    def __init__(self) -> None:
        self._sizes: dict[Hashable, PodSize] = {}
        self._distinct: dict[PodSize, PodSize] = {}
        self._parts: dict[Hashable, Any] = {}

    def size(self, pod: Object) -> PodSize:
        """Return what a pod holds now, which during a resize its spec does not say. Equal sizes are one object."""
        key = (*map(id, map(pod["spec"].get, _SIZE_FIELDS)), *map(id, map(pod["status"].get, pod_fields.RESIZE)))
        if key not in self._sizes:
            if fault := next(unreadable(as_workload(pod, identify(pod))), None):
                raise FieldError(f"{dotted(fault.route)} {fault.problem}; {fault.fix}", fault.route)
            held = as_workload(as_held(pod), identify(pod))
            size = PodSize(tuple(sorted(requests(held).items())), host_ports(held))
            self._sizes[key] = self._distinct.setdefault(size, size)
        return self._sizes[key]

    def needs(self, pod: Workload) -> NodeRequirements:
        """Return a pod's needs as they stand, and on any node, since its successor is not bound to the same one."""
        spec = pod.spec
        constraints = self._once(Constraints.of, pod, id(spec.get(SELECTOR)), id(spec.get(AFFINITY)))
        tolerations = self._once(_listed_tolerations, pod, id(spec.get(TOLERATIONS)))
        return NodeRequirements(constraints, tolerations, self.size(pod.obj).requests, is_admitted=True)

    def _once(self, read: Callable[[Workload], _Part], pod: Workload, *parts: int) -> _Part:
        key = (read, *parts)
        if key not in self._parts:
            self._parts[key] = read(pod)
        return cast(_Part, self._parts[key])


def _listed_tolerations(pod: Workload) -> tuple[Toleration, ...]:
    return tuple(own_tolerations(pod))


class BySpec(Generic[_Part]):
    """Reads something of a workload's spec once for all that have the same. Many Jobs differ only in their names."""

    def __init__(self, read: Callable[[Workload], _Part]) -> None:
        self._read = read
        self._known: dict[str, _Part] = {}

    def __call__(self, workload: Workload) -> _Part:
        """Return it. Only Pods and Jobs come in such numbers."""
        if (workload.identity.group, workload.identity.kind) not in (("", "Pod"), ("batch", "Job")):
            return self._read(workload)
        if workload.spec_text not in self._known:
            if len(self._known) == _MOST_SPECS:
                self._known.clear()
            self._known[workload.spec_text] = self._read(workload)
        return self._known[workload.spec_text]


class PodInfo(Struct, frozen=True, kw_only=True):
    """All that scheduling reads of a pod. `pod_fields` lists the fields that it comes from."""

    needs: NodeRequirements
    labels: Mapping[str, str]
    ports: tuple[HostPort, ...]
    claims: tuple[str, ...]
    """The names of the PersistentVolumeClaims among its volumes."""
    claim_templates: tuple[Object, ...]
    """Claims that are made anew for each pod."""
    disks: tuple[Disk, ...]
    device_claims: tuple[str, ...]
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    spread: tuple[Spread, ...]
    priority: int
    """Set by admission from the class, so a manifest seldom has it."""
    preempts: bool
    priority_class: str
    runtime_class: str
    scheduler: str
    gates: tuple[str, ...]

    @classmethod
    def of(cls, workload: Workload, live: LiveParts | None = None, needs: NodeRequirements | None = None) -> PodInfo:
        """Read a workload as the pod that it will become, or with `live`, a cluster's Pod as it is."""
        spec, labels = workload.spec, workload.pod_labels
        affinity = as_map(workload.field(AFFINITY))
        volumes = _own_volumes(workload) if spec.get("volumes") else ()
        return cls(
            needs=needs or (live.needs(workload) if live else NodeRequirements.of(workload)),
            labels=labels,
            ports=live.size(workload.obj).ports if live else host_ports(workload),
            claims=claims(volumes),
            claim_templates=claim_templates(volumes),
            disks=disks(volumes),
            device_claims=tuple(workload.device_claims()),
            affinity=required_terms(affinity.get("podAffinity"), labels),
            anti_affinity=required_terms(affinity.get("podAntiAffinity"), labels),
            spread=spread(spec, labels),
            priority=_whole(spec.get("priority"), 0),
            preempts=spec.get("preemptionPolicy") != "Never",
            priority_class=as_text(spec.get("priorityClassName")),
            runtime_class=as_text(spec.get("runtimeClassName")),
            scheduler=as_text(spec.get("schedulerName")) or DEFAULT_SCHEDULER,
            gates=tuple(as_text(get(each, ("name",))) for each in as_list(spec.get("schedulingGates"))),
        )
