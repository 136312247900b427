"""What each volume claim is bound to, or could be."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from placer.kube import quantities
from placer.kube.admission import claimed_devices
from placer.kube.affinity import NODE_NAME, Requirement, Term, read_term
from placer.kube.devices import DeviceNeeds, Devices
from placer.kube.labels import ZONE
from placer.kube.nodes import Node, meets
from placer.kube.objects import Object, identify
from placer.kube.paths import EACH_ITEM, as_list, as_map, as_text, find, get, text_map
from placer.kube.pod_fields import OLD_CLASS
from placer.kube.pod_info import Disk, read_selector, selects
from placer.scheduler.cluster_state import ClusterState, PodSet
from placer.scheduler.reasons import Cause, Reason

STORAGE = "storage.k8s.io"
SELECTED_NODE = "volume.kubernetes.io/selected-node"

_BETA = "failure-domain.beta.kubernetes.io/"
_ZONE_LABELS = (ZONE, "topology.kubernetes.io/region", _BETA + "zone", _BETA + "region")
_DEFAULT_CLASS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_WAS_BOUND = "pv.kubernetes.io/bind-completed"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_PORTWORX = "pxd.portworx.com"
_IN_TREE = {
    "awsElasticBlockStore": ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "gcePersistentDisk": ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    "azureDisk": ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    "cinder": ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
    "portworxVolume": ("kubernetes.io/portworx-volume", _PORTWORX),
}
"""For each built-in kind of disk, its provisioner and the driver that stands in for it."""
_DRIVERS = dict(_IN_TREE.values())
_ZONAL = frozenset(_DRIVERS.values()) - {_PORTWORX}


class Volume(Struct, frozen=True, kw_only=True, eq=False):
    """A volume, and the nodes that can mount it."""

    name: str
    terms: tuple[Term, ...] | None = None
    zones: tuple[Requirement, ...] = ()
    """From its labels, which bind only nodes that have a zone or region."""
    driver: str = ""

    def reaches(self, node: Node) -> bool:
        """Whether a node can mount it."""
        labels = node.labels
        if self.zones and any(key in labels for key in _ZONE_LABELS):
            for each in self.zones:
                current = each.key.replace(_BETA, "topology.kubernetes.io/")
                if not each.matches(labels.get(each.key, labels.get(current))):
                    return False
        return self.terms is None or any(meets(node, term) for term in self.terms)

    def __str__(self) -> str:
        terms = [(*self.zones, *term) for term in self.terms or ((),)]
        return " or ".join(" and ".join(map(str, term)) for term in terms)


class Claim(Struct, frozen=True, kw_only=True, eq=False):
    """A claim that pods mount, or a disk that they name themselves.

    One with neither a volume, candidates nor supply never binds.
    """

    name: str
    volume: Volume | None = None
    candidates: Sequence[Volume] = ()
    """Unclaimed volumes that suit it, smallest first."""
    supply: Volume | None = None
    """Where its class can make a new volume."""
    topology_keys: tuple[str, ...] = ()
    """The labels in which the nodes that can mount a new volume agree."""
    storage_class: str = ""
    is_immediate: bool = False
    """Whether it binds without regard to the pod."""
    is_per_pod: bool = False
    modes: tuple[str, ...] = ()
    driver: str = ""
    selected_node: str = ""
    """The only node that it accepts until its new volume is made."""
    problem: Reason | None = None
    doubt: Reason | None = None


def _amount(value: object) -> int:
    return quantities.parse(value) or 0


def _annotation(data: Object, key: str) -> object:
    return get(data, ("metadata", "annotations", key))


def _volume(data: Object) -> Volume:
    spec, labels = as_map(data.get("spec")), text_map(get(data, ("metadata", "labels")))
    terms = get(spec, ("nodeAffinity", "required", "nodeSelectorTerms"))
    built_in = next((driver for key, (_, driver) in _IN_TREE.items() if key in spec), "")
    return Volume(
        name=identify(data).name,
        terms=None if terms is None else tuple(map(read_term, as_list(terms))),
        zones=tuple(Requirement(key, "In", tuple(labels[key].split("__"))) for key in _ZONE_LABELS if labels.get(key)),
        driver=as_text(get(spec, ("csi", "driver"))) or built_in,
    )


def _suits(volume: Object, claim: Object, storage_class: str) -> bool:
    has, wants = as_map(volume.get("spec")), as_map(claim.get("spec"))
    return (
        as_text(_annotation(volume, OLD_CLASS) or has.get("storageClassName")) == storage_class
        and as_text(has.get("volumeAttributesClassName")) == as_text(wants.get("volumeAttributesClassName"))
        and _amount(get(has, ("capacity", "storage"))) >= _amount(get(wants, ("resources", "requests", "storage")))
        and all(mode in as_list(has.get("accessModes")) for mode in as_list(wants.get("accessModes")))
        and (has.get("volumeMode") or "Filesystem") == (wants.get("volumeMode") or "Filesystem")
        and selects(read_selector(wants.get("selector")) or (), text_map(get(volume, ("metadata", "labels"))))
    )


def _tied(claim: Claim, node: str) -> Claim:
    """Return a claim whose volume is being made for one node, if one is given."""
    if not node or claim.supply is None:
        return claim
    terms = tuple((*term, Requirement(NODE_NAME, "In", (node,), is_field=True)) for term in claim.supply.terms or ((),))
    return replace(claim, candidates=(), supply=replace(claim.supply, terms=terms), selected_node=node)


class Claims:
    """Looks up the claims of pods."""

    def __init__(self, cluster_state: ClusterState) -> None:
        self._cluster_state = cluster_state
        self._named: dict[tuple[str, str], Claim] = {}
        self._of: dict[PodSet, list[Claim]] = {}
        self._disks: dict[tuple[str, str], Claim] = {}
        self._limits: dict[str, dict[str, int]] = {}
        self._devices: dict[PodSet, DeviceNeeds | None] = {}
        self._catalog: Devices | None = None

    def of(self, pod_set: PodSet) -> list[Claim]:
        """Return all that each of some pods mounts."""
        if pod_set not in self._of:
            named = [self.named(pod_set.owner.namespace, name) for name in dict.fromkeys(pod_set.pod.claims)]
            own = [replace(self._read(each), is_per_pod=True) for each in pod_set.pod.claim_templates]
            disks = dict.fromkeys(self._disk(each) for each in pod_set.pod.disks if each.kind in _IN_TREE)
            self._of[pod_set] = [*named, *own, *disks]
        return self._of[pod_set]

    def devices(self, pod_set: PodSet) -> DeviceNeeds | None:
        """Return the devices that each of some pods needs. All that it returns are of one catalog."""
        if pod_set not in self._devices:
            needs = pod_set.pod.needs
            if found := claimed_devices(self._cluster_state, pod_set.workload, needs):
                self._catalog = self._catalog or found.catalog
                found = self._catalog.needs(pod_set.workload, needs.requests)
            self._devices[pod_set] = found
        return self._devices[pod_set]

    def _disk(self, disk: Disk) -> Claim:
        _, driver = _IN_TREE[disk.kind]
        claim = Claim(name="", volume=Volume(name="", driver=driver), driver=driver)
        return self._disks.setdefault((disk.kind, disk.name), claim)

    def named(self, namespace: str, name: str) -> Claim:
        """Return a claim by name. Applying one again does not unbind it."""
        if (namespace, name) not in self._named:
            key = ("", "PersistentVolumeClaim", namespace, name)
            data = (applied := self._cluster_state.find(*key)) and (self._cluster_state.snapshot.find(*key) or applied)
            self._named[namespace, name] = self._read(data) if data else self._lacking(name, "PersistentVolumeClaim")
        return self._named[namespace, name]

    def _lacking(self, name: str, kind: str, own_name: str = "") -> Claim:
        what = f"{kind} {own_name}, of claim {name}," if own_name else f"{kind} {name}"
        if self._cluster_state.listed(STORAGE if kind == "StorageClass" else "", kind):
            fix = f"create the {kind}, or correct the name"
            return Claim(name=name, problem=Reason(Cause.VOLUME_UNBOUND, f"{what} does not exist", fix))
        doubt = Reason(Cause.VOLUME_UNBOUND, f"{what} is not in the input", f"add the cluster's {kind}s to --cluster")
        return Claim(name=name, volume=Volume(name=""), doubt=doubt)

    def _read(self, data: Object) -> Claim:
        name, spec = identify(data).name, as_map(data.get("spec"))
        modes = tuple(map(as_text, as_list(spec.get("accessModes"))))
        bound = as_text(spec.get("volumeName"))
        found = self._cluster_state.find("", "PersistentVolume", "", bound)
        volume = _volume(found) if found else None
        # The pods that mount it already keep its volume attached, whatever is wrong with it.
        claim = Claim(name=name, modes=modes, driver=volume.driver if volume else "")
        if problem := self._problem(data, found):
            return replace(claim, problem=problem)
        if volume:
            return replace(claim, volume=volume)
        return replace(self._lacking(name, "PersistentVolume", bound) if bound else self._unbound(data), modes=modes)

    def _problem(self, claim: Object, volume: Object | None) -> Reason | None:
        """Return why no new pod can mount a claim, given the volume that it names."""
        identity, bound = identify(claim), get(claim, ("spec", "volumeName"))
        if get(claim, ("metadata", "deletionTimestamp")):
            message = f"claim {identity.name} is being deleted"
            return Reason(Cause.VOLUME_UNBOUND, message, "create it anew once it is gone")
        if volume and identity.namespace and self._is_anothers(volume, claim):
            message = f"volume {bound}, of claim {identity.name}, is kept for another claim, or an earlier one"
            return Reason(Cause.VOLUME_UNBOUND, message, "if that one is gone, remove the volume's claimRef")
        is_lost = get(claim, ("status", "phase")) == "Lost" or (not bound and _annotation(claim, _WAS_BOUND))
        # Its controller binds it again once the volume is back.
        if is_lost and not volume:
            message = f"claim {identity.name} has lost its volume"
            return Reason(Cause.VOLUME_UNBOUND, message, f"restore that, or create the claim anew without {_WAS_BOUND}")
        return None

    def _is_anothers(self, volume: Object, claim: Object) -> bool:
        live, identity = self._cluster_state.live(identify(volume)), identify(claim)
        # An apply leaves a field that the manifest does not have.
        holder = as_map(as_map(volume.get("spec")).get("claimRef", get(live, ("spec", "claimRef"))))
        return bool(holder) and (
            (holder.get("namespace") or identity.namespace, holder.get("name")) != (identity.namespace, identity.name)
            or len({as_text(holder.get("uid")), as_text(get(claim, ("metadata", "uid")))} - {""}) > 1
            or get(live, ("status", "phase")) in ("Released", "Failed")
        )

    def class_name(self, claim: Object) -> str | None:
        """Return the name of a claim's class: empty for none, and None if the default is not known."""
        name = _annotation(claim, OLD_CLASS) or get(claim, ("spec", "storageClassName"))
        if name is not None:
            return as_text(name)
        defaults = [
            each
            for each in self._cluster_state.all(STORAGE, "StorageClass")
            if any(_annotation(each, key) == "true" for key in _DEFAULT_CLASS)
        ]
        if defaults:
            return identify(max(defaults, key=lambda each: as_text(get(each, ("metadata", "creationTimestamp"))))).name
        return "" if self._cluster_state.listed(STORAGE, "StorageClass") else None

    def _unbound(self, data: Object) -> Claim:
        identity, class_name = identify(data), self.class_name(data)
        if class_name is None:
            return self._lacking(identity.name, "StorageClass", "(the default)")
        own = self._cluster_state.find(STORAGE, "StorageClass", "", class_name) or {}
        suitable = [(each, volume) for each, volume in self._unclaimed if _suits(each, data, class_name)]
        holders = [(get(each, ("spec", "claimRef")), volume) for each, volume in suitable]
        for holder, volume in holders:
            if holder and (get(holder, ("namespace",)), get(holder, ("name",))) == (identity.namespace, identity.name):
                return Claim(name=identity.name, volume=volume, driver=volume.driver)
        claim = Claim(
            name=identity.name,
            candidates=[volume for holder, volume in holders if not holder],
            storage_class=class_name,
            is_immediate=own.get("volumeBindingMode") != "WaitForFirstConsumer",
        )
        if own.get("provisioner") not in (None, _NO_PROVISIONER):
            return _tied(self._supplied(claim, own), as_text(_annotation(data, SELECTED_NODE)))
        if class_name and not own and not claim.candidates:
            return self._lacking(claim.name, "StorageClass", class_name)
        if not self._cluster_state.listed("", "PersistentVolume") and not claim.candidates:
            return self._lacking(claim.name, "PersistentVolume", "(any that is free)")
        return claim

    def _supplied(self, claim: Claim, storage_class: Object) -> Claim:
        provisioner = as_text(storage_class["provisioner"])
        driver = _DRIVERS.get(provisioner, provisioner)
        terms = tuple(
            tuple(Requirement.of({**as_map(each), "operator": "In"}) for each in as_list(expressions))
            for _, expressions in find(storage_class, ("allowedTopologies", EACH_ITEM, "matchLabelExpressions"))
        )
        keys = self._topology_keys(claim.storage_class, driver) or tuple(each.key for term in terms for each in term)
        if not keys and (driver in _ZONAL or not claim.is_immediate):
            keys = (ZONE,)
        doubt = None
        if get(self._cluster_state.find(STORAGE, "CSIDriver", "", driver), ("spec", "storageCapacity")) is True:
            message = f"driver {driver} limits claim {claim.name} by its free storage, which placer does not model"
            fix = "compare the claim with `kubectl get csistoragecapacities -A`"
            doubt = Reason(Cause.VOLUME_UNBOUND, message, fix)
        supply = Volume(name="", terms=terms or None, driver=driver)
        return replace(claim, supply=supply, topology_keys=tuple(dict.fromkeys(keys)), driver=driver, doubt=doubt)

    def _topology_keys(self, class_name: str, driver: str) -> tuple[str, ...]:
        """Go by a volume that the class has made, or else by what the driver says of a node."""
        if class_name in self._samples:
            sample = _volume(self._samples[class_name])
            return tuple(each.key for term in (sample.zones, *(sample.terms or ())[:1]) for each in term)
        own = (each for _, each in self._drivers if each.get("name") == driver)
        return tuple(map(as_text, as_list(next(own, {}).get("topologyKeys"))))

    @cached_property
    def _samples(self) -> dict[str, Object]:
        volumes = self._cluster_state.all("", "PersistentVolume")
        return {as_text(get(each, ("spec", "storageClassName"))): each for each in volumes}

    @cached_property
    def _drivers(self) -> list[tuple[str, Object]]:
        nodes = self._cluster_state.all(STORAGE, "CSINode")
        return [(identify(each).name, as_map(own)) for each in nodes for own in as_list(get(each, ("spec", "drivers")))]

    @cached_property
    def _unclaimed(self) -> list[tuple[Object, Volume]]:
        claims = [
            *self._cluster_state.snapshot.all("", "PersistentVolumeClaim"),
            *self._cluster_state.all("", "PersistentVolumeClaim"),
        ]
        named = {as_text(get(each, ("spec", "volumeName"))) for each in claims}
        free = [
            each
            for each in self._cluster_state.all("", "PersistentVolume")
            if identify(each).name not in named
            and get(each, ("status", "phase")) in (None, "Available", "Pending")
            and not get(each, ("metadata", "deletionTimestamp"))
        ]
        free.sort(key=lambda each: _amount(get(each, ("spec", "capacity", "storage"))))
        return [(each, _volume(each)) for each in free]

    def limits(self, driver: str) -> dict[str, int]:
        """Return how many of a driver's volumes each node can attach, where it says."""
        if driver not in self._limits:
            entries = ((node, each) for node, each in self._drivers if each.get("name") == driver)
            own = ((node, get(each, ("allocatable", "count"))) for node, each in entries)
            self._limits[driver] = {node: limit for node, limit in own if isinstance(limit, int)}
            self._limits[driver] |= dict.fromkeys(self.nodes_without(driver), 0)
        return self._limits[driver]

    def nodes_without(self, driver: str) -> set[str]:
        """Return the nodes that lack a driver, if it asks the scheduler to avoid those."""
        spec = as_map(get(self._cluster_state.find(STORAGE, "CSIDriver", "", driver), ("spec",)))
        if spec.get("preventPodSchedulingIfMissing") is not True or not self._cluster_state.listed(STORAGE, "CSINode"):
            return set()
        return self._cluster_state.tenants.keys() - self.nodes_with(driver)

    def nodes_with(self, driver: str) -> list[str]:
        """Return the nodes that have a driver."""
        return [node for node, each in self._drivers if each.get("name") == driver]

    @cached_property
    def attachments(self) -> dict[str, list[Object]]:
        """The VolumeAttachments of each volume."""
        found: dict[str, list[Object]] = {}
        for each in self._cluster_state.snapshot.all(STORAGE, "VolumeAttachment"):
            if name := as_text(get(each, ("spec", "source", "persistentVolumeName"))):
                found.setdefault(name, []).append(each)
        return found
