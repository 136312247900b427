"""Take what a pool wrote out of a pod. `move`, `remove` and `--on-conflict replace` all do it here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import Remove, applied
from placer.core.findings import Finding
from placer.core.locations import Route
from placer.kube.affinity import PREFERRED, REQUIRED, TERMS, Requirement, Term, equalities, read_term
from placer.kube.expressions import holds
from placer.kube.paths import as_map, as_text, get, steps, text_map
from placer.kube.pod_info import Constraints, own_tolerations
from placer.kube.pod_spec_paths import AFFINITY, FIELDS, SELECTOR, TOLERATIONS, PodSpecPath
from placer.kube.taints import Toleration
from placer.kube.workloads import Workload
from placer.plan.draft import Draft, PodDraft
from placer.plan.node_fields import EXPRESSIONS
from placer.plan.usage import OBJECT_LABELS, marks, named_by, preferences, serves
from placer.profile.model import Pool, Profile

_REASON = "nothing is left in it"


# Put one pool's labels in the place of another's, in a selector or in one term of an affinity.


class Swap(Struct, frozen=True):
    """The labels that go, and those that come. Either may be empty."""

    old: Mapping[str, str]
    new: Mapping[str, str]
    reason: str

    def concerns(self, requirement: Requirement) -> bool:
        """Whether a requirement asks for one of the labels that go."""
        is_label = requirement.operator == "In" and not requirement.is_field
        return is_label and self.old.get(requirement.key) in requirement.values


def in_selector(pod: PodDraft, swap: Swap) -> None:
    """Change the nodeSelector. New labels come first, as an emptied selector would give way to an inherited one."""
    going = [key for key, value in pod.own_selector().items() if swap.old.get(key) == as_text(value)]
    present = text_map(pod.workload.field(SELECTOR))
    if coming := {key: value for key, value in swap.new.items() if key in going or key not in present}:
        pod.draft.update(pod.writable(SELECTOR), coming, swap.reason)
    if dropped := [key for key in going if key not in coming]:
        route = pod.writable(SELECTOR)
        for key in dropped:
            pod.draft.remove((*route, key), swap.reason)


def in_own_term(draft: Draft, route: Route, swap: Swap, selector: Term) -> None:
    """Change a term that is for the old pool alone. What the selector says need not be said again."""
    expressions = (*route, EXPRESSIONS)
    for index, each in reversed(list(enumerate(read_term(get(draft.obj, route))))):
        if swap.concerns(each) and each.key in swap.new:
            _swap_value(draft, (*expressions, index), each, swap)
        elif swap.concerns(each):
            draft.remove((*expressions, index), swap.reason)
    implied = Constraints(selector + read_term(get(draft.obj, route))).implies
    missing = equalities({key: value for key, value in swap.new.items() if not implied(key, value)})
    draft.extend(expressions, [each.data() for each in missing], swap.reason)
    if get(draft.obj, expressions) == [] and get(draft.obj, (*route, "matchFields")):
        draft.remove(expressions, swap.reason)


def in_shared_term(draft: Draft, route: Route, index: int, swap: Swap) -> dict[str, Any] | None:
    """Take the old pool out of the requirement at an index, which lists other values too.

    Return a second term for the new pool, unless its value can take the old one's place in the list.
    """
    written = get(draft.obj, route)
    term = read_term(written)
    others = [each for each in term if not (swap.concerns(each) or each.is_field)]
    takes_its_place = set(swap.new) == {each.key for each in term if swap.concerns(each)} == {term[index].key}
    _swap_value(draft, (*route, EXPRESSIONS, index), term[index], swap if takes_its_place else replace(swap, new={}))
    if takes_its_place or not swap.new:
        return None
    return {**written, EXPRESSIONS: [each.data() for each in dict.fromkeys((*others, *equalities(swap.new)))]}


def _swap_value(draft: Draft, route: Route, requirement: Requirement, swap: Swap) -> None:
    values, old, new = requirement.values, swap.old[requirement.key], swap.new.get(requirement.key)
    for index in reversed([index for index, value in enumerate(values) if value == old]):
        if new is None or new in values or index != values.index(old):
            draft.remove((*route, "values", index), swap.reason)
        else:
            draft.put((*route, "values", index), new, swap.reason)


class PoolRemoval:
    """One pod's way out of a pool, and perhaps into a `successor`. What the `staying` pools need stays."""

    def __init__(
        self, pod: PodDraft, pool: Pool, profile: Profile, *, staying: Sequence[Pool], successor: Pool | None = None
    ) -> None:
        self._pod = pod
        self._draft = pod.draft
        self._pool = pool
        self._pools = profile.pools.values()
        self._staying = staying
        self._needed = [*staying, successor] if successor else staying
        self._new = successor.labels if successor else {}
        self._reason = f"move from {pool.name} to {successor.name}" if successor else f"leave {pool.name}"

    def constraints(self) -> None:
        """Change the selector and the required terms."""
        selector, terms = Constraints.of(self._pod.workload)
        own = [index for index, term in enumerate(terms or ()) if term and self._is_named_by(selector + term)]
        if self._is_named_by(selector):
            in_selector(self._pod, self._swap(selector))
        elif own:
            # The selector has some of the pool's labels, and each term the rest.
            needed = {key for pool in self._staying for key in pool.labels}
            old = {key: value for key, value in self._swap(selector).old.items() if key not in needed}
            in_selector(self._pod, Swap(old, {}, self._reason))
        if terms:
            self._required_terms(terms, own, selector)

    def _required_terms(self, terms: Sequence[Term], own: Sequence[int], selector: Term) -> None:
        others = [term for index, term in enumerate(terms) if term and index not in own]
        has_other_pools = any(named_by(selector + term, self._pools) for term in others)
        for index in reversed(own):
            swap = self._swap(selector + terms[index])
            if not any(map(swap.concerns, terms[index])):
                continue
            affinity = self._pod.writable(AFFINITY)
            route = (*affinity, *TERMS)
            listing = self._listing(terms[index], swap)
            if listing is None:
                in_own_term(self._draft, (*route, index), swap, Constraints.of(self._pod.workload).selector)
            elif second := in_shared_term(self._draft, (*route, index), listing, swap):
                self._add_once(route, second)
            siblings = list(map(read_term, get(self._draft.obj, route)))
            left = siblings.pop(index)
            # Without a pool, a term beside those of other pools would let the pod run anywhere.
            is_too_wide = not self._new and listing is None and (has_other_pools or bool(others and not left))
            if is_too_wide or (left and set(left) in map(set, siblings)):
                self._draft.remove((*route, index), self._reason)
            elif not left:
                self._draft.remove((*affinity, *REQUIRED), self._reason)
                return

    def preferences(self) -> None:
        """Change the preferred terms. Each keeps its weight, and what else it asks for."""
        for index, term in reversed(list(enumerate(preferences(self._pod.workload)))):
            swap = self._swap(term)
            if not self._is_named_by(term):
                continue
            route = (*self._pod.writable(AFFINITY), *PREFERRED)
            at = (*route, index, "preference")
            if (listing := self._listing(term, swap)) is None:
                in_own_term(self._draft, at, swap, ())
            elif second := in_shared_term(self._draft, at, listing, swap):
                self._add_once(route, {**get(self._draft.obj, (*route, index)), "preference": second})
            siblings = preferences(self._pod.workload)
            left = siblings.pop(index)
            if not left or set(left) in map(set, siblings):
                self._draft.remove((*route, index), self._reason)

    def tolerations(self) -> None:
        """Drop the tolerations that are there for the pool alone. Inherited ones are dropped where they are written."""
        workload = self._pod.workload
        route = workload.field_route(TOLERATIONS)
        if route is None or not get(workload.obj, route):
            return
        for index, each in reversed(list(enumerate(own_tolerations(workload)))):
            if self._is_spare(each):
                self._draft.remove((*self._pod.writable(TOLERATIONS), index), f"{self._reason}: drop {each}")
                if self._new and each.seconds is not None and each not in self._pool.tolerations:
                    self._pod.remarks.append(Finding(f"the tolerationSeconds of {each} went with it"))

    def _is_spare(self, toleration: Toleration) -> bool:
        if not serves(toleration, self._pool) or any(serves(toleration, pool) for pool in self._needed):
            return False
        # One that is broader than the pool's own, and lets the pod onto other pools, is the user's.
        is_broad = toleration.operator == "Exists" and toleration not in self._pool.all_tolerations()
        return not (is_broad and any(serves(toleration, pool) for pool in self._pools if pool != self._pool))

    def workload_labels(self) -> None:
        """Drop the labels that the pool put on the object."""
        needed = {label for pool in self._needed for label in pool.workload_labels.items()}
        present = text_map(get(self._draft.obj, OBJECT_LABELS))
        for key, value in self._pool.workload_labels.items():
            if present.get(key) == value and (key, value) not in needed:
                self._draft.remove((*OBJECT_LABELS, key), f"{self._reason}: drop the label {key}")

    def _is_named_by(self, requirements: Term) -> bool:
        return self._pool in named_by(requirements, self._pools)

    def _swap(self, requirements: Term) -> Swap:
        """The pool's labels go, but for those of its successor and of pools that the same nodes must be in."""
        implied = Constraints(requirements).implies
        beside = [pool.labels for pool in self._staying if all(implied(*label) for label in pool.labels.items())]
        kept = {label for labels in (self._new, *beside) for label in labels.items()}
        old = {key: value for key, value in marks(self._pool).items() if (key, value) not in kept}
        return Swap(old, self._new, self._reason)

    def _listing(self, term: Term, swap: Swap) -> int | None:
        """Return the index of a requirement that lists the pool's value among others, best one that no other needs."""
        needed = {label for pool in self._staying for label in pool.labels.items()}
        lists = [index for index, each in enumerate(term) if swap.concerns(each) and len(set(each.values)) > 1]
        return min(lists, key=lambda index: (term[index].key, swap.old[term[index].key]) in needed, default=None)

    def _add_once(self, route: Route, item: dict[str, Any]) -> None:
        if item not in get(self._draft.obj, route):
            self._draft.extend(route, [item], self._reason)


