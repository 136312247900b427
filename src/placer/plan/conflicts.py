"""Name what in a pod rules its pool out, or remove it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from placer.core.errors import Conflict, FieldError
from placer.core.findings import Finding
from placer.core.locations import Route
from placer.kube import labels, synonyms
from placer.kube.affinity import PREFERRED, REQUIRED, TERMS, Requirement, Term, by_key, equalities, read_term
from placer.kube.labels import PLATFORM_KEYS
from placer.kube.paths import as_list, get
from placer.kube.pod_info import Constraints
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS, FieldScope
from placer.kube.taints import Fit
from placer.kube.workloads import workloads
from placer.plan.draft import PodDraft
from placer.plan.node_fields import EXPRESSIONS, tolerate
from placer.pools.targets import Target
from placer.profile.choice import Choice
from placer.profile.model import REPLACE, Pool, Profile
from placer.scheduler.plugins.node_affinity import key_fit, label_reasons, term_fit
from placer.scheduler.reasons import FilterResult

_ON_EVERY_NODE = (labels.ZONE, labels.INSTANCE_TYPE)
_COMES_WITH = {labels.KARPENTER_CAPACITY: labels.KARPENTER_POOL_KEYS, labels.EKS_CAPACITY: (labels.EKS_POOL,)}
"""Labels that a node has if it has one of some others."""
KEEP_ADVICE = "or leave such pods alone with --on-conflict keep"


class ConstraintTransfer:
    """Carries a pod's constraints to a pool with other labels for the same facts. `stale` ones go with an old pool."""

    def __init__(self, pod: PodDraft, nodes: Target, stale: Collection[Requirement] = ()) -> None:
        self._pod = pod
        self._nodes = nodes
        self._stale = stale
        self.carried: dict[Requirement, Requirement] = {}
        """What each requirement has become."""

    def demands(self) -> None:
        """Restate what the selector and the required terms ask for, which would rule the pool out."""
        pod = self._pod
        for old in Constraints.of(pod.workload).selector:
            new, own = self._restated(old), pod.own_selector()
            if new and old.key in own and own.get(new.key, new.values[0]) == new.values[0] and self._allows(new):
                route, reason = pod.writable(SELECTOR), self._record(old, new)
                if new.key not in own:
                    pod.draft.put((*route, new.key), new.values[0], reason)
                pod.draft.remove((*route, old.key), reason)
        self._in_terms(TERMS, (), "In")

    def exclusions(self) -> None:
        """Restate what the required terms rule out, since nodes that lack a label pass a `NotIn` on it."""
        self._in_terms(TERMS, (), "NotIn")

    def preferences(self) -> None:
        """Restate the preferred terms."""
        for operator in ("In", "NotIn"):
            self._in_terms(PREFERRED, ("preference",), operator)

    def _in_terms(self, terms: Route, inner: Route, operator: str) -> None:
        pod = self._pod
        listed = as_list(get(pod.workload.field(AFFINITY), terms)) if pod.workload.field_route(AFFINITY) else []
        for index, written in enumerate(listed):
            term = list(read_term(get(written, inner)))
            for at, old in enumerate(tuple(term)):
                new = self._restated(old)
                if new is None or new.operator != operator or new in term:
                    continue
                if self._allows(new):
                    route = (*pod.writable(AFFINITY), *terms, index, *inner, EXPRESSIONS)
                    term.append(new)
                    if operator == "In":
                        pod.draft.put((*route, at), new.data(), self._record(old, new))
                    else:
                        # The old one is harmless here, and may still hold the pod off other pools' nodes.
                        pod.draft.extend(route, [new.data()], self._record(old, new))
                elif operator == "NotIn" and terms == TERMS:
                    text = f"its {old} does not hold in pool {self._nodes.name}, where no node has {new}"
                    pod.remarks.append(Finding.warning(text))

    def _restated(self, old: Requirement) -> Requirement | None:
        """Return a requirement under the pool's own label, if the pool's nodes lack the one that it names."""
        others = [] if old in self._stale else list(synonyms.restated(old))
        if not others or self._nodes.values(old.key) != (None,):
            return None
        return next((each for each in others if self._has(each.key)), None)

    def _has(self, key: str) -> bool:
        if (values := self._nodes.values(key)) is not None:
            return values != (None,)
        return key in _ON_EVERY_NODE or any(any(self._nodes.values(each) or ()) for each in _COMES_WITH.get(key, ()))

    def _allows(self, requirement: Requirement) -> bool:
        return key_fit([requirement], self._nodes) is not Fit.BLOCKED

    def _record(self, old: Requirement, new: Requirement) -> str:
        self.carried[old] = new
        return f"carry {old} over to pool {self._nodes.name} as {new}"


