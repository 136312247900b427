"""Build a fix as words to paste and as edits, step by step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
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
from placer.yamltext.render import dump, inline

_EXPRESSIONS = "matchExpressions"


class Fix(Struct, frozen=True):
    """One way to mend a problem. Further lines of `text` are YAML to paste."""

    text: str
    edits: tuple[Edit, ...] = ()
    """To the object. There are none if the fix cannot be made there."""


class Repair:
    """A fix in the making. Each step adds its words, and makes its edits if the object allows."""

    def __init__(self, workload: Workload) -> None:
        self._pod = PodDraft(Draft(workload.obj), workload)
        self._draft = self._pod.draft
        self._steps: list[str] = []
        self._is_whole = True

    def fix(self, lead: str = "", *, words: str = "") -> Fix:
        """Return the fix. `words` stand in for those of the steps."""
        text = words or lead + "\nand ".join(dict.fromkeys(self._steps))
        return Fix(text, tuple(edits_of(self._draft.changes)) if self._is_whole else ())

    @contextmanager
    def _step(self, *lines: str) -> Iterator[None]:
        self._steps.append("\n".join(lines))
        try:
            yield
        except (Unsupported, FieldError, LookupError):
            self._is_whole = False

    def _place(self, field: str) -> str:
        workload = self._pod.workload
        return dotted(workload.field_route(field) or workload.route)

    def _addition(self, field: str, lines: list[str]) -> list[str]:
        workload = self._pod.workload
        route = workload.field_route(field)
        if route is None:
            return [f"this kind has no {field}, so it cannot be changed here"]
        if get(workload.obj, route):
            return [f"add to {dotted(route)}:", *(f"  {line}" for line in lines)]
        return [f"add to {dotted(route[:-1])}:", f"  {route[-1]}:", *(f"    {line}" for line in lines)]

    def by_hand(self, words: str) -> Repair:
        """Add a step that only a person can take."""
        self._steps.append(words)
        self._is_whole = False
        return self

    def tolerate(self, taints: Iterable[Taint]) -> Repair:
        """Add a toleration for each taint."""
        taints = list(dict.fromkeys(taints))
        added = [taint.toleration().data() for taint in taints]
        cautions = [f"# Beware of {taint.key}: {taint.caution}." for taint in taints if taint.caution]
        with self._step(*self._addition(TOLERATIONS, [*cautions, *(f"- {inline(each)}" for each in added)])):
            self._draft.extend(self._pod.writable(TOLERATIONS), added, "")
        return self

    def select(self, labels: Mapping[str, str]) -> Repair:
        """Tie the pod to some labels, by affinity in a kind that has no selector."""
        if not self._pod.workload.field_route(SELECTOR):
            return self.require(equalities(labels))
        with self._step(*self._addition(SELECTOR, dump(dict(labels)).splitlines())):
            self._draft.update(self._pod.writable(SELECTOR), labels, "")
        return self

    def require(self, requirements: Term) -> Repair:
        """Add requirements to every term of the required node affinity."""
        expressions = [each.data() for each in requirements]
        terms = as_list(get(self._pod.workload.field(AFFINITY), TERMS))
        if terms:
            lead = f"add to the {_EXPRESSIONS} of each term in {self._place(AFFINITY)}:"
            lines = [lead, *(f"  - {inline(each)}" for each in expressions)]
        else:
            value: Any = [{_EXPRESSIONS: expressions}]
            for key in reversed(TERMS):
                value = {key: value}
            lines = self._addition(AFFINITY, dump(value).splitlines())
        with self._step(*lines):
            route = (*self._pod.writable(AFFINITY), *TERMS)
            if not terms:
                self._draft.put(route, [{_EXPRESSIONS: expressions}], "")
            # An empty term matches no node, and adding to it would widen the affinity.
            for index in (index for index, term in enumerate(terms) if term and any(term.values())):
                self._draft.extend((*route, index, _EXPRESSIONS), expressions, "")
        return self

    def set_label(self, field: str, key: str, value: str) -> Repair:
        """Make the selector, or each term that looks at a key, ask for one value of it."""
        if field == SELECTOR:
            with self._step(f"set in {self._place(field)}:", f"  {inline(key)}: {inline(value)}"):
                self._draft.put((*self._pod.writable(field), key), value, "")
            return self
        expression = Requirement(key, "In", (value,)).data()
        with self._step(f"replace the expressions on {key} in {self._place(field)} with:", f"  - {inline(expression)}"):
            self._swap_expressions(key, [expression])
        return self

    def drop_label(self, field: str, key: str) -> Repair:
        """Make the selector or the required affinity stop looking at a key."""
        with self._step(f"remove {key} from {self._place(field)}"):
            if field == SELECTOR:
                self._draft.remove((*self._pod.writable(field), key), "")
            else:
                self._swap_expressions(key, [])
        return self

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
        """Set one value."""
        with self._step(words):
            self._draft.put(route, value, "")
        return self

    def remove(self, route: Route, words: str = "") -> Repair:
        """Take one entry out."""
        with self._step(words):
            self._require_written(route)
            self._draft.remove(route, "")
        return self

    def move(self, route: Route, destination: Route, words: str = "") -> Repair:
        """Move or rename an entry, adding it to any map or list that is there already."""
        with self._step(words):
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
                self._is_whole = present == value
        return self

    def _require_written(self, route: Route) -> None:
        """Give up on an entry that is inherited from elsewhere in the object."""
        parent = get(self._draft.obj, route[:-1])
        if route[-1] not in (range(len(parent)) if isinstance(parent, list) else as_map(parent)):
            raise Unsupported(dotted(route))