# Clear away what is left once a placement is gone: empty fields, and what placer had to add to hold them.


def prune_emptied(pod: PodDraft, before: Workload) -> None:
    """Remove the fields that edits have left without meaning. Those that they did not touch stay."""
    draft = pod.draft
    fields = {field: route for field in FIELDS if (route := before.field_route(field))}
    inner = [(*fields[AFFINITY], *PREFERRED), (*fields[AFFINITY], REQUIRED[0])] if AFFINITY in fields else []
    for route in (*inner, OBJECT_LABELS):
        if _is_touched(draft, before, route) and not get(draft.obj, route):
            draft.remove(route, _REASON)
    for field, route in fields.items():
        # In some kinds the affinity is the very map that holds the other fields.
        if route != before.route and _is_touched(draft, before, route) and _says_nothing(pod.workload, field, route):
            draft.remove(route, _REASON)


def prune_scaffolding(draft: Draft, before: Workload, kind: Sequence[PodSpecPath]) -> None:
    """Remove the maps and list items that held a workload's fields and nothing else. `kind` is its object's sites.

    Later items of a list move up, so give an object's workloads last to first, once all are edited.
    """
    fields = filter(None, map(before.field_route, FIELDS))
    holders = dict.fromkeys(route[:depth] for route in fields for depth in range(1, len(route) + 1))
    for route in sorted(holders, key=len, reverse=True):
        if _is_touched(draft, before, route) and _is_scaffolding(draft.obj, route, before, kind):
            draft.remove(route, _REASON)


