"""What an object that a pod names adds to it, and how it can refuse one or be missing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import Route
from placer.kube import quantities
from placer.kube.affinity import Term, equalities
from placer.kube.objects import Context
from placer.kube.paths import as_list, as_map, text_map
from placer.kube.pod_info import (
    Constraints,
    NodeRequirements,
)
from placer.kube.pod_spec_paths import SELECTOR
from placer.kube.requests import amounts
from placer.kube.taints import Toleration
from placer.kube.validation import Mend, has_placeholder
from placer.kube.workloads import Workload

PRIORITY = ("scheduling.k8s.io", "PriorityClass")
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Refusal(Struct, frozen=True):
    """A reason for which the pod would never be created, or never be let out of its queue."""

    route: Route
    problem: str
    fix: str
    mend: Mend | None = None
    is_from_queue: bool = False
    is_final: bool = False
    """Whether it holds whatever else is not known of the pod."""
    unless: str = ""
    """What placer cannot see, and that would let the pod through. Empty if it is sure."""

    @property
    def text(self) -> str:
        """The problem, with its condition."""
        return f"{self.problem}, unless {self.unless}" if self.unless else self.problem


class Addition(Struct, frozen=True):
    """The selector, tolerations and overhead that an object gives to pods."""

    giver: str
    selector: Mapping[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    overhead: Mapping[str, int] = {}
    unless: str = ""
    """Why it may not be added after all."""
    terms: tuple[Term, ...] | None = None
    """Required node affinity, for a pod that has none."""

    @property
    def narrows(self) -> bool:
        """Whether it keeps a pod off some nodes."""
        return bool(self.selector or self.terms)

    @property
    def is_empty(self) -> bool:
        """Whether it adds nothing."""
        return not (self.narrows or self.tolerations or self.overhead)

    def clashes(self, needs: NodeRequirements) -> dict[str, str]:
        """Return the entries of a pod's nodeSelector to which this gives another value."""
        selected = {each.key: each.values[0] for each in needs.constraints.selector}
        return {key: selected[key] for key, value in self.selector.items() if selected.get(key, value) != value}

    def refusals(self, needs: NodeRequirements, workload: Workload) -> Iterator[Refusal]:
        """Yield a refusal for each clash."""
        route = workload.field_route(SELECTOR) or workload.route
        for key, own in self.clashes(needs).items():
            given = f"{key}={self.selector[key]}"
            problem = f"it selects {key}={own}, but {self.giver} adds {given}, so the API server refuses the pod"
            fix = f"select {given}, or change {self.giver}"
            yield Refusal((*route, key), problem, fix, Mend((*route, key), self.selector[key]), unless=self.unless)

    def added_to(self, needs: NodeRequirements) -> NodeRequirements:
        """Return a pod's needs with this added."""
        selector = tuple(dict.fromkeys(needs.constraints.selector + equalities(self.selector)))
        requests = dict(needs.requests)
        for name, amount in self.overhead.items():
            requests[name] = requests.get(name, 0) + amount
        return replace(
            needs,
            constraints=Constraints(selector, needs.constraints.terms or self.terms or needs.constraints.terms),
            tolerations=needs.tolerations + self.tolerations,
            requests=tuple(sorted(requests.items())),
        )


def runtime_class(context: Context, name: str, workload: Workload) -> Addition | None:
    """Return what a RuntimeClass adds to a workload, or None if the class is not at hand."""
    data = context.find("node.k8s.io", "RuntimeClass", "", name)
    if data is None:
        return None
    scheduling = as_map(data.get("scheduling"))
    # A pod from a cluster has been given its overhead already.
    overhead = {} if workload.spec.get("overhead") else amounts(data.get("overhead"), "podFixed")
    return Addition(
        giver=f"RuntimeClass {name}",
        selector=text_map(scheduling.get("nodeSelector")),
        tolerations=tuple(map(Toleration.of, as_list(scheduling.get("tolerations")))),
        overhead={key: quantities.as_scheduled(key, amount) for key, amount in overhead.items() if amount > 0},
    )


def is_lacking(context: Context, kind: tuple[str, str], name: str) -> bool:
    """Whether a class is named and not at hand."""
    is_built_in = kind == PRIORITY and name in SYSTEM_PRIORITIES
    return bool(name) and not is_built_in and context.find(*kind, "", name) is None


def is_absent(context: Context, kind: tuple[str, str], name: str) -> bool:
    """Whether a class is named and surely does not exist."""
    return context.listed(*kind) and is_lacking(context, kind, name) and not has_placeholder(name)
