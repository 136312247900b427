"""Judge a pod's nodeSelector and required node affinity."""

from __future__ import annotations

from collections.abc import Sequence

from placer.kube.affinity import NODE_NAME, Requirement, Term, by_key, is_satisfiable, passing
from placer.kube.labels import OS_KEYS
from placer.kube.needs import Constraints
from placer.kube.taints import Fit
from placer.scheduler.reasons import Filter, Reason, Verdict
from placer.scheduler.targets import Offering, Target

_MOST_VALUES = 4


def key_fit(requirements: Sequence[Requirement], nodes: Target) -> Fit:
    """Judge requirements that all look at one label or field."""
    if isinstance(nodes, Offering):
        return max(key_fit(requirements, shape) for shape in nodes.samples(requirements))
    first = requirements[0]
    values = nodes.values(first.key, is_field=first.is_field)
    if values or (first.is_field and first.key != NODE_NAME):
        return Fit.FITS if passing(requirements, values or ()) else Fit.BLOCKED
    both = [*requirements, *nodes.conditions.get(first.key, ())]
    if not is_satisfiable(both):
        return Fit.BLOCKED
    is_linux = first.key in OS_KEYS and passing(both, ["linux"])
    return Fit.FITS if values is not None or is_linux else Fit.UNKNOWN


def term_fit(requirements: Term, nodes: Target) -> Fit:
    """Judge requirements that must all hold, on one node."""
    groups = by_key(requirements).values()
    shapes = nodes.samples(requirements) if isinstance(nodes, Offering) else (nodes,)
    return max([min([key_fit(group, shape) for group in groups], default=Fit.FITS) for shape in shapes])


def labels_fit(constraints: Constraints, nodes: Target) -> Fit:
    """Judge a selector and required affinity together."""
    return max([term_fit(each, nodes) for each in constraints.alternatives()], default=Fit.BLOCKED)


def label_reasons(constraints: Constraints, nodes: Target) -> list[Reason]:
    """Say what in a selector and required affinity keeps a pod off, or may."""
    selector = constraints.selector
    reasons = _term_reasons(selector, (), nodes, Filter.SELECTOR)
    if constraints.terms is None:
        return reasons
    # The selector still narrows each term, apart from entries that already failed on their own.
    failed = {reason.key for reason in reasons if reason.fit is Fit.BLOCKED}
    context = tuple(each for each in selector if each.key not in failed)
    outcomes = [
        Verdict(tuple(_term_reasons(term, context, nodes, Filter.AFFINITY))) for term in constraints.terms if term
    ]
    if not outcomes:
        text = "its required affinity has only empty terms, which match no node"
        return [*reasons, Reason(Fit.BLOCKED, Filter.AFFINITY, text)]
    best = max(outcome.fit for outcome in outcomes)
    if best is not Fit.FITS:
        reasons += (each for outcome in outcomes if outcome.fit is best for each in outcome.deciding)
    return list(dict.fromkeys(reasons))


def _term_reasons(term: Term, context: Term, nodes: Target, field: Filter) -> list[Reason]:
    reasons, extra = [], by_key(context)
    for (key, is_field), own in by_key(term).items():
        group = extra.get((key, is_field), []) + own
        if (fit := key_fit(group, nodes)) is not Fit.FITS:
            text = f"{field.value} needs {_spelled(group)}, {_fact(group, fit, nodes)}"
            reasons.append(Reason(fit, field, text, key=key))
    if isinstance(nodes, Offering) and all(each.fit is not Fit.BLOCKED for each in reasons):
        reasons += _not_together((*context, *term), nodes, field)
    return reasons


def _not_together(term: Term, pool: Offering, field: Filter) -> list[Reason]:
    """Give a reason if each requirement holds for some instance type, but none meets them all."""
    varying = tuple(each for each in term if pool.varies(each.key))
    if len(by_key(varying)) < 2 or term_fit(varying, pool) is not Fit.BLOCKED:
        return []
    text = f"{field.value} needs {_spelled(varying)}, and no one instance type of the pool has all of that"
    return [Reason(Fit.BLOCKED, field, text, key=varying[-1].key)]


def _spelled(requirements: Sequence[Requirement]) -> str:
    return " and ".join(map(str, dict.fromkeys(requirements)))


def _fact(requirements: Sequence[Requirement], fit: Fit, nodes: Target) -> str:
    """Say what about the nodes stands against the requirements on one key."""
    first = requirements[0]
    values = nodes.values(first.key, is_field=first.is_field)
    if not is_satisfiable(requirements):
        return "which no node can satisfy"
    if fit is Fit.UNKNOWN:
        return "which the pool does not declare"
    if present := [value for value in values or () if value is not None]:
        shown = present if len(present) <= _MOST_VALUES else [*present[:_MOST_VALUES], "..."]
        return f"but the nodes have {', '.join(shown)}"
    if not values and first.key in nodes.conditions:
        return "which the pool's nodes cannot have"
    return "but the nodes lack that label"