def open_pools(constraints: Constraints, pools: Sequence[Pool], profile: Profile) -> list[Pool]:
    """Return the pools that a pod's selector and affinity do not rule out."""
    if not constraints.selector and constraints.terms is None:
        return list(pools)
    return [each for each in pools if _is_open(constraints, each, profile)]


def _is_open(constraints: Constraints, pool: Pool, profile: Profile) -> bool:
    nodes = profile.nodes[pool.name]
    return any(
        term_fit(each, nodes) is not Fit.BLOCKED and not _rivals(each, pool, profile)
        for each in constraints.alternatives()
    )


def _rivals(requirements: Term, pool: Pool, profile: Profile) -> list[Pool]:
    """Return the node groups that some requirements hold a pod to, and whose nodes lack a pool's labels."""
    if not any(each.key in labels.POOL_NAME_KEYS for each in requirements):
        return []
    implied = Constraints(requirements).implies
    return [other for other in rival_groups(pool, profile) if all(implied(*label) for label in other.labels.items())]


def rival_groups(pool: Pool, profile: Profile) -> list[Pool]:
    """Return the node groups whose nodes lack a pool's labels. To select the pool itself is to select none of them."""
    return [
        other
        for other in profile.pools.values()
        if any(key in labels.POOL_NAME_KEYS for key in other.labels)
        and not other.labels.items() <= pool.labels.items()
        and term_fit(equalities(pool.labels), profile.nodes[other.name]) is Fit.BLOCKED
    ]


def resolve(pod: PodDraft, choice: Choice, profile: Profile) -> None:
    """Clear the way to the first pool that allows it, if the policy is to. Else raise."""
    constraints, draft = Constraints.of(pod.workload), pod.draft
    for pool in choice.pools:
        mark, said = draft.mark(), len(pod.remarks)
        try:
            _clear(pod, pool, choice, profile)
            cleared = bool(open_pools(Constraints.of(pod.workload), [pool], profile))
        except FieldError:
            # Under another policy this is only a trial, and the faulty field is not edited.
            if choice.on_conflict == REPLACE:
                raise
            cleared = True
        if cleared and choice.on_conflict == REPLACE:
            return
        draft.undo(mark)
        del pod.remarks[said:]
        if cleared:
            advice = f"Change the pod, move it with --on-conflict replace, {KEEP_ADVICE}"
            break
    else:
        advice = (
            "placer never replaces an OS, an architecture, empty terms or an inherited selector: "
            f"change the pod, choose another pool, {KEEP_ADVICE}"
        )
    sides, field = [], AFFINITY
    for pool in choice.pools:
        reasons = FilterResult(tuple(label_reasons(constraints, profile.nodes[pool.name]))).deciding
        blocking = [each for each in reasons if each.fit is Fit.BLOCKED]
        rivals = {each.name for term in constraints.alternatives() for each in _rivals(term, pool, profile)}
        why = [each.message for each in blocking] or [f"it selects pool {name}" for name in sorted(rivals)]
        labelled = f" ({labels.spell(pool.labels)})" if pool.labels else ""
        sides.append(f"pool {pool.name}{labelled}, chosen by {choice.source}: {'; '.join(why)}")
        is_selector = blocking[0].field == SELECTOR if blocking else bool(constraints.selector)
        field = SELECTOR if is_selector else AFFINITY
    problem = f"conflict with {'. And with '.join(sides)}"
    raise Conflict(problem, advice, pod.workload.field_route(field) or pod.workload.route)


def _contradicting(requirements: Term, nodes: Target) -> set[Requirement]:
    found: set[Requirement] = set()
    for group in by_key(requirements).values():
        if key_fit(group, nodes) is Fit.BLOCKED:
            alone = {each for each in group if key_fit([each], nodes) is Fit.BLOCKED}
            rest = [each for each in group if each not in alone]
            found.update(alone, rest if rest and key_fit(rest, nodes) is Fit.BLOCKED else ())
    return found


