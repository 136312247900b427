"""Karpenter's NodePools, and the Provisioners that came before them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from placer.importers import node_classes
from placer.importers.imported import Imported, Importer, exact, known
from placer.importers.karpenter_caveats import located, of_object
from placer.kube import labels
from placer.kube.affinity import Requirement, Term, allowed_values, is_satisfiable, passing
from placer.kube.objects import identify
from placer.kube.paths import as_text, get
from placer.kube.resources import NODE_CLASSES
from placer.kube.taints import Fit
from placer.pools.instances import table as type_labels
from placer.pools.supply import Supply
from placer.pools.targets import Caveat
from placer.profile.fields import ProfileField
from placer.profile.model import Pool
from placer.profile.reader import read_amounts, read_count, read_min_values, read_requirements, read_taints

GROUP, KINDS = "karpenter.sh", ("NodePool", "Provisioner")
COMPANIONS = (*(f"{each.group}/{each.kind}" for each in NODE_CLASSES), f"{GROUP}/NodeOverlay")

_PREFIX_BY_CLASS = {
    "EC2NodeClass": type_labels.KARPENTER_AWS,
    "AWSNodeTemplate": type_labels.KARPENTER_AWS,
    "AKSNodeClass": type_labels.KARPENTER_AZURE,
}


class NodePools:
    """Reads NodePools among the objects that bear on them."""

    def __init__(self, items: Sequence[ProfileField], changing: Collection[tuple[str, str]] = ()) -> None:
        """`changing` has the kind and name of each object that is about to be applied."""
        self.items = [each for each in items if _kind(each) not in COMPANIONS]
        self._companions = {(_kind(each), _name(each)): each for each in items if _kind(each) in COMPANIONS}
        self._changing = changing

    def _of_kind(self, kind: str) -> list[ProfileField]:
        return [item for (own, _), item in self._companions.items() if own == f"{GROUP}/{kind}"]

    def node_class(self, item: ProfileField) -> ProfileField | None:
        """Return a NodePool's node class, if it is at hand."""
        return self._companions.get(class_of(item))

    def pool(self, item: ProfileField) -> Pool:
        """Return the pool of one NodePool or Provisioner."""
        name, spec, (holder, nodes) = item["metadata"]["name"].word(), item["spec"], _template(item)
        is_provisioner = item["kind"].text() == "Provisioner"
        found = self.node_class(item)
        node_class = node_classes.read(found) if found else node_classes.NodeClass()
        requirements = read_requirements(nodes["requirements"])
        requirements += _of_provider(_reference(item), requirements)
        settings = nodes["kubeletConfiguration" if is_provisioner else "kubelet"]
        replicas = read_count(spec["replicas"])
        supply = Supply(
            requirements=requirements,
            capacities=(node_class.capacity,) if node_class.capacity else (),
            min_nodes=replicas,
            max_nodes=replicas,
            limits=read_amounts(spec["limits"]["resources"] if is_provisioner else spec["limits"]),
            min_values=read_min_values(nodes["requirements"]),
            kubelet=node_classes.plain_kubelet(settings) if settings else node_class.kubelet,
        )
        may_recover = (_kind(item), name) in self._changing or class_of(item) in self._changing
        caveats = [each for own in filter(None, (item, found)) for each in of_object(own, may_recover=may_recover)]
        for each in node_class.requirements if found else ():
            if is_satisfiable((*supply.conditions().get(each.key, ()), each)):
                requirements += (each,)
            else:
                text = located(item, (), f"its node class offers no {each.key} that its requirements allow")
                caveats.append(Caveat(Fit.BLOCKED, text, "widen the requirements, or the node class's selector terms"))
        pool = Pool(
            name=name,
            labels={labels.PROVISIONER_POOL if is_provisioner else labels.KARPENTER_POOL: name},
            taints=exact(read_taints(nodes["taints"])),
            other_labels=known(holder["labels"].labels()),
            supply=replace(supply, requirements=requirements),
            where=item.where,
        )
        overlays = (each for each in self._of_kind("NodeOverlay") if _may_select(each, pool))
        return replace(pool, caveats=(*caveats, *(each for overlay in overlays for each in of_object(overlay))))


