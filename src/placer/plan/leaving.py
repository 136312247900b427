"""Take what a pool wrote out of a pod. `move`, `remove` and `--on-conflict replace` all do it here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from placer.diagnostics.locations import Route
from placer.kube.affinity import PREFERRED, REQUIRED, TERMS, Term, read_term
from placer.kube.needs import Constraints, own_tolerations
from placer.kube.paths import get, text_map
from placer.kube.sites import AFFINITY, TOLERATIONS
from placer.kube.taints import Toleration
from placer.plan import relabelling
from placer.plan.draft import PodDraft
from placer.plan.relabelling import Swap
from placer.plan.remarks import Level
from placer.plan.usage import OBJECT_LABELS, marks, named_by, preferences, serves
from placer.profile.model import Pool, Profile


class Leaving:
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
            relabelling.in_selector(self._pod, self._swap(selector))
        elif own:
            # The selector has some of the pool's labels, and each term the rest.
            needed = {key for pool in self._staying for key in pool.labels}
            old = {key: value for key, value in self._swap(selector).old.items() if key not in needed}
            relabelling.in_selector(self._pod, Swap(old, {}, self._reason))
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
                relabelling.in_own_term(self._draft, (*route, index), swap, Constraints.of(self._pod.workload).selector)
            elif second := relabelling.in_shared_term(self._draft, (*route, index), listing, swap):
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
                relabelling.in_own_term(self._draft, at, swap, ())
            elif second := relabelling.in_shared_term(self._draft, at, listing, swap):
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
                    self._pod.remark(f"the tolerationSeconds of {each} went with it", Level.NOTE)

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