def _clear(pod: PodDraft, pool: Pool, choice: Choice, profile: Profile) -> None:
    """Remove what contradicts a pool, and the rest of what the pools that the pod is leaving wrote."""
    from placer.plan.usage import confining, marks, selected_pools

    before, nodes = Constraints.of(pod.workload), profile.nodes[pool.name]
    held_by = selected_pools(pod.workload, profile) or [
        other for other in profile.pools.values() if confining(pod.workload, other, profile)
    ]
    # A pool that overlaps with the new one, as Arm may with spot, is not left.
    leaving = [
        other
        for other in held_by
        if other.name not in choice.names and not _is_open(Constraints(equalities(other.labels)), pool, profile)
    ]
    old = {label for other in leaving for label in marks(other).items()} - pool.labels.items()
    stale = {Requirement(key, "In", (value,)) for key, value in old}
    reason = f"make way for pool {pool.name}"
    carrying = ConstraintTransfer(pod, nodes, stale)
    carrying.demands()
    carrying.exclusions()
    carrying.preferences()
    for each in Constraints.of(pod.workload).selector:
        is_unwanted = each in stale or key_fit([each], nodes) is Fit.BLOCKED
        if is_unwanted and each.key not in PLATFORM_KEYS and each.key in pod.own_selector():
            route = (*pod.writable(SELECTOR), each.key)
            if each.key in pool.labels and len(choice.pools) == 1:
                pod.draft.put(route, pool.labels[each.key], f"select {each.key}={pool.labels[each.key]}")
            else:
                pod.draft.remove(route, f"{reason}: drop {each}")
    now = Constraints.of(pod.workload)
    if now.terms and not _is_open(now, pool, profile) and pod.workload.field_route(AFFINITY):
        _clear_terms(pod, now, stale, nodes, reason)
    for other in leaving:
        _drop_traces(pod, other, pool, choice, profile)
    _name_dropped(pod, before, carrying.carried, old, pool)


def _name_dropped(
    pod: PodDraft,
    before: Constraints,
    carried: Mapping[Requirement, Requirement],
    old: set[tuple[str, str]],
    pool: Pool,
) -> None:
    """Warn of each constraint that is gone, unless all that it did was to choose another pool."""
    left = {each for term in Constraints.of(pod.workload).alternatives() for each in term}
    for each in dict.fromkeys(each for term in before.alternatives() for each in term):
        is_pool_key = each.key in labels.POOL_NAME_KEYS or (each.key in pool.labels and labels.is_custom(each.key))
        chose_a_pool = each.operator == "In" and (is_pool_key or any((each.key, value) in old for value in each.values))
        if not chose_a_pool and carried.get(each, each) not in left:
            pod.remarks.append(
                Finding.warning(f"it no longer requires {each}, which was dropped to make way for pool {pool.name}")
            )


def _drop_traces(pod: PodDraft, old: Pool, new: Pool, choice: Choice, profile: Profile) -> None:
    from placer.plan.remove import PoolRemoval, prune_emptied

    def drop(each: PodDraft) -> None:
        traces = PoolRemoval(each, old, profile, staying=choice.pools)
        traces.preferences()
        traces.workload_labels()
        if each.workload.inherited(TOLERATIONS) not in (None, each.workload.field(TOLERATIONS)):
            # An emptied list would give way to the inherited one.
            tolerate(each, [new])
        traces.tolerations()

    drop(pod)
    # The pods under some defaults will find no conflict left, so what they have of the old pool goes now.
    workload = pod.workload
    if workload.layer is FieldScope.DEFAULTS and not workload.root:
        for heir in list(workloads(workload.obj, workload.identity, profile.sites_of(workload.identity))):
            if heir.inherits and open_pools(Constraints.of(heir), choice.pools, profile):
                drop(under := PodDraft(pod.draft, heir))
                prune_emptied(under, heir)


def _clear_terms(pod: PodDraft, now: Constraints, stale: set[Requirement], nodes: Target, reason: str) -> None:
    unwanted: dict[int, set[Requirement]] = {}
    terms = now.terms or ()
    for index, term in enumerate(terms):
        contradicting = _contradicting(now.selector + term, nodes) & set(term)
        if term and not any(each.key in PLATFORM_KEYS for each in contradicting):
            unwanted[index] = contradicting | {each for each in stale if each.key not in PLATFORM_KEYS}
    if not unwanted:
        return
    affinity = pod.writable(AFFINITY)
    if any(set(terms[index]) <= unwanted[index] for index in unwanted):
        pod.draft.remove((*affinity, *REQUIRED), f"{reason}: drop the required affinity")
        pod.prune((*affinity, REQUIRED[0]), len(affinity), reason)
        return
    for index, requirements in unwanted.items():
        term_route = (*affinity, *TERMS, index)
        for name in (EXPRESSIONS, "matchFields"):
            written = as_list(get(pod.draft.obj, (*term_route, name)))
            read = [Requirement.of(each, is_field=name != EXPRESSIONS) for each in written]
            doomed = [(at, each) for at, each in enumerate(read) if each in requirements]
            for at, each in reversed(doomed):
                pod.draft.remove((*term_route, name, at), f"{reason}: drop {each}")
            if doomed:
                pod.prune((*term_route, name), len(term_route), reason)
