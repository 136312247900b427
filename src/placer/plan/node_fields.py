"""Write a pod's nodeSelector, tolerations and node affinity."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice, product

from placer.core.findings import Finding, Severity
from placer.kube import labels, validation
from placer.kube.affinity import PREFERRED, TERMS, Term, allowed_values, equalities, read_preferences
from placer.kube.paths import as_list, as_map, get
from placer.kube.pod_info import Constraints, own_tolerations
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Fit, Toleration, tolerated
from placer.plan.draft import PodDraft, refuse
from placer.pools.targets import Target
from placer.profile.model import Pool
from placer.scheduler.plugins.node_affinity import term_fit

EXPRESSIONS = "matchExpressions"
_MOST_COMBINATIONS = 4096


def select(pod: PodDraft, pool: Pool, constraints: Constraints) -> None:
    """Add the pool's labels to the nodeSelector, except those that the pod's constraints imply already."""
    workload = pod.workload
    if present := as_map(workload.field(SELECTOR)):
        # `spot: true` reads like the label "true", but the API server would refuse it.
        own = {key: present[key] for key in pool.labels if key in present}
        refuse(validation.selector_faults(own, workload.field_route(SELECTOR) or ()))
    added = {key: value for key, value in pool.labels.items() if not constraints.implies(key, value)}
    if added:
        pod.draft.update(pod.writable(SELECTOR), added, f"select {labels.spell(added)}")


def missing(present: Sequence[Toleration], pools: Sequence[Pool]) -> list[Toleration]:
    """Return the tolerations to add to those that are present, going by meaning and not by spelling."""
    have = list(present)
    for pool in pools:
        for taint in pool.taints:
            if tolerated(taint, have) is not Fit.FITS:
                have.append(taint.toleration(any_value=pool.any_value))
        for wanted in pool.tolerations:
            if not any(each.covers(wanted) for each in have):
                have.append(wanted)
    return have[len(present) :]


def tolerate(pod: PodDraft, pools: Sequence[Pool]) -> None:
    """Let a pod onto the pools."""
    workload = pod.workload
    present = own_tolerations(workload)
    if added := missing(present, pools):
        reason = f"tolerate {', '.join(map(str, added))}"
        pod.draft.extend(pod.writable(TOLERATIONS), [each.data() for each in added], reason)
        if workload.hides_outer_tolerations and not present:
            pod.remarks.append(
                Finding("these tolerations replace any from its runtime or default template", severity=Severity.DETAIL)
            )


def _expressions(term: Term) -> list[dict[str, object]]:
    return [each.data() for each in term]


def within(requirements: Term, pools: Sequence[Pool]) -> bool:
    """Whether every node that passes the requirements is in one of the pools."""
    keys = list(dict.fromkeys(key for pool in pools for key in pool.labels))
    choices = [allowed_values(requirements, (key,)) or (None,) for key in keys]
    nodes = list(islice(product(*choices), _MOST_COMBINATIONS + 1))
    return len(nodes) <= _MOST_COMBINATIONS and all(
        any(pool.labels.items() <= set(zip(keys, values, strict=True)) for pool in pools) for values in nodes
    )


def require(pod: PodDraft, pools: Sequence[Pool], nodes: Mapping[str, Target]) -> None:
    """Cross each term with each pool that it does not contradict."""
    selector, terms = Constraints.of(pod.workload)
    reason = f"require {' or '.join(pool.name for pool in pools)}"

    def extras(term: Term) -> list[Term]:
        implied = Constraints(selector + term).implies
        return [
            equalities({key: value for key, value in pool.labels.items() if not implied(key, value)})
            for pool in pools
            if term_fit(selector + term, nodes[pool.name]) is not Fit.BLOCKED
        ]

    if terms is None:
        if not within(selector, pools):
            new = [{EXPRESSIONS: _expressions(each)} for each in dict.fromkeys(extras(()))]
            pod.draft.put((*pod.writable(AFFINITY), *TERMS), new, reason)
        return
    # An empty term matches no node, and adding to it would widen the affinity.
    open_terms = {i: term for i, term in enumerate(terms) if term and not within(selector + term, pools)}
    if not open_terms:
        return
    draft, route = pod.draft, (*pod.writable(AFFINITY), *TERMS)
    seen = {frozenset(term) for index, term in enumerate(terms) if index not in open_terms}
    dropped = []
    for index, term in open_terms.items():
        crossed = {frozenset(term + extra): extra for extra in extras(term)}
        fresh = [extra for whole, extra in crossed.items() if whole not in seen]
        seen.update(crossed)
        if not fresh:
            dropped.append(index)
            continue
        written = get(draft.obj, (*route, index))
        draft.extend((*route, index, EXPRESSIONS), _expressions(fresh[0]), reason)
        own = as_list(written.get(EXPRESSIONS))
        copies = [{**written, EXPRESSIONS: own + _expressions(extra)} for extra in fresh[1:]]
        draft.extend(route, copies, reason)
    for index in reversed(dropped):
        draft.remove((*route, index), f"{reason}, which this term contradicts or repeats")


def prefer(pod: PodDraft, ranked: Sequence[Mapping[str, str]], reason: str) -> None:
    """Prefer sets of labels in order. Weights halve, as closer ones lose to other scores."""
    workload = pod.workload
    constraints = Constraints.of(workload)
    present = set(map(frozenset, read_preferences(workload.field(AFFINITY))))
    added = []
    for rank, own in enumerate(ranked):
        term = equalities(own)
        if frozenset(term) not in present and not all(constraints.implies(*each) for each in own.items()):
            present.add(frozenset(term))
            added.append({"weight": max(100 >> rank, 1), "preference": {EXPRESSIONS: _expressions(term)}})
    if added:
        pod.draft.extend((*pod.writable(AFFINITY), *PREFERRED), added, reason)
