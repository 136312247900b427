"""A pod's verdicts on all the targets."""

from __future__ import annotations

from placer.kube.taints import Fit
from placer.scheduler.filters import Verdict


class Verdicts(dict[str, Verdict]):
    """By the target's name."""

    @property
    def fit(self) -> Fit:
        """The best of them."""
        return max((verdict.fit for verdict in self.values()), default=Fit.UNKNOWN)

    def names(self, fit: Fit) -> list[str]:
        """Return the targets with one verdict."""
        return [name for name, verdict in self.items() if verdict.fit is fit]