def _is_touched(draft: Draft, before: Workload, route: Route) -> bool:
    return get(draft.obj, route) not in (None, get(before.obj, route))


def _says_nothing(workload: Workload, field: str, route: Route) -> bool:
    """Whether a field is empty, or is only a copy of the value that it hides."""
    own = get(workload.obj, route)
    hidden = workload.inherited(field) or workload.operator_default(field)
    return not own or (own == hidden and not workload.merges(field))


def _is_scaffolding(obj: dict[str, Any], route: Route, workload: Workload, kind: Sequence[PodSpecPath]) -> bool:
    """Whether a value on the way to a field holds no more than an edit would put there, were it absent."""
    value, position = get(obj, route), replace(workload.position, obj=obj)
    is_only_a_name = isinstance(route[-1], int) and [type(each) for each in as_map(value).values()] == [str]
    for site in (workload.site, *(each for each in kind if each.path == workload.site.path)):
        required = steps(site.path if site.requires is None else site.requires)
        stub = position.filled(site.fields.stub) if route == workload.route else None
        if len(route) > len(workload.root) + len(required) and (is_only_a_name or value in ({}, [], stub)):
            # An empty map may be what switches the pod on.
            without = replace(position, obj=applied(obj, [Remove(route)]))
            if holds(site.when, without) or not holds(site.when, position):
                return True
    return False
