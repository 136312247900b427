"""Make the edits of a fix, step by step."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from placer.core.edits import Edit
from placer.core.errors import FieldError
from placer.core.locations import Route, dotted
from placer.kube.affinity import REQUIRED, TERMS, Requirement, Term, equalities
from placer.kube.paths import as_list, as_map, get
from placer.kube.pod_spec_paths import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Taint
from placer.kube.workloads import Workload
from placer.plan.draft import Draft, PodDraft, Unsupported, edits_of
from placer.scheduler.fixes import Steps
from placer.yamltext.render import dump, inline

_EXPRESSIONS = "matchExpressions"


class Fix(Struct, frozen=True):
    """One way to mend a problem. Further lines of `text` are YAML to paste."""

    text: str
    edits: tuple[Edit, ...] = ()
    """To the object. There are none if the fix cannot be made there."""


class Repair(Steps):
    """A fix in the making. Each step adds its words, and makes its edits if the object allows."""

    def __init__(self, workload: Workload, labels: Container[str] = ()) -> None:
        super().__init__(workload, labels)
        self._pod = PodDraft(Draft(workload.obj), workload)
        self._draft = self._pod.draft

    def fix(self, lead: str = "", *, words: str = "") -> Fix:
        """Return the fix. `words` stand in for those of the steps."""
        return Fix(words or lead + self.text, tuple(edits_of(self._draft.changes)) if self.is_whole else ())

    @contextmanager
    def _editing(self) -> Iterator[None]:
        try:
            yield
        except (Unsupported, FieldError, LookupError):
            self.is_whole = False

    def tolerate(self, taints: Iterable[Taint]) -> Repair:
        taints = list(dict.fromkeys(taints))
        with self._editing():
            self._draft.extend(self._pod.writable(TOLERATIONS), [taint.toleration().data() for taint in taints], "")
        return super().tolerate(taints)

    def select(self, labels: Mapping[str, str]) -> Repair:
        """Tie the pod to some labels, by affinity in a kind that has no selector."""
        if not self.workload.field_route(SELECTOR):
            return self.require(equalities(labels))
        self._say(*self._addition(SELECTOR, dump(dict(labels)).splitlines()))
        with self._editing():
            self._draft.update(self._pod.writable(SELECTOR), labels, "")
        return self

    def require(self, requirements: Term) -> Repair:
        """Add requirements to every term of the required node affinity."""
        expressions = [each.data() for each in requirements]
        terms = as_list(get(self.workload.field(AFFINITY), TERMS))
        if terms:
            lead = f"add to the {_EXPRESSIONS} of each term in {self.place(AFFINITY)}:"
            lines = [lead, *(f"  - {inline(each)}" for each in expressions)]
        else:
            value: Any = [{_EXPRESSIONS: expressions}]
            for key in reversed(TERMS):
                value = {key: value}
            lines = self._addition(AFFINITY, dump(value).splitlines())
        self._say(*lines)
        with self._editing():
            route = (*self._pod.writable(AFFINITY), *TERMS)
            if not terms:
                self._draft.put(route, [{_EXPRESSIONS: expressions}], "")
            # An empty term matches no node, and adding to it would widen the affinity.
            for index in (index for index, term in enumerate(terms) if term and any(term.values())):
                self._draft.extend((*route, index, _EXPRESSIONS), expressions, "")
        return self

    def set_label(self, field: str, key: str, value: str) -> Repair:
        with self._editing():
            if field == SELECTOR:
                self._draft.put((*self._pod.writable(field), key), value, "")
            else:
                self._swap_expressions(key, [Requirement(key, "In", (value,)).data()])
        return super().set_label(field, key, value)

    def drop_label(self, field: str, key: str) -> Repair:
        with self._editing():
            if field == SELECTOR:
                self._draft.remove((*self._pod.writable(field), key), "")
            else:
                self._swap_expressions(key, [])
        return super().drop_label(field, key)

    def _swap_expressions(self, key: str, new: list[dict[str, Any]]) -> None:
        affinity = self._pod.writable(AFFINITY)
        for index, term in enumerate(as_list(get(self._draft.obj, (*affinity, *TERMS)))):
            written = as_list(as_map(term).get(_EXPRESSIONS))
            own = [at for at, each in enumerate(written) if get(each, ("key",)) == key]
            if own and len(own) == len(written) and not (new or term.get("matchFields")):
                # The term now asks for nothing, which cannot be written as a term.
                self._draft.remove((*affinity, *REQUIRED), "")
                return
            route = (*affinity, *TERMS, index, _EXPRESSIONS)
            self._draft.extend(route, new if own else [], "")
            for at in reversed(own):
                self._draft.remove((*route, at), "")

    def put(self, route: Route, value: Any, words: str = "") -> Repair:
        with self._editing():
            self._draft.put(route, value, "")
        return super().put(route, value, words)

    def remove(self, route: Route, words: str = "") -> Repair:
        with self._editing():
            self._require_written(route)
            self._draft.remove(route, "")
        return super().remove(route, words)

    def move(self, route: Route, destination: Route, words: str = "") -> Repair:
        with self._editing():
            self._require_written(route)
            value, present = get(self._draft.obj, route), get(self._draft.obj, destination)
            self._draft.remove(route, "")
            if isinstance(present, list) and isinstance(value, list):
                self._draft.extend(destination, value, "")
            elif isinstance(present, dict) and isinstance(value, dict) and present.keys().isdisjoint(value):
                self._draft.update(destination, value, "")
            elif present is None:
                self._draft.put(destination, value, "")
            else:
                self.is_whole &= present == value
        return super().move(route, destination, words)

    def _require_written(self, route: Route) -> None:
        """Give up on an entry that is inherited from elsewhere in the object."""
        parent = get(self._draft.obj, route[:-1])
        if route[-1] not in (range(len(parent)) if isinstance(parent, list) else as_map(parent)):
            raise Unsupported(dotted(route))
