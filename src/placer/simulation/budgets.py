"""The disruption budgets that would hold up a drain for ever."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.diagnostics.exits import Severity
from placer.diagnostics.words import count
from placer.kube.neighbours import read_selector
from placer.kube.objects import identify
from placer.kube.paths import as_map, get
from placer.simulation.cohorts import Cohort, Object, Resident
from placer.simulation.disruptions import named
from placer.simulation.results import Remark
from placer.simulation.updates import scaled
from placer.simulation.world import World

BUDGETS = ("policy", "PodDisruptionBudget")


def blocked_drains(world: World, drained: Sequence[Resident]) -> Iterator[Remark]:
    """Yield an error for each budget that lets none of its drained pods be evicted."""
    namespaces = {pod.cohort.owner.namespace for pod in drained}
    covered: dict[Cohort, str] = {}
    for budget in world.all(*BUDGETS):
        identity, spec = identify(budget), as_map(budget.get("spec"))
        if identity.namespace not in namespaces:
            continue
        cohorts = dict.fromkeys(world.selected(identity.namespace, read_selector(spec.get("selector"))))
        pods = [pod for pod in drained if pod.cohort in cohorts]
        healthy = sum(pod.is_ready for cohort in cohorts for pod in cohort.members)
        needed = _needed(world, spec, list(cohorts))
        frees_unready = healthy >= needed or spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
        held = [pod for pod in pods if healthy <= needed and (pod.is_ready or not frees_unready)]
        why = f"it needs {count(needed, 'ready pod')} and has {healthy}"
        fix = "allow one disruption, with maxUnavailable: 1, or run another replica"
        if twice := [pod for pod in pods if pod.cohort in covered]:
            held, why = (
                twice,
                f"PodDisruptionBudget {covered[twice[0].cohort]} covers the same pods, which eviction refuses",
            )
            fix = "let only one budget select these pods"
        covered.update(dict.fromkeys(cohorts, identity.name))
        if held:
            yield Remark(
                id="drain-blocked",
                severity=Severity.ERROR,
                where=world.snapshot.where(budget),
                identity=identity,
                message=f"a drain cannot evict {named(held)}: {why}",
                fix=fix,
            )


def _needed(world: World, spec: Object, cohorts: Sequence[Cohort]) -> int:
    """Return how many pods must stay ready. A percentage is of the replicas that their controllers want."""
    sizes = {}
    for cohort in cohorts:
        owner = world.top_owner(cohort)
        replicas = get(world.live(owner), ("spec", "replicas"))
        sizes[owner] = (
            replicas if isinstance(replicas, int) else sum(len(each.members) for each in world.owned_by(owner))
        )
    expected = sum(sizes.values())
    if spec.get("maxUnavailable") is not None:
        return max(0, expected - scaled(spec["maxUnavailable"], 0, expected, up=True))
    return scaled(spec.get("minAvailable"), 0, expected, up=True)
