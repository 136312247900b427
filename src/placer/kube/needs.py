"""What a pod asks of one node, whatever else runs."""

from __future__ import annotations

from placer.kube.affinity import Term, allowed_values, equalities, read_terms
from placer.kube.labels import OS_KEYS
from placer.kube.paths import as_list, as_text, get, text_map
from placer.kube.requests import requests
from placer.kube.sites import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Toleration, given_tolerations
from placer.kube.workloads import Workload
from placer.records import NamedTuple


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


class Needs(NamedTuple):
    """What a pod needs of one node, whatever else runs. Equal needs get equal verdicts."""

    constraints: Constraints
    tolerations: tuple[Toleration, ...] = ()
    requests: tuple[tuple[str, int], ...] = ()
    node_name: str = ""

    @classmethod
    def of(cls, workload: Workload) -> Needs:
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
