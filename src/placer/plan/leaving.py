"""Take what a pool wrote out of a pod, and put another pool's labels in the same places."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from placer.diagnostics.locations import Route
from placer.kube.affinity import PREFERRED, REQUIRED, TERMS, Requirement, Term, equalities, read_term
from placer.kube.paths import as_list, as_text, get, text_map
from placer.kube.pods import Constraints, own_tolerations
from placer.kube.sites import AFFINITY, FIELDS, SELECTOR, TOLERATIONS
from placer.kube.workloads import Workload
from placer.plan.affinity import EXPRESSIONS
from placer.plan.draft import PodDraft
from placer.plan.usage import OBJECT_LABELS, named_by, preferences, serves
from placer.profile.model import Pool, Profile

_WRAPPERS = ("spec", "template", "podTemplate", "pod", AFFINITY, REQUIRED[0], PREFERRED[1], *FIELDS, "labels")
"""Keys that mean nothing when they are empty. Any other may switch a component on."""


class Leaving:
    """One pod's way out of a pool, and perhaps into a `successor`. What the `staying` pools need stays."""

    def __init__(
        self, pod: PodDraft, pool: Pool, profile: Profile, *, staying: Sequence[Pool], successor: Pool | None = None
    ) -> None:
        self._pod = pod
        self._draft = pod.draft
        self._pool = pool
        self._pools = profile.pools.values()
        self._needed = [*staying, successor] if successor else list(staying)
        self._new: Mapping[str, str] = successor.labels if successor else {}
        self._reason = f"move from {pool.name} to {successor.name}" if successor else f"leave {pool.name}"

    def _names_it(self, requirements: Term) -> bool:
        return self._pool in named_by(requirements, self._pools)

    def _old_labels(self, requirements: Term) -> dict[str, str]:
        """Return the pool's labels, less those of any other pool that the same nodes must be in."""
        implied = Constraints(requirements).implies
        beside = [
            each for each in self._needed if each.labels and all(implied(*label) for label in each.labels.items())
        ]
        kept = {label for labels in (self._new, *(each.labels for each in beside)) for label in labels.items()}
        return {key: value for key, value in self._pool.labels.items() if (key, value) not in kept}

    def constraints(self) -> None:
        """Change the selector and the required terms."""
        selector, terms = Constraints.of(self._pod.workload)
        if self._names_it(selector):
            self._selector(selector)
            # A term may repeat what the selector says.
            self._terms(terms or (), selector)
        elif any(self._names_it(selector + term) for term in terms or () if term):
            self._terms(terms or (), selector)
            shared = self._old_labels(selector)
            if not any(shared.keys() & each.labels.keys() for each in self._needed if each.labels != self._new):
                self._drop_selected(shared)

    def _selector(self, selector: Term) -> None:
        old = self._old_labels(selector)
        for key in [key for key in old if key in self._new and key in self._pod.own_selector()]:
            self._draft.put((*self._pod.writable(SELECTOR), key), self._new[key], self._reason)
        self._drop_selected(old)
        selected = text_map(self._pod.workload.field(SELECTOR))
        if added := {key: value for key, value in self._new.items() if key not in selected}:
            self._draft.update(self._pod.writable(SELECTOR), added, self._reason)

    def _drop_selected(self, labels: Mapping[str, str]) -> None:
        for key, value in labels.items():
            if key in (own := self._pod.own_selector()) and as_text(own[key]) == value:
                self._draft.remove((*self._pod.writable(SELECTOR), key), self._reason)

    def _terms(self, terms: Sequence[Term], selector: Term) -> None:
        own = [i for i, term in enumerate(terms) if self._mentions(term) and self._names_it(selector + term)]
        if not own:
            return
        affinity = self._pod.writable(AFFINITY)
        route = (*affinity, *TERMS)
        others = [term for index, term in enumerate(terms) if term and index not in own]
        is_shared = any(named_by(selector + term, self._pools) for term in others)
        for index in reversed(own):
            names_another = self._rewrite((*route, index), terms[index], selector, route)
            now = self._read(route)
            term = now.pop(index)
            # Without a pool, a term beside those of other pools would let the pod run anywhere.
            is_spare = not (self._new or names_another) and (is_shared or bool(others and not term))
            if is_spare or set(term) in map(set, filter(None, now)):
                self._draft.remove((*route, index), self._reason)
            elif not term:
                self._draft.remove((*affinity, *REQUIRED), self._reason)
                return

    def _mentions(self, term: Term) -> bool:
        labels = self._pool.labels
        return any(each.operator == "In" and labels.get(each.key) in each.values for each in term)

    def _read(self, route: Route) -> list[Term]:
        return list(map(read_term, as_list(get(self._draft.obj, route))))

    def preferences(self) -> None:
        """Change the preferred terms. Each keeps its weight."""
        own = [(i, term) for i, term in enumerate(preferences(self._pod.workload)) if self._names_it(term)]
        for index, term in reversed(own):
            route = (*self._pod.writable(AFFINITY), *PREFERRED)
            names_another = self._rewrite((*route, index, "preference"), term, (), route)
            now = preferences(self._pod.workload)
            rest = now.pop(index)
            # Less the pool, what is left of a preference would favour other nodes than it did.
            if not (self._new or names_another) or set(rest) in map(set, now):
                self._draft.remove((*route, index), self._reason)

    def _rewrite(self, route: Route, term: Term, selector: Term, siblings: Route) -> bool:
        """Take the pool out of the term at a route. Return whether the term lists other values beside it."""
        old, expressions = self._old_labels(selector + term), (*route, EXPRESSIONS)
        own = {at: each for at, each in enumerate(term) if _asks_for(each, old)}
        lists = {at: each for at, each in own.items() if len(set(each.values)) > 1}
        if lists and self._new and not (len(own) == 1 and own[min(own)].key in self._new and len(self._new) == 1):
            self._add_twin(route, [each for each in term if each not in own.values()], siblings)
            new: Mapping[str, str] = {}
        else:
            new = self._new
        for at, each in reversed((lists or own).items()):
            self._swap_value((*expressions, at), each, old[each.key], new.get(each.key))
        if not lists:
            selected = Constraints.of(self._pod.workload).selector if selector else ()
            implied = Constraints(selected + read_term(get(self._draft.obj, route))).implies
            added = equalities({key: value for key, value in new.items() if not implied(key, value)})
            self._draft.extend(expressions, [each.data() for each in added], self._reason)
        if get(self._draft.obj, expressions) == [] and get(self._draft.obj, (*route, "matchFields")):
            self._draft.remove(expressions, self._reason)
        return bool(lists)

    def _swap_value(self, route: Route, requirement: Requirement, old: str, new: str | None) -> None:
        values = requirement.values
        if new is None and set(values) == {old}:
            self._draft.remove(route, self._reason)
            return
        for at in reversed([at for at, value in enumerate(values) if value == old]):
            if new is None or new in values or at != values.index(old):
                self._draft.remove((*route, "values", at), self._reason)
            else:
                self._draft.put((*route, "values", at), new, self._reason)

    def _add_twin(self, route: Route, rest: Sequence[Requirement], siblings: Route) -> None:
        """Give the successor an entry of its own, beside one that goes on serving other pools."""
        expressions = [each.data() for each in (*rest, *equalities(self._new)) if not each.is_field]
        twin = {**get(self._draft.obj, route), EXPRESSIONS: expressions}
        if route[-1] == "preference":
            twin = {**get(self._draft.obj, route[:-1]), "preference": twin}
        if twin not in get(self._draft.obj, siblings):
            self._draft.extend(siblings, [twin], self._reason)

    def tolerations(self) -> None:
        """Drop the tolerations that are there for the pool alone."""
        for index, each in reversed(list(enumerate(own_tolerations(self._pod.workload)))):
            if serves(each, self._pool) and not any(serves(each, other) for other in self._needed):
                # One that is broader than the pool's own, and lets the pod onto other pools, is the user's.
                is_broad = each not in self._pool.all_tolerations() and each.operator == "Exists"
                if not (is_broad and any(serves(each, other) for other in self._pools if other != self._pool)):
                    self._draft.remove((*self._pod.writable(TOLERATIONS), index), f"{self._reason}: drop {each}")

    def workload_labels(self) -> None:
        """Drop the labels that the pool put on the object."""
        needed = {label for pool in self._needed for label in pool.workload_labels.items()}
        present = text_map(get(self._draft.obj, OBJECT_LABELS))
        for key, value in self._pool.workload_labels.items():
            if present.get(key) == value and (key, value) not in needed:
                self._draft.remove((*OBJECT_LABELS, key), f"{self._reason}: drop the label {key}")


def _asks_for(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    return (
        requirement.operator == "In" and not requirement.is_field and labels.get(requirement.key) in requirement.values
    )


def prune_emptied(pod: PodDraft, before: Workload) -> None:
    """Remove the fields that edits have left empty, and the wrappers above them. Those that were empty stay."""
    routes: list[Route] = [route for field in FIELDS if (route := before.field_route(field))]
    if affinity := before.field_route(AFFINITY):
        routes = [(*affinity, *PREFERRED), (*affinity, REQUIRED[0]), *routes]
    for route in (*routes, OBJECT_LABELS):
        is_field = True
        while len(route) > 1 and (is_field or route[-1] in _WRAPPERS):
            if get(pod.draft.obj, route) not in ({}, []) or not get(before.obj, route):
                break
            pod.draft.remove(route, "nothing is left in it")
            route, is_field = route[:-1], False
