"""The words for statuses and reasons."""

from __future__ import annotations

from collections.abc import Iterable

from placer.diagnostics.notes import Note
from placer.inventory.omissions import Omission, Omitted, Why
from placer.plan.planner import Status

STATUSES = {
    Status.PLACED: "placed",
    Status.UNCHANGED: "already placed",
    Status.UNMATCHED: "matched no rule",
    Status.UNCONCERNED: "not in that pool",
    Status.SKIPPED: "skipped",
    Status.KEPT: "kept despite a conflict",
    Status.LEFT: "left alone",
    Status.UNPLACEABLE: "could not be placed",
    Status.CONFLICT: "in conflict",
}

_OMISSIONS = {
    Why.CHART_MISSING: "{}",
    Why.CHART_TEMPLATE: "it is a chart's template",
    Why.GUESSED: "{}",
    Why.GENERATED: "its file is generated, so it is taken only as its kustomizations build it",
    Why.NO_API_VERSION: "it has no apiVersion",
    Why.NO_TEMPLATE: "it holds no pod template",
    Why.OVERLAID: "its overlays' namespaces ({}) decide differently, and each overlay is taken on its own",
    Why.OWNED: "its controller, {}, is in the same input",
    Why.PATCH: "a kustomization lists it as a patch, where a new list would replace the base's",
    Why.UNKNOWN_KIND: "its kind is not known",
    Why.UNREADABLE: "it could not be read",
    Why.NOT_RENDERED: "{}",
}
_IN_GENERAL = {
    Why.OWNED: "its controller is in the same input",
    Why.CHART_MISSING: "its chart or folder is not at hand",
    Why.GUESSED: "some of its values are not known",
}


def because(omission: Omission) -> str:
    """Return the words that follow "not checked, as"."""
    return _OMISSIONS[omission.why].format(omission.detail)


def in_general(omission: Omission) -> str:
    """Return those words without the name in them, for a count of many."""
    return _IN_GENERAL.get(omission.why) or because(omission)


def as_notes(messages: Iterable[Note | Omitted]) -> list[Note]:
    """Return a run's messages in words."""
    return [
        each if isinstance(each, Note) else Note(f"left alone, as {because(each.omission)}", each.where)
        for each in messages
    ]
