"""Turn a pool's instance types, requirements and capacities into the shapes that it can supply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from msgspec.structs import replace

from placer.kube import labels
from placer.kube.affinity import Requirement, allowed_values, generated, passing
from placer.kube.quantities import UNIT, spell
from placer.kube.taints import Fit
from placer.pools.instances import reserved, table
from placer.pools.instances import table as type_labels
from placer.pools.instances.table import Cloud, InstanceType
from placer.pools.supply import Capacity, Kubelet, Supply
from placer.pools.targets import Caveat, LabelValues, NodeTemplate

_GPU = "nvidia.com/gpu"
_NO_KNOWN_TYPE = Caveat(Fit.UNKNOWN, "no instance type that placer knows meets the pool's description")


class TemplateBuilder:
    """Makes one pool's shapes."""

    def __init__(self, common: NodeTemplate, supply: Supply, declared: Mapping[str, LabelValues]) -> None:
        """`common` is what all its nodes share, and `declared` the labels that the pool itself lists."""
        self._common = common
        self._supply = supply
        self._kubelet = supply.kubelet or Kubelet()
        self._declared = {key: values for key, values in declared.items() if type_labels.depends_on_type(key)}
        self._conditions = {key: own for key, own in supply.conditions().items() if type_labels.depends_on_type(key)}
        self._prefix = type_labels.prefix_among([*self._conditions, *self._declared])
        self._is_karpenter = any(any(declared.get(key, ())) for key in labels.KARPENTER_POOL_KEYS)
        self._is_openshift = labels.OPENSHIFT_OS in declared
        self._names = supply.instance_types
        if not self._names and len(supply.capacities) < 2:
            self._names = tuple(allowed_values(supply.requirements or (), labels.INSTANCE_TYPE_KEYS) or ())
        # With no names, requirements on a provider's labels choose among all of its cloud's types.
        is_open = not self._names and len(supply.capacities) < 2 and supply.requirements is not None
        self._cloud = type_labels.CLOUDS.get(self._prefix) if is_open else None

    def shapes(self) -> list[NodeTemplate]:
        """Return every shape. There is at least one."""
        capacities = self._supply.capacities or ({},)
        if not (self._names or self._cloud):
            return [self._sized(self._common, capacity) for capacity in capacities]
        if len(capacities) > 1:
            pairs = zip(map(table.lookup, self._names), capacities, strict=True)
            found = [self._shape(machine, capacity) for machine, capacity in pairs]
        else:
            found = [self._shape(machine, capacities[0]) for machine in self._machines()]
        return [each for each in found if each] or [
            replace(self._sized(self._common, capacities[0]), caveat=self._common.caveat or _NO_KNOWN_TYPE)
        ]

    def newcomers(self, requirements: Iterable[Requirement]) -> list[NodeTemplate]:
        """Return a shape for each type or family that a pod names, that no table lists and that the pool allows."""
        globs = [name.lower() for name in self._names if table.is_glob(name)]
        found = []
        for machine in self._unlisted(requirements) if globs or self._cloud else ():
            name = machine.name or f"{machine.facts['family']}.*"
            is_allowed = (
                any(fnmatchcase(name.lower(), glob) for glob in globs) if globs else machine.cloud is self._cloud
            )
            if is_allowed and (shape := self._shape(machine, (self._supply.capacities or ({},))[0])):
                doubt = Caveat(Fit.UNKNOWN, f"placer does not know the type {name}")
                found.append(replace(shape, caveat=shape.caveat or doubt))
        return found

    def _machines(self) -> Iterator[InstanceType]:
        if self._cloud:
            yield from table.listed(self._cloud).values()
            yield from self._unlisted(self._supply.requirements or ())
        for name in self._names:
            machines = table.matching(name) if table.is_glob(name) else [table.lookup(name)]
            yield from machines or [InstanceType(name="")]

    def _unlisted(self, requirements: Iterable[Requirement]) -> Iterator[InstanceType]:
        for each in requirements:
            if each.operator != "In":
                continue
            if each.key in (*labels.INSTANCE_TYPE_KEYS, type_labels.KARPENTER_AZURE + "name"):
                yield from (machine for machine in map(table.lookup, each.values) if not machine.is_listed)
            elif each.key == self._prefix + "family" and type_labels.CLOUDS.get(self._prefix) is Cloud.AWS:
                yield from filter(None, map(table.unlisted_aws_family, each.values))

    def _shape(self, machine: InstanceType, capacity: Capacity) -> NodeTemplate | None:
        """Return the shape of one type, or None if the pool's description rules the type out."""
        prefix = self._prefix or (type_labels.usual_prefix(machine.cloud) if self._is_karpenter else "")
        own = type_labels.of_type(machine, prefix)
        if not all(passing(conditions, [own[key]]) for key, conditions in self._conditions.items() if key in own):
            return None
        for key in [key for key, values in self._declared.items() if key in own and own[key] not in values]:
            if machine.name not in self._names:
                return None
            del own[key]  # Of a type that it names itself, the pool's own word holds.
        if overstated(machine, capacity):
            capacity = {}  # It describes another machine.
        amounts = reserved.allocatable(
            machine,
            is_openshift=self._is_openshift,
            is_windows=self._common.values(labels.OS) == ("windows",),
            most_pods=capacity.get("pods", 0) // UNIT or self._kubelet.max_pods,
            kubelet=self._supply.kubelet,
        )
        shape = replace(
            self._common,
            labels={**self._common.labels, **{key: (value,) for key, value in own.items()}},
            capacity={resource: amount.least for resource, amount in amounts.items()},
            ceiling={resource: amount.most for resource, amount in amounts.items()},
            machine=machine,
            untested=() if machine.name in self._names else tuple(key for key in self._conditions if key not in own),
        )
        if not machine.name:
            # A type that a pod can name has a shape of its own, listed or a newcomer.
            unnamed = {key: generated(key) for key in labels.INSTANCE_TYPE_KEYS}
            own_labels = {**shape.labels, **dict.fromkeys(unnamed, ())}
            shape = replace(shape, labels=own_labels, conditions={**shape.conditions, **unnamed})
        return self._sized(shape, capacity)

    def _sized(self, shape: NodeTemplate, capacity: Capacity) -> NodeTemplate:
        """Lay a declared capacity over a shape's, and mark one that the pool's limits leave no room for."""
        if self._kubelet.max_pods is not None:
            capacity = {"pods": self._kubelet.max_pods * UNIT, **capacity}
        if capacity:
            ceiling = {resource: most for resource, most in shape.ceiling.items() if resource not in capacity}
            shape = replace(shape, capacity={**shape.capacity, **capacity}, ceiling=ceiling)
        if self._kubelet.pods_per_core and (cpus := -(-whole_size(shape).get("cpu", 0) // UNIT)):
            most = self._kubelet.pods_per_core * cpus * UNIT
            least = min(most, shape.capacity.get("pods", reserved.USUAL_PODS * UNIT))
            bounds = {**shape.ceiling, "pods": least if "pods" in capacity else most}
            shape = replace(shape, capacity={**shape.capacity, "pods": least}, ceiling=bounds)
        is_limited = self._supply.limits and not self._common.caveat
        if is_limited and (resource := beyond(whole_size(shape), self._supply.limits)):
            left = spell(max(0, self._supply.limits[resource]))
            text = f"the pool's limits leave {resource} {left}, too little for {shape.instance_type or 'a node'}"
            return replace(shape, caveat=Caveat(Fit.BLOCKED, text))
        return shape


def overstated(machine: InstanceType, capacity: Capacity) -> str:
    """Return a resource of which a capacity gives more than a type can have, or ""."""
    most = {"cpu": machine.cpus * UNIT, "memory": machine.memory * reserved.MIB} if machine.is_listed else {}
    # A GPU can be shared out as several, and only AWS's table is sure to list every type that has one.
    if most and machine.cloud is Cloud.AWS and _GPU not in machine.devices:
        most[_GPU] = 0
    return next((resource for resource, amount in most.items() if capacity.get(resource, 0) > amount), "")


def whole_size(shape: NodeTemplate) -> Capacity:
    """Return what one node counts against its pool's limits."""
    return counted(shape.machine, shape.capacity)


def counted(machine: InstanceType | None, allocatable: Capacity) -> Capacity:
    """Return what a machine counts against limits: all of it, and not only what pods can use."""
    if machine is None or not machine.is_listed:
        return {**allocatable, "nodes": UNIT}
    return {**allocatable, "nodes": UNIT, "cpu": machine.cpus * UNIT, "memory": reserved.seen_memory(machine)}


def beyond(size: Capacity, limits: Capacity) -> str:
    """Return a resource of which one more node would take more than the limits leave, or ""."""
    for resource, left in limits.items():
        # Every node has some CPU and memory, whether or not the amount is known.
        if size.get(resource, 1 if resource in ("cpu", "memory") else 0) > max(0, left):
            return resource
    return ""
