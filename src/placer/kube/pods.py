"""What the scheduler sees of a pod."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from placer.kube import quantities
from placer.kube.affinity import Term, allowed_values, equalities, read_terms
from placer.kube.labels import OS_KEYS
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.sites import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Toleration, given_tolerations
from placer.kube.workloads import Container, Workload

Amounts = dict[str, int]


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


class Pod(NamedTuple):
    """Everything that decides where a pod can run. Equal pods get equal verdicts."""

    constraints: Constraints
    tolerations: tuple[Toleration, ...] = ()
    requests: tuple[tuple[str, int], ...] = ()
    node_name: str = ""

    @classmethod
    def of(cls, workload: Workload) -> Pod:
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


def requests(workload: Workload) -> Amounts:
    """Return what the scheduler reserves for a pod."""
    total = container_requests(workload.containers())
    if (route := workload.resources_route) and workload.is_sized:
        total = _add(total, _asked(get(workload.obj, route)))
    if whole := pod_level(workload):
        # A pod's limit is its request only where no container asks for that resource.
        limits = amounts(whole, "limits")
        exclusive = {name: limit for name, limit in limits.items() if quantities.is_exclusive(name)}
        total = {**limits, **total, **exclusive, **amounts(whole, "requests")}
    total = _add(total, amounts(workload.spec, "overhead"))
    return {name: quantities.as_scheduled(name, amount) for name, amount in total.items() if amount > 0}
