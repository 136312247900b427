"""An object as it is being changed, and the record of each change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.edits import Add, Edit, Insert, Remove, Replace, applied
from placer.core.errors import Conflict, FieldError
from placer.core.findings import Finding
from placer.core.locations import Route, dotted
from placer.kube import pod_spec_paths, validation
from placer.kube.paths import as_list, as_map, get, wrong_type
from placer.kube.validation import Faults
from placer.kube.workloads import Workload


class Change(Struct, frozen=True):
    """An edit, with the reason for it."""

    edit: Edit
    reason: str

    @property
    def route(self) -> Route:
        """Where it is made."""
        return self.edit.route


def edits_of(changes: Sequence[Change]) -> list[Edit]:
    """Return the edits without their reasons."""
    return [change.edit for change in changes]


class Mark(Struct, frozen=True):
    """A point in a draft's history."""

    obj: dict[str, Any]
    changes: int


class Draft:
    """Changes copy only the containers on their way, so every earlier `obj` stays as it was."""

    def __init__(self, obj: dict[str, Any]) -> None:
        self.obj = obj
        self.changes: list[Change] = []

    def mark(self) -> Mark:
        """Return a point to go back to."""
        return Mark(self.obj, len(self.changes))

    def undo(self, mark: Mark) -> None:
        """Go back to a mark."""
        self.obj = mark.obj
        del self.changes[mark.changes :]

    def make(self, edit: Edit, reason: str) -> None:
        """Make one edit."""
        self.obj = applied(self.obj, [edit])
        self.changes.append(Change(edit, reason))

    def put(self, route: Route, value: Any, reason: str) -> None:
        """Set a value, creating any maps above it that are missing or null."""
        present: Any = self.obj
        for depth, step in enumerate(route):
            if isinstance(step, str) and not isinstance(present, dict):
                raise wrong_type(route[:depth], present, dict)
            is_new = isinstance(step, str) and step not in present
            present = None if is_new else present[step]
            if present is None:
                for key in reversed(route[depth + 1 :]):
                    value = {key: value}
                route = route[: depth + 1]
                break
        self.make(Add(route, value) if is_new else Replace(route, value), reason)

    def update(self, route: Route, entries: Mapping[str, Any], reason: str) -> None:
        """Set entries in a map."""
        if entries and get(self.obj, route) is None:
            self.put(route, dict(entries), reason)
            return
        for key, value in entries.items():
            self.put((*route, key), value, reason)

    def extend(self, route: Route, items: Sequence[Any], reason: str) -> None:
        """Add items to the end of a list."""
        present = get(self.obj, route)
        if present is None:
            if items:
                self.put(route, list(items), reason)
            return
        if not isinstance(present, list):
            raise wrong_type(route, present, list)
        for index, item in enumerate(items, len(present)):
            self.make(Insert((*route, index), item), reason)

    def remove(self, route: Route, reason: str) -> None:
        """Take out a map's entry or a list's item. One that is only inherited is not there to take out."""
        holder = get(self.obj, route[:-1])
        if isinstance(route[-1], str) or route[-1] < len(as_list(holder)):
            self.make(Remove(route), reason)

    def repeat(self, change: Change) -> None:
        """Make a change that was made to another object of the same shape."""
        edit = change.edit
        if isinstance(edit, Remove):
            self.remove(edit.route, change.reason)
        elif isinstance(edit, Insert):
            self.extend(edit.route[:-1], [edit.value], change.reason)
        else:
            self.put(edit.route, edit.value, change.reason)


class Unsupported(Exception):
    """The kind has no field for something that the pod needs."""


def refuse(faults: Faults) -> None:
    """Stop at a fault in a field that has to be edited."""
    for fault in faults:
        if fault.flaw is not validation.Flaw.PLACEHOLDER:
            raise FieldError(f"{dotted(fault.route)} {fault.problem}; {fault.fix}", fault.route)


_CHECKS = {**validation.FIELD_CHECKS, pod_spec_paths.AFFINITY: validation.node_affinity_faults}


class PodDraft:
    """One workload in a draft."""

    def __init__(self, draft: Draft, workload: Workload) -> None:
        self.draft = draft
        self.remarks: list[Finding] = []
        if runtime := workload.runtime:
            # An edit here overrides a runtime's selector and affinity, so those are no conflict. See `hazards`.
            workload = replace(workload, runtime=replace(runtime, fields=(pod_spec_paths.TOLERATIONS,)))
        self._workload = workload
        self._checked: set[str] = set()

    @property
    def workload(self) -> Workload:
        """The workload with the changes so far."""
        workload = self._workload
        if workload.obj is not self.draft.obj:
            self._workload = workload = workload.within(self.draft.obj)
        return workload

    def writable(self, field: str) -> Route:
        """Get one of the scheduling fields ready for an edit, and return its route."""
        workload = self.workload
        route = workload.field_route(field)
        if route is None:
            raise Unsupported(field)
        own = get(workload.obj, route)
        if own is not None and field not in self._checked:
            refuse(_CHECKS[field](own, route))
        self._checked.add(field)
        for items, item in workload.missing_items():
            self.draft.extend(items, [dict(item)], "add an entry for this pod")
        if missing := workload.missing_companions():
            self.draft.update(workload.route, missing, f"set {', '.join(missing)}, which the schema then requires")
        if not own and not workload.merges(field):
            self._carry_over(field, route, is_absent=own is None)
        return route

    def _carry_over(self, field: str, route: Route, *, is_absent: bool) -> None:
        """Start a field from the value that it is about to hide."""
        workload = self.workload
        if workload.is_contested(field):
            problem = (
                f"conflict: the templates that call it each give it another {field}, which one of its own would hide"
            )
            raise Conflict(problem, f"Set {field} on this template, or make a copy of it for each caller", route)
        if inherited := workload.inherited(field):
            refuse(_CHECKS[field](inherited, route))
            self.draft.put(route, inherited, f"keep the inherited {field}, which this one hides")
        elif is_absent and (default := workload.operator_default(field)):
            self.draft.put(route, default, f"keep the operator's default {field}, which this one hides")

    def prune(self, route: Route, keep: int, reason: str) -> None:
        """Remove the value at a route and those above it while they are empty, down to `keep`."""
        while len(route) > keep and get(self.draft.obj, route) in ({}, []):
            self.draft.remove(route, reason)
            route = route[:-1]

    def own_selector(self) -> dict[str, Any]:
        """Return the entries of the nodeSelector that an edit here can remove."""
        workload = self.workload
        route = workload.field_route(pod_spec_paths.SELECTOR)
        if route is None:
            return {}
        merges = workload.merges(pod_spec_paths.SELECTOR)
        return as_map(get(workload.obj, route) if merges else workload.field(pod_spec_paths.SELECTOR))
