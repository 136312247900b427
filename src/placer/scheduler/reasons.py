"""What the filters answer."""

from __future__ import annotations

from enum import Enum

from placer.kube.taints import Fit, Taint
from placer.records import NamedTuple, cached_property, dataclass
from placer.scheduler.targets import Values


class Filter(Enum):
    """What keeps a pod off. The values of the two label filters are their fields' names."""

    TAINT = "taint"
    SELECTOR = "nodeSelector"
    AFFINITY = "affinity"
    RESOURCE = "resource"
    NODE_NAME = "nodeName"
    POOL = "pool"
    """The pool cannot, or may not, supply such a node."""
    OPERATOR = "operator"
    """Something that the manifest does not show."""


class Reason(NamedTuple):
    """Why a pod is, or may be, kept off some nodes."""

    fit: Fit
    filter: Filter
    text: str
    taint: Taint | None = None
    key: str = ""
    """The label or resource in question."""
    available: int | None = None
    """How much of the resource a node is sure to have. None if its size is not known."""
    instead: Values = ()
    """For a pool of many shapes, the label's values on the shape that suits the pod best."""


@dataclass(frozen=True)
class Verdict:
    """Whether a pod can run on some nodes, and every reason for doubt or refusal."""

    reasons: tuple[Reason, ...]

    @cached_property
    def fit(self) -> Fit:
        """The worst of the reasons."""
        return min((reason.fit for reason in self.reasons), default=Fit.FITS)

    @property
    def deciding(self) -> list[Reason]:
        """The reasons that account for `fit`."""
        fit = self.fit
        return [reason for reason in self.reasons if reason.fit is fit]