def _kind(item: ProfileField) -> str:
    identity = identify(item.value)
    return f"{identity.group}/{identity.kind}"


def _name(item: ProfileField) -> str:
    return identify(item.value).name


def _template(item: ProfileField) -> tuple[ProfileField, ProfileField]:
    """Return what holds the labels of a pool's nodes, and what holds their spec."""
    spec = item["spec"]
    is_provisioner = item["kind"].text() == "Provisioner"
    return (spec, spec) if is_provisioner else (spec["template"]["metadata"], spec["template"]["spec"])


def _reference(item: ProfileField) -> ProfileField:
    nodes = _template(item)[1]
    return nodes["providerRef"] or nodes["nodeClassRef"]


def class_of(item: ProfileField) -> tuple[str, str]:
    """Return the `group/Kind` and the name of a NodePool's node class. An old NodePool may give only the name."""
    reference = _reference(item)
    group = reference["group"].text() or reference["apiVersion"].text().partition("/")[0]
    kind = reference["kind"].text() or ("EC2NodeClass" if item["kind"].text() == "NodePool" else "")
    group = group or next((each.group for each in NODE_CLASSES if each.kind == kind), "")
    return f"{group}/{kind}", reference["name"].text()


def _may_select(overlay: ProfileField, pool: Pool) -> bool:
    own, fixed = pool.supply.conditions(), {**pool.other_labels, **known(dict(pool.labels))}
    asked = Supply(requirements=read_requirements(overlay["spec"]["requirements"])).conditions()
    return all(
        passing(term, fixed[key]) if key in fixed else is_satisfiable((*term, *own.get(key, ())))
        for key, term in asked.items()
    )


def read(items: Sequence[ProfileField], result: Imported) -> None:
    """Add the pool of each NodePool or Provisioner, and warn of what a profile cannot hold."""
    node_pools = NodePools(items)
    for item in node_pools.items:
        with item.blamed():
            pool = node_pools.pool(item)
            is_sized = _is_sized(pool.supply.requirements or ())
            name = result.define(
                replace(pool, caveats=()), "" if is_sized else "It names no cloud, so its nodes' sizes are not known."
            )
            for taint in read_taints(_template(item)[1]["startupTaints"]):
                result.startup_taints.setdefault(name, set()).add(taint.key)
                result.leave_out(name, taint, "it goes away once a node has started, and must not be tolerated")
            for caveat in pool.caveats:
                result.remark(name, f"the profile leaves this out: {caveat.text}", warning=True)


def _of_provider(node_class: ProfileField, requirements: Term) -> Term:
    """Return a requirement that every node meets and that says which cloud it is on, unless one says so already."""
    group = node_class["group"].text() or node_class["apiVersion"].text()
    prefix = (
        type_labels.EKS_AUTO
        if group.startswith("eks.amazonaws.com")
        else _PREFIX_BY_CLASS.get(node_class["kind"].text())
    )
    if not prefix or type_labels.prefix_among([each.key for each in requirements]):
        return ()
    return (Requirement(prefix + "family", "Exists"),)


def _is_sized(requirements: Term) -> bool:
    keys = [each.key for each in requirements]
    return bool(type_labels.prefix_among(keys) or allowed_values(requirements, labels.INSTANCE_TYPE_KEYS))


def _recognises(kind: str, item: ProfileField) -> bool:
    """A NodePool with a slip in its kind counts, or its pool would go missing."""
    is_own = as_text(get(item.value, ("apiVersion",))).startswith(f"{GROUP}/")
    return kind in (f"{GROUP}/{each}" for each in KINDS) or (
        is_own and get(item.value, ("spec", "template")) is not None
    )


IMPORTER = Importer("Karpenter NodePool or Provisioner", _recognises, read, COMPANIONS)
