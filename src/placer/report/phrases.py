"""The words for statuses and reasons."""

from __future__ import annotations

from collections.abc import Iterable

from placer.core.findings import Note
from placer.inventory.skips import Skip, Skipped, SkipReason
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

_SKIPS = {
    SkipReason.CHART_MISSING: "{}",
    SkipReason.CHART_TEMPLATE: "it is a chart's template",
    SkipReason.GUESSED: "{}",
    SkipReason.GENERATED: "its file is generated, so it is taken only as its kustomizations build it",
    SkipReason.NO_API_VERSION: "it has no apiVersion",
    SkipReason.NO_TEMPLATE: "it holds no pod template",
    SkipReason.OVERLAID: "its overlays' namespaces ({}) decide differently, and each overlay is taken on its own",
    SkipReason.OWNED: "its controller, {}, is in the same input",
    SkipReason.PATCH: "a kustomization lists it as a patch, where a new list would replace the base's",
    SkipReason.UNKNOWN_KIND: "its kind is not known",
    SkipReason.UNREADABLE: "it could not be read",
    SkipReason.NOT_RENDERED: "{}",
}
_IN_GENERAL = {
    SkipReason.OWNED: "its controller is in the same input",
    SkipReason.CHART_MISSING: "its chart or folder is not at hand",
    SkipReason.GUESSED: "some of its values are not known",
}


def because(skip: Skip) -> str:
    """Return the words that follow "not checked, as"."""
    return _SKIPS[skip.why].format(skip.detail)


def in_general(skip: Skip) -> str:
    """Return those words without the name in them, for a count of many."""
    return _IN_GENERAL.get(skip.why) or because(skip)


def as_notes(messages: Iterable[Note | Skipped]) -> list[Note]:
    """Return a run's messages in words."""
    return [
        each if isinstance(each, Note) else Note(f"left alone, as {because(each.skip)}", each.where)
        for each in messages
    ]
