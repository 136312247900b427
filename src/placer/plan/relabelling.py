"""Put one pool's labels in the place of another's, in a selector or in one term of an affinity."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from placer.diagnostics.locations import Route
from placer.kube.affinity import Requirement, Term, equalities, read_term
from placer.kube.needs import Constraints
from placer.kube.paths import as_text, get, text_map
from placer.kube.sites import SELECTOR
from placer.plan.affinity import EXPRESSIONS
from placer.plan.draft import Draft, PodDraft
from placer.records import NamedTuple


class Swap(NamedTuple):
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
    _swap_value(draft, (*route, EXPRESSIONS, index), term[index], swap if takes_its_place else swap._replace(new={}))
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
