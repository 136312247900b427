"""The reasons for which something in the input is neither placed nor judged."""

from __future__ import annotations

from enum import Enum

from msgspec import Struct

from placer.core.findings import Finding
from placer.core.locations import Location


class SkipReason(Enum):
    """A reason. Its value is the ID of its finding."""

    CHART_MISSING = "chart-missing"
    """A release could not be turned into its workloads. The detail says why."""
    CHART_TEMPLATE = "chart-template"
    GENERATED = "generated"
    """Its file must not be edited, so it is placed and judged in the kustomizations that build it."""
    GUESSED = "guessed"
    """A release was rendered without something that only the cluster has. The detail says what."""
    NO_API_VERSION = "no-api-version"
    NO_TEMPLATE = "no-template"
    OVERLAID = "overlaid"
    """The detail lists the namespaces that its overlays give it, in which the rules would decide differently."""
    OWNED = "owned"
    PATCH = "patch"
    UNKNOWN_KIND = "unknown-kind"
    UNREADABLE = "unreadable"
    NOT_RENDERED = "not-rendered"
    """An overlay could not be turned into its workloads. The detail says why."""


_WORDS = {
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


class Skip(Struct, frozen=True):
    """A reason, with the name or cause that completes it."""

    why: SkipReason
    detail: str = ""
    advice: str = ""

    def __str__(self) -> str:
        """Return the words that follow "not checked, as"."""
        return _WORDS[self.why].format(self.detail)

    def at(self, where: Location, lead: str = "") -> Finding:
        """Return the finding for something in the input that it holds for."""
        return Finding(f"{lead}{self}", where, id=self.why.value)
